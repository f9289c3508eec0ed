/* What the registry says of streams. */
#include "conformance/kit/kit.h"

CASE(R1, lists_live_streams_oldest_first, CORE) {
  weir_stream live[40], listed[COUNT(live) + 1] = {0};
  for (size_t i = 0; i < COUNT(live); i++) live[i] = new_stream();
  /* Replacing some makes the order of slots differ from the order of age. */
  for (int round = 0; round < 30; round++) {
    size_t gone = random_below(COUNT(live));
    drop_stream(&live[gone]);
    memmove(live + gone, live + gone + 1, (COUNT(live) - 1 - gone) * sizeof *live);
    live[COUNT(live) - 1] = new_stream();
  }
  size_t count;
  OK(weir_registry_streams(listed, COUNT(listed), &count));
  EXPECT_EQUAL(COUNT(live), count);
  for (size_t i = 0; i < COUNT(live); i++) {
    EXPECT_EQUAL(live[i].id, listed[i].id);
    EXPECT(stream_info(live[i]).number > (i ? stream_info(live[i - 1]).number : 0),
           "expected numbers to count up from 1");
  }
  for (size_t i = 0; i < COUNT(live); i++) drop_stream(&live[i]);
}

CASE(R1, list_keeps_to_its_capacity, CORE) {
  SCOPED_STREAM first = new_stream(), second = new_stream(), destroyed = new_stream();
  SCOPED_EVENT hold = hold_stream(destroyed);
  OK(weir_stream_destroy(destroyed));
  weir_stream listed[2] = {{0}, {77}};
  size_t count;
  OK(weir_registry_streams(NULL, 0, &count));
  EXPECT_EQUAL(2, count);
  OK(weir_registry_streams(listed, 1, &count));
  EXPECT_EQUAL(2, count);
  EXPECT_EQUAL(first.id, listed[0].id);
  EXPECT_EQUAL(77, listed[1].id);
  FINISH(second);
  LET_GO(hold);
}

CASE(R1, counts_follow_the_handles, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream), event = recorded_event(stream);
  SCOPED_BUFFER used = new_buffer(8), empty = new_buffer(0), third = new_buffer(8);
  OK(weir_copy(stream, used, 0, third, 0, 8));
  weir_registry_counts counts = object_counts();
  EXPECT(counts.devices >= 1, "expected the selected device to be counted");
  EXPECT_EQUAL(1, counts.streams);
  EXPECT_EQUAL(2, counts.events);
  EXPECT_EQUAL(3, counts.buffers);
  drop_stream(&stream);
  drop_event(&event);
  drop_buffer(&used);
  drop_buffer(&empty);
  counts = object_counts();
  EXPECT_EQUAL(0, counts.streams);
  EXPECT_EQUAL(1, counts.events);
  EXPECT_EQUAL(1, counts.buffers);
  LET_GO(hold);
}

CASE(R1, info_repeats_the_description, CORE) {
  char name[WEIR_MAX_NAME + 1] = "", expected[sizeof name];
  memset(name, 'n', WEIR_MAX_NAME);
  memcpy(expected, name, sizeof name);
  weir_stream_desc desc = {sizeof desc, name, WEIR_PRIORITY_HIGH, WEIR_ROLE_CONTROL, WEIR_STREAM_FAIL_WHEN_FULL, 99};
  SCOPED_STREAM stream = described_stream(desc);
  explicit_bzero(name, sizeof name);
  weir_stream_info info = stream_info(stream);
  expect_bytes(expected, info.name, sizeof expected, "a stream's name");
  EXPECT_EQUAL(target.device.id, info.device.id);
  EXPECT_EQUAL(desc.priority, info.priority);
  EXPECT_EQUAL(desc.role, info.role);
  EXPECT_EQUAL(desc.flags, info.flags);
  EXPECT_EQUAL(desc.max_pending, info.max_pending);
}

CASE(R1, new_stream_has_the_defaults, CORE) {
  /* It may take the place of this one. */
  weir_stream old = described_stream(
      (weir_stream_desc){0, "old", WEIR_PRIORITY_LOW, WEIR_ROLE_TRANSFER, WEIR_STREAM_FAIL_WHEN_FULL, 9});
  break_stream(old);
  EXPECT_FAILURE(BROKEN, old);
  drop_stream(&old);
  SCOPED_STREAM stream = new_stream();
  weir_stream_info info = stream_info(stream);
  EXPECT(!strstr(info.name, "old"), "expected a name of its own, saw \"%s\"", info.name);
  EXPECT_EQUAL(WEIR_PRIORITY_NORMAL, info.priority);
  EXPECT_EQUAL(WEIR_ROLE_COMPUTE, info.role);
  EXPECT_EQUAL(WEIR_MAX_PENDING, info.max_pending);
  EXPECT_EQUAL(WEIR_OK, info.status);
  EXPECT_EQUAL(0, info.flags + info.wrapped + info.pending_operations + info.pending_callbacks);
}

/* Queues a gate and so many more host functions that the number of them is unmistakable in a text. */
enum { BACKLOG = 7340 };
static void build_backlog(gate *stuck, weir_stream stream) {
  gate_stream(stuck, stream);
  for (int i = 0; i < BACKLOG; i++) OK(weir_stream_call(stream, do_nothing, NULL));
}

