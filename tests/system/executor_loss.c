/* What an executor says of operations that it lost, and how it gets on with streams and teardown. */
#include "harness/process.h"
#include "harness/work.h"
#include "support/random.h"

static weir_executor executor;

static void start(uint64_t capacity) {
  OK(weir_executor_create(&(weir_executor_desc){.size = sizeof(weir_executor_desc), .capacity = capacity}, &executor));
}

static weir_status succeed(void *unused) { return (void)unused, WEIR_OK; }
static weir_status refuse(void *unused) { return (void)unused, weir_fail(WEIR_NOT_FOUND, "no such shape"); }

static weir_lazy produce(weir_host_fn prepare, weir_host_fn launch, void *arg) {
  weir_lazy value;
  uint64_t id = 0;
  OK(weir_executor_push(executor, &(weir_operation){sizeof(weir_operation), NULL, prepare, launch, NULL, arg}, &id));
  OK(weir_lazy_set(&value, executor, id));
  return value;
}

static void recover(void) {
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_executor_wait(executor, PATIENCE));
  OK(weir_executor_reset(executor));
}

TEST_ROWS(X7_value_that_was_lost_never_becomes_ready, 2) {
  start(0);
  weir_lazy before = produce(NULL, succeed, NULL);
  weir_lazy failed = produce(row ? refuse : NULL, refuse, NULL), skipped = produce(NULL, succeed, NULL);
  weir_lazy nameless = {.executor = executor};
  recover();
  EXPECT_STATUS(WEIR_CANCELLED, weir_lazy_force(&nameless, PATIENCE));
  weir_lazy after = produce(NULL, succeed, NULL);
  for (int again = 0; again < 2; again++) {
    EXPECT_STATUS(WEIR_CANCELLED, weir_lazy_force(&failed, PATIENCE));
    EXPECT_STATUS(WEIR_CANCELLED, weir_lazy_force(&skipped, PATIENCE));
    EXPECT_MESSAGE("operation 3");
  }
  OK(weir_lazy_force(&before, PATIENCE));
  OK(weir_lazy_force(&after, PATIENCE));
  OK(weir_lazy_force(&(weir_lazy){.executor = executor}, PATIENCE));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_lazy_set(&after, executor, 0));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_lazy_set(&after, executor, 5));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_lazy_set(NULL, executor, 1));
}

static weir_status force(void *value) { return weir_lazy_force(value, PATIENCE); }

TEST_ROWS(X7_operation_cannot_read_a_value_that_was_lost, 2) {
  start(0);
  weir_lazy lost = produce(NULL, refuse, NULL);
  recover();
  produce(row ? force : NULL, row ? NULL : force, &lost);
  EXPECT_STATUS(WEIR_CANCELLED, weir_executor_wait(executor, PATIENCE));
}

static void let_pass(weir_status status, void *at) { (void)status, gate_let_one_pass(at); }

TEST(X7_launch_that_overtakes_cannot_read_the_value) {
  gate preparing;
  start(0);
  gate_init(&preparing);
  weir_lazy early = produce(NULL, succeed, NULL), later = produce(stop_at_gate, succeed, &preparing);
  gate_await_arrival(&preparing);
  for (int overtakes = 0; overtakes < 2; overtakes++)
    OK(weir_executor_dispatch(
        executor, &(weir_operation){sizeof(weir_operation), NULL, NULL, force, NULL, overtakes ? &later : &early},
        NULL));
  OK(weir_executor_dispatch(executor, &(weir_operation){sizeof(weir_operation), NULL, NULL, NULL, let_pass, &preparing},
                            NULL));
  EXPECT_STATUS(WEIR_WOULD_DEADLOCK, weir_executor_wait(executor, PATIENCE));
  EXPECT_MESSAGE("launch of operation 4");
}

/* Past the runs that an executor keeps apart, an old value may count as lost, but never the reverse. */
TEST(X7_many_resets_forget_no_loss) {
  enum { VALUES = 600, RECENT = 40 };
  static weir_lazy values[VALUES];
  static bool lost[VALUES];
  uint64_t seed = 5;
  start(0);
  for (size_t i = 0; i < VALUES; i++) {
    lost[i] = random_next(&seed) % 3 == 0;
    values[i] = produce(NULL, lost[i] ? refuse : succeed, NULL);
    if (lost[i]) recover();
  }
  for (size_t i = 0; i < VALUES; i++) {
    if (lost[i] || i >= VALUES - RECENT) EXPECT_STATUS(lost[i] ? WEIR_CANCELLED : WEIR_OK, force(&values[i]));
  }
}

static gate stuck;

static void *reset_and_let_go(void *unused) {
  OK(weir_wait_hooks_set(NULL));
  OK(weir_executor_reset(executor));
  gate_let_one_pass(&stuck);
  return unused;
}

