/* A small upload may be read early so as not to wait for the device, but only where nobody can tell (M2). */
#include "conformance/kit/native.h"
#include "conformance/kit/rows.h"

enum { SIZE = 1024, LARGEST = 4096 };

/* One attempt. The upload's source is `host`, which should hold `wanted` once the work ahead has run. */
typedef struct scene {
  weir_stream stream, other, third;
  trial *t;
  uint8_t *host, wanted[SIZE];
} scene;

static void upload_and_check(scene *self, const char *what) {
  OK(weir_upload(self->stream, self->t->result.buffer, 0, self->host, SIZE));
  trial_confirm(self->t);
  expect_contents(self->stream, self->t->result.buffer, 0, self->wanted, SIZE, what);
}

/* `write` makes a stream busy, and queues a write to the source behind that. */
#define UPLOAD_AFTER(write) upload_after(write, "a small upload whose source was written " #write)
static void upload_after(void (*write)(scene *self), const char *what) {
  SCOPED_STREAM stream = new_stream(), other = new_stream(), third = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_BYTES *host = zeroed_bytes(3 * (size_t)SIZE);
    scene now = {.stream = stream, .other = other, .third = third, .t = &t, .host = host + SIZE};
    write(&now);
    upload_and_check(&now, what);
  }
}

static weir_status write_wanted(void *arg) {
  scene *self = arg;
  memcpy(self->host, self->wanted, SIZE);
  return WEIR_OK;
}

static void call_on(scene *self, weir_stream writer) {
  randomize(self->wanted, SIZE);
  trial_occupy(self->t, writer);
  OK(weir_stream_call(writer, write_wanted, self));
}

static void download_on(scene *self, weir_stream writer) {
  trial_occupy(self->t, writer);
  OK(weir_download(writer, self->host, self->t->source.buffer, 0, SIZE));
  memcpy(self->wanted, self->t->source.model, SIZE);
}

static void by_host_function(scene *self) { call_on(self, self->stream); }
static void by_download(scene *self) { download_on(self, self->stream); }

static void by_download_of_the_first_byte(scene *self) {
  self->wanted[0] = self->t->source.model[SIZE - 1];
  self->host[0] = (uint8_t)~self->wanted[0];
  trial_occupy(self->t, self->stream);
  OK(weir_download(self->stream, self->host - SIZE + 1, self->t->source.buffer, 0, SIZE));
}

static void by_last_row_of_a_download(scene *self) {
  const layout rows = {{16, 2, 1}, {0, {2 * SIZE - 16, 0}}, {0, {16, 0}}};
  trial_occupy(self->t, self->stream);
  OK(download_rows(self->stream, self->host - SIZE, self->t->source.buffer, rows));
  memcpy(self->wanted + SIZE - 16, self->t->source.model + 16, 16);
}

static void by_download_long_before(scene *self) {
  download_on(self, self->stream);
  for (size_t i = 0; i < 100; i++) {
    mirror_upload(self->stream, &self->t->middle, i, 8);
    mirror_fill(self->stream, &self->t->middle, 0, 64, 4);
  }
}

static void by_host_function_of_another_stream(scene *self) {
  call_on(self, self->other);
  OK(weir_stream_wait_stream(self->stream, self->other));
}

static void by_download_of_another_stream(scene *self) {
  download_on(self, self->other);
  SCOPED_EVENT done = recorded_event(self->other);
  OK(weir_stream_wait_event(self->stream, done));
}

static void by_download_two_streams_away(scene *self) {
  download_on(self, self->third);
  OK(weir_stream_wait_stream(self->other, self->third));
  mirror_fill(self->other, &self->t->middle, 0, 64, 4);
  OK(weir_stream_wait_buffer(self->stream, self->t->middle.buffer, WEIR_READ));
}

static void by_another_backend(scene *self) {
  SCOPED_STREAM far = stream_on(other_backend());
  trial_occupy(self->t, self->other);
  OK(weir_stream_wait_stream(far, self->other));
  randomize(self->wanted, SIZE);
  OK(weir_stream_call(far, write_wanted, self));
  OK(weir_stream_wait_stream(self->stream, far));
}

CASE(M2, small_upload_sees_a_host_function, CORE) { UPLOAD_AFTER(by_host_function); }

CASE(M2, small_upload_sees_a_download, CORE) {
  UPLOAD_AFTER(by_download);
  UPLOAD_AFTER(by_download_of_the_first_byte);
  UPLOAD_AFTER(by_last_row_of_a_download);
  UPLOAD_AFTER(by_download_long_before);
}

CASE(M2, small_upload_sees_what_other_streams_wrote, CORE) {
  UPLOAD_AFTER(by_host_function_of_another_stream);
  UPLOAD_AFTER(by_download_of_another_stream);
  UPLOAD_AFTER(by_download_two_streams_away);
}

CASE(M2, small_upload_sees_what_another_backend_wrote, CORE) {
  other_backend(); /* skips before anything is queued */
  UPLOAD_AFTER(by_another_backend);
}

