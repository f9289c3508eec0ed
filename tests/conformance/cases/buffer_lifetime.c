/* Release and allocation in stream order. */
#include "conformance/kit/rows.h"

enum { SIZE = 4096, NEWCOMERS = 8 };

/* Buffers that would be given a released block of SIZE bytes if it were reused, each with data of its own. */
typedef struct newcomers {
  mirror all[NEWCOMERS];
} newcomers;

static newcomers allocate_newcomers(weir_stream stream) {
  newcomers self;
  OK(weir_device_trim(target.device));
  for (size_t i = 0; i < NEWCOMERS; i++) {
    weir_buffer buffer = i % 2 ? new_buffer(SIZE) : buffer_on(stream, SIZE);
    FINISH(stream);
    self.all[i] = mirror_of(buffer);
  }
  return self;
}

static void expect_newcomers_intact(newcomers *self, weir_stream stream) {
  for (size_t i = 0; i < NEWCOMERS; i++) {
    mirror_check(stream, &self->all[i]);
    drop_mirror(&self->all[i]);
  }
}

CASE(M4, released_buffer_is_still_read, CORE) {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  SCOPED_MIRROR src = new_mirror(SIZE), dst = new_mirror(SIZE);
  SCOPED_EVENT hold = hold_stream(stream);
  mirror_copy_all(stream, &dst, &src);
  OK(weir_buffer_release(src.buffer));
  newcomers fresh = allocate_newcomers(other);
  LET_GO(hold);
  mirror_check(stream, &dst);
  expect_newcomers_intact(&fresh, other);
}

CASE(M4, write_on_another_stream_lands_in_no_new_buffer, CORE) {
  SCOPED_STREAM owner = new_stream(), writer = new_stream();
  weir_buffer buffer = buffer_on(owner, SIZE);
  SCOPED_EVENT hold = hold_stream(writer);
  OK(weir_stream_wait_buffer(writer, buffer, WEIR_WRITE));
  OK(weir_fill(writer, buffer, 0, SIZE, "x", 1));
  OK(weir_buffer_release(buffer));
  newcomers fresh = allocate_newcomers(owner);
  LET_GO(hold);
  FINISH(writer);
  expect_newcomers_intact(&fresh, owner);
}

/* Each way in which a stream comes to use a buffer. */
enum {
  BY_UPLOAD,
  BY_FILL,
  BY_COPY_TO,
  BY_STAGED_UPLOAD,
  BY_UPLOAD_OF_ROWS,
  BY_FILL_OF_ROWS,
  BY_COPY_TO_ROWS,
  BY_DECLARED_WRITE,
  BY_TASK,
  WRITES,
  BY_DOWNLOAD = WRITES,
  BY_COPY_FROM,
  BY_DOWNLOAD_OF_ROWS,
  BY_COPY_FROM_ROWS,
  BY_DECLARED_READ,
  USES
};

static void use_by(int way, weir_stream stream, weir_buffer buffer, weir_buffer spare) {
  static char host[8];
  weir_arg touched = weir_arg_buffer(buffer, 0);
  weir_task task = {.size = sizeof task, .host_fn = do_nothing, .buffers = &touched, .buffer_count = 1};
  if (way == BY_UPLOAD) OK(weir_upload(stream, buffer, 0, host, 8));
  if (way == BY_FILL) OK(weir_fill(stream, buffer, 0, 8, "x", 1));
  if (way == BY_COPY_TO) OK(weir_copy(stream, buffer, 0, spare, 0, 8));
  if (way == BY_DECLARED_WRITE) OK(weir_buffer_use(buffer, stream, WEIR_WRITE));
  if (way == BY_TASK) OK(weir_stream_submit(stream, &task));
  if (way == BY_DOWNLOAD) OK(weir_download(stream, host, buffer, 0, 8));
  if (way == BY_COPY_FROM) OK(weir_copy(stream, spare, 0, buffer, 0, 8));
  if (way == BY_STAGED_UPLOAD) OK(weir_upload_staged(stream, buffer, 0, "upstream", 8));
  const layout rows = {{2, 2, 1}, {0, {6, 0}}, {1, {4, 0}}};
  if (way == BY_UPLOAD_OF_ROWS) OK(upload_rows(stream, buffer, (uint8_t *)host, rows));
  if (way == BY_FILL_OF_ROWS) OK(fill_rows(stream, buffer, rows, "x", 1));
  if (way == BY_COPY_TO_ROWS) OK(copy_rows(stream, buffer, spare, rows));
  if (way == BY_DOWNLOAD_OF_ROWS) OK(download_rows(stream, (uint8_t *)host, buffer, rows));
  if (way == BY_COPY_FROM_ROWS) OK(copy_rows(stream, spare, buffer, rows));
  if (way == BY_DECLARED_READ) OK(weir_buffer_use(buffer, stream, WEIR_READ));
}

