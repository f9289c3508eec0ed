/* Searching for memory when a heap has none at hand, and the calls that manage a device's heaps. */
#include "alloc/memory.h"

#include <inttypes.h>

#include "alloc/frees_wait.h"
#include "alloc/release_wait.h"
#include "base/clock.h"
#include "base/park.h"
#include "base/sized.h"
#include "device/staging.h"
#include "native/native.h"
#include "ops/wait.h"
#include "stream/buffer_cache.h"
#include "submit/observation.h"

static void ask_driver(point newest) { (void)native_ask_about(newest); }

static void refresh(heap *of) {
  buffer_caches_flush(of);
  heap_sweep(of, true, ask_driver);
}

static bool evict(heap *of, void (*dispose)(allocation *idle)) {
  segment *idle = life_is_exiting() ? NULL : heap_evict(of);
  if (idle) dispose(CONTAINER_OF(idle, allocation, segment));
  return idle;
}

static bool evict_one(heap *of) { return evict(of, allocation_discard); }

void memory_shed(heap *of) {
  buffer_caches_flush(of);
  heap_sweep(of, false, NULL);
  while (heap_is_over_cap(of, 0) && evict_one(of)) continue;
}

/* A host function cannot wait, and so frees it itself. */
static void free_to_await(allocation *idle) { (wait_would_deadlock() ? allocation_destroy : allocation_discard)(idle); }

/* Every kind is emptied, since they may share physical memory. */
static bool empty_caches(device *owner) {
  bool any = false;
  for (heap *each = owner->heaps; each < owner->heaps + MEMORY_KINDS; each++) {
    refresh(each);
    while (evict(each, free_to_await)) any = true;
  }
  return any;
}

static bool give_all_back(device *owner) {
  bool any = empty_caches(owner);
  for (allocation *ring = NULL; !life_is_exiting() && (ring = staging_ring_evict(owner)); any = true)
    free_to_await(ring);
  return any;
}

typedef struct search {
  device *owner;
  weir_memory memory;
  heap *heap;
  demand demand;
  release_wait wait;
  frees_wait frees;
  chunk *found;
  launches launches; /* that keep the memory of released graphs in use */
  bool at_limit;     /* the last attempt to grow found no allocation left */
} search;

/* With `waiting`, also memory that the stream must wait for another to pass. */
static bool find_pending(search *self, bool waiting) {
  taker who = self->demand.who;
  if (!who.timeline || (waiting && !who.may_wait)) return false;
  who.may_wait = waiting;
  self->found = heap_take_pending(self->heap, self->demand.size, &who);
  return self->found;
}

static bool find_cached(search *self) {
  if ((self->found = heap_take_free(self->heap, self->demand.size, &self->demand.who))) return true;
  heap_sweep(self->heap, false, ask_driver);
  self->found = heap_take_free(self->heap, self->demand.size, &self->demand.who);
  return self->found || find_pending(self, false);
}

/* `demands` has one for each kind of memory. A release that is sure to come is waited for alone, which costs less. */
static bool await_any_release(search *self, const demand *demands) {
  for (weir_memory step = 0; step < MEMORY_KINDS && !native_any_foreign_work(); step++) {
    weir_memory memory = (self->memory + step) % MEMORY_KINDS;
    release next = pressure_next_release(&self->owner->heaps[memory], &demands[memory], true);
    if (next.at.timeline && !next.after_host) return release_wait_next(&self->wait, next, self->demand.size);
    timeline_release(next.at.timeline);
  }
  releases all = {0};
  for (weir_memory step = 0; step < MEMORY_KINDS; step++) {
    weir_memory memory = (self->memory + step) % MEMORY_KINDS;
    pressure_all_releases(&self->owner->heaps[memory], &demands[memory], &all);
  }
  releases_add_launches(&all, self->heap, &self->launches);
  return release_wait_any(&self->wait, &all, self->demand.size);
}

static weir_status grow(search *self, segment planned) {
  allocation *added = NULL;
  planned.grown_for = self->demand.who.number;
  weir_status status = allocation_create(self->owner, self->memory, planned, &added);
  self->at_limit = status == WEIR_LIMIT_EXCEEDED;
  if (status != WEIR_OK) return self->at_limit ? (error_of_thread()->status = WEIR_OUT_OF_MEMORY) : status;
  self->found = heap_take_new(self->heap, self->demand.size, &added->segment);
  if (self->found) return WEIR_OK;
  allocation_destroy(added);
  return error_no_memory("the record of a chunk");
}