CASE(M2, small_upload_sees_what_the_program_wrote_before_it_let_go, CORE) {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  SCOPED_BUFFER dst = new_buffer(SIZE);
  for (int through_other = 0; through_other < 2; through_other++) {
    uint8_t host[SIZE] = {0};
    SCOPED_EVENT hold = hold_stream(through_other ? other : stream);
    OK(weir_stream_wait_stream(stream, other));
    OK(weir_upload(stream, dst, 0, host, SIZE));
    EXPECT_PENDING(stream);
    randomize(host, SIZE);
    LET_GO(hold);
    expect_contents(stream, dst, 0, host, SIZE, "a small upload whose source changed behind a hold");
  }
}

CASE(M2, small_upload_does_not_see_what_is_written_after_it, CORE) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_BYTES *host = random_bytes(SIZE);
    memcpy(t.result.model, host, SIZE);
    memcpy(t.result.model + SIZE, t.source.model, SIZE);
    trial_occupy(&t, stream);
    OK(weir_upload(stream, t.result.buffer, 0, host, SIZE));
    OK(weir_download(stream, host, t.source.buffer, 0, SIZE));
    OK(weir_upload(stream, t.result.buffer, SIZE, host, SIZE));
    trial_confirm(&t);
    expect_contents(stream, t.result.buffer, 0, t.result.model, t.result.size,
                    "uploads around a download to their source");
  }
}

/* ---- Sources that device work writes, as a buffer ---- */

typedef enum writing { BY_FILL, BY_COPY, BY_ROWS, BY_KERNEL } writing;

/* What the source's memory is when the upload is queued. */
typedef enum naming {
  ALLOCATED,
  UNIFIED,
  OF_A_PEER,
  WRAPPED,
  WRAPPED_IN_PART, /* the source begins ahead of the buffer */
  WRAPPED_AND_RELEASED,
  ALLOCATED_AND_RELEASED, /* a held stream keeps the memory from going */
  NAMINGS
} naming;

static const char *const naming_texts[NAMINGS] = {"allocated",
                                                  "allocated",
                                                  "of a peer",
                                                  "wrapped",
                                                  "wrapped in part",
                                                  "wrapped and released",
                                                  "allocated and released"};

static void write_by(writing way, weir_stream writer, weir_module module, mirror *dst, const trial *t) {
  if (way == BY_FILL) mirror_fill(writer, dst, 0, dst->size, 4);
  if (way == BY_COPY) mirror_copy(writer, dst, 0, &t->source, 0, dst->size);
  if (way == BY_ROWS) mirror_copy_rows(writer, dst, &t->source, (layout){{16, 4, 1}, {0, {64, 0}}, {0, {16, 0}}});
  if (way == BY_KERNEL) mirror_iota(writer, module, dst, 0, (uint32_t)dst->size / 4, 64);
}

/* `writer` is the scene's stream, one that it then waits for, or a wrapper of its queue. */
static void upload_from_a_buffer(scene *now, weir_stream writer, writing way, naming name, weir_module module) {
  static _Alignas(4096) uint8_t page[4096];
  bool allocated = name < WRAPPED || name == ALLOCATED_AND_RELEASED;
  weir_device owner = name == OF_A_PEER ? optional_peer() : target.device;
  weir_memory kind = name == UNIFIED ? WEIR_MEMORY_UNIFIED : WEIR_MEMORY_PINNED;
  size_t lead = name == WRAPPED_IN_PART ? SIZE / 2 : 0;
  witness released;
  SCOPED_MIRROR near =
      allocated ? mirror_in(owner, kind, SIZE) : mirror_of(witness_wrap(&released, page + lead, SIZE - lead));
  now->host = allocated ? address_of(near.buffer) : page;
  /* Kernels reach wrapped memory only if the driver could pin it, and take no buffer of a peer. */
  if (way == BY_KERNEL && (name == OF_A_PEER || (!allocated && !buffer_info(near.buffer).native))) way = BY_FILL;
  SCOPED_EVENT hold = hold_stream(now->third);
  if (name == ALLOCATED_AND_RELEASED) OK(weir_buffer_use(near.buffer, now->third, WEIR_READ));

  trial_occupy(now->t, writer);
  write_by(way, writer, module, &near, now->t);
  if (writer.id == now->other.id) OK(weir_stream_wait_stream(now->stream, writer));
  if (stream_info(writer).wrapped) FLUSH(writer);
  if (name >= WRAPPED_AND_RELEASED) OK(weir_buffer_release(near.buffer));
  memcpy(now->wanted, page, lead);
  memcpy(now->wanted + lead, near.model, near.size);
  char what[MIRROR_NOTE + 128];
  (void)snprintf(what, sizeof what, "a small upload from %s, on %s stream, with the buffer %s", near.latest,
                 writer.id == now->stream.id ? "the same" : "another", naming_texts[name]);
  upload_and_check(now, what);

  LET_GO(hold);
  OK(weir_buffer_release(near.buffer));
  if (!allocated) EXPECT_CALLBACK(WEIR_OK, &released);
}

