/* Making and releasing buffers. */
#include "alloc/buffer_life.h"

#include "alloc/memory.h"
#include "capture/temporary.h"
#include "device/open.h"
#include "native/native.h"
#include "sched/host_code.h"
#include "sched/wait.h"
#include "stream/buffer_cache.h"
#include "submit/observation.h"

static buffer *buffer_of_disposal(deferred_work *disposal) { return CONTAINER_OF(disposal, buffer, resource.disposal); }

static void return_chunk(buffer *self) {
  if (self->chunk)
    (self->withheld ? heap_give_back_withheld : heap_give_back)(buffer_heap(self), self->chunk, self->size);
  self->chunk = NULL;
}

/* Under chaos the heap gets a chunk back only once it is idle, so that it can be poisoned at both ends of its life. */
static bool poisons(void) { return observing() && observers.chaos; }

static void note_disposal(const buffer *self) {
  if (poisons() && self->chunk) poison(self, RELEASED_POISON);
  if (!self->wrapped || !self->size) return;
  observed_access bytes = access_of(self, self->last_id, 0, self->size, true);
  observe_returned(&bytes);
}

static void dispose(deferred_work *disposal, worker *runner) {
  buffer *self = buffer_of_disposal(disposal);
  if (observing()) note_disposal(self);
  return_chunk(self);
  if (observing() && !self->wrapped && !self->around)
    note_memory(self->resource.device, self->kind, -(int64_t)self->size);
  if (self->around) resource_unbind(&self->around->resource);
  if (self->sheds || (self->outlives_handle && heap_is_over_cap(buffer_heap(self), 0))) memory_shed(buffer_heap(self));
  if (self->wrapped) allocation_unwrap(&self->own);
  if (self->wrapped && self->own.place.device) atomic_fetch_sub(&self->resource.device->unwrapping, 1);
  if (self->on_release) host_code_call_back(runner, self->on_release, WEIR_OK, self->release_arg);
}

static void give_back(deferred_work *disposal) {
  buffer *self = buffer_of_disposal(disposal);
  device *owner = self->resource.device;
  slot_give_back(&buffer_table, &self->resource.slot);
  device_release(owner);
}

static void on_stale(resource *released) {
  buffer *self = (buffer *)(void *)released;
  buffer_withdraw(self);
  if (self->wrapped && self->own.place.device) atomic_fetch_add(&released->device->unwrapping, 1);
  self->outlives_handle = load_acquire(&released->bindings);
  self->from_heap &= !self->outlives_handle;
  released->frees_memory = (self->outlives_handle || self->around) && !self->wrapped;
  self->sheds = self->from_heap && heap_is_over_cap(buffer_heap(self), self->size);
  released->calls_driver = self->sheds || self->wrapped || poisons();
}

static void extend_to_now(use *lasting, stream *by) {
  if (by->native) native_count_foreign_work(by->native);
  store_relaxed(&lasting->last_use, stream_end(by).count);
  lasting->dependencies = stream_dependencies(by);
}

/* Over the cap the use is awaited as well, so that the memory goes back to the driver as soon as it can. */
static bool hand_over(use *ended) {
  buffer *self = buffer_of_use(ended);
  stream *by = stream_of_timeline(ended->stream.timeline);
  if (UNLIKELY(ended->lasts)) extend_to_now(ended, by);
  if (!self->from_heap) return false;
  /* The first user's timeline is not read, since its worker is probably writing that cache line. */
  if (ended != &self->resource.first_use && point_passed(use_last_point(ended))) return true;
  self->from_heap = buffer_cache_add_pending_use(by, ended);
  return self->from_heap && !self->sheds && !poisons();
}

static void on_handed_over(resource *released) {
  buffer *self = (buffer *)(void *)released;
  if (self->from_heap && !poisons()) return_chunk(self);
  self->withheld = self->chunk && !self->outlives_handle;
  if (self->withheld) heap_withhold(buffer_heap(self), self->size);
}

static const release_steps buffer_release_steps = {on_stale, hand_over, on_handed_over};