/* What one more allocation should hold, so that the device's last ones can still cover its memory: the very last a
 * half, the one before that a quarter, and so on. Zero while there are plenty. */
static uint64_t worth_of_allocation(const search *self) {
  const uint64_t if_unknown = (uint64_t)64 << 30;
  const device *owner = self->owner;
  uint32_t left = allocations_left(owner);
  if (left >= 64 || !self->heap->splits || !is_plugin_memory(owner, self->memory)) return 0;
  return (owner->info.memory_total ? owner->info.memory_total : if_unknown) >> left;
}

/* One thread at a time, or each would spend an allocation on what one segment could hold for them all. While
 * the driver has no room it asks for half as much, down to `least`. */
static weir_status grow_sparingly(search *self, segment planned, size_t least) {
  turn_take(device_turn(self->owner), NEVER);
  pthread_mutex_lock(&self->owner->growing);
  uint64_t worth = worth_of_allocation(self);
  self->demand.who.any_segment |= worth > planned.size;
  self->found = heap_take_free(self->heap, self->demand.size, &self->demand.who);
  planned = heap_enlarge_plan(self->heap, planned, worth);
  weir_status status = self->found ? WEIR_OK : grow(self, planned);
  while (status == WEIR_OUT_OF_MEMORY && !self->at_limit && planned.size > least) {
    planned.size = MAX(planned.size / 2 & ~(self->heap->alignment - 1), least);
    status = grow(self, planned);
  }
  pthread_mutex_unlock(&self->owner->growing);
  turn_drop(device_turn(self->owner));
  return status;
}

/* After the driver has refused `least`: rounding may be all that took it past a limit which the device does not state.
 */
static weir_status grow_unrounded(search *self, segment least) {
  if (least.size == self->demand.size || heap_pads(self->heap, self->demand.size)) return WEIR_OUT_OF_MEMORY;
  least.size = self->demand.size;
  return grow(self, least);
}

/* The driver may have run out of allocations rather than bytes, so one that has come free is worth a whole segment. */
static weir_status grow_by_what_is_left(search *self, bool gave_back) {
  segment usual = heap_plan_segment(self->heap, self->demand.size, false);
  segment least = heap_plan_segment(self->heap, self->demand.size, true);
  weir_status status = WEIR_OUT_OF_MEMORY;
  if (worth_of_allocation(self)) {
    status = grow_sparingly(self, usual, least.size);
  } else {
    if (gave_back && usual.size > least.size) status = grow(self, usual);
    if (status == WEIR_OUT_OF_MEMORY) status = grow(self, least);
  }
  return status == WEIR_OUT_OF_MEMORY && !self->at_limit ? grow_unrounded(self, least) : status;
}

/* The allocations that a device's heaps and rings have, which leaves out those on their way from or to the driver. */
typedef struct holdings {
  uint64_t count, changes;
} holdings;

static holdings holdings_of(device *owner) {
  holdings all = {staging_rings_count(owner), 0};
  for (weir_memory memory = 0; memory < MEMORY_KINDS; memory++) {
    if (!is_plugin_memory(owner, memory)) continue;
    weir_memory_stats stats = heap_stats(&owner->heaps[memory]);
    all.count += stats.driver_allocs - stats.driver_frees;
    all.changes += stats.driver_allocs + stats.driver_frees;
  }
  return all;
}

/* Whether an allocation may soon be left after all, because other threads are taking and freeing them. */
static bool limit_may_lift(search *self, holdings before) {
  holdings now = holdings_of(self->owner);
  if (now.changes != before.changes) return true;
  if (now.count >= self->owner->info.max_allocations) return false;
  park_for(20 * MICROSECOND);
  return true;
}

/* A driver's refusal may be for memory that other threads took and released while this one waited for earlier frees. It
 * may as well be final, and they may never stop, so the tries are counted. */
static bool was_overtaken(search *self, holdings before, unsigned *tries) {
  enum { MOST_TRIES = 16 };
  return holdings_of(self->owner).changes != before.changes && ++*tries < MOST_TRIES;
}

/* This comes before the wait for frees, so that a launch which passes meanwhile is not missed by both. */
static void find_launches(search *self, uint64_t *horizon) {
  launches_clear(&self->launches);
  self->launches.count = resources_next_frees(self->owner, horizon, self->launches.points, MOST_LAUNCHES);
}