/* The running operation may or may not count. */
static void expect_backlog_in(const char *text) {
  EXPECT(strstr(text, "7340") || strstr(text, "7341"), "expected 7340 or 7341 pending operations in \"%s\"", text);
}

CASE(R1, info_counts_pending_work, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  build_backlog(&stuck, stream);
  for (int i = 0; i < 3; i++) OK(weir_stream_notify(stream, ignore_status, NULL));
  weir_stream_info info = stream_info(stream);
  EXPECT(info.pending_operations - BACKLOG <= 1, "expected %d or one more operations, saw %ju", BACKLOG,
         (uintmax_t)info.pending_operations);
  EXPECT_EQUAL(3, info.pending_callbacks);
  gate_open(&stuck);
  FINISH(stream);
  FINISH_CALLBACKS(stream);
  info = stream_info(stream);
  EXPECT_EQUAL(0, info.pending_operations);
  EXPECT_EQUAL(0, info.pending_callbacks);
}

typedef struct dump {
  char lines[8][MESSAGE_ROOM];
  size_t count;
  pthread_t thread;
} dump;

static void keep_line(const char *line, void *arg) {
  dump *self = arg;
  if (self->count < COUNT(self->lines)) (void)snprintf(self->lines[self->count], MESSAGE_ROOM, "%s", line);
  self->count++;
  self->thread = pthread_self();
}

static void take_dump(dump *self, size_t expected_lines) {
  self->count = 0;
  OK(weir_registry_dump(keep_line, self));
  EXPECT_EQUAL(expected_lines, self->count);
  for (size_t i = 0; i < self->count; i++) {
    EXPECT(!strchr(self->lines[i], '\n'), "expected no newline in \"%s\"", self->lines[i]);
    EXPECT(pthread_equal(self->thread, pthread_self()), "expected the lines on the caller's thread");
  }
}

static const char *line_with(const dump *self, const char *name) {
  for (size_t i = 0; i < self->count; i++) {
    if (strstr(self->lines[i], name)) return self->lines[i];
  }
  FAIL("expected a line of the dump to name \"%s\"", name);
}

CASE(R1, dump_gives_name_device_work_and_failure, CORE) {
  SCOPED_STREAM busy = named_stream("intake"), failed = named_stream("outfall"), idle = named_stream("two\nlines");
  failure cause = {BROKEN, "a cause of\ntwo lines"};
  gate stuck;
  dump all;
  build_backlog(&stuck, busy);
  OK(weir_stream_call(failed, fail_with, &cause));
  EXPECT_FAILURE(BROKEN, failed);
  take_dump(&all, 3);
  EXPECT_CONTAINS(line_with(&all, "intake"), target.info.backend);
  expect_backlog_in(line_with(&all, "intake"));
  EXPECT_CONTAINS(line_with(&all, "outfall"), "a cause of");
  gate_open(&stuck);
  FINISH(busy);
  FINISH(idle);
}

CASE(R1, dump_says_what_a_stream_waits_for, CORE) {
  SCOPED_STREAM ahead = named_stream("upper-pond"), behind = named_stream("lower-pond");
  SCOPED_EVENT hold = hold_stream(ahead);
  OK(weir_stream_wait_stream(behind, ahead));
  await_standstill(ahead);
  await_standstill(behind);
  dump all;
  take_dump(&all, 2);
  const char *waiting = line_with(&all, "lower-pond");
  EXPECT_CONTAINS(waiting, "upper-pond");
  EXPECT_CONTAINS(waiting == all.lines[0] ? all.lines[1] : all.lines[0], "hold");
  LET_GO(hold);
}

CASE(R1, dump_keeps_a_destroyed_stream_while_it_has_work, CORE) {
  weir_stream stream = named_stream("backwater");
  SCOPED_EVENT hold = hold_stream(stream);
  dump all;
  OK(weir_stream_destroy(stream));
  take_dump(&all, 1);
  line_with(&all, "backwater");
  LET_GO(hold);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  take_dump(&all, 0);
}

static void use_weir_while_dumping(const char *line, void *stream) {
  (void)line;
  weir_stream brief;
  weir_stream_destroy(*(weir_stream *)stream);
  if (weir_stream_create(target.device, NULL, &brief) == WEIR_OK) weir_stream_destroy(brief);
}

CASE(R1, dump_lets_its_writer_call_weir, CORE) {
  SCOPED_STREAM first = new_stream(), second = new_stream();
  OK(weir_registry_dump(use_weir_while_dumping, &second));
  FINISH(first);
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_query(second));
}

CASE(R1, timed_out_sync_says_what_the_dump_would, CORE) {
  SCOPED_STREAM ahead = named_stream("upper-pond"), behind = named_stream("lower-pond");
  gate stuck;
  build_backlog(&stuck, ahead);
  OK(weir_stream_wait_stream(behind, ahead));
  EXPECT_PENDING(ahead);
  EXPECT_MESSAGE("upper-pond");
  EXPECT_MESSAGE(target.info.backend);
  expect_backlog_in(weir_last_error());
  await_standstill(behind);
  EXPECT_MESSAGE("lower-pond");
  EXPECT_MESSAGE("upper-pond");
  EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
  EXPECT_MESSAGE("-pond");
  gate_open(&stuck);
  FINISH(behind);
}