HOT_INLINE bool keep_in_cache(buffer *self) {
  const use *only = &self->resource.first_use;
  stream *by = stream_of_timeline(only->stream.timeline);
  lock_take(&by->slot.lock);
  bool cached = only->in_table && buffer_cache_put(by, self);
  if (cached && observing()) note_memory(self->resource.device, self->kind, -(int64_t)self->size);
  lock_drop(&by->slot.lock);
  return cached;
}

weir_status buffer_release(weir_buffer handle) {
  buffer *self = slot_lock(&buffer_table, handle.id);
  if (!self) return slot_error_in_release(&buffer_table, handle.id);
  resource *released = &self->resource;
  bool has_one_user = released->uses.last == &released->first_use.link && history_is_plain(&released->history) &&
                      load_acquire(&released->refs) == 2;
  store_relaxed(&released->slot.id, 0);
  lock_drop(&released->slot.lock);
  if (UNLIKELY(self->capture_id)) capture_note_release(self, handle.id);
  bool cached = self->may_be_cached && has_one_user && released->slot.generation != UINT32_MAX && keep_in_cache(self);
  if (!cached) resource_retire(released, &buffer_release_steps);
  return WEIR_OK;
}

weir_status weir_buffer_release(weir_buffer buffer) { return API(buffer_release(buffer)); }

void buffers_release_orphans(void) { resources_release_orphans(&buffer_table, &buffer_release_steps); }

/* An empty buffer. Takes over the caller's use of `owner`. */
HOT_INLINE weir_status begin(device *owner, uint64_t device_id, weir_memory memory, size_t size, buffer **out_buffer) {
  buffer *self = NULL;
  weir_status status = SLOT_TAKE(&buffer_table, &self);
  if (status != WEIR_OK) {
    device_release(owner);
    return status;
  }
  *out_buffer = self;
  resource_init(&self->resource, owner, device_id);
  self->resource.disposal = (deferred_work){.kind = DEFERRED_FREE, .run = dispose, .done = give_back};
  self->size = size;
  self->offset = 0;
  self->kind = memory;
  self->memory = &self->own;
  self->chunk = NULL;
  self->wrapped = self->from_heap = self->withheld = self->sheds = self->may_be_cached = false;
  self->outlives_handle = self->address_given = false;
  self->capture_id = 0;
  self->spare = NULL;
  self->around = NULL;
  self->on_release = NULL;
  status = allocation_init(&self->own, owner, memory);
  if (status != WEIR_OK) give_back(&self->resource.disposal);
  return status;
}

static weir_status abandon(buffer *self, weir_status status) {
  give_back(&self->resource.disposal);
  return status;
}

HOT_INLINE void adopt(buffer *self, chunk *taken) {
  if (!taken) return;
  self->chunk = taken;
  self->memory = allocation_of(taken);
  self->offset = taken->offset + (heap_pads(buffer_heap(self), self->size) ? buffer_heap(self)->lead : 0);
  self->from_heap = true;
}

static void note_allocation(const buffer *self) {
  if (poisons()) poison(self, FRESH_POISON);
  note_memory(self->resource.device, self->kind, (int64_t)self->size);
}

HOT_INLINE weir_status check_request(weir_memory memory, weir_buffer *out_buffer) {
  TRY(clear_output(out_buffer));
  return check_memory_kind(memory);
}

static bool wants_chunk(size_t size) { return size && size <= PTRDIFF_MAX; }

/* Takes over the caller's use of `owner`. */
static weir_status allocate_idle(device *owner, uint64_t device_id, weir_memory memory, size_t size,
                                 buffer **out_buffer) {
  TRY(begin(owner, device_id, memory, size, out_buffer));
  buffer *self = *out_buffer;
  chunk *taken = wants_chunk(size) ? heap_take(buffer_heap(self), size, NULL) : NULL;
  weir_status status = taken || !size ? WEIR_OK : memory_obtain(owner, memory, size, NULL, (weir_stream){0}, &taken);
  if (status != WEIR_OK) return abandon(self, status);
  adopt(self, taken);
  if (observing()) note_allocation(self);
  return WEIR_OK;
}

