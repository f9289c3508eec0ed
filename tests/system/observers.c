/* What the checker reports, the trace, and chaos. */
#include <jansson.h>
#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/queued.h"
#include "harness/work.h"

#define RACY in_build("tests/fixtures/racy_program")
#define WEIR(...) RUN(in_build("bin/weir"), __VA_ARGS__)

static weir_device device;
static weir_stream first, second;
static weir_buffer buffer;

static void begin(const char *variable, const char *value) {
  setenv(variable, value, 1);
  setenv("WEIR_CHECK_FILE", in_scratch("findings"), 1);
  device = select_device(getenv("WEIR_DEVICE") ? NULL : "cpu");
  first = new_stream(device);
  second = new_stream(device);
  buffer = new_buffer(device, 64);
}

static weir_status touch_nothing(void *unused) { return (void)unused, WEIR_OK; }

/* Declares an access and makes none, so that a sanitizer sees no race. */
static void touch(weir_stream on, weir_buffer what, weir_access access) {
  weir_arg arg = weir_arg_buffer(what, access);
  OK(weir_stream_submit(on,
                        &(weir_task){sizeof(weir_task), "touch", touch_nothing, .buffers = &arg, .buffer_count = 1}));
}

static const char *findings(void) {
  OK(weir_shutdown(PATIENCE));
  return text_of_file(in_scratch("findings"));
}

TEST(check_command_names_both_operations_their_lines_and_the_fix) {
  setenv("WEIR_DEVICE", "cpu", 1);
  setenv("TSAN_OPTIONS", "report_bugs=0 atexit_sleep_ms=0", 1);
  outcome ran = WEIR("check", "--", RACY);
  EXPECT_EXIT_CODE(1, ran);
  const char *parts[] = {"fill, operation 1 of stream 1 \"producer\"",
                         "writes bytes 0 to 63 of buffer 0x",
                         "download, operation 1 of stream 2 \"consumer\"",
                         "reads bytes 16 to 23",
                         "racy_program.c:1",
                         "make stream 2 \"consumer\" on cpu:0 wait for stream 1",
                         "1 finding"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT_CONTAINS(ran.err, parts[i]);
  ran = WEIR("check", RACY, "--ordered");
  EXPECT_EXIT_CODE(0, ran);
  ran = WEIR("check", "--", "/bin/sh", "-c", "exit 7");
  EXPECT_EXIT_CODE(7, ran);
}

TEST(checker_reports_a_wait_for_an_event_that_was_never_recorded) {
  begin("WEIR_CHECK", " On ");
  OK(weir_stream_wait_event(first, new_event()));
  EXPECT_CONTAINS(findings(), "which was never recorded");
}

/* A 4 x 16 matrix, of which the first stream writes columns 0 to 3. They take turns, so a sanitizer sees no race. */
static const struct {
  size_t offset;
  weir_pitch pitch;
  weir_extent extent;
  bool races;
} beside_columns[] = {
    {4, {16, 0}, {12, 4, 1}, false}, {3, {16, 0}, {12, 4, 1}, true}, {4, {0, 0}, {12, 1, 1}, false},
    {4, {0, 0}, {13, 1, 1}, true},   {4, {4, 32}, {2, 3, 2}, false}, {6, {5, 0}, {1, 2, 1}, false},
    {6, {5, 0}, {1, 3, 1}, true},
};

TEST_ROWS(M11_checker_goes_by_the_rows_of_a_strided_transfer, COUNT_OF(beside_columns)) {
  char seen[64];
  gate stuck;
  weir_extent extent = beside_columns[row].extent;
  begin("WEIR_CHECK", "1");
  stick_stream(first, &stuck);
  OK(weir_fill_strided(first, buffer, 0, (weir_pitch){16, 0}, (weir_extent){4, 4, 1}, "x", 1));
  OK(weir_download_strided(second, seen, (weir_pitch){extent.width, 32}, buffer, beside_columns[row].offset,
                           beside_columns[row].pitch, extent));
  OK(weir_stream_sync(second, PATIENCE));
  gate_let_one_pass(&stuck);
  const char *found = findings();
  EXPECT_EQUAL(beside_columns[row].races, strstr(found, "a race") != NULL);
  if (beside_columns[row].races) EXPECT_CONTAINS(found, "in rows of 4, 4 times at a pitch of 16");
}

/* The later write spans the earlier one, but does not take its place. */
TEST(M11_checker_remembers_a_write_between_the_rows_of_a_later_one) {
  char seen;
  gate stuck;
  begin("WEIR_CHECK", "1");
  stick_stream(first, &stuck);
  OK(weir_fill(first, buffer, 20, 1, "x", 1));
  OK(weir_fill_strided(first, buffer, 0, (weir_pitch){16, 0}, (weir_extent){4, 4, 1}, "x", 1));
  OK(weir_download(second, &seen, buffer, 20, 1));
  OK(weir_stream_sync(second, PATIENCE));
  gate_let_one_pass(&stuck);
  EXPECT_CONTAINS(findings(), "writes bytes 20 to 20");
}

TEST_ROWS(observers_watch_direct_submission_and_the_buffer_cache, 2) {
  queues *plugin = queues_fixture();
  weir_buffer made;
  weir_buffer again;
  setenv("WEIR_DEVICE", "queues", 1);
  begin(row ? "WEIR_TRACE" : "WEIR_CHECK", row ? in_scratch("trace.json") : "1");
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 64, &made));
  OK(weir_fill(first, made, 0, 64, "x", 1));
  EXPECT_EQUAL(1, plugin->calls[QUEUES_FILL]);
  OK(weir_buffer_release(made));
  /* A cached buffer keeps its slot, which another would otherwise be given. */
  EXPECT((uint32_t)new_buffer(device, 0).id != (uint32_t)made.id, "the buffer was not cached");
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 64, &again));
  EXPECT_EQUAL((uint32_t)made.id, (uint32_t)again.id);
  OK(weir_fill(second, again, 0, 64, "y", 1));
  if (!row) EXPECT_CONTAINS(findings(), "allocation");
  OK(weir_shutdown(PATIENCE));
}