TEST_ROWS(X7_wait_learns_of_a_reset_that_drops_its_operations, 2) {
  start(0);
  gate_init(&stuck);
  produce(NULL, stop_at_gate, &stuck);
  if (row) produce(NULL, succeed, NULL);
  gate_await_arrival(&stuck);
  OK(weir_wait_hooks_set(&(weir_wait_hooks){.size = sizeof(weir_wait_hooks), .before = reset_and_let_go}));
  EXPECT_STATUS(row ? WEIR_CANCELLED : WEIR_OK, weir_executor_wait(executor, PATIENCE));
  OK(weir_executor_wait(executor, PATIENCE));
}

static weir_lazy done_before_fork, abandoned;

static void force_in_child(void) {
  OK(force(&done_before_fork));
  EXPECT_STATUS(WEIR_CANCELLED, force(&abandoned));
}

TEST(X7_value_that_a_fork_left_behind_is_lost_in_the_child) {
  start(0);
  gate_init(&stuck);
  done_before_fork = produce(NULL, succeed, NULL);
  abandoned = produce(NULL, stop_at_gate, &stuck);
  gate_await_arrival(&stuck);
  expect_child_exits(force_in_child, 0);
  gate_let_one_pass(&stuck);
  OK(force(&abandoned));
}

/* ---- Room on a stream (S8) ---- */

static weir_stream narrow;
static atomic_int calls;

static weir_status queue_call(void *unused) { return (void)unused, weir_stream_call(narrow, count_call, &calls); }

static void make_narrow(void) {
  weir_stream_desc desc = {.size = sizeof desc, .max_pending = 1};
  OK(weir_stream_create(select_device("cpu"), &desc, &narrow));
}

TEST_ROWS(S8_stage_waits_for_room, 2) {
  make_narrow();
  start(0);
  stick_stream(narrow, &stuck);
  for (int i = 0; i < 50; i++) produce(row ? queue_call : NULL, row ? NULL : queue_call, NULL);
  EXPECT_STATUS(WEIR_NOT_READY, weir_executor_wait(executor, 20000000));
  gate_let_one_pass(&stuck);
  OK(weir_executor_wait(executor, PATIENCE));
  OK(weir_stream_sync(narrow, PATIENCE));
  EXPECT_EQUAL(50, calls);
}

static void wait_for_executor(weir_status status, void *unused) {
  (void)status, (void)unused, (void)weir_executor_wait(executor, PATIENCE);
}

static weir_status fill_up_and_queue(void *unused) {
  weir_status status = weir_stream_notify(narrow, wait_for_executor, NULL);
  return status == WEIR_OK ? queue_call(unused) : status;
}

TEST_ROWS(S8_stage_is_refused_room_that_would_never_come, 2) {
  make_narrow();
  start(0);
  if (row) hold_stream(narrow);
  produce(NULL, row ? queue_call : fill_up_and_queue, NULL);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_executor_wait(executor, PATIENCE));
  OK(weir_shutdown(PATIENCE));
}

/* ---- Teardown (R2) ---- */

static atomic_bool stop;

/* The executor is never empty, since each operation pushes the next. */
static weir_status push_another(void *unused) {
  weir_operation next = {.size = sizeof next, .launch = push_another, .arg = unused};
  return stop ? WEIR_OK : weir_executor_dispatch(executor, &next, NULL);
}

TEST_ROWS(R2_teardown_finishes_beside_an_executor_that_is_never_empty, 4) {
  start(0);
  weir_stream stream = new_stream(select_device("cpu"));
  if (row & 1) hold_stream(stream);
  for (int i = 0; i < 100; i++) produce(NULL, count_call, &calls);
  produce(NULL, push_another, NULL);
  OK((row & 2 ? weir_shutdown : weir_registry_release_all)(PATIENCE));
  EXPECT_EQUAL(100, calls);
  stop = true;
  OK(weir_executor_join(executor, PATIENCE));
}

static weir_status wait_for_hold(void *hold) { return weir_event_sync(*(weir_event *)hold, WEIR_FOREVER); }

TEST_ROWS(R2_operation_behind_a_hold_is_ended_only_if_it_is_in_the_way, 2) {
  weir_event hold = new_event();
  start(0);
  OK(weir_event_hold(hold));
  produce(NULL, wait_for_hold, &hold);
  if (row) OK(weir_stream_notify(new_stream(select_device("cpu")), wait_for_executor, NULL));
  OK(weir_registry_release_all(PATIENCE));
  EXPECT_STATUS(row ? WEIR_CANCELLED : WEIR_NOT_READY, weir_event_query(hold));
  OK(weir_shutdown(PATIENCE));
  EXPECT_STATUS(WEIR_CANCELLED, weir_executor_wait(executor, PATIENCE));
}

