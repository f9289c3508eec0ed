/* The executor, and WEIR_SYNC. */
#include <sched.h>

#include "harness/process.h"
#include "harness/work.h"

static weir_executor executor;

typedef struct probe {
  int prepared, launched, cleaned; /* turns, from 1 */
  atomic_int cleanups;
  weir_status prepare_status, launch_status, cleanup_status;
  gate *prepare_gate, *launch_gate;
  pthread_t thread;
} probe;

static atomic_int turns;

static weir_status prepare_probe(void *arg) {
  probe *self = arg;
  if (self->prepare_gate) stop_at_gate(self->prepare_gate);
  self->prepared = ++turns;
  return self->prepare_status ? weir_fail(self->prepare_status, "no such shape") : WEIR_OK;
}

static weir_status launch_probe(void *arg) {
  probe *self = arg;
  if (self->launch_gate) stop_at_gate(self->launch_gate);
  self->launched = ++turns;
  self->thread = pthread_self();
  return self->launch_status ? weir_fail(self->launch_status, "no such kernel") : WEIR_OK;
}

static void clean_probe(weir_status status, void *arg) {
  probe *self = arg;
  self->cleanup_status = status;
  self->cleaned = ++turns;
  self->cleanups++;
}

static weir_status push_named(probe *self, const char *name) {
  return weir_executor_push(
      executor, &(weir_operation){sizeof(weir_operation), name, prepare_probe, launch_probe, clean_probe, self}, NULL);
}

static weir_status push(void *self) { return push_named(self, NULL); }

static weir_status dispatch(void *self) {
  return weir_executor_dispatch(
      executor, &(weir_operation){sizeof(weir_operation), NULL, NULL, launch_probe, clean_probe, self}, NULL);
}

static void run_both(weir_host_fn prepare, weir_host_fn launch, void *arg) {
  OK(weir_executor_push(executor, &(weir_operation){sizeof(weir_operation), NULL, prepare, launch, NULL, arg}, NULL));
}

static void start(weir_executor_desc desc) {
  desc.size = sizeof desc;
  OK(weir_executor_create(&desc, &executor));
}

static bool is_empty(void) {
  uint32_t empty = 0;
  OK(weir_executor_is_empty(executor, &empty));
  return empty;
}

static gate *new_gate(void) {
  static gate gates[4];
  static int used;
  gate_init(&gates[used]);
  return &gates[used++];
}

TEST_ROWS(X1_stages_run_in_order_whatever_the_capacity, 3) {
  static probe probes[5000];
  start((weir_executor_desc){.capacity = (uint64_t[]){1, 7, 0}[row]});
  for (size_t i = 0; i < COUNT_OF(probes); i++) OK(push(&probes[i]));
  OK(weir_executor_wait(executor, PATIENCE));
  for (const probe *each = probes; each < probes + COUNT_OF(probes); each++) {
    EXPECT(each->prepared && each->prepared < each->launched && each->launched < each->cleaned && each->cleanups == 1,
           "steps out of order");
    EXPECT(each == probes || (each->prepared > each[-1].prepared && each->launched > each[-1].cleaned),
           "operations out of order");
  }
  EXPECT(is_empty(), "it is not empty after a wait");
}

TEST_ROWS(X1_stages_overlap_and_a_dispatch_overtakes, 2) {
  if (row) limit_cores(1);
  probe first = {.launch_gate = new_gate()}, second = {.prepare_gate = new_gate()},
        direct = {.launch_gate = new_gate()};
  start((weir_executor_desc){0});
  OK(push(&first));
  OK(push(&second));
  gate_await_arrival(first.launch_gate);
  gate_await_arrival(second.prepare_gate);
  EXPECT(!is_empty(), "it is empty with both stages at work");
  EXPECT_STATUS(WEIR_NOT_READY, weir_executor_wait(executor, MILLISECOND));
  OK(dispatch(&direct));
  gate_let_one_pass(first.launch_gate);
  gate_await_arrival(direct.launch_gate);
  gate_let_one_pass(direct.launch_gate);
  gate_let_one_pass(second.prepare_gate);
  OK(weir_executor_wait(executor, PATIENCE));
  EXPECT(first.launched < direct.launched && direct.launched < second.launched, "the launches are out of order");
}

static atomic_int waits;