static void exit_with_objects(void) {
  begin("WEIR_CHECK", "1");
  exit(0);
}

TEST(checker_reports_objects_alive_at_exit) {
  expect_child_exits(exit_with_objects, 0);
  EXPECT_CONTAINS(findings(), "alive at exit: 2 streams, 1 buffer");
}

static void exit_with_lifelong_objects(void) {
  begin("WEIR_CHECK", "1");
  weir_event gone = new_event();
  OK(weir_registry_mark_lifelong(gone.id));
  OK(weir_event_destroy(gone));
  (void)new_event(); /* in the same slot */
  OK(weir_registry_mark_lifelong(first.id));
  OK(weir_registry_mark_lifelong(buffer.id));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_registry_mark_lifelong(gone.id));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_registry_mark_lifelong(0));
  exit(0);
}

TEST(checker_leaves_out_lifelong_objects_and_no_others) {
  expect_child_exits(exit_with_lifelong_objects, 0);
  EXPECT_CONTAINS(findings(), "alive at exit: 1 stream, 1 event\n");
}

/* The first row races after the recovery. In the second, what would have raced was dropped. */
TEST_ROWS(checker_goes_on_from_a_stream_that_was_cancelled_behind_a_hold, 2) {
  begin("WEIR_CHECK", "1");
  weir_event hold = hold_stream(first);
  if (row == 1) touch(first, buffer, WEIR_WRITE);
  OK(weir_stream_cancel(first));
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_recover(first, PATIENCE));
  if (row == 0) touch(first, buffer, WEIR_WRITE);
  touch(second, buffer, WEIR_WRITE);
  if (row == 1) OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_destroy(first));
  EXPECT_EQUAL(row == 0, strstr(findings(), "a race") != NULL);
}

static weir_status touch_on_second(void *unused) { return touch(second, buffer, WEIR_WRITE), (void)unused, WEIR_OK; }
static weir_status signal_hold(void *hold) { return weir_event_signal(*(weir_event *)hold, WEIR_OK); }

/* Each row orders the two writes in a way that the random programs do not; the last only waits until they are done. */
TEST_ROWS(checker_follows_every_kind_of_order, 6) {
  begin("WEIR_CHECK", "1");
  weir_event hold = row == 1 ? hold_stream(second) : new_event();
  if (row == 1) touch(second, buffer, WEIR_WRITE);
  touch(first, buffer, WEIR_WRITE);
  if (row == 0) OK(weir_stream_call(first, touch_on_second, NULL));
  if (row == 1) OK(weir_stream_call(first, signal_hold, &hold));
  if (row >= 2) OK(weir_stream_destroy(first));
  await_library_asleep();
  if (row == 2) OK(weir_stream_wait_buffer(second, buffer, WEIR_READ));
  if (row == 3) OK(weir_device_sync(device, PATIENCE));
  if (row == 4) OK(weir_registry_release_all(PATIENCE));
  if (row >= 2) touch(row == 4 ? new_stream(device) : second, buffer, WEIR_WRITE);
  EXPECT_EQUAL(row == 5, strstr(findings(), "a race") != NULL);
}

