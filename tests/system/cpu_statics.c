/* Modules of the cpu plugin that have static objects with destructors. */
#include <unistd.h>

#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

/* Only the destructor ends a child with the first. */
enum { DESTROYED_CLEANLY = 42, NEVER_DESTROYED = 43 };

static const char *const kinds[] = {"statics_at_load", "statics_in_kernel", "statics_in_library", "statics_finalizer"};
static const char *kind;
static bool from_thread;
static atomic_int users, uses, destructions;
static atomic_bool exit_began;
static gate stuck;

static void launch_use(weir_stream stream, weir_module module, void (*use)(void), void (*destroy)(void)) {
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg args[] = {weir_arg_value((void *)&use, sizeof use), weir_arg_value((void *)&destroy, sizeof destroy)};
  OK(weir_launch(stream, kernel_of(module, "use"), &grid, args, 2));
}

static void count_use(void) { uses++; }
static void count_destruction(void) { destructions++; }
static void note_exit(void) { exit_began = true; }

/* Longer than the library's own exit handler waits for running work. */
static void use_into_the_exit(void) {
  users++;
  uses++;
  while (!exit_began) nap(MILLISECOND);
  nap((strstr(kind, "finalizer") ? 350 : 30) * MILLISECOND);
  users--;
}

static void expect_unused(void) {
  EXPECT(users == 0, "the object was destroyed while a kernel used it");
  int before = uses;
  await_library_asleep();
  EXPECT(uses == before, "a kernel started after the object was destroyed");
  _exit(DESTROYED_CLEANLY);
}

static void *exit_now(void *unused) {
  (void)unused;
  EXPECT_EQUAL(0, atexit(note_exit));
  exit(NEVER_DESTROYED);
}

static void exit_with_launches_queued(void) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_module module = load_module(device, kind);
  for (int i = 0; i < 1000; i++) launch_use(stream, module, use_into_the_exit, expect_unused);
  EXPECT_EVENTUALLY(users, "the kernel did not start");
  if (!from_thread) exit_now(NULL);
  pthread_detach(start_thread(exit_now, NULL));
  wait_forever(NULL);
}

TEST_ROWS(R4_kernels_stop_before_their_static_objects_are_destroyed, 2 * COUNT_OF(kinds)) {
  kind = kinds[row / 2];
  from_thread = row % 2;
  expect_child_exits(exit_with_launches_queued, DESTROYED_CLEANLY);
}

static void use_briefly(void) {
  users++;
  uses++;
  nap(10 * MILLISECOND);
  users--;
}

/* The fixture's kernel takes as long for any number of groups, but is called for each row: that is hours in all. */
static void exit_in_a_huge_grid(void) {
  weir_device device = select_device("cpu");
  void (*functions[])(void) = {use_briefly, expect_unused};
  weir_grid grid = weir_grid_1d(65535, 1);
  grid.groups[1] = 65535;
  weir_arg args[] = {weir_arg_value((void *)&functions[0], sizeof *functions),
                     weir_arg_value((void *)&functions[1], sizeof *functions)};
  OK(weir_launch(new_stream(device), kernel_of(load_module(device, "statics_at_load"), "use"), &grid, args, 2));
  EXPECT_EVENTUALLY(uses, "the kernel did not start");
  exit(NEVER_DESTROYED);
}

TEST(R4_long_launch_is_cut_short_before_its_static_objects_are_destroyed) {
  expect_child_exits(exit_in_a_huge_grid, DESTROYED_CLEANLY);
}

static void exit_during_an_unload(void) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_module module = load_module(device, "slow_module");
  OK(launch_one_group(stream, kernel_of(module, "construct")));
  OK(weir_stream_sync(stream, PATIENCE));
  OK(weir_module_release(module));
  nap(2 * MILLISECOND);
  exit(NEVER_DESTROYED);
}

TEST_ROWS(R4_exit_runs_no_destructor_of_a_module_that_is_unloaded_meanwhile, 4) {
  if (UNDER_ASAN || UNDER_TSAN) skip_test("a sanitizer takes over atexit");
  expect_child_exits(exit_during_an_unload, NEVER_DESTROYED);
}