static void *open_gate_in_hook(void *door) {
  if (waits++ == 0) gate_let_one_pass(door);
  return NULL;
}

TEST(X2_full_stage_makes_the_caller_wait_through_the_hooks) {
  probe probes[3] = {{.prepare_gate = new_gate()}};
  start((weir_executor_desc){.capacity = 2});
  OK(weir_wait_hooks_set(
      &(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_in_hook, .arg = probes[0].prepare_gate}));
  for (int i = 0; i < 2; i++) OK(push(&probes[i]));
  EXPECT_EQUAL(0, waits);
  OK(push(&probes[2]));
  EXPECT(waits > 0, "the third push did not wait");
  OK(weir_executor_wait(executor, PATIENCE));
}

static weir_status wait_and_overfill(void *spare) {
  weir_lazy value = {.executor = executor};
  bool refused = weir_executor_wait(executor, PATIENCE) == WEIR_WOULD_DEADLOCK &&
                 weir_lazy_force(&value, PATIENCE) == WEIR_OK && dispatch(spare) == WEIR_LIMIT_EXCEEDED;
  return refused ? WEIR_OK : WEIR_FAILED;
}

TEST(X2_operation_never_waits_for_itself) {
  probe spare = {0};
  start((weir_executor_desc){.capacity = 1});
  run_both(NULL, wait_and_overfill, &spare);
  OK(weir_executor_wait(executor, PATIENCE));
  EXPECT_EQUAL(0, spare.cleanups);
  run_both(dispatch, NULL, &spare);
  OK(weir_executor_wait(executor, PATIENCE));
  EXPECT_EQUAL(1, spare.cleanups);
}

TEST_ROWS(X3_first_failure_is_named_and_skips_what_follows_until_a_reset, 2) {
  probe before = {.launch_gate = new_gate()}, bad = {0}, after = {.prepare_status = WEIR_FAILED}, later = {0};
  *(row ? &bad.launch_status : &bad.prepare_status) = WEIR_NOT_FOUND;
  start((weir_executor_desc){0});
  OK(push(&before));
  OK(push_named(&bad, "a \"matmul\" with rather a long name"));
  OK(push(&after));
  gate_let_one_pass(before.launch_gate);
  for (int i = 0; i < 2; i++) EXPECT_STATUS(WEIR_NOT_FOUND, weir_executor_wait(executor, PATIENCE));
  EXPECT_MESSAGE(row ? "launch of operation 2 \"a \\\"matmul" : "prepare of operation 2 \"a \\\"matmul");
  EXPECT_MESSAGE(row ? "no such kernel" : "no such shape");
  EXPECT(before.launched && before.cleanup_status == WEIR_OK, "the operation before it did not complete");
  EXPECT(!after.launched && after.cleanups == 1 && after.cleanup_status == WEIR_NOT_FOUND,
         "the one after it was not skipped");
  OK(weir_executor_reset(executor));
  OK(push(&later));
  OK(weir_executor_wait(executor, PATIENCE));
  EXPECT(later.launched, "nothing runs after a reset");
}

TEST(X3_name_keeps_nothing_of_an_earlier_operation) {
  static const char *const names[][2] = {{"convolution", "1 \"convolution\":"}, {"add", "2 \"add\":"}, {NULL, "3:"}};
  start((weir_executor_desc){0});
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    probe bad = {.launch_status = WEIR_NOT_FOUND};
    OK(push_named(&bad, names[i][0]));
    EXPECT_STATUS(WEIR_NOT_FOUND, weir_executor_wait(executor, PATIENCE));
    EXPECT_MESSAGE(names[i][1]);
    OK(weir_executor_reset(executor));
  }
}

TEST(X4_reset_drops_what_has_not_started_and_cleans_it_once) {
  probe running = {.launch_gate = new_gate(), .launch_status = WEIR_FAILED}, prepared = {0};
  probe preparing = {.prepare_gate = new_gate()}, waiting = {0};
  probe *all[] = {&running, &prepared, &preparing, &waiting};
  start((weir_executor_desc){0});
  for (size_t i = 0; i < COUNT_OF(all); i++) OK(push(all[i]));
  gate_await_arrival(running.launch_gate);
  gate_await_arrival(preparing.prepare_gate);
  OK(weir_executor_reset(executor));
  gate_let_one_pass(running.launch_gate);
  gate_let_one_pass(preparing.prepare_gate);
  OK(weir_executor_wait(executor, PATIENCE));
  for (size_t i = 0; i < COUNT_OF(all); i++) {
    EXPECT_EQUAL(1, all[i]->cleanups);
    EXPECT_EQUAL(i ? WEIR_CANCELLED : WEIR_FAILED, all[i]->cleanup_status);
    EXPECT_EQUAL(i == 0, all[i]->launched != 0);
  }
  EXPECT_EQUAL(0, waiting.prepared);
}