static weir_status grow_when_short(search *self) {
  demand demands[MEMORY_KINDS] = {0};
  unsigned tries = 0;
  bool gave_back = give_all_back(self->owner);
  frees_state frees = FREES_DONE;
  for (weir_memory memory = 0; memory < MEMORY_KINDS; memory++)
    demands[memory].horizon = pressure_horizon(&self->owner->heaps[memory]);
  for (uint64_t graphs_horizon = 0;;) {
    find_launches(self, &graphs_horizon);
    holdings before = holdings_of(self->owner);
    bool was_freeing = gave_back || frees == FREES_COMING;
    frees = frees_wait_step(&self->frees, &self->wait.scope, gave_back);
    weir_status status = grow_by_what_is_left(self, was_freeing);
    if (status != WEIR_OUT_OF_MEMORY) return status;
    thread_error refusal = *error_of_thread();
    self->demand.who.any_segment = true;
    if (find_cached(self) || find_pending(self, true)) return WEIR_OK;
    bool waited = await_any_release(self, demands);
    if (find_cached(self)) return WEIR_OK;
    error_restore(&refusal);
    gave_back = give_all_back(self->owner); /* another thread may have swept a pending use */
    if (gave_back || waited || frees == FREES_COMING) continue;
    if (frees != FREES_DONE || life_is_exiting()) return status;
    if (!(self->at_limit ? limit_may_lift(self, before) : was_overtaken(self, before, &tries))) return status;
  }
}

/* Does one thing that may spare the heap from growing by `growth`. False if nothing is left to try. */
static bool make_room(search *self, size_t growth) {
  heap *of = self->heap;
  size_t size = self->demand.size;
  memory_shed(of);
  while (pressure_is_bloated(of, size, growth)) {
    if (heap_share_idle(of, size)) return true;
    if (!evict_one(of)) break;
  }
  if (!of->caches) return false;
  release next = pressure_next_misfit(of, &self->demand, growth);
  bool over_cap = heap_is_over_cap(of, 0);
  bool is_short = over_cap || next.at.timeline || pressure_is_far_ahead(of, size, growth);
  if (is_short && find_pending(self, true)) {
    timeline_release(next.at.timeline);
    return true;
  }
  if (over_cap && !next.at.timeline) next = pressure_next_release(of, &self->demand, false);
  return release_wait_next(&self->wait, next, size);
}

static weir_status obtain(search *self) {
  if (find_cached(self)) return WEIR_OK;
  self->demand.horizon = pressure_horizon(self->heap);
  segment planned = heap_plan_segment(self->heap, self->demand.size, false);
  while (make_room(self, planned.size)) {
    if (self->found || find_cached(self)) return WEIR_OK;
  }
  if (self->wait.scope.interrupted) return WEIR_INTERRUPTED;
  /* Making room has swept the pending uses once more. */
  if ((self->found = heap_take_free(self->heap, self->demand.size, &self->demand.who))) return WEIR_OK;
  weir_status status = worth_of_allocation(self) ? grow_sparingly(self, planned, SIZE_MAX) : grow(self, planned);
  return status == WEIR_OUT_OF_MEMORY ? grow_when_short(self) : status;
}

/* A released graph's memory counts until its launches are done and a worker has disposed of it (G4). */
static bool admit_after_graphs(search *self) {
  if (self->demand.size > heap_stats(self->heap).limit) return false;
  for (uint64_t horizon = 0;;) {
    find_launches(self, &horizon);
    frees_state frees = frees_wait_step(&self->frees, &self->wait.scope, false);
    buffer_caches_flush(self->heap);
    if (heap_admit(self->heap, self->demand.size)) return true;
    if (!release_wait_for_launch(&self->wait, self->heap, &self->launches) && frees != FREES_COMING) return false;
  }
}

static weir_status admit(search *self) {
  heap *into = self->heap;
  size_t size = self->demand.size;
  if (size > PTRDIFF_MAX) return error_set(WEIR_OUT_OF_MEMORY, "that is more than any address space holds");
  if (size > into->largest)
    return error_set(WEIR_OUT_OF_MEMORY, "the device allocates at most %zu bytes at once", into->largest);
  buffer_caches_flush(into);
  if (heap_admit(into, size) || (load_acquire(&self->owner->has_had_graphs) && admit_after_graphs(self)))
    return WEIR_OK;
  weir_memory_stats stats = heap_stats(into);
  return error_set(WEIR_OUT_OF_MEMORY, "with %" PRIu64 " bytes in use, that would pass the program's limit of %" PRIu64,
                   stats.in_use, stats.limit);
}