weir_status buffer_allocate(weir_device handle, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  device *owner = NULL;
  buffer *self = NULL;
  TRY(check_request(memory, out_buffer));
  TRY(device_acquire(handle, &owner));
  TRY(allocate_idle(owner, handle.id, memory, size, &self));
  out_buffer->id = buffer_publish(self);
  return WEIR_OK;
}

weir_status buffer_allocate_hidden(device *owner, weir_memory memory, size_t size, buffer **out_buffer) {
  buffer *self = NULL;
  TRY(device_check_usable(owner));
  device_retain(owner);
  TRY(allocate_idle(owner, 0, memory, size, &self));
  self->outlives_handle = true;
  self->resource.calls_driver = poisons();
  *out_buffer = self;
  return WEIR_OK;
}

weir_status weir_buffer_alloc(weir_device device, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  return API(buffer_allocate(device, memory, size, out_buffer));
}

/* Called with the stream's lock. Returns OK with it, or a failure without. */
static weir_status obtain_unlocked(buffer *self, stream *on, weir_stream handle, chunk **out_chunk) {
  timeline_retain(&on->timeline);
  lock_drop(&on->slot.lock);
  weir_status status = memory_obtain(self->resource.device, self->kind, self->size, on, handle, out_chunk);
  if (status == WEIR_OK && poisons()) {
    adopt(self, *out_chunk);
    poison(self, FRESH_POISON);
  }
  stream_release(on);
  TRY(status);
  status = stream_lock(handle, &on);
  if (status != WEIR_OK) heap_give_back(buffer_heap(self), *out_chunk, self->size);
  return status;
}

COLD static void note_allocation_on(stream *on, const buffer *self, const void *site) {
  observed_access bytes = access_of(self, self->resource.first_use.key, 0, self->size, true);
  note_operation(on,
                 (observed_operation){
                     .kind = "allocation", .site = site, .has_no_count = true, .accesses = &bytes, .access_count = 1});
  note_memory(on->device, self->kind, (int64_t)self->size);
}

/* The allocation counts as a write, since nothing else stands for the stream's earlier work on the memory. */
HOT_INLINE void mark_allocation(stream *on, use *first, const void *site) {
  if (on->native) native_count_foreign_work(on->native);
  first->dependencies = stream_dependencies(on);
  history_restart(first, stream_end(on).count, buffer_of_use(first)->size);
  if (observing() && buffer_of_use(first)->size) note_allocation_on(on, buffer_of_use(first), site);
}

/* Called with the stream's lock, which it drops. `own` may be NULL. */
static weir_status allocate_from_heap(stream *on, weir_stream handle, buffer_cache *own, weir_memory memory,
                                      size_t size, const void *site, weir_buffer *out_buffer) {
  buffer *self = NULL;
  device_retain(on->device);
  weir_status status = begin(on->device, on->device_id, memory, size, &self);
  if (UNLIKELY(status != WEIR_OK)) return stream_unlock(on, status);
  chunk *taken = NULL;
  if (wants_chunk(size) && !poisons())
    taken = own ? buffer_cache_take_chunk(on, own, size) : heap_take(buffer_heap(self), size, NULL);
  if (UNLIKELY(!taken) && size && (status = obtain_unlocked(self, on, handle, &taken)) != WEIR_OK)
    return abandon(self, status);
  adopt(self, taken);
  self->may_be_cached = taken && size <= LARGEST_CACHED && !poisons();
  use *first = use_attach_first(stream_as_user(on), &self->resource, slot_next_id(&buffer_table, &self->resource.slot));
  mark_allocation(on, first, site);
  out_buffer->id = buffer_publish(self);
  return stream_unlock(on, WEIR_OK);
}

/* Takes over the caller's use of `owner`, and its binding of `around`. */
static weir_status allocate_within(device *owner, uint64_t device_id, buffer *around, size_t size,
                                   buffer **out_buffer) {
  weir_status status = begin(owner, device_id, around->kind, size, out_buffer);
  if (status != WEIR_OK) {
    resource_unbind(&around->resource);
    return status;
  }
  (*out_buffer)->around = around;
  (*out_buffer)->memory = around->memory;
  (*out_buffer)->offset = around->offset;
  return WEIR_OK;
}

