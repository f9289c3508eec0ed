#include "core/buffer.h"

#include <inttypes.h>
#include <weir/buffer.h>

#include "base/sized.h"
#include "core/memory.h"
#include "core/native.h"

slot_table buffer_table = SLOT_TABLE(buffer, KIND_BUFFER, WEIR_MAX_BUFFERS);

/* The live buffers that have addresses. */
static struct {
  _Alignas(CACHE_LINE) spinlock lock;
  tree ranges;
} addresses;

weir_status buffer_range_error(weir_buffer handle, size_t buffer_size, size_t offset, size_t size) {
  return error_set(WEIR_INVALID_ARGUMENT, "%zu bytes at offset %zu are outside buffer 0x%" PRIx64 ", which has %zu",
                   size, offset, handle.id, buffer_size);
}

weir_status check_access(weir_access access) {
  return access <= WEIR_READ_WRITE ? WEIR_OK
                                   : error_set(WEIR_INVALID_ARGUMENT, "%" PRIu32 " is not a kind of access", access);
}

static buffer *buffer_of_errand(errand *disposal) { return CONTAINER_OF(disposal, buffer, resource.disposal); }

static void dispose(errand *disposal, worker *runner) {
  (void)runner;
  buffer *self = buffer_of_errand(disposal);
  memory_free(self);
  if (self->on_release) self->on_release(WEIR_OK, self->release_arg);
}

static void give_back(errand *disposal) {
  buffer *self = buffer_of_errand(disposal);
  device *owner = self->resource.device;
  slot_give_back(&buffer_table, &self->resource.slot);
  device_release(owner);
}

typedef struct request {
  weir_memory memory;
  size_t size;
  bool wrapped;
  void *address;
  weir_callback on_release;
  void *arg;
} request;

/* Takes over the caller's use of `owner`. */
static weir_status create(device *owner, uint64_t device_id, const request *wanted, weir_buffer *out_buffer) {
  slot *taken = NULL;
  weir_status status = slot_take(&buffer_table, &taken);
  if (status != WEIR_OK) {
    device_release(owner);
    return status;
  }
  buffer *self = (buffer *)(void *)taken;
  resource_init(&self->resource, owner, device_id);
  self->resource.disposal =
      (errand){.kind = wanted->on_release ? ERRAND_CALLBACK : ERRAND_FREE, .run = dispose, .done = give_back};
  self->size = wanted->size;
  self->place = (weir_place){.memory = wanted->memory};
  self->wrapped = wanted->wrapped;
  self->on_release = wanted->on_release;
  self->release_arg = wanted->arg;
  status = wanted->wrapped ? memory_wrap(self, wanted->address) : memory_allocate(self);
  if (status != WEIR_OK) {
    give_back(&self->resource.disposal);
    return status;
  }
  self->addresses.start = (uintptr_t)self->place.address;
  self->addresses.end = self->addresses.start + self->size;
  lock_take(&addresses.lock);
  if (self->place.address) tree_insert(&addresses.ranges, &self->addresses);
  out_buffer->id = slot_publish(&buffer_table, taken);
  lock_drop(&addresses.lock);
  return WEIR_OK;
}

static void on_stale(resource *released) {
  buffer *self = (buffer *)(void *)released;
  lock_take(&addresses.lock);
  if (self->place.address) tree_remove(&addresses.ranges, &self->addresses);
  lock_drop(&addresses.lock);
  memory_retire(self);
}

static weir_status create_on_device(weir_device handle, const request *wanted, weir_buffer *out_buffer) {
  device *owner = NULL;
  if (!out_buffer) return error_null("out_buffer");
  out_buffer->id = 0;
  TRY(check_memory_kind(wanted->memory));
  if (wanted->wrapped && wanted->size && !wanted->address) return error_null("address");
  if (wanted->size > UINTPTR_MAX - (uintptr_t)wanted->address) {
    return error_set(WEIR_INVALID_ARGUMENT, "%zu bytes at %p run past the end of the address space", wanted->size,
                     wanted->address);
  }
  TRY(device_acquire(handle, &owner));
  return create(owner, handle.id, wanted, out_buffer);
}

weir_status weir_buffer_alloc(weir_device device, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  return API(create_on_device(device, &(request){.memory = memory, .size = size}, out_buffer));
}

