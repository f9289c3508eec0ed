/* pthread_cancel. A thread that has a request pending ends at the first cancellation point that it meets, so one that
 * gets through its calls has met none. tests/stress/starved/cancelled.c does this for the rest of the API. */
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static atomic_int points_met;
static bool got_through;

static void meet_point(void) {
  points_met++;
  pthread_testcancel();
}

static void in_entry(fixture_entry entry) { (void)entry, meet_point(); }
static void in_line(const char *line, void *arg) { (void)line, (void)arg, meet_point(); }
static void in_backend(const weir_backend_info *info, void *arg) { (void)info, (void)arg, meet_point(); }
static void in_file(const char *name, const char *path, void *arg) { (void)name, (void)path, (void)arg, meet_point(); }
static weir_status in_operation(void *arg) { return (void)arg, meet_point(), WEIR_OK; }
static void *before_wait(void *arg) { return meet_point(), arg; }
static void after_wait(void *token, void *arg) { (void)token, (void)arg, meet_point(); }

static void call_a_plugin(void) {
  weir_device device = select_device("chip");
  info_of(device);
  OK(weir_device_push(device));
  OK(weir_device_pop(device));
  any_kernel(device);
  OK(weir_buffer_release(new_buffer(device, MIB)));
  OK(weir_device_trim(device));
  OK(weir_shutdown(PATIENCE));
}

static void read_files(void) {
  weir_device device = select_device("cpu");
  info_of(device);
  load_module(device, "kernels");
  OK(weir_backend_list(in_backend, NULL));
  OK(weir_backend_scan(in_file, NULL));
}

static void dump_streams(void) {
  new_stream(select_device("cpu"));
  OK(weir_registry_dump(in_line, NULL));
}

static void wait_with_hooks(void) {
  weir_stream stream = new_stream(select_device("cpu"));
  hold_stream(stream);
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), before_wait, after_wait, NULL, NULL}));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(stream, MILLISECOND));
}

static void run_an_operation(void) {
  weir_executor executor;
  OK(weir_executor_create(NULL, &executor));
  OK(weir_executor_set_synchronous(executor, 1));
  OK(weir_executor_push(executor, &(weir_operation){.size = sizeof(weir_operation), .launch = in_operation}, NULL));
  OK(weir_executor_destroy(executor));
}

static void (*const scenes[])(void) = {call_a_plugin, read_files, dump_streams, wait_with_hooks, run_an_operation};

static void *play_while_cancelled(void *scene) {
  pthread_cancel(pthread_self());
  scenes[*(int *)scene]();
  got_through = true;
  pthread_testcancel();
  return NULL;
}

TEST_ROWS(H1_cancelled_thread_ends_only_after_its_call, COUNT_OF(scenes)) {
  void *result = NULL;
  hide_real_backends();
  complete_fixture("chip")->inside_entry = in_entry;
  pthread_join(start_thread(play_while_cancelled, &row), &result);
  EXPECT(got_through && points_met, "the thread ended inside a call, or the scene has no cancellation point");
  EXPECT(result == PTHREAD_CANCELED, "the request was lost");
  OK(weir_shutdown(PATIENCE));
}

TEST(H1_call_does_not_turn_cancellation_on) {
  int state = PTHREAD_CANCEL_ENABLE;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  expect_works(select_device("cpu"));
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  EXPECT_EQUAL(PTHREAD_CANCEL_DISABLE, state);
}

static weir_status cancel_own_thread(void *arg) {
  pthread_cancel(pthread_self());
  return in_operation(arg);
}

TEST(H1_thread_of_the_library_cannot_be_cancelled) {
  weir_stream stream = new_stream(select_device("cpu"));
  OK(weir_stream_call(stream, cancel_own_thread, NULL));
  OK(weir_stream_sync(stream, PATIENCE));
  OK(weir_shutdown(PATIENCE));
}
