/* What a sync waits for, what it does not, and the hooks around it. */
#include "conformance/kit/kit.h"

CASE(S3, idle_stream_is_done, CORE) {
  SCOPED_STREAM stream = new_stream();
  OK(weir_stream_query(stream));
  OK(weir_stream_sync_callbacks(stream, 0));
  OK(weir_stream_flush(stream, 0));
  OK(weir_device_sync(target.device, 0));
}

CASE(S3, running_host_function_is_not_done, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  gate_stream(&stuck, stream);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(stream));
  EXPECT_PENDING(stream);
  gate_open(&stuck);
  FINISH(stream);
  EXPECT(stuck.passed, "expected the sync to wait for the host function");
  OK(weir_stream_query(stream));
}

/* A stream that cannot finish, with an event and a callback behind it. */
typedef struct standstill {
  weir_stream stream;
  weir_event hold, after;
} standstill;

static standstill begin_standstill(void) {
  standstill self = {.stream = new_stream()};
  self.hold = hold_stream(self.stream);
  OK(weir_stream_call(self.stream, do_nothing, NULL));
  OK(weir_stream_notify(self.stream, ignore_status, NULL));
  self.after = recorded_event(self.stream);
  return self;
}

static void end_standstill(const standstill *self) {
  drop_event(&self->after);
  drop_event(&self->hold);
  drop_stream(&self->stream);
}

static const char *const wait_names[] = {"weir_stream_sync", "weir_event_sync", "weir_device_sync",
                                         "weir_stream_sync_callbacks", "weir_stream_flush"};

static weir_status wait_by(size_t kind, const standstill *on, uint64_t timeout_ns) {
  switch (kind) {
    case 0:
      return weir_stream_sync(on->stream, timeout_ns);
    case 1:
      return weir_event_sync(on->after, timeout_ns);
    case 2:
      return weir_device_sync(target.device, timeout_ns);
    case 3:
      return weir_stream_sync_callbacks(on->stream, timeout_ns);
    default:
      return weir_stream_flush(on->stream, timeout_ns);
  }
}

CASE(S3, timeouts_are_not_shortened, CORE) {
  static const uint64_t timeouts[] = {1, 30000, 999999, 2 * A_MOMENT_NS};
  standstill still = begin_standstill();
  for (size_t kind = 0; kind < COUNT(wait_names); kind++) {
    for (size_t i = 0; i < COUNT(timeouts); i++) {
      uint64_t start = now_ns();
      EXPECT_STATUS(WEIR_NOT_READY, wait_by(kind, &still, timeouts[i]));
      uint64_t waited = now_ns() - start;
      EXPECT(waited >= timeouts[i], "expected %s to wait %ju ns, saw %ju", wait_names[kind], (uintmax_t)timeouts[i],
             (uintmax_t)waited);
    }
  }
  LET_GO(still.hold);
  FINISH(still.stream);
  end_standstill(&still);
}

typedef struct timed_wait {
  const standstill *on;
  size_t kind;
  uint64_t timeout_ns;
} timed_wait;

static weir_status run_timed_wait(void *arg) {
  const timed_wait *wait = arg;
  return wait_by(wait->kind, wait->on, wait->timeout_ns);
}

CASE(S3, huge_timeouts_do_not_wrap, CORE) {
  static const uint64_t timeouts[] = {WEIR_FOREVER - 1, (uint64_t)INT64_MAX + 1, INT64_MAX, (uint64_t)1 << 62};
  standstill still = begin_standstill();
  static background_call waiters[COUNT(timeouts) * COUNT(wait_names)];
  timed_wait waits[COUNT(waiters)];
  for (size_t i = 0; i < COUNT(waiters); i++) {
    waits[i] = (timed_wait){&still, i / COUNT(timeouts), timeouts[i % COUNT(timeouts)]};
    EXPECT_BLOCKS(&waiters[i], run_timed_wait, &waits[i]);
  }
  EXPECT_PENDING(still.stream);
  LET_GO(still.hold);
  for (size_t i = 0; i < COUNT(waiters); i++) OK(background_join(&waiters[i]));
  end_standstill(&still);
}

CASE(S3, waits_ignore_work_queued_after_the_call, CORE) {
  for (size_t kind = 0; kind < COUNT(wait_names); kind++) {
    standstill still = begin_standstill();
    background_call waiter;
    timed_wait wait = {&still, kind, WEIR_FOREVER};
    EXPECT_BLOCKS(&waiter, run_timed_wait, &wait);
    SCOPED_EVENT later = hold_stream(still.stream);
    OK(weir_stream_notify(still.stream, ignore_status, NULL));
    OK(weir_event_record(still.after, still.stream));
    LET_GO(still.hold);
    OK(background_join(&waiter));
    LET_GO(later);
    end_standstill(&still);
  }
}

CASE(S3, sync_ignores_a_failure_queued_after_the_call, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  background_call waiter;
  EXPECT_BLOCKS(&waiter, sync_stream, &stream);
  break_stream(stream);
  LET_GO(hold);
  OK(background_join(&waiter));
  EXPECT_FAILURE(BROKEN, stream);
}

CASE(S3, sync_outlives_the_destruction_of_its_stream, CORE) {
  weir_stream stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  background_call waiter;
  EXPECT_BLOCKS(&waiter, sync_stream, &stream);
  OK(weir_stream_destroy(stream));
  SCOPED_STREAM successor = new_stream();
  FINISH(successor);
  LET_GO(hold);
  OK(background_join(&waiter));
}

