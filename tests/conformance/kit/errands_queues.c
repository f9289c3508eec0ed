/* The errands of queues and markers. Many have the desk's queue write the first half of the destination, and the other
 * lane copy that to the second half once the entry has vouched for it. */
#include "conformance/kit/errands.h"

#define MARKER(self) ((self)->handles[0])

static rig *rig_of(const job *self) { return &self->at->in->on; }
static weir_plugin_device *device_of(const job *self) { return &rig_of(self)->device; }

static bool produce(job *self) {
  job_copy(self, desk_queue(self->at), self->dst, self->src, self->at->size / 2);
  return true;
}

static void consume(job *self) {
  size_t half = self->at->size / 2;
  job_copy(self, desk_other(self->at), self->dst + half, self->dst, half);
}

/* ---- Markers ---- */

static void record_with(job *self, uint64_t flags, void **marker) {
  job_ok(self, ENTRY(marker_record, device_of(self), desk_queue(self->at).queue, flags, marker));
  JOB_EXPECT(self, *marker, "give a marker");
}

static void record(job *self) { record_with(self, 0, &MARKER(self)); }

static void await(job *self) { job_ok(self, marker_await(device_of(self), MARKER(self))); }

static void await_and_consume(job *self) {
  await(self);
  consume(self);
}

static void destroy_markers(job *self) {
  for (size_t i = 0; i < COUNT(self->handles) && self->handles[i]; i++) {
    job_ok(self, marker_await(device_of(self), self->handles[i]));
    job_ok(self, ENTRY(marker_destroy, device_of(self), self->handles[i]));
  }
}

static void destroy(job *self) { job_ok(self, ENTRY(marker_destroy, device_of(self), MARKER(self))); }

static bool produce_and_record(job *self) {
  produce(self);
  record(self);
  return true;
}

static bool have_a_used_marker(job *self) {
  job_ok(self, ENTRY(marker_record, device_of(self), desk_other(self->at).queue, 0, &MARKER(self)));
  await(self);
  return produce(self);
}

static void await_and_consume_at_once(job *self) {
  await_and_consume(self);
  job_ok(self, lane_flush(self->at->other));
}

static void expect_complete(job *self) {
  JOB_EXPECT(self, is_complete(rig_of(self), MARKER(self)), "end only once the marker is complete");
}

static bool have_a_complete_marker(job *self) {
  produce_and_record(self);
  await(self);
  return true;
}

static void ask_again(job *self) {
  JOB_EXPECT(self, is_complete(rig_of(self), MARKER(self)), "say that it is complete still");
}

static bool may_wait(job *self) { return target.plugin.flags & WEIR_PLUGIN_CONCURRENT && produce_and_record(self); }

static bool may_wait_plainly(job *self) { return !target.plugin.marker_wait_for && may_wait(self); }

static void wait_plainly(job *self) {
  (void)ENTRY(marker_wait, device_of(self), MARKER(self));
  expect_complete(self);
}

static void wait_in_time(job *self) {
  static const uint64_t timeouts[] = {WEIR_FOREVER, 100000, 999999999, UINT64_C(3600000000000)};
  weir_status status = WEIR_NOT_READY;
  while (status == WEIR_NOT_READY) {
    status = ENTRY(marker_wait_for, device_of(self), MARKER(self), timeouts[self->random % COUNT(timeouts)]);
  }
  if (status == WEIR_OK) expect_complete(self);
}

/* NOT_READY is an error to some drivers, which they keep for the next call. */
static void ask_too_soon(job *self) {
  if (target.plugin.queue_query) (void)ENTRY(queue_query, device_of(self), self->at->queue.queue);
  if (target.plugin.marker_wait_for) (void)ENTRY(marker_wait_for, device_of(self), MARKER(self), 1000);
  (void)is_complete(rig_of(self), MARKER(self));
}

static bool have_a_marker_to_wait_for(job *self) {
  return self->at->queue.queue != self->at->other.queue && produce_and_record(self);
}

static void add_wait(job *self) { job_ok(self, lane_wait(desk_other(self->at), device_of(self), MARKER(self))); }

static bool may_wait_on_the_peer(job *self) {
  return target.plugin.flags & WEIR_PLUGIN_PEER_WAIT && produce_and_record(self);
}