static void leave_at_once(void) { _exit(EXIT_SUCCESS); }

static void *fork_soon(void *unused) {
  nap(20 * MILLISECOND);
  expect_child_exits(leave_at_once, EXIT_SUCCESS);
  return unused;
}

TEST(R5_constructor_may_fork_while_another_thread_waits_to) {
  if (UNDER_TSAN) skip_test("the sanitizer locks its own state around each fork");
  weir_device device = select_device("cpu");
  setenv("SLOW_MODULE_FORKS", "1", 1);
  pthread_t other = start_thread(fork_soon, NULL);
  load_module(device, "slow_module");
  pthread_join(other, NULL);
}

static void leave_cleanly(void) { _exit(DESTROYED_CLEANLY); }
static void exit_from_kernel(void) { exit(NEVER_DESTROYED); }

static void launch_an_exit(void) {
  weir_device device = select_device("cpu");
  launch_use(new_stream(device), load_module(device, "statics_in_kernel"), exit_from_kernel, leave_cleanly);
  wait_forever(NULL);
}

TEST(R4_kernel_that_exits_does_not_wait_for_itself) { expect_child_exits(launch_an_exit, DESTROYED_CLEANLY); }

static weir_stream late_stream;
static weir_module plain, with_statics;

static void work_after_the_module_has_gone(void) {
  EXPECT_EQUAL(1, destructions);
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg arg = weir_arg_buffer(new_buffer(select_device("cpu"), 4), WEIR_WRITE);
  OK(weir_launch(late_stream, kernel_of(plain, "answer"), &grid, &arg, 1));
  OK(weir_stream_sync(late_stream, PATIENCE));
  launch_use(late_stream, with_statics, count_use, count_destruction);
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(late_stream, PATIENCE));
  EXPECT_MESSAGE("exiting");
  EXPECT_EQUAL(1, uses);
  OK(weir_module_release(with_statics));
  OK(weir_stream_destroy(late_stream));
  OK(weir_shutdown(PATIENCE));
  _exit(DESTROYED_CLEANLY);
}

static void exit_with_own_handler(void) {
  weir_device device = select_device("cpu");
  late_stream = new_stream(device);
  EXPECT_EQUAL(0, atexit(work_after_the_module_has_gone));
  plain = load_module(device, "kernels");
  with_statics = load_module(device, "statics_at_load");
  launch_use(late_stream, with_statics, count_use, count_destruction);
  OK(weir_stream_sync(late_stream, PATIENCE));
  exit(NEVER_DESTROYED);
}

TEST(R4_static_objects_stop_only_their_own_module) {
  if (UNDER_ASAN || UNDER_TSAN) skip_test("a sanitizer may give every module a destructor");
  expect_child_exits(exit_with_own_handler, DESTROYED_CLEANLY);
}

TEST_ROWS(K3_release_destroys_static_objects_and_stops_no_other_module, COUNT_OF(kinds)) {
  if (UNDER_TSAN) skip_test("the sanitizer keeps atexit handlers until the exit");
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_module modules[] = {load_module(device, kinds[row]), load_module(device, kinds[row])};
  for (size_t i = 0; i < COUNT_OF(modules); i++) {
    launch_use(stream, modules[i], count_use, count_destruction);
    OK(weir_module_release(modules[i]));
    OK(weir_stream_sync(stream, PATIENCE));
    await_library_asleep();
  }
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(2, uses);
  EXPECT_EQUAL(strstr(kinds[row], "library") ? 1 : 2, destructions);
  EXPECT(!is_mapped("weir-module") && !is_mapped("libstatics.so"), "a module is still loaded");
}

static void stay_at_gate(void) { stop_at_gate(&stuck); }
static void exit_child(void) { exit(NEVER_DESTROYED); }

TEST(R5_child_does_not_wait_for_the_kernels_of_its_parent) {
  weir_device device = select_device("cpu");
  gate_init(&stuck);
  launch_use(new_stream(device), load_module(device, "statics_in_kernel"), stay_at_gate, leave_cleanly);
  gate_await_arrival(&stuck);
  expect_child_exits(exit_child, DESTROYED_CLEANLY);
  _exit(EXIT_SUCCESS); /* the destructor would end this process too */
}