CASE(S3, device_sync_waits_for_every_stream, CORE) {
  for (size_t last = 0; last < 3; last++) {
    SCOPED_STREAM a = new_stream(), b = new_stream(), destroyed = new_stream();
    SCOPED_EVENT first = hold_stream(a), second = hold_stream(b), third = hold_stream(destroyed);
    const weir_event holds[] = {first, second, third};
    OK(weir_stream_destroy(destroyed));
    LET_GO(holds[(last + 1) % 3]);
    LET_GO(holds[(last + 2) % 3]);
    EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
    LET_GO(holds[last]);
    OK(weir_device_sync(target.device, WEIR_FOREVER));
    OK(weir_stream_query(a));
    OK(weir_stream_query(b));
  }
}

CASE(S3, device_sync_ignores_other_devices, CORE, .needs_peer = true) {
  SCOPED_STREAM held = stream_on(target.peer), failed = stream_on(target.peer);
  SCOPED_EVENT hold = hold_stream(held);
  break_stream(failed);
  EXPECT_FAILURE(BROKEN, failed);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  LET_GO(hold);
}

CASE(S6, flush_waits_for_work_behind_a_host_function, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  gate stuck;
  gate_stream(&stuck, stream);
  mirror_fill(stream, &data, 0, KIB, 4);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(stream, A_MOMENT_NS));
  gate_open(&stuck);
  OK(weir_stream_flush(stream, WEIR_FOREVER));
  EXPECT(stuck.passed, "expected the flush to wait for the host function");
  mirror_check(stream, &data);
}

CASE(S6, flush_is_a_sync_without_a_native_queue, CORE, .lacks = WEIR_CAP_NATIVE_QUEUES) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, MIB);
  mirror_fill(stream, &pinned, 0, MIB, 4);
  OK(weir_stream_flush(stream, WEIR_FOREVER));
  OK(weir_stream_query(stream));
  mirror_check_in_place(&pinned);
  break_stream(stream);
  EXPECT_STATUS(BROKEN, weir_stream_flush(stream, WEIR_FOREVER));
  EXPECT_FAILURE(BROKEN, stream);
}

typedef struct hook_log {
  pthread_t waiter;
  sem_t began;
  atomic_int befores, afters, strays; /* a stray has the wrong thread or token */
} hook_log;

static void *log_before(void *arg) {
  hook_log *log = arg;
  log->waiter = pthread_self();
  log->befores++;
  sem_post(&log->began);
  return &log->befores;
}

static void log_after(void *token, void *arg) {
  hook_log *log = arg;
  log->strays += token != &log->befores || !pthread_equal(log->waiter, pthread_self());
  log->afters++;
}

static void install_hooks(hook_log *log) {
  *log = (hook_log){0};
  sem_init(&log->began, 0, 0);
  weir_wait_hooks hooks = {sizeof hooks, log_before, log_after, log, NULL};
  OK(weir_wait_hooks_set(&hooks));
  explicit_bzero(&hooks, sizeof hooks);
}

CASE(S3, hooks_surround_every_blocking_wait, CORE) {
  standstill still = begin_standstill();
  for (size_t kind = 0; kind < COUNT(wait_names); kind++) {
    hook_log log;
    install_hooks(&log);
    weir_status status = wait_by(kind, &still, A_MOMENT_NS);
    OK(weir_wait_hooks_set(NULL));
    EXPECT_STATUS(WEIR_NOT_READY, status);
    EXPECT(log.befores == 1 && log.afters == 1 && !log.strays && pthread_equal(log.waiter, pthread_self()),
           "expected one pair of hooks on the thread of %s, saw %d before, %d after and %d astray", wait_names[kind],
           log.befores, log.afters, log.strays);
  }
  LET_GO(still.hold);
  end_standstill(&still);
}

CASE(S3, hooks_are_not_called_without_a_wait, CORE) {
  standstill still = begin_standstill();
  SCOPED_STREAM idle = new_stream();
  static hook_log log;
  install_hooks(&log);
  for (size_t kind = 0; kind < COUNT(wait_names); kind++) EXPECT_STATUS(WEIR_NOT_READY, wait_by(kind, &still, 0));
  FINISH(idle);
  OK(weir_stream_call(still.stream, do_nothing, NULL));
  OK(weir_wait_hooks_set(NULL));
  EXPECT_PENDING(still.stream);
  EXPECT_EQUAL(0, log.befores + log.afters);
  LET_GO(still.hold);
  end_standstill(&still);
}

CASE(S3, wait_ends_with_the_hooks_it_began_with, CORE) {
  SCOPED_EVENT hold = held_event();
  static hook_log old, fresh;
  background_call waiter;
  install_hooks(&old);
  background_start(&waiter, sync_event, &hold);
  semaphore_wait(&old.began);
  install_hooks(&fresh);
  LET_GO(hold);
  OK(background_join(&waiter));
  OK(weir_wait_hooks_set(NULL));
  EXPECT_EQUAL(1, old.afters);
  EXPECT_EQUAL(0, old.strays);
  EXPECT_EQUAL(0, fresh.befores + fresh.afters);
}

CASE(R3, hooks_stay_through_shutdown, CORE) {
  static hook_log log;
  install_hooks(&log);
  OK(weir_shutdown(WEIR_FOREVER));
  reselect_device();
  SCOPED_EVENT hold = held_event();
  int before = log.befores;
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(hold, A_MOMENT_NS));
  OK(weir_wait_hooks_set(NULL));
  EXPECT_EQUAL(before + 1, log.befores);
  EXPECT_EQUAL(log.befores, log.afters);
}