static void add_peer_wait(job *self) {
  job_ok(self, lane_wait(self->at->in->peer->on.side, device_of(self), MARKER(self)));
}

static void consume_after_the_peer(job *self) {
  job_ok(self, lane_finish(self->at->in->peer->on.side));
  consume(self);
}

/* ---- Time. The first marker completed between the job's two times. ---- */

static bool start_timing(job *self) {
  self->times[0] = now_ns();
  record_with(self, WEIR_MARKER_TIMED, &MARKER(self));
  await(self);
  self->times[1] = now_ns();
  return true;
}

static void stop_timing(job *self) {
  self->times[1] = now_ns() - self->times[1];
  record_with(self, WEIR_MARKER_TIMED, &self->handles[1]);
}

static bool time_a_moment(job *self) {
  start_timing(self);
  stop_timing(self);
  job_ok(self, marker_await(device_of(self), self->handles[1]));
  return true;
}

static void read_time(job *self) {
  job_ok(self, ENTRY(marker_elapsed, device_of(self), MARKER(self), self->handles[1], &self->answer));
}

static void expect_a_true_time(job *self) {
  const double coarsest_tick = 2e7, seen = (double)self->answer;
  double least = (double)self->times[1], most = (double)(now_ns() - self->times[0]);
  EXPECT(seen >= 0.8 * least - coarsest_tick && seen <= 1.25 * most + coarsest_tick,
         "expected %s %s to give from %.0f to %.0f ns, saw %.0f", self->what->name, self->at->circumstance, least, most,
         seen);
}

static void await_and_read_time(job *self) {
  job_ok(self, marker_await(device_of(self), self->handles[1]));
  read_time(self);
  int64_t backwards = 0;
  job_ok(self, ENTRY(marker_elapsed, device_of(self), self->handles[1], MARKER(self), &backwards));
  JOB_EXPECT(self, llabs(backwards + self->answer) <= llabs(self->answer) / 100 + 1000, "give the same time backwards");
}

static void read_time_again(job *self) {
  int64_t first = self->answer;
  read_time(self);
  JOB_EXPECT(self, self->answer == first, "give the same time when it is asked again");
}

/* ---- Queues ---- */

static lane own_lane(const job *self) { return (lane){device_of(self), self->handles[1]}; }

static void create(job *self) {
  weir_priority priority = (weir_priority)(self->random % 3) - 1;
  if (!target.plugin.queue_create_for) {
    job_ok(self, ENTRY(queue_create, device_of(self), priority, &self->handles[1]));
    return;
  }
  char name[] = "100% of a stream, %s or %n";
  weir_stream_desc stream = {sizeof stream, name, priority, (weir_role)(self->random / 3 % 4), 0, 0};
  job_ok(self, ENTRY(queue_create_for, device_of(self), &stream, &self->handles[1]));
  explicit_bzero(name, sizeof name);
  explicit_bzero(&stream, sizeof stream);
}

static void work_on_it(job *self) {
  desk_settle(self->at);
  job_copy(self, own_lane(self), self->dst, self->src, self->at->size);
  job_ok(self, lane_finish(own_lane(self)));
}

static void destroy_queue(job *self) { job_ok(self, ENTRY(queue_destroy, device_of(self), self->handles[1])); }

static bool have_a_queue(job *self) {
  if (!job_takes_queue(self)) return false;
  create(self);
  if (self->random & 64) job_ok(self, lane_finish(own_lane(self)));
  return true;
}

static void ask_until_idle(job *self) {
  desk *at = self->at;
  weir_status status = WEIR_NOT_READY;
  /* A queue need not become idle before what other jobs added has a marker after it. */
  if (at->count > 1) record_with(self, 0, &self->handles[1]);
  while ((status = ENTRY(queue_query, device_of(self), at->queue.queue)) == WEIR_NOT_READY) let_time_pass(20000);
  job_ok(self, status);
  consume(self);
  job_ok(self, lane_flush(at->other));
}

static void *native_of(job *self, void *queue) {
  void *native = NULL;
  job_ok(self, ENTRY(queue_native, device_of(self), queue, &native));
  return native;
}

static void get_native(job *self) { self->handles[0] = native_of(self, self->at->queue.queue); }

