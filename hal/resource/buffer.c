/* Asking about buffers, and finding them by address. */
#include "resource/buffer.h"

#include <inttypes.h>
#include <weir/buffer.h>

#include "base/sized.h"

slot_table buffer_table = SLOT_TABLE(buffer, KIND_BUFFER, WEIR_MAX_BUFFERS, RANK_OBJECT);

/* The live buffers that have addresses, or have been given names (M13). */
static struct addresses {
  _Alignas(CACHE_LINE) spinlock lock;
  tree ranges;
} addresses;

weir_status buffer_range_error(uint64_t id, size_t buffer_size, size_t offset, size_t size) {
  return error_set(WEIR_INVALID_ARGUMENT, "%zu bytes at offset %zu are outside buffer 0x%" PRIx64 ", which has %zu",
                   size, offset, id, buffer_size);
}

weir_status check_access(weir_access access) {
  return access <= WEIR_READ_WRITE ? WEIR_OK
                                   : error_set(WEIR_INVALID_ARGUMENT, "%" PRIu32 " is not a kind of access", access);
}

static weir_place place_of(const buffer *self) { return place_plus(self->memory->place, self->offset); }

uint64_t buffer_publish(buffer *self) {
  self->last_id = slot_next_id(&buffer_table, &self->resource.slot);
  self->addresses.start = (uintptr_t)place_of(self).address;
  self->addresses.end = self->addresses.start + self->size;
  if (!self->addresses.start) return slot_publish(&buffer_table, &self->resource.slot);
  lock_take(&addresses.lock);
  tree_insert(&addresses.ranges, &self->addresses);
  uint64_t id = slot_publish(&buffer_table, &self->resource.slot);
  lock_drop(&addresses.lock);
  return id;
}

void buffer_withdraw(buffer *self) {
  if (!self->addresses.start) return;
  lock_take(&addresses.lock);
  tree_remove(&addresses.ranges, &self->addresses);
  lock_drop(&addresses.lock);
}

static weir_status get_info(weir_buffer handle, weir_buffer_info *out_info) {
  buffer *self = NULL;
  TRY(sized_clear("out_info", out_info));
  TRY(buffer_lock(handle, &self));
  self->address_given = true;
  weir_place place = place_of(self);
  weir_buffer_info info = {
      .device = {self->resource.device_id},
      .length = self->size,
      .address = place.address,
      .native = place.handle,
      .native_offset = place.offset,
      .memory = place.memory,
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
  TRY(clear_output(out_address));
  TRY(get_info(handle, &info));
  *out_address = info.address;
  if (info.address || !info.length) return WEIR_OK;
  return error_set(WEIR_UNSUPPORTED, "buffer 0x%" PRIx64 " is opaque memory, which has no address", handle.id);
}

weir_status weir_buffer_address(weir_buffer buffer, void **out_address) {
  return API(get_address(buffer, out_address));
}

/* Called with the lock, which it drops while it asks the system. Returns OK with it, or a failure without. The names
 * belong to the driver's allocation, so the pool's later buffers there need no system call. */
static weir_status name_allocation(buffer *self, weir_buffer handle) {
  size_t size = self->memory->segment.size;
  lock_drop(&self->resource.slot.lock);
  char *names = names_reserve(size);
  if (!names) return error_no_memory("the addresses that name opaque memory");
  char *none = NULL;
  weir_status status = buffer_lock(handle, &self);
  if (status != WEIR_OK || !atomic_compare_exchange_strong(&((allocation *)self->memory)->names, &none, names))
    names_give_back(names, size);
  return status;
}

static weir_status get_pointer(weir_buffer handle, void **out_pointer) {
  buffer *self = NULL;
  TRY(clear_output(out_pointer));
  TRY(buffer_lock(handle, &self));
  char *pointer = place_of(self).address;
  self->address_given |= pointer != NULL;
  if (!pointer && self->size) {
    if (!load_acquire(&self->memory->names)) TRY(name_allocation(self, handle));
    pointer = load_acquire(&self->memory->names) + self->offset;
    if (!self->addresses.start) {
      self->addresses = (tree_node){.start = (uintptr_t)pointer, .end = (uintptr_t)pointer + self->size};
      lock_take(&addresses.lock);
      tree_insert(&addresses.ranges, &self->addresses);
      lock_drop(&addresses.lock);
    }
  }
  lock_drop(&self->resource.slot.lock);
  *out_pointer = pointer;
  return WEIR_OK;
}

weir_status weir_buffer_pointer(weir_buffer buffer, void **out_pointer) {
  return API(get_pointer(buffer, out_pointer));
}

static uint64_t id_of(tree_node *node) {
  return load_relaxed(&CONTAINER_OF(node, buffer, addresses)->resource.slot.id);
}

/* With the lock. A buffer stays in the tree for a while after its release, and must not hide a live one there.
 * Only then are all the buffers at the address walked, since any number may wrap the same memory. */
static uint64_t find_live(uint64_t address, tree_node **out_node) {
  *out_node = tree_find(&addresses.ranges, address);
  uint64_t id = *out_node ? id_of(*out_node) : 0;
  if (id || !*out_node) return id;
  tree_place place = {0};
  for (tree_node *node = NULL; (node = tree_next_overlap(&addresses.ranges, address, address + 1, place));) {
    place = tree_place_of(node);
    uint64_t live = id_of(node);
    if (!live) continue;
    id = live;
    *out_node = node;
  }
  return id;
}

static weir_status find(const void *address, weir_buffer *out_buffer, size_t *out_offset) {
  if (out_offset) *out_offset = 0;
  if (!out_buffer) return error_null("out_buffer");
  tree_node *node = NULL;
  lock_take(&addresses.lock);
  out_buffer->id = find_live((uintptr_t)address, &node);
  if (out_buffer->id && out_offset) *out_offset = (uintptr_t)address - node->start;
  lock_drop(&addresses.lock);
  return out_buffer->id ? WEIR_OK : error_set(WEIR_NOT_FOUND, "no live buffer contains the address %p", address);
}

weir_status weir_buffer_find(const void *address, weir_buffer *out_buffer, size_t *out_offset) {
  return API(find(address, out_buffer, out_offset));
}

uint64_t buffer_owning(uint64_t *address) {
  buffer *owner = NULL;
  lock_take(&addresses.lock);
  tree_place place = {0};
  for (tree_node *node = NULL; (node = tree_next_overlap(&addresses.ranges, *address, *address + 1, place));) {
    buffer *each = CONTAINER_OF(node, buffer, addresses);
    bool has_live_owner = owner && id_of(&owner->addresses);
    if (!each->wrapped && each->memory->host_access && !has_live_owner) owner = each;
    place = tree_place_of(node);
  }
  uint64_t id = owner ? owner->last_id : 0;
  if (owner) *address -= owner->addresses.start;
  lock_drop(&addresses.lock);
  return id;
}

uint64_t buffer_next_at(span wanted, tree_place *after) {
  uint64_t id = 0;
  lock_take(&addresses.lock);
  for (tree_node *node = NULL;
       !id && (node = tree_next_overlap(&addresses.ranges, wanted.start, wanted.end, *after));) {
    buffer *each = CONTAINER_OF(node, buffer, addresses);
    *after = tree_place_of(node);
    if (each->memory->host_access) id = id_of(node);
  }
  lock_drop(&addresses.lock);
  return id;
}

void buffers_after_fork(void) {
  slot_table_after_fork(&buffer_table);
  addresses = (struct addresses){0};
}