CASE(M4, every_kind_of_use_delays_the_release, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER spare = new_buffer(8);
  for (int way = 0; way < USES; way++) {
    char host[8] = "";
    witness released;
    weir_buffer buffer = witness_wrap(&released, host, sizeof host);
    SCOPED_EVENT hold = hold_stream(stream);
    use_by(way, stream, buffer, spare);
    SCOPED_EVENT later = hold_stream(stream);
    OK(weir_buffer_release(buffer));
    EXPECT_PENDING(stream);
    EXPECT(released.runs == 0, "expected use %d to delay on_release", way);
    LET_GO(hold);
    /* Work after the use does not delay it. */
    EXPECT_CALLBACK(WEIR_OK, &released);
    LET_GO(later);
  }
}

CASE(M4, release_waits_for_each_of_many_streams, CORE) {
  weir_stream streams[12];
  weir_event holds[COUNT(streams)];
  for (size_t last = 0; last < COUNT(streams); last += 5) {
    char host[8] = "";
    witness released;
    weir_buffer buffer = witness_wrap(&released, host, sizeof host);
    for (size_t i = 0; i < COUNT(streams); i++) {
      streams[i] = new_stream();
      /* The later use of a stream is the one that counts. */
      OK(weir_buffer_use(buffer, streams[i], WEIR_WRITE));
      holds[i] = hold_stream(streams[i]);
      OK(weir_buffer_use(buffer, streams[i], WEIR_READ));
      drop_stream(&streams[i]);
    }
    OK(weir_buffer_release(buffer));
    for (size_t i = 1; i < COUNT(streams); i++) LET_GO(holds[(last + i) % COUNT(streams)]);
    EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
    EXPECT_EQUAL(0, released.runs);
    LET_GO(holds[last]);
    EXPECT_CALLBACK(WEIR_OK, &released);
    for (size_t i = 0; i < COUNT(streams); i++) drop_event(&holds[i]);
  }
}

CASE(M4, stream_of_another_device_delays_the_release, CORE, .needs_peer = true) {
  SCOPED_STREAM far = stream_on(target.peer), near = new_stream();
  SCOPED_MIRROR src = new_mirror(SIZE), dst = mirror_in(target.peer, WEIR_MEMORY_DEVICE, SIZE);
  SCOPED_EVENT hold = hold_stream(far);
  mirror_copy_all(far, &dst, &src);
  OK(weir_buffer_release(src.buffer));
  newcomers fresh = allocate_newcomers(near);
  LET_GO(hold);
  mirror_check(far, &dst);
  expect_newcomers_intact(&fresh, near);
}

CASE(M4, failed_stream_lets_go_once_its_running_work_ends, CORE) {
  SCOPED_STREAM stream = new_stream();
  char host[8] = "";
  witness released;
  gate stuck;
  weir_buffer buffer = witness_wrap(&released, host, sizeof host);
  gate_stream(&stuck, stream);
  OK(weir_buffer_use(buffer, stream, WEIR_WRITE));
  OK(weir_buffer_release(buffer));
  OK(weir_stream_cancel(stream));
  EXPECT_PENDING(stream);
  EXPECT_EQUAL(0, released.runs);
  gate_open(&stuck);
  EXPECT_CALLBACK(WEIR_OK, &released);
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
}