static void expect_same_native(job *self) {
  JOB_EXPECT(self, native_of(self, self->at->queue.queue) == self->handles[0], "be steady");
}

static bool have_a_native(job *self) {
  if (!job_takes_queue(self)) return false;
  get_native(self);
  return true;
}

static void wrap(job *self) { job_ok(self, ENTRY(queue_wrap, device_of(self), self->handles[0], &self->handles[1])); }

static void work_through_it(job *self) {
  JOB_EXPECT(self, native_of(self, self->handles[1]) == self->handles[0], "give the queue that it was given");
  work_on_it(self);
}

static void unwrap(job *self) { job_ok(self, ENTRY(queue_unwrap, device_of(self), self->handles[1])); }

static bool have_a_wrapper(job *self) {
  if (!have_a_native(self)) return false;
  wrap(self);
  return true;
}

static void work_on_its_owner(job *self) { produce(self); }

static bool send_to_the_host(job *self) {
  desk *at = self->at;
  job_ok(self,
         lane_copy(desk_queue(at), desk_place(at, IN_PINNED, self->dst), desk_place(at, ON_DEVICE, self->src), 1));
  at->models[IN_PINNED][self->dst] = at->models[ON_DEVICE][self->src];
  return true;
}

static void flush(job *self) { job_ok(self, lane_flush(self->at->queue)); }

static void see_it_arrive(job *self) {
  watch_for(desk_place(self->at, IN_PINNED, self->dst).address, self->at->models[IN_PINNED][self->dst]);
}

#define MARKED .tidy = destroy_markers

const errand queue_errands[] = {
    {"marker_record", OF_ENTRY(marker_record), produce, record, await_and_consume, MARKED, .piles_up = true},
    {"marker_record of a used marker", OF_ENTRY(marker_record), have_a_used_marker, record, await_and_consume, MARKED},
    {"marker_record of a timed marker", OF_ENTRY(marker_elapsed), start_timing, stop_timing, await_and_read_time,
     expect_a_true_time, MARKED},
    {"queue_wait", OF_ENTRY(queue_wait), have_a_marker_to_wait_for, add_wait, consume, MARKED, .piles_up = true},
    {"queue_wait on a peer", OF_ENTRY(queue_wait), may_wait_on_the_peer, add_peer_wait, consume_after_the_peer, MARKED,
     .from = ON_PEER},
    {"queue_flush", OF_ENTRY(queue_flush), send_to_the_host, flush, see_it_arrive, .to = IN_PINNED},
    {"marker_query", OF_ENTRY(marker_query), produce_and_record, await_and_consume_at_once, MARKED},
    {"marker_query of a complete marker", OF_ENTRY(marker_query), have_a_complete_marker, ask_again, consume, MARKED},
    {"a query that comes too soon", OF_ENTRY(marker_query), produce_and_record, ask_too_soon, await_and_consume, MARKED,
     .refused = true},
    {"marker_wait", OF_ENTRY(marker_wait), may_wait_plainly, wait_plainly, consume, MARKED},
    {"marker_wait_for", OF_ENTRY(marker_wait_for), may_wait, wait_in_time, await_and_consume, MARKED},
    {"marker_elapsed", OF_ENTRY(marker_elapsed), time_a_moment, read_time, expect_a_true_time, read_time_again, MARKED},
    {"marker_destroy", OF_ENTRY(marker_destroy), have_a_complete_marker, destroy, .use = consume},
    {"queue_query", OF_ENTRY(queue_query), produce_and_record, ask_until_idle, MARKED},
    {"the creation of a queue", OF_ENTRY(queue_create), job_takes_queue, create, work_on_it, .tidy = destroy_queue},
    {"queue_destroy", OF_ENTRY(queue_destroy), have_a_queue, destroy_queue, .use = work_on_its_owner},
    {"queue_native", OF_ENTRY(queue_native), .call = get_native, .check = expect_same_native},
    {"queue_wrap", OF_ENTRY(queue_wrap), have_a_native, wrap, work_through_it, .tidy = unwrap},
    {"queue_unwrap", OF_ENTRY(queue_unwrap), have_a_wrapper, unwrap, .use = work_on_its_owner},
    {0},
};