/* The use has passed by the time of the wait, so the core has nothing to wait for. A reader does not wait for one. */
TEST_ROWS(checker_takes_a_wait_for_a_declared_use_as_order, 2) {
  begin("WEIR_CHECK", "1");
  weir_buffer token = new_buffer(device, 8);
  touch(first, buffer, WEIR_WRITE);
  OK(weir_buffer_use(token, first, row ? WEIR_READ : WEIR_WRITE));
  OK(weir_buffer_use(token, new_stream(device), WEIR_WRITE));
  await_library_asleep();
  OK(weir_stream_wait_buffer(second, token, WEIR_READ));
  touch(second, buffer, WEIR_WRITE);
  EXPECT_EQUAL(row, strstr(findings(), "a race") != NULL);
}

TEST_ROWS(checker_knows_memory_under_each_of_its_names, 4) {
  static char own[64];
  void *address = own;
  begin("WEIR_CHECK", "1");
  weir_buffer one = buffer, other = {0};
  if (row == 0) OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, own, 64, NULL, NULL, &one));
  if (row == 1) OK(weir_buffer_address(buffer, &address));
  if (row <= 1) OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, (char *)address + 8, 8, NULL, NULL, &other));
  if (row == 2) OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 8, &other));
  if (row != 2) touch(first, one, WEIR_WRITE);
  await_library_asleep();
  /* The pool's next buffer in the same place is another one. */
  if (row == 3) OK(weir_buffer_release(buffer));
  if (row == 3) other = new_buffer(device, 64);
  touch(second, other, WEIR_READ);
  EXPECT_EQUAL(row != 3, strstr(findings(), "a race") != NULL);
}

/* The host never syncs, so nothing is retired: back-pressure alone keeps the streams short. */
TEST_ALONE(checker_memory_stays_bounded_on_a_long_run) {
  enum { ROUND = 150000 };
  if (UNDER_TSAN || UNDER_ASAN) skip_test("a sanitizer has its own heap");
  begin("WEIR_CHECK", "1");
  weir_stream_desc desc = {.size = sizeof desc, .max_pending = 256};
  weir_buffer large = new_buffer(device, 4 * ROUND);
  weir_stream streams[2];
  size_t used[4];
  for (int i = 0; i < 2; i++) OK(weir_stream_create(device, &desc, &streams[i]));
  for (size_t i = 0; i < 4 * ROUND; i++) {
    OK(weir_fill(streams[i % 2], large, i, 1, "x", 1));
    OK(weir_stream_wait_stream(streams[1 - i % 2], streams[i % 2]));
    if (i % ROUND == ROUND - 1) used[i / ROUND] = mallinfo2().uordblks;
  }
  EXPECT(used[3] < used[1] + MIB, "the heap grew from %zu to %zu bytes", used[1], used[3]);
  ck_assert_str_eq(findings(), "");
}

static const char *const nonsense[][2] = {{"WEIR_CHECK", "2"},
                                          {"WEIR_SYNC", "on please"},
                                          {"WEIR_CHAOS", "-1"},
                                          {"WEIR_CHAOS", "7up"},
                                          {"WEIR_TRACE", "/no/such/folder/trace"}};

TEST_ROWS(variable_that_makes_no_sense_is_named, COUNT_OF(nonsense)) {
  setenv(nonsense[row][0], nonsense[row][1], 1);
  expect_not_selected("cpu", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE(nonsense[row][0]);
  setenv(nonsense[row][0], "OFF", 1);
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  expect_works(select_device("cpu"));
  EXPECT(access("OFF", F_OK) != 0, "a trace was written to a file of that name");
}

/* ---- The trace ---- */

#define ODD_NAME "a \"b\"\\\n\x01 \xc3\xa9 \xff\xed\xa0\x80"
#define ODD_NAME_AS_TEXT "a \"b\"\\\n\x01 \xc3\xa9 \xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd"

static const char *field(const json_t *event, const char *name) {
  return json_string_value(json_object_get(event, name));
}
static double number(const json_t *event, const char *name) { return json_number_value(json_object_get(event, name)); }

static json_t *only_event(json_t *trace, const char *phase, const char *name) {
  json_t *found = NULL, *each = NULL;
  size_t index = 0;
  json_array_foreach(trace, index, each) {
    if (strcmp(field(each, "ph"), phase) != 0 || strcmp(field(each, "name"), name) != 0) continue;
    EXPECT(!found, "there are two %s events named %s", phase, name);
    found = each;
  }
  EXPECT(found, "there is no %s event named %s", phase, name);
  return found;
}

static void run_traced(void) {
  weir_executor executor;
  begin("WEIR_TRACE", in_scratch("trace.json"));
  weir_event hold = hold_stream(first);
  OK(weir_fill(first, buffer, 0, 8, "x", 1));
  OK(weir_stream_wait_stream(second, first));
  OK(weir_stream_submit(second, &(weir_task){.size = sizeof(weir_task), .name = ODD_NAME, .host_fn = touch_nothing}));
  OK(weir_stream_sync(named_stream(device, ODD_NAME), PATIENCE));
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_sync(second, PATIENCE));
  OK(weir_executor_create(NULL, &executor));
  OK(weir_executor_push(executor, &(weir_operation){.size = sizeof(weir_operation), .name = "matmul"}, NULL));
  OK(weir_executor_wait(executor, PATIENCE));
  exit(0);
}