static taker taker_of(stream *on) {
  bool has_room = stream_pending_work(on) + stream_pending_callbacks(on) < on->max_pending;
  bool may_wait = has_room && !(on->flags & WEIR_STREAM_NO_REUSE_WAITS) && !stream_communicates(on);
  return (taker){&on->timeline, on->number, on->device_id, on->role, may_wait, false};
}

weir_status memory_obtain(device *owner, weir_memory memory, size_t size, stream *on, weir_stream handle,
                          chunk **out_chunk) {
  search self = {.owner = owner, .memory = memory, .heap = &owner->heaps[memory], .demand.size = size};
  if (on) self.demand.who = taker_of(on);
  heap_begin_search(self.heap);
  self.wait.scope.timeout = WEIR_FOREVER;
  weir_status status = admit(&self);
  if (status == WEIR_OK) {
    status = obtain(&self);
    if (status != WEIR_OK) heap_withdraw(self.heap, size);
  }
  launches_clear(&self.launches);
  frees_wait_end(&self.frees);
  release_wait_end(&self.wait);
  heap_end_search(self.heap);
  if (self.wait.scope.interrupted) {
    if (status == WEIR_OK) heap_give_back(self.heap, self.found, size);
    status = wait_explain(WEIR_INTERRUPTED, "other buffers' work has yet to end");
  }
  if (status != WEIR_OK) return error_prefix(status, "%zu bytes of %s memory", size, memory_name(memory));

  point others[MOST_REUSE_WAITS];
  size_t count = heap_foreign_pending_uses(self.heap, self.found, self.demand.who.timeline, others);
  if (count) status = wait_for_reuse(handle, others, count);
  if (status != WEIR_OK) heap_give_back(self.heap, self.found, size);
  *out_chunk = self.found;
  return status;
}

/* ---- Asking about memory, and managing it ---- */

static weir_status get_stats(weir_device handle, weir_memory memory, weir_memory_stats *out_stats) {
  device *owner = NULL;
  TRY(sized_clear("out_stats", out_stats));
  TRY(check_memory_kind(memory));
  TRY(device_borrow(handle, &owner));
  refresh(&owner->heaps[memory]);
  weir_memory_stats stats = heap_stats_since_reset(&owner->heaps[memory]);
  sized_write(out_stats, &stats, sizeof stats);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_get_memory_stats(weir_device device, weir_memory memory, weir_memory_stats *out_stats) {
  return API(get_stats(device, memory, out_stats));
}

static weir_status reset_stats(weir_device handle, weir_memory memory, uint64_t flags) {
  device *owner = NULL;
  TRY(check_memory_kind(memory));
  TRY(check_flags(flags, WEIR_RESET_PEAKS | WEIR_RESET_TOTALS));
  TRY(device_borrow(handle, &owner));
  heap *of = &owner->heaps[memory];
  heap_begin_search(of);
  refresh(of);
  heap_reset_stats(of, flags);
  heap_end_search(of);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_reset_memory_stats(weir_device device, weir_memory memory, uint64_t flags) {
  return API(reset_stats(device, memory, flags));
}

static weir_status set_cap(weir_device handle, weir_memory memory, uint64_t bytes) {
  device *owner = NULL;
  TRY(check_memory_kind(memory));
  TRY(device_borrow(handle, &owner));
  heap *capped = &owner->heaps[memory];
  if (capped->caches) store_relaxed(&capped->cap, bytes);
  refresh(capped);
  memory_shed(capped);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_set_memory_cap(weir_device device, weir_memory memory, uint64_t bytes) {
  return API(set_cap(device, memory, bytes));
}

static weir_status set_limit(weir_device handle, weir_memory memory, uint64_t bytes) {
  device *owner = NULL;
  TRY(check_memory_kind(memory));
  TRY(device_borrow(handle, &owner));
  heap_set_limit(&owner->heaps[memory], bytes);
  buffer_caches_flush(&owner->heaps[memory]); /* a stream takes from its cache without asking the heap */
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_set_memory_limit(weir_device device, weir_memory memory, uint64_t bytes) {
  return API(set_limit(device, memory, bytes));
}

static weir_status trim(weir_device handle) {
  device *owner = NULL;
  TRY(device_borrow(handle, &owner));
  empty_caches(owner);
  for (weir_memory memory = 0; observing() && memory < MEMORY_KINDS; memory++) note_memory(owner, memory, 0);
  device_release(owner);
  wait_scope scope = {.timeout = WEIR_FOREVER};
  weir_status status = frees_await_all(&scope);
  wait_end(&scope);
  return status;
}

weir_status weir_device_trim(weir_device device) { return API(trim(device)); }
