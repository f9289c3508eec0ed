/* What the CUDA and HIP stand-ins do alike. */
#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drivers/check/gpu.h"

TEST(device_memory_starts_as_garbage_and_is_out_of_the_hosts_reach) {
  gpu_use(0);
  char *memory = device_memory(4);
  uint32_t word = 0;
  WORKS(gpu_copy(&word, memory, 4, NULL));
  EXPECT(word != 0, "expected garbage");
  /* A system call reports the fault that a load would die of. */
  EXPECT(access(memory, F_OK) == -1 && errno == EFAULT, "expected the address to fault");
}

TEST(ranges_and_capacity_are_checked) {
  setenv("STANDIN_MEMORY_GIB", "1", 1);
  gpu_use(0);
  char *memory = device_memory(16), *more, host[32];
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy(host, memory + 1, 16, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_fill(memory, 0, 5, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_fill(memory, 0, SIZE_MAX / 4 + 2, NULL));
  EXPECT_EQUAL(OUT_OF_MEMORY, gpu_alloc(&more, SIZE_MAX));
  WORKS(gpu_alloc(&more, 600 << 20));
  EXPECT_EQUAL(OUT_OF_MEMORY, gpu_alloc(&memory, 600 << 20));
  WORKS(gpu_free(more));
  WORKS(gpu_alloc(&more, 600 << 20));
}

TEST(untouched_managed_memory_counts_as_free) {
  gpu_use(0);
  char *memory;
  size_t before = gpu_free_bytes();
  EXPECT_EQUAL(INVALID_VALUE, gpu_managed(&memory, 0));
  WORKS(gpu_managed(&memory, before));
  EXPECT_EQUAL(before, gpu_free_bytes());
  WORKS(gpu_free(memory));
  WORKS(gpu_managed(&memory, before));
}

TEST(work_is_late_even_on_an_idle_stream) {
  gpu_use(0);
  void *stream = gpu_stream(false);
  for (int i = 0; gpu_event_query(gpu_record(stream)) != NOT_READY; i++) EXPECT(i < 1000, "expected pending work");
}

TEST(streams_overtake_one_another_but_not_their_waits) {
  gpu_use(0);
  void *busy = busy_stream(false, FOR_GOOD), *waiting = gpu_stream(false), *idle = gpu_stream(false);
  WORKS(gpu_wait(waiting, gpu_record(busy)));
  WORKS(gpu_copy(device_memory(4), gpu_pinned(4), 4, busy));
  gpu_record(idle);
  gpu_record(NULL);
  WORKS(gpu_sync(idle));
  WORKS(gpu_sync(NULL));
  EXPECT_EQUAL(NOT_READY, gpu_query(busy));
  EXPECT_EQUAL(NOT_READY, gpu_query(waiting));
}

TEST(a_single_queue_puts_all_streams_in_one_order) {
  setenv("STANDIN_SINGLE_QUEUE", "1", 1);
  gpu_use(0);
  void *other = gpu_stream(false), *busy = busy_stream(false, BRIEFLY);
  gpu_record(other);
  WORKS(gpu_sync(other));
  WORKS(gpu_query(busy));
}

TEST(the_null_stream_orders_blocking_streams) {
  gpu_use(0);
  void *other = gpu_stream(true), *busy = busy_stream(true, BRIEFLY);
  gpu_record(NULL);
  gpu_record(other);
  WORKS(gpu_sync(other));
  WORKS(gpu_query(busy));
}

TEST(pageable_copies_block) {
  gpu_use(0);
  char *memory = device_memory(4);
  void *busy = busy_stream(false, BRIEFLY);
  WORKS(gpu_copy(memory, "abc", 4, busy));
  WORKS(gpu_query(busy));
}

TEST(frees_wait_for_the_device) {
  gpu_use(0);
  char *memory = device_memory(4);
  void *busy = busy_stream(false, BRIEFLY);
  WORKS(gpu_free(memory));
  WORKS(gpu_query(busy));
}

TEST(elapsed_time_needs_two_finished_events_of_one_device) {
  gpu_use(1);
  void *foreign = gpu_record(NULL);
  gpu_use(0);
  void *start = gpu_record(NULL);
  WORKS(gpu_sync(NULL));
  usleep(2000);
  void *end = gpu_record(NULL);
  WORKS(gpu_sync(NULL));
  float milliseconds;
  WORKS(gpu_elapsed(&milliseconds, end, start));
  EXPECT(milliseconds < -2 && milliseconds > -2000, "expected about -2 ms, saw %g", milliseconds);
  EXPECT_EQUAL(INVALID_HANDLE, gpu_elapsed(&milliseconds, start, foreign));
  EXPECT_EQUAL(NOT_READY, gpu_elapsed(&milliseconds, start, gpu_record(busy_stream(false, FOR_GOOD))));
}

static _Thread_local bool is_caller;

static void double_slowly(void *word) {
  usleep(2000);
  if (!is_caller) *(uint32_t *)word *= 2;
}

TEST(host_functions_run_in_stream_order_on_another_thread) {
  gpu_use(0);
  is_caller = true;
  char *pinned = gpu_pinned(4), *memory = device_memory(4);
  void *busy = busy_stream(false, BRIEFLY);
  host_function function = {double_slowly, pinned};
  uint32_t word;
  WORKS(gpu_fill(pinned, 21, 1, busy));
  WORKS(gpu_call(busy, &function));
  WORKS(gpu_copy(memory, pinned, 4, busy));
  WORKS(gpu_copy(&word, memory, 4, busy));
  EXPECT_EQUAL(42, word);
}

static int run_iota(void *out, uint32_t count) {
  void *module;
  WORKS(gpu_launch(gpu_iota(&module), 2, 2, 0, (void *[]){&out, &count, &(uint32_t){7}}, NULL));
  return gpu_sync(NULL);
}

TEST(a_kernel_that_overruns_loses_its_device) {
  gpu_use(0);
  uint32_t words[3];
  char *out = device_memory(sizeof words);
  WORKS(run_iota(NULL, 0));
  WORKS(run_iota(out, 3));
  WORKS(gpu_copy(words, out, sizeof words, NULL));
  EXPECT(words[0] == 7 && words[2] == 9, "expected 7 to 9");
  EXPECT_EQUAL(FAULT, run_iota(out, 4));
  EXPECT_EQUAL(FAULT, gpu_alloc(&out, 4));
}

TEST(churn_runs_its_rounds_once_for_each_launch) {
  gpu_use(0);
  void *module;
  uint32_t *out = (void *)gpu_pinned(sizeof *out);
  *out = 0;
  gpu_iota(&module);
  WORKS(gpu_launch(gpu_kernel(module, "churn"), 2, 2, 0, (void *[]){&out, &(uint32_t){2}}, NULL));
  WORKS(gpu_sync(NULL));
  EXPECT_EQUAL(4183020793u, *out);
}

TEST(peer_access_is_one_way) {
  gpu_use(0);
  char *first = device_memory(4);
  gpu_use(1);
  char *second = device_memory(4);
  WORKS(gpu_enable_peer(0));
  EXPECT_EQUAL(704, gpu_enable_peer(0));
  WORKS(run_iota(first, 1));
  gpu_use(0);
  EXPECT_EQUAL(FAULT, run_iota(second, 1));
}

TEST(peer_access_can_be_absent) {
  setenv("STANDIN_NO_PEER", "1", 1);
  gpu_use(0);
  gpu_use(1);
  EXPECT(gpu_enable_peer(0) != 0, "expected a refusal");
}

TEST(launches_have_limits) {
  gpu_use(0);
  void *module, *kernel = gpu_iota(&module), *none = NULL, *arguments[] = {&none, &none, &none};
  EXPECT_EQUAL(INVALID_VALUE, gpu_launch(kernel, 0, 1, 0, arguments, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_launch(kernel, 1u << 31, 1, 0, arguments, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_launch(kernel, 1, 1025, 0, arguments, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_launch(kernel, 1, 1, 65 << 10, arguments, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_launch(kernel, 1, 1, 0, NULL, NULL));
}

TEST(a_group_above_the_launch_bound_is_refused_and_harms_nothing) {
  setenv("STANDIN_LAUNCH_BOUND", "256", 1);
  gpu_use(0);
  void *module, *kernel = gpu_iota(&module), *none = NULL;
  EXPECT_EQUAL(256, gpu_launch_bound(kernel));
  /* This one would fault if it ran. */
  EXPECT_EQUAL(gpu_launch_bound_error, gpu_launch(kernel, 1, 257, 0, (void *[]){&none, &(uint32_t){1}, &none}, NULL));
  WORKS(gpu_launch(kernel, 1, 256, 0, (void *[]){&none, &none, &none}, NULL));
  WORKS(gpu_sync(NULL));
}

TEST(a_lost_device_stops_and_still_gives_back_its_objects) {
  gpu_use(0);
  bool spreads = gpu_faults_spread();
  char *memory = device_memory(4);
  void *busy = busy_stream(false, FOR_GOOD);
  uint64_t before = standin_live_objects();
  standin_lose_device(0);
  EXPECT_EQUAL(FAULT, gpu_sync(busy));
  EXPECT_EQUAL(FAULT, gpu_free(memory));
  EXPECT_EQUAL(FAULT, gpu_stream_destroy(busy));
  EXPECT_EQUAL(before - 2, standin_live_objects());
  if (spreads) return;
  gpu_use(1);
  device_memory(4);
}

TEST(a_chosen_call_fails_once_and_a_failed_free_still_frees) {
  gpu_use(0);
  char *memory;
  uint64_t before = standin_live_objects();
  standin_fail_call(standin_calls() + 1);
  EXPECT(!standin_failed_call(), "expected no failure yet");
  EXPECT_EQUAL(OUT_OF_MEMORY, gpu_alloc(&memory, 4));
  WORKS(gpu_alloc(&memory, 4));
  EXPECT_EQUAL(2, standin_calls_of(standin_failed_call()));
  EXPECT(strcasestr(standin_failed_error(), "memory"), "expected the error's name");
  standin_fail_call(standin_calls() + 1);
  EXPECT(gpu_free(memory) != 0, "expected a failure");
  EXPECT_CONTAINS(standin_failed_call(), "Free");
  EXPECT_EQUAL(before, standin_live_objects());
}

TEST(initialisation_can_fail) {
  setenv("STANDIN_INIT_ERROR", "803", 1);
  EXPECT_EQUAL(803, gpu_init());
}

TEST(a_forked_child_has_no_driver) {
  gpu_use(0);
  pid_t child = fork();
  if (child == 0) _exit(gpu_init() == NOT_INITIALIZED && gpu_sync(NULL) == NOT_INITIALIZED ? 0 : 1);
  int status;
  EXPECT_EQUAL(child, waitpid(child, &status, 0));
  EXPECT_EQUAL(0, status);
}

FATAL_TEST(a_dead_handle_is_fatal, "StreamQuery: ") {
  void *stream = gpu_stream(false);
  gpu_stream_destroy(stream);
  gpu_stream(false);
  gpu_query(stream);
}

static void query(void *stream) { gpu_query(stream); }

FATAL_TEST(calling_the_driver_from_a_host_function_is_fatal, "must not call the driver") {
  void *stream = gpu_stream(false);
  host_function function = {query, stream};
  gpu_call(stream, &function);
  gpu_sync(stream);
}

FATAL_TEST(freed_memory_is_fatal, "not in a live allocation") {
  char *memory = device_memory(4);
  gpu_free(memory);
  gpu_fill(memory, 0, 1, NULL);
}

FATAL_TEST(more_managed_memory_than_is_free_is_fatal, "oversubscribe") {
  gpu_managed(&(char *){0}, gpu_free_bytes() + 1);
}

FATAL_TEST(managed_and_device_memory_that_do_not_fit_together_are_fatal, "oversubscribe") {
  size_t half = gpu_free_bytes() / 2;
  char *memory;
  WORKS(gpu_managed(&memory, half));
  device_memory(half);
  gpu_managed(&memory, 4096);
}

FATAL_TEST(more_pinned_memory_than_the_host_has_is_fatal, "more than the host has") {
  gpu_pinned((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize() + 1);
}

FATAL_TEST(an_overlapping_copy_is_fatal, "overlap") {
  char *memory = device_memory(8);
  gpu_copy(memory, memory + 3, 4, NULL);
}

FATAL_TEST(freeing_what_another_device_uses_is_fatal, "still in use") {
  char *memory = device_memory(4);
  gpu_use(1);
  gpu_copy(device_memory(4), memory, 4, busy_stream(false, FOR_GOOD));
  gpu_use(0);
  gpu_free(memory);
}

FATAL_TEST(unregistering_under_pending_work_is_fatal, "still in use") {
  static char host[4];
  gpu_register(host, sizeof host);
  gpu_copy(device_memory(4), host, 4, busy_stream(false, FOR_GOOD));
  gpu_unregister(host);
}

FATAL_TEST(unloading_under_a_pending_launch_is_fatal, "still in use") {
  void *module, *kernel = gpu_iota(&module), *none = NULL;
  gpu_launch(kernel, 1, 1, 0, (void *[]){&none, &none, &none}, busy_stream(false, FOR_GOOD));
  gpu_unload(module);
}

FATAL_TEST(launching_on_another_device_is_fatal, "belongs to device 0") {
  void *module, *kernel = gpu_iota(&module), *none = NULL;
  gpu_use(1);
  gpu_launch(kernel, 1, 1, 0, (void *[]){&none, &none, &none}, NULL);
}