TEST_ROWS(trace_has_slices_in_order_with_arrows_counters_and_names_as_text, 2) {
  json_error_t error;
  copy_file(in_scratch("plugins/weir-example.so"), in_build("tests/abi-1.0/queued.so"));
  setenv("WEIR_DEVICE", row ? "example" : "cpu", 1);
  expect_child_exits(run_traced, 0);
  json_t *trace = json_load_file(in_scratch("trace.json"), 0, &error);
  EXPECT(trace, "line %d: %s", error.line, error.text);
  json_t *filled = only_event(trace, "E", "fill"), *task = only_event(trace, "B", ODD_NAME_AS_TEXT);
  json_t *from = only_event(trace, "s", "record"), *to = only_event(trace, "f", "record");
  EXPECT(number(filled, "tid") != number(task, "tid") && number(filled, "ts") <= number(task, "ts"),
         "the task is not after the fill, on another track");
  EXPECT(number(from, "tid") == number(filled, "tid") && number(to, "tid") == number(task, "tid") &&
             number(from, "id") == number(to, "id"),
         "the arrow is astray");
  EXPECT(number(only_event(trace, "s", "push"), "id") == number(only_event(trace, "f", "push"), "id"),
         "the push leads nowhere");
  EXPECT_EQUAL(
      64, number(json_object_get(only_event(trace, "C", text("%s:0 device memory", getenv("WEIR_DEVICE"))), "args"),
                 "in use"));
  json_decref(trace);
}

TEST(trace_of_a_killed_process_has_the_work_that_was_running) {
  json_error_t error;
  const char *path = in_scratch("trace.json");
  pid_t child = fork();
  if (!child) {
    gate stuck;
    begin("WEIR_TRACE", path);
    stick_stream(first, &stuck);
    kill(getpid(), SIGKILL);
  }
  waitpid(child, NULL, 0);
  contents file = read_file(path);
  json_t *trace = json_loads(text("%s]", file.bytes), 0, &error); /* the format lets the end be missing */
  EXPECT(trace, "line %d: %s", error.line, error.text);
  only_event(trace, "B", "host function");
  json_decref(trace);
  free(file.bytes);
}

/* ---- Chaos ---- */

TEST_ROWS(chaos_turns_a_missing_wait_into_wrong_data_and_harms_no_right_program, 2) {
  int wrong = 0;
  copy_file(in_scratch("plugins/weir-example.so"), in_build("tests/abi-1.0/queued.so"));
  setenv("WEIR_DEVICE", row ? "example" : "cpu", 1);
  setenv("TSAN_OPTIONS", "report_bugs=0 atexit_sleep_ms=0", 1);
  for (int seed = 1; seed <= 200 && (seed <= 10 || !wrong); seed++) {
    setenv("WEIR_CHAOS", text("%d", seed), 1);
    ck_assert_str_eq(RUN(RACY, "ordered").out, "7\n");
    wrong += strcmp(RUN(RACY).out, "255\n") == 0;
  }
  EXPECT(wrong, "no seed let the download see fresh memory");
}

TEST(chaos_poisons_fresh_and_released_memory) {
  unsigned char *bytes = NULL;
  weir_buffer fresh;
  begin("WEIR_CHAOS", "true");
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 8, &fresh));
  OK(weir_buffer_address(fresh, (void **)&bytes));
  EXPECT_EQUAL(0xff, bytes[7]);
  OK(weir_fill(first, fresh, 0, 8, "x", 1));
  OK(weir_buffer_release(fresh));
  OK(weir_stream_sync(first, PATIENCE));
  OK(weir_device_trim(device)); /* the other buffer keeps the segment */
  EXPECT_EQUAL(0xdd, bytes[7]);
}