TEST(R2_thousands_of_holds_are_all_cancelled) {
  weir_device device = select_device("cpu");
  for (int i = 0; i < 3000; i++) {
    weir_stream stream = new_stream(device);
    for (int holds = 0; holds < 2; holds++) hold_stream(stream);
    OK(weir_stream_notify(stream, count_callback, &calls));
  }
  OK(weir_registry_release_all(PATIENCE));
  EXPECT_EQUAL(3000, calls);
}

/* Each of these signals the hold in the end, and the work behind it must then run. */
static weir_event loaded, never;

static void hold_work_back(void) {
  weir_stream saver = new_stream(select_device("cpu"));
  loaded = hold_stream(saver);
  OK(weir_stream_call(saver, count_call, &calls));
  OK(weir_event_hold(never = new_event()));
}

static weir_status signal_loaded(void *unused) { return (void)unused, weir_event_signal(loaded, WEIR_OK); }
static weir_status signal_after_gate(void *unused) { return stop_at_gate(&stuck), signal_loaded(unused); }
static weir_status signal_after_timeout(void *unused) {
  return (void)weir_event_sync(never, 50 * MILLISECOND), signal_loaded(unused);
}
static weir_status take_a_moment(void *unused) { return (void)unused, nap(MILLISECOND), WEIR_OK; }

static void *push_gated(void *unused) {
  produce(NULL, signal_after_gate, NULL);
  return unused;
}

TEST(R2_operation_on_its_pushers_thread_may_still_signal) {
  start(0);
  hold_work_back();
  gate_init(&stuck);
  OK(weir_executor_set_synchronous(executor, 1));
  pthread_t pusher = start_thread(push_gated, NULL);
  gate_await_arrival(&stuck);
  EXPECT_STATUS(WEIR_NOT_READY, weir_registry_release_all(10 * MILLISECOND));
  gate_let_one_pass(&stuck);
  OK(weir_registry_release_all(PATIENCE));
  pthread_join(pusher, NULL);
  EXPECT_EQUAL(1, calls);
}

TEST(R2_operation_whose_wait_times_out_may_still_signal) {
  start(0);
  hold_work_back();
  produce(NULL, signal_after_timeout, NULL);
  OK(weir_registry_release_all(PATIENCE));
  EXPECT_EQUAL(1, calls);
}

/* The timeout is short, so that little but the count of rounds stands between the work and the cancellation. */
TEST(R2_streams_that_take_turns_are_not_at_a_standstill) {
  hold_work_back();
  weir_stream turns[] = {new_stream(select_device("cpu")), new_stream(select_device("cpu"))};
  for (int i = 0; i < 400; i++) {
    OK(weir_stream_wait_stream(turns[i % 2], turns[!(i % 2)]));
    OK(weir_stream_call(turns[i % 2], i == 399 ? signal_loaded : take_a_moment, NULL));
  }
  while (weir_registry_release_all(200 * MILLISECOND) == WEIR_NOT_READY) continue;
  EXPECT_EQUAL(1, calls);
}

static void signal_after_hold(weir_status status, void *unused) {
  (void)status, (void)weir_event_sync(never, WEIR_FOREVER), (void)signal_loaded(unused);
}

static void *release_all(void *unused) {
  OK(weir_registry_release_all(PATIENCE));
  return unused;
}

TEST(R2_two_teardowns_cancel_one_hold_for_one_standstill) {
  for (int round = 1; round <= 200; round++) {
    hold_work_back();
    OK(weir_stream_notify(new_stream(select_device("cpu")), signal_after_hold, NULL));
    pthread_t other = start_thread(release_all, NULL);
    release_all(NULL);
    pthread_join(other, NULL);
    EXPECT_EQUAL(round, calls);
  }
}

TEST(S8_room_behind_an_executor_that_is_behind_a_hold_is_refused) {
  make_narrow();
  start(0);
  OK(weir_event_hold(never = new_event()));
  produce(NULL, wait_for_hold, &never);
  OK(weir_stream_notify(narrow, wait_for_executor, NULL));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, queue_call(NULL));
  OK(weir_event_signal(never, WEIR_OK));
  produce(NULL, take_a_moment, NULL);
  OK(queue_call(NULL));
}

TEST_ROWS(R2_operations_queue_their_work_before_the_streams_go, 2) {
  narrow = new_stream(select_device("cpu"));
  start(0);
  for (int i = 0; i < 20; i++) produce(take_a_moment, queue_call, NULL);
  OK((row ? weir_shutdown : weir_registry_release_all)(PATIENCE));
  EXPECT_EQUAL(20, calls);
}