CASE(M5, plain_allocation_is_usable_beside_a_stuck_stream, CORE) {
  SCOPED_STREAM stuck_stream = new_stream(), other = new_stream();
  gate stuck;
  gate_stream(&stuck, stuck_stream);
  weir_buffer pending = buffer_on(stuck_stream, SIZE);
  OK(weir_fill(stuck_stream, pending, 0, SIZE, "x", 1));
  OK(weir_buffer_release(pending));
  SCOPED_MIRROR fresh = new_mirror(SIZE);
  OK(weir_stream_wait_buffer(other, fresh.buffer, WEIR_WRITE));
  FINISH(other);
  gate_open(&stuck);
  FINISH(stuck_stream);
  mirror_check(other, &fresh);
}

CASE(M5, allocation_on_a_stream_counts_as_a_write, CORE) {
  SCOPED_STREAM owner = new_stream(), other = new_stream();
  SCOPED_EVENT hold = hold_stream(owner);
  SCOPED_BUFFER buffer = buffer_on(owner, SIZE);
  EXPECT_EQUAL(target.device.id, buffer_info(buffer).device.id);
  OK(weir_stream_wait_buffer(other, buffer, WEIR_READ));
  EXPECT_PENDING(other);
  LET_GO(hold);
  FINISH(other);
}

CASE(M5, scratch_buffers_of_one_stream_keep_their_order, PLUGIN, .checks = "P2, P5", .entries = "alloc, free, copy") {
  enum { ROUNDS = 64, PART = 512 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror((size_t)ROUNDS * PART), dst = new_mirror(src.size);
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t i = 0; i < ROUNDS; i++) {
    if (i == fitting_allocations(ROUNDS / 2)) LET_GO(hold);
    SCOPED_BUFFER scratch = buffer_on(stream, PART);
    OK(weir_copy(stream, scratch, 0, src.buffer, i * PART, PART));
    OK(weir_copy(stream, dst.buffer, i * PART, scratch, 0, PART));
  }
  expect_contents(stream, dst.buffer, 0, src.model, src.size, "data passed through short-lived buffers");
}

CASE(M8, reader_waits_for_every_kind_of_write, CORE) {
  SCOPED_STREAM writer = new_stream(), reader = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8), spare = new_buffer(8);
  for (int way = 0; way < WRITES; way++) {
    SCOPED_EVENT hold = hold_stream(writer);
    use_by(way, writer, buffer, spare);
    OK(weir_stream_wait_buffer(reader, buffer, WEIR_READ));
    EXPECT(weir_stream_sync(reader, A_MOMENT_NS) == WEIR_NOT_READY, "expected a reader to wait for use %d", way);
    LET_GO(hold);
    FINISH(reader);
  }
}

CASE(M8, writer_waits_for_every_kind_of_read, CORE) {
  static const weir_access writing[] = {WEIR_WRITE, WEIR_READ_WRITE, 0};
  SCOPED_STREAM reader = new_stream(), writer = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8), spare = new_buffer(8);
  for (size_t i = 0; i < COUNT(writing); i++) {
    for (int way = WRITES; way < USES; way++) {
      SCOPED_EVENT hold = hold_stream(reader);
      use_by(way, reader, buffer, spare);
      OK(weir_stream_wait_buffer(writer, buffer, writing[i]));
      EXPECT(weir_stream_sync(writer, A_MOMENT_NS) == WEIR_NOT_READY, "expected access %u to wait for use %d",
             writing[i], way);
      LET_GO(hold);
      FINISH(writer);
    }
  }
}

