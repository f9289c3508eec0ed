#include "core/memory.h"

#include "base/sized.h"
#include "core/account.h"
#include "core/native.h"
#include "core/observation.h"
#include "core/order.h"
#include "sched/wait.h"

static void ask_driver(point newest) {
  native_cover(native_of_timeline(newest.timeline), newest.count);
  (void)point_poll(newest);
}

static void refresh(heap *of, recall_kind recall) {
  accounts_recall(of, recall);
  heap_each_polled(of, ask_driver);
  heap_sweep(of);
}

static bool evict(heap *of, void (*dispose)(allocation *idle)) {
  segment *idle = life_is_exiting() ? NULL : heap_evict(of);
  if (idle) dispose(CONTAINER_OF(idle, allocation, segment));
  return idle;
}

static bool evict_one(heap *of) { return evict(of, allocation_discard); }

void memory_shed(heap *of) {
  accounts_recall(of, RECALL_UNLOCKED);
  heap_sweep(of);
  while (heap_is_over_cap(of, 0) && evict_one(of)) continue;
}

/* The kinds of memory may share what they are made of, so all go. A host function cannot wait for an errand. */
static bool empty_caches(device *owner) {
  bool any = false;
  for (heap *each = owner->heaps; each < owner->heaps + MEMORY_KINDS; each++) {
    refresh(each, RECALL_ALL);
    while (evict(each, wait_would_deadlock() ? allocation_destroy : allocation_discard)) any = true;
  }
  return any;
}

/* The end of a buffer may start the errand that frees its segment, so there are two rounds. */
static weir_status await_frees(wait_scope *scope) {
  for (int round = 0; round < 2; round++) {
    point due = resources_due();
    weir_status status = wait_for(scope, due);
    if (status != WEIR_OK) return wait_error(status, due.timeline);
  }
  return WEIR_OK;
}

typedef struct search {
  device *owner;
  weir_memory memory;
  heap *heap;
  size_t size;
  taker who; /* with no timeline for a buffer of no stream */
  wait_scope scope;
  chunk *found;
} search;

static bool find_cached(search *self) {
  refresh(self->heap, RECALL_UNLOCKED);
  self->found = heap_take_recalled(self->heap, self->size);
  if (!self->found && self->who.timeline) self->found = heap_take_claimed(self->heap, self->size, &self->who);
  return self->found;
}

/* False if there is no release to wait for, or this thread may not. */
static bool await_release(search *self, heap *of, bool even_communication) {
  point next = heap_next_release(of, even_communication);
  bool passed = next.timeline && wait_for(&self->scope, next) == WEIR_OK;
  timeline_release(next.timeline);
  if (passed) heap_sweep(of);
  return passed;
}

static bool await_any_release(search *self) {
  for (weir_memory step = 0; step < MEMORY_KINDS; step++) {
    if (await_release(self, &self->owner->heaps[(self->memory + step) % MEMORY_KINDS], true)) return true;
  }
  return false;
}

static weir_status grow(search *self, segment planned) {
  allocation *added = NULL;
  TRY(allocation_create(self->owner, self->memory, planned, &added));
  self->found = heap_take_new(self->heap, self->size, &added->segment);
  if (self->found) return WEIR_OK;
  allocation_destroy(added);
  return error_no_memory("the record of a chunk");
}

static weir_status grow_when_short(search *self) {
  for (;;) {
    empty_caches(self->owner);
    (void)await_frees(&self->scope);
    weir_status status = grow(self, heap_plan_segment(self->heap, self->size, true));
    if (status != WEIR_OUT_OF_MEMORY) return status;
    thread_error refusal;
    error_copy(&refusal, error_of_thread());
    bool released = await_any_release(self);
    if (find_cached(self)) return WEIR_OK;
    error_copy(error_of_thread(), &refusal);
    if (!released && !empty_caches(self->owner)) return status; /* another thread may have swept a claim */
  }
}

static weir_status obtain(search *self) {
  do {
    if (find_cached(self)) return WEIR_OK;
    memory_shed(self->heap);
  } while (self->heap->caches && heap_is_over_cap(self->heap, 0) && await_release(self, self->heap, false));

  segment planned = heap_plan_segment(self->heap, self->size, false);
  while (heap_is_bloated(self->heap, self->size, planned.size) && evict_one(self->heap)) continue;
  weir_status status = grow(self, planned);
  return status == WEIR_OUT_OF_MEMORY ? grow_when_short(self) : status;
}

static taker taker_of(stream *on) {
  bool has_room = stream_pending_work(on) + stream_pending_callbacks(on) < on->max_pending;
  bool may_wait = has_room && !(on->flags & WEIR_STREAM_NO_REUSE_WAITS) && !stream_communicates(on);
  return (taker){&on->timeline, on->device_id, on->role, may_wait};
}

weir_status memory_obtain(device *owner, weir_memory memory, size_t size, stream *on, weir_stream handle,
                          chunk **out_chunk) {
  search self = {.owner = owner, .memory = memory, .heap = &owner->heaps[memory], .size = size};
  if (on) self.who = taker_of(on);
  wait_begin(&self.scope, WEIR_FOREVER);
  weir_status status =
      size > PTRDIFF_MAX ? error_set(WEIR_OUT_OF_MEMORY, "that is more than any address space holds") : obtain(&self);
  wait_end(&self.scope);
  if (status != WEIR_OK) return error_prefix(status, "%zu bytes of %s memory", size, memory_name(memory));

  point others[MOST_REUSE_WAITS];
  size_t count = heap_foreign_claims(self.heap, self.found, self.who.timeline, others);
  if (count) status = order_after_reuse(handle, others, count);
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
  refresh(&owner->heaps[memory], RECALL_ALL);
  weir_memory_stats stats = heap_stats(&owner->heaps[memory]);
  sized_write(out_stats, &stats, sizeof stats);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_get_memory_stats(weir_device device, weir_memory memory, weir_memory_stats *out_stats) {
  return API(get_stats(device, memory, out_stats));
}

static weir_status set_cap(weir_device handle, weir_memory memory, uint64_t bytes) {
  device *owner = NULL;
  TRY(check_memory_kind(memory));
  TRY(device_borrow(handle, &owner));
  heap *capped = &owner->heaps[memory];
  if (capped->caches) store_relaxed(&capped->cap, bytes);
  refresh(capped, RECALL_ALL);
  memory_shed(capped);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_set_memory_cap(weir_device device, weir_memory memory, uint64_t bytes) {
  return API(set_cap(device, memory, bytes));
}

static weir_status trim(weir_device handle) {
  device *owner = NULL;
  TRY(device_borrow(handle, &owner));
  empty_caches(owner);
  for (weir_memory memory = 0; observing() && memory < MEMORY_KINDS; memory++) note_memory(owner, memory);
  device_release(owner);
  wait_scope scope;
  wait_begin(&scope, WEIR_FOREVER);
  weir_status status = await_frees(&scope);
  wait_end(&scope);
  return status;
}

weir_status weir_device_trim(weir_device device) { return API(trim(device)); }