TEST(X4_join_stops_it_and_destroy_lets_it_finish) {
  probe first = {0}, refused = {0}, last = {.launch_gate = new_gate()};
  start((weir_executor_desc){0});
  OK(push(&first));
  OK(weir_executor_join(executor, PATIENCE));
  EXPECT_STATUS(WEIR_CANCELLED, push(&refused));
  EXPECT_EQUAL(1, first.cleanups + refused.cleanups);
  OK(weir_executor_destroy(executor));
  start((weir_executor_desc){0});
  OK(push(&last));
  OK(weir_executor_destroy(executor));
  EXPECT_STATUS(WEIR_STALE_HANDLE, push(&refused));
  gate_let_one_pass(last.launch_gate);
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(1, last.cleanups);
  EXPECT_EVENTUALLY(count_threads().named == 0, "a thread outlived the shutdown");
}

TEST(X2_lazy_value_flushes_the_front_end_once) {
  probe held_back = {0};
  start((weir_executor_desc){.flush_front_end = push, .arg = &held_back});
  weir_lazy value = {.executor = executor};
  OK(weir_executor_wait(executor, PATIENCE));
  EXPECT_EQUAL(0, held_back.cleanups);
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_lazy_force(&(weir_lazy){executor, 1}, PATIENCE));
  for (int i = 0; i < 2; i++) OK(weir_lazy_force(&value, PATIENCE));
  EXPECT_EQUAL(1, held_back.cleanups);
  held_back.launch_status = WEIR_NOT_FOUND;
  value.executor = executor;
  for (int i = 0; i < 2; i++) EXPECT_STATUS(WEIR_NOT_FOUND, weir_lazy_force(&value, PATIENCE));
}

TEST_ROWS(X5_synchronous_mode_drains_and_then_fails_at_the_call, 2) {
  probe earlier = {0}, good = {0}, nested = {0}, bad = {.launch_status = WEIR_NOT_FOUND};
  if (row) setenv("WEIR_SYNC", "True", 1);
  start((weir_executor_desc){0});
  OK(push(&earlier));
  if (!row) OK(weir_executor_set_synchronous(executor, 1));
  OK(push(&good));
  EXPECT(earlier.cleaned < good.prepared && good.cleanups == 1 && pthread_equal(good.thread, pthread_self()),
         "it did not run at once, here");
  run_both(NULL, push, &nested);
  EXPECT_EQUAL(1, nested.cleanups);
  EXPECT_STATUS(WEIR_NOT_FOUND, push(&bad));
  EXPECT_MESSAGE("no such kernel");
}

enum { NARROW_WINDOW_ROUNDS = 5000 };

static void push_and_run_here(void) {
  probe own = {0};
  OK(push(&own));
  EXPECT(own.cleanups == 1 && pthread_equal(own.thread, pthread_self()), "it did not run at once, here");
}

/* An executor is empty a moment before its worker has left it. */
TEST(X5_operation_runs_on_its_pusher_though_a_worker_has_just_finished) {
  start((weir_executor_desc){0});
  for (int round = 0; round < NARROW_WINDOW_ROUNDS; round++) {
    probe earlier = {0};
    OK(weir_executor_set_synchronous(executor, 0));
    OK(push(&earlier));
    OK(weir_executor_set_synchronous(executor, 1));
    while (!earlier.cleanups) sched_yield();
    push_and_run_here();
  }
}

static void *push_many_here(void *unused) {
  for (int round = 0; round < 10 * NARROW_WINDOW_ROUNDS; round++) push_and_run_here();
  return unused;
}

TEST(X5_operation_runs_on_its_pusher_though_another_waits) {
  pthread_t other;
  start((weir_executor_desc){0});
  OK(weir_executor_set_synchronous(executor, 1));
  EXPECT_EQUAL(0, pthread_create(&other, NULL, push_many_here, NULL));
  push_many_here(NULL);
  pthread_join(other, NULL);
}