CASE(M8, wait_covers_each_of_several_streams, CORE) {
  for (int round = 0; round < 6; round++) {
    weir_access theirs = round < 3 ? WEIR_READ : WEIR_WRITE;
    SCOPED_STREAM waiter = new_stream();
    SCOPED_BUFFER buffer = new_buffer(8);
    weir_event holds[3];
    for (size_t i = 0; i < COUNT(holds); i++) {
      SCOPED_STREAM user = new_stream();
      holds[i] = hold_stream(user);
      OK(weir_buffer_use(buffer, user, theirs));
    }
    OK(weir_stream_wait_buffer(waiter, buffer, theirs == WEIR_READ ? WEIR_WRITE : WEIR_READ));
    LET_GO(holds[(round + 1) % 3]);
    LET_GO(holds[(round + 2) % 3]);
    EXPECT_PENDING(waiter);
    LET_GO(holds[round % 3]);
    FINISH(waiter);
    for (size_t i = 0; i < COUNT(holds); i++) drop_event(&holds[i]);
  }
}

CASE(M8, later_read_does_not_hide_a_write, CORE) {
  SCOPED_STREAM writer = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(SIZE), copy = new_mirror(SIZE);
  SCOPED_EVENT hold = hold_stream(writer);
  mirror_upload(writer, &data, 0, SIZE);
  mirror_copy_all(writer, &copy, &data);
  OK(weir_stream_wait_buffer(reader, data.buffer, WEIR_READ));
  EXPECT_PENDING(reader);
  LET_GO(hold);
  mirror_check(reader, &data);
}

CASE(M8, wait_ignores_other_buffers_and_later_writes, CORE) {
  SCOPED_STREAM writer = new_stream(), reader = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8), other = new_buffer(8);
  SCOPED_EVENT hold = hold_stream(writer), start = hold_stream(reader);
  OK(weir_fill(writer, other, 0, 8, "x", 1));
  OK(weir_stream_wait_buffer(reader, buffer, WEIR_WRITE));
  OK(weir_fill(writer, buffer, 0, 8, "x", 1));
  OK(weir_stream_wait_buffer(writer, buffer, WEIR_WRITE));
  LET_GO(start);
  FINISH(reader);
  LET_GO(hold);
  FINISH(writer);
}

CASE(M8, failure_of_the_latest_write_is_inherited, CORE) {
  SCOPED_STREAM writer = new_stream(), early = new_stream(), late = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  SCOPED_EVENT hold = hold_stream(writer);
  break_stream(writer);
  OK(weir_fill(writer, buffer, 0, 8, "x", 1));
  OK(weir_stream_wait_buffer(early, buffer, WEIR_READ));
  LET_GO(hold);
  EXPECT_FAILURE(BROKEN, early);
  EXPECT_FAILURE(BROKEN, writer);
  OK(weir_stream_destroy(writer));
  /* A read in between must not make the buffer forget. */
  OK(weir_buffer_use(buffer, late, WEIR_READ));
  OK(weir_stream_wait_buffer(late, buffer, WEIR_READ));
  EXPECT_FAILURE(BROKEN, late);
}

CASE(M8, failures_of_readers_and_older_writes_are_not_inherited, CORE) {
  SCOPED_STREAM old_writer = new_stream(), writer = new_stream(), reader = new_stream(), waiter = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  SCOPED_EVENT doomed = hold_stream(old_writer);
  OK(weir_stream_wait_event(reader, doomed));
  OK(weir_buffer_use(buffer, old_writer, WEIR_WRITE));
  OK(weir_fill(writer, buffer, 0, 8, "x", 1));
  OK(weir_buffer_use(buffer, reader, WEIR_READ));
  OK(weir_stream_wait_buffer(waiter, buffer, WEIR_WRITE));
  OK(weir_event_signal(doomed, BROKEN));
  FINISH(waiter);
  EXPECT_FAILURE(BROKEN, old_writer);
  EXPECT_FAILURE(BROKEN, reader);
}

CASE(M8, failure_after_the_write_is_not_inherited, CORE) {
  SCOPED_STREAM writer = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(SIZE);
  mirror_upload(writer, &data, 0, SIZE);
  break_stream(writer);
  EXPECT_FAILURE(BROKEN, writer);
  OK(weir_stream_wait_buffer(reader, data.buffer, WEIR_READ));
  mirror_check(reader, &data);
}