weir_status weir_buffer_wrap(weir_device device, weir_memory memory, void *address, size_t size,
                             weir_callback on_release, void *arg, weir_buffer *out_buffer) {
  return API(create_on_device(device, &(request){memory, size, true, address, on_release, arg}, out_buffer));
}

static weir_status declare_use(weir_buffer buffer_handle, weir_stream stream_handle, weir_access access) {
  stream *on = NULL;
  use *held = NULL;
  TRY(check_access(access));
  TRY(stream_lock(stream_handle, &on));
  weir_status status = use_get(stream_as_user(on), &buffer_table, buffer_handle.id, &held);
  if (status == WEIR_OK && on->native) native_count_foreign_work(on->native, false);
  if (status == WEIR_OK) use_mark(held, stream_end(on).count, access);
  return stream_unlock(on, status);
}

weir_status weir_buffer_use(weir_buffer buffer, weir_stream stream, weir_access access) {
  return API(declare_use(buffer, stream, access));
}

static weir_status alloc_on(weir_stream handle, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  stream *on = NULL;
  if (!out_buffer) return error_null("out_buffer");
  out_buffer->id = 0;
  TRY(stream_lock(handle, &on));
  weir_device owner = {on->device_id};
  lock_drop(&on->slot.lock);
  TRY(create_on_device(owner, &(request){.memory = memory, .size = size}, out_buffer));
  weir_status status = declare_use(*out_buffer, handle, WEIR_WRITE);
  if (status == WEIR_OK) return WEIR_OK;
  (void)resource_release(&buffer_table, out_buffer->id, on_stale);
  out_buffer->id = 0;
  return status;
}

weir_status weir_buffer_alloc_on(weir_stream stream, weir_memory memory, size_t size, weir_buffer *out_buffer) {
  return API(alloc_on(stream, memory, size, out_buffer));
}

weir_status weir_buffer_release(weir_buffer buffer) {
  return API(resource_release(&buffer_table, buffer.id, on_stale));
}

void buffers_release_orphans(void) { resources_release_orphans(&buffer_table, on_stale); }

static weir_status get_info(weir_buffer handle, weir_buffer_info *out_info) {
  buffer *self = NULL;
  TRY(sized_clear("out_info", out_info));
  TRY(buffer_lock(handle, &self));
  weir_buffer_info info = {
      .device = {self->resource.device_id},
      .length = self->size,
      .address = self->place.address,
      .native = self->place.handle,
      .native_offset = self->place.offset,
      .memory = self->place.memory,
      .wrapped = self->wrapped,
  };
  lock_drop(&self->resource.slot.lock);
  sized_write(out_info, &info, sizeof info);
  return WEIR_OK;
}

weir_status weir_buffer_get_info(weir_buffer buffer, weir_buffer_info *out_info) {
  return API(get_info(buffer, out_info));
}

static weir_status get_address(weir_buffer handle, void **out_address) {
  weir_buffer_info info = {.size = sizeof info};
  if (!out_address) return error_null("out_address");
  *out_address = NULL;
  TRY(get_info(handle, &info));
  *out_address = info.address;
  if (info.address || !info.length) return WEIR_OK;
  return error_set(WEIR_UNSUPPORTED, "buffer 0x%" PRIx64 " is opaque memory, which has no address", handle.id);
}

weir_status weir_buffer_address(weir_buffer buffer, void **out_address) {
  return API(get_address(buffer, out_address));
}

static weir_status find(const void *address, weir_buffer *out_buffer, size_t *out_offset) {
  if (out_offset) *out_offset = 0;
  if (!out_buffer) return error_null("out_buffer");
  lock_take(&addresses.lock);
  tree_node *node = tree_find(&addresses.ranges, (uintptr_t)address);
  out_buffer->id = node ? load_relaxed(&CONTAINER_OF(node, buffer, addresses)->resource.slot.id) : 0;
  if (out_buffer->id && out_offset) *out_offset = (uintptr_t)address - node->start;
  lock_drop(&addresses.lock);
  return out_buffer->id ? WEIR_OK : error_set(WEIR_NOT_FOUND, "no live buffer contains the address %p", address);
}

weir_status weir_buffer_find(const void *address, weir_buffer *out_buffer, size_t *out_offset) {
  return API(find(address, out_buffer, out_offset));
}

void buffers_after_fork(void) {
  slot_table_after_fork(&buffer_table);
  addresses.ranges = (tree){0};
  lock_drop(&addresses.lock);
}