static weir_status fail_now(void *unused) {
  (void)unused;
  return weir_fail(WEIR_NOT_FOUND, "no such luck");
}

TEST(X5_the_variable_makes_streams_synchronous_unless_they_are_held) {
  atomic_int calls = 0;
  setenv("WEIR_SYNC", "1", 1);
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device), follower = new_stream(device);
  for (int i = 1; i <= 100; i++) {
    OK(weir_stream_call(stream, count_call, &calls));
    EXPECT_EQUAL(i, calls);
  }
  weir_event hold = hold_stream(stream);
  OK(weir_stream_wait_stream(follower, stream));
  OK(weir_stream_call(follower, count_call, &calls));
  EXPECT_EQUAL(100, calls);
  OK(weir_event_signal(hold, WEIR_OK));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_stream_call(stream, fail_now, NULL));
  EXPECT_MESSAGE("no such luck");
  OK(weir_stream_sync(follower, PATIENCE));
}

static probe of_front_end, of_parent;
static weir_state state;

static void use_in_child(void) {
  weir_stream stream;
  EXPECT(is_empty(), "the child has the parent's operations");
  OK(weir_executor_wait_all(executor, PATIENCE));
  EXPECT_EQUAL(1, of_front_end.cleanups);
  EXPECT_EQUAL(0, of_parent.cleanups);
  EXPECT_STATUS(WEIR_FORKED, weir_state_borrow_stream(state, &stream));
  OK(weir_state_destroy(state, 0));
}

TEST(X6_forked_child_starts_empty_with_its_front_end) {
  if (UNDER_TSAN) skip_test("ThreadSanitizer starts no thread after a fork");
  of_parent.launch_gate = new_gate();
  OK(weir_state_create(select_device("cpu"), NULL, &state));
  start((weir_executor_desc){.flush_front_end = push, .arg = &of_front_end});
  OK(push(&of_parent));
  gate_await_arrival(of_parent.launch_gate);
  expect_child_exits(use_in_child, 0);
  gate_let_one_pass(of_parent.launch_gate);
  OK(weir_executor_wait(executor, PATIENCE));
  OK(weir_shutdown(PATIENCE));
  OK(weir_executor_wait_all(executor, PATIENCE));
  EXPECT_EQUAL(1, of_front_end.cleanups);
  OK(weir_state_destroy(state, 0));
}

static weir_status take_permit(void *unused) { return (void)unused, weir_state_acquire_permit(state, PATIENCE); }
static weir_status give_permit(void *stream) { return weir_state_release_permit(state, *(weir_stream *)stream); }

TEST(X1_prepare_may_wait_for_the_launches_before_it) {
  weir_stream compute;
  weir_state_desc desc = {.size = sizeof desc, .max_in_flight = 3};
  OK(weir_state_create(select_device("cpu"), &desc, &state));
  OK(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute));
  start((weir_executor_desc){0});
  for (int i = 0; i < 2000; i++) run_both(take_permit, give_permit, &compute);
  OK(weir_executor_wait(executor, PATIENCE));
}

static weir_status force_and_read(void *producer) {
  weir_status status = weir_lazy_force(&(weir_lazy){.executor = executor}, PATIENCE);
  return status == WEIR_OK && !((probe *)producer)->launched ? WEIR_FAILED : status;
}

TEST(X2_prepare_that_forces_a_value_waits_for_its_launch) {
  probe producer = {.launch_gate = new_gate()};
  start((weir_executor_desc){0});
  OK(weir_wait_hooks_set(
      &(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_in_hook, .arg = producer.launch_gate}));
  OK(push(&producer));
  run_both(force_and_read, NULL, &producer);
  EXPECT_EVENTUALLY(is_empty(), "the prepare did not wait, so nothing let the launch go on");
  OK(weir_executor_wait(executor, PATIENCE));
}

TEST(F5_permit_leaves_a_failure_unseen) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  OK(weir_state_create(device, &(weir_state_desc){.size = sizeof(weir_state_desc), .max_in_flight = 1}, &state));
  OK(take_permit(NULL));
  OK(weir_stream_call(stream, fail_now, NULL));
  OK(give_permit(&stream));
  OK(weir_stream_destroy(stream));
  OK(take_permit(NULL));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_device_sync(device, PATIENCE));
}