/* Called with the locks of both, which it drops. The graph may run on any stream, so the memory is idle (G5). */
COLD static weir_status allocate_in_capture(stream *on, capture *into, weir_memory memory, size_t size,
                                            weir_buffer *out_buffer) {
  device *owner = on->device;
  uint64_t device_id = on->device_id;
  uint64_t capture_id = load_relaxed(&on->capture_id);
  spare *reused = capture_take_spare(into, on->capture_branch, memory, size);
  buffer *around = reused ? reused->memory : NULL;
  buffer *self = NULL;
  device_retain(owner);
  lock_drop(&into->slot.lock);
  lock_drop(&on->slot.lock);
  TRY(around ? allocate_within(owner, device_id, around, size, &self)
             : allocate_idle(owner, device_id, memory, size, &self));
  self->capture_id = capture_id;
  self->spare = reused;
  out_buffer->id = buffer_publish(self);
  return WEIR_OK;
}

HOT_INLINE weir_status allocate_on(weir_stream handle, weir_memory memory, size_t size, const void *site,
                                   weir_buffer *out_buffer) {
  stream *on = NULL;
  TRY(check_request(memory, out_buffer));
  TRY(stream_lock(handle, &on));
  weir_status status = device_check_usable(on->device);
  if (UNLIKELY(status != WEIR_OK)) return stream_unlock(on, status);
  capture *into = UNLIKELY(load_relaxed(&on->capture_id)) ? capture_lock_of(on) : NULL;
  if (into) return allocate_in_capture(on, into, memory, size, out_buffer);
  buffer_cache *own = buffer_cache_find(on, &on->device->heaps[memory]);
  buffer *self = own ? buffer_cache_take(own, size) : NULL;
  if (!self) return allocate_from_heap(on, handle, own, memory, size, site, out_buffer);
  /* The new handle has the same index, so the use stays in the same bucket of the stream's table. */
  use *first = &self->resource.first_use;
  self->last_id = first->key = slot_next_id(&buffer_table, &self->resource.slot);
  mark_allocation(on, first, site);
  out_buffer->id = slot_publish(&buffer_table, &self->resource.slot);
  return stream_unlock(on, WEIR_OK);
}

weir_status weir_buffer_alloc_on(weir_stream stream, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  return API(allocate_on(stream, memory, size, CALL_SITE, out_buffer));
}

static weir_status wrap(weir_device handle, weir_memory memory, void *address, size_t size, weir_callback on_release,
                        void *arg, weir_buffer *out_buffer) {
  device *owner = NULL;
  buffer *self = NULL;
  TRY(check_request(memory, out_buffer));
  if (size && !address) return error_null("address");
  if (size > UINTPTR_MAX - (uintptr_t)address) {
    return error_set(WEIR_INVALID_ARGUMENT, "%zu bytes at %p run past the end of the address space", size, address);
  }
  TRY(device_acquire(handle, &owner));
  TRY(begin(owner, handle.id, memory, size, &self));
  bool unwrapping = atomic_load(&owner->unwrapping);
  weir_status status = allocation_wrap(&self->own, address, size);
  /* Pinning may have failed because a released buffer still wraps this memory, so that is awaited. */
  if (status == WEIR_OK && size && !self->own.place.device && unwrapping) {
    weir_status waited = wait_once(resources_due(), WEIR_FOREVER);
    if (waited == WEIR_OK) status = allocation_wrap(&self->own, address, size);
    if (waited == WEIR_INTERRUPTED) status = waited;
  }
  if (status != WEIR_OK) return abandon(self, status);
  self->wrapped = true;
  self->on_release = on_release;
  self->release_arg = arg;
  if (on_release) self->resource.disposal.kind = DEFERRED_CALLBACK;
  out_buffer->id = buffer_publish(self);
  return WEIR_OK;
}

weir_status weir_buffer_wrap(weir_device device, weir_memory memory, void *address, size_t size,
                             weir_callback on_release, void *arg, weir_buffer *out_buffer) {
  return API(wrap(device, memory, address, size, on_release, arg, out_buffer));
}