static void upload_from_buffers(naming name, writing first, writing last, weir_module module) {
  if ((name == UNIFIED && !device_has(WEIR_CAP_UNIFIED_MEMORY)) || (name == OF_A_PEER && !optional_peer().id)) return;
  SCOPED_STREAM stream = new_stream(), other = new_stream(), third = new_stream();
  for (int elsewhere = 0; elsewhere < 2; elsewhere++) {
    for (trial t = trial_begin(); trial_next(&t);) {
      scene now = {.stream = stream, .other = other, .third = third, .t = &t};
      /* Each attempt that is confirmed takes the next way. */
      writing way = first + t.level.confirmed % (last - first + 1);
      upload_from_a_buffer(&now, elsewhere ? other : stream, way, name, module);
    }
  }
}

CASE(M2, small_upload_sees_transfers_to_its_buffer, CORE) {
  for (naming name = 0; name < ALLOCATED_AND_RELEASED; name++)
    upload_from_buffers(name, BY_FILL, BY_ROWS, (weir_module){0});
}

CASE(M2, small_upload_sees_a_kernel_write_its_buffer, CORE, .needs = WEIR_CAP_KERNELS | WEIR_CAP_PINNED_MEMORY) {
  SCOPED_MODULE module = test_module();
  for (naming name = 0; name < ALLOCATED_AND_RELEASED; name++) upload_from_buffers(name, BY_KERNEL, BY_KERNEL, module);
}

CASE(M2, small_upload_sees_writes_to_a_released_allocation, CORE) {
  upload_from_buffers(ALLOCATED_AND_RELEASED, BY_FILL, BY_ROWS, (weir_module){0});
  if (!device_has(WEIR_CAP_KERNELS) || !device_has(WEIR_CAP_PINNED_MEMORY)) return;
  SCOPED_MODULE module = test_module();
  upload_from_buffers(ALLOCATED_AND_RELEASED, BY_KERNEL, BY_KERNEL, module);
}

CASE(M2, small_upload_sees_the_programs_own_native_work, CORE,
     .needs = WEIR_CAP_NATIVE_QUEUES | WEIR_CAP_PINNED_MEMORY) {
  need_queues(1);
  SCOPED_STREAM stream = new_stream(), direct = wrapper_of(stream), third = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    scene now = {.stream = stream, .third = third, .t = &t};
    upload_from_a_buffer(&now, direct, BY_COPY, t.level.confirmed % 2 ? ALLOCATED : ALLOCATED_AND_RELEASED,
                         (weir_module){0});
  }
}

/* ---- What is gained ---- */

CASE(M2, small_upload_does_not_wait_for_the_device, CORE, .needs = WEIR_CAP_NATIVE_QUEUES | WEIR_CAP_PINNED_MEMORY) {
  SCOPED_STREAM stream = new_stream();
  trial t = trial_begin();
  t.level.expected = "small uploads to reach the driver while the work ahead of them was pending";
  while (trial_next(&t)) {
    trial_occupy(&t, stream);
    mirror_upload(stream, &t.middle, 3, LARGEST);
    mirror_upload(stream, &t.middle, 0, 1);
    mirror_copy_all(stream, &t.result, &t.middle);
    FLUSH(stream);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

/* All go to one place, so each must arrive after the use of the one before, and ahead of its own. */
static void upload_between_uses(weir_module module) {
  enum { UPLOADS = 2000, WORDS = 4, CELL = 4 * WORDS };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR slot = new_mirror(LARGEST), log = new_mirror((size_t)UPLOADS * CELL);
  SCOPED_BYTES *values = random_bytes(log.size + LARGEST);
  for (trial t = trial_begin(); trial_next(&t); busy_work_enough(&t.level)) {
    trial_occupy(&t, stream);
    for (size_t i = 0; i < UPLOADS; i++) {
      size_t size = i % 3 ? CELL + random_below(50) : LARGEST - random_below(50);
      OK(weir_upload(stream, slot.buffer, 0, values + i * CELL, size));
      memcpy(slot.model, values + i * CELL, size);
      if (module.id) {
        mirror_mix(stream, module, &log, 0, &slot, 0, WORDS);
      } else {
        mirror_copy(stream, &log, i * CELL, &slot, size - CELL, CELL);
      }
    }
    expect_contents(stream, log.buffer, 0, log.model, log.size, "what work saw of each of many small uploads");
    mirror_check(stream, &slot);
  }
}

CASE(M2, thousands_of_small_uploads_arrive_in_order_between_copies, PLUGIN, .checks = "P5", .entries = "copy") {
  upload_between_uses((weir_module){0});
}

CASE(M2, thousands_of_small_uploads_arrive_in_order_between_kernels, PLUGIN, .checks = "P5, P11",
     .entries = "copy, launch", .needs = WEIR_CAP_KERNELS) {
  SCOPED_MODULE module = test_module();
  upload_between_uses(module);
}
