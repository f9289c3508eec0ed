#include "device/device.h"

#include <inttypes.h>

#include "base/caller.h"
#include "base/cancel.h"
#include "base/setting.h"
#include "base/sized.h"
#include "device/allocation.h"
#include "device/side_queue.h"
#include "loader/select.h"
#include "sched/exit.h"
#include "sched/pool.h"

enum { MOST_DEVICES = 65536 };

slot_table device_table = SLOT_TABLE(device, KIND_DEVICE, MOST_DEVICES);

weir_status device_error(const device *self, weir_status status) {
  return error_prefix(status, "%s:%" PRIu32, self->backend->name, self->info.index);
}

weir_status device_require(const device *self, uint64_t capability, const char *what) {
  if (device_can(self, capability)) return WEIR_OK;
  return error_set(WEIR_UNSUPPORTED, "%s:%" PRIu32 " has no %s", self->backend->name, self->info.index, what);
}

void device_take_unseen(device *self, error_summary *into) {
  lock_take(&self->slot.lock);
  error_summary_take(into, &self->unseen);
  lock_drop(&self->slot.lock);
}

/* ---- With the backend's devices_mutex ---- */

static weir_status create(backend *owner, uint32_t index, device **out_device) {
  PUT_OFF_CANCELLATION();
  slot *taken = NULL;
  TRY(slot_take(&device_table, &taken));
  device *made = (device *)(void *)taken;
  made->port = serialised_device_at(&owner->serialiser, index);
  made->driver = &owner->serialiser.entries;
  made->backend = owner;
  made->synchronous = false;
  weir_status status = backend_describe(owner, &made->port, &made->info);
  if (status == WEIR_OK) status = observe_start();
  if (status == WEIR_OK) status = heaps_open(made);
  if (status == WEIR_OK) status = setting_flag("WEIR_SYNC", &made->synchronous);
  if (status != WEIR_OK) {
    slot_give_back(&device_table, taken);
    return status;
  }
  list_append(&owner->devices, &made->link);
  *out_device = made;
  return WEIR_OK;
}

static weir_status find_or_create(backend *owner, uint32_t index, device **out_device) {
  LIST_EACH (link, &owner->devices) {
    *out_device = CONTAINER_OF(link, device, link);
    if ((*out_device)->info.index == index) return WEIR_OK;
  }
  return create(owner, index, out_device);
}

static weir_status retain_threads(device *self) {
  TRY(pool_retain());
  weir_status status = device_is_queued(self) ? watcher_start(&self->watcher) : WEIR_OK;
  if (status != WEIR_OK) pool_release();
  return status;
}

static void release_threads(device *self) {
  if (device_is_queued(self)) watcher_stop(&self->watcher);
  pool_release();
}

static weir_status open_device(device *self) {
  if (load_relaxed(&self->open)) return WEIR_OK;
  KEEP_CALLER_STATE();
  TRY(retain_threads(self));
  weir_status status = self->driver->device_open ? self->driver->device_open(&self->port.plugin) : WEIR_OK;
  if (status != WEIR_OK) {
    self->port.plugin.state = NULL;
    release_threads(self);
    return backend_entry_failed("device_open", status);
  }
  if (!self->backend->guards_exit) exit_guard_again();
  self->backend->guards_exit = true;
  store_release(&self->open, true);
  return WEIR_OK;
}

static void destroy(device *self) {
  if (load_relaxed(&self->open)) {
    release_threads(self);
    side_queues_destroy(self);
    heaps_close(self);
    /* Nobody could act on a failure here, and the device is of no more use either way. */
    if (self->driver->device_close) (void)self->driver->device_close(&self->port.plugin);
    store_relaxed(&self->open, false);
  }
  error_summary dropped; /* of streams that other threads made and destroyed during the shutdown */
  error_summary_begin(&dropped);
  device_take_unseen(self, &dropped);
  failure_release(atomic_exchange(&self->lost, NULL));
  list_remove(&self->backend->devices, &self->link);
  slot_give_back(&device_table, &self->slot);
}

/* ---- Without it ---- */

static weir_status handle_of(backend *owner, uint32_t index, bool for_use, weir_device *out_device) {
  device *found = NULL;
  pthread_mutex_lock(&owner->devices_mutex);
  weir_status status = find_or_create(owner, index, &found);
  if (status == WEIR_OK && for_use) status = open_device(found);
  if (status == WEIR_OK && for_use) status = device_check_usable(found);
  if (status == WEIR_OK) {
    uint64_t id = load_relaxed(&found->slot.id);
    out_device->id = id ? id : slot_publish(&device_table, &found->slot);
  }
  pthread_mutex_unlock(&owner->devices_mutex);
  return status;
}

weir_status device_borrow(weir_device handle, device **out_device) {
  slot *locked = slot_lock(&device_table, handle.id);
  if (!locked) return slot_error(&device_table, handle.id);
  *out_device = (device *)(void *)locked;
  device_retain(*out_device);
  lock_drop(&locked->lock);
  return WEIR_OK;
}

weir_status device_acquire(weir_device handle, device **out_device) {
  TRY(device_borrow(handle, out_device));
  device *self = *out_device;
  weir_status status = device_check_usable(self);
  if (status == WEIR_OK && !load_acquire(&self->open)) {
    pthread_mutex_lock(&self->backend->devices_mutex);
    status = open_device(self);
    pthread_mutex_unlock(&self->backend->devices_mutex);
    if (status != WEIR_OK) device_error(self, status);
  }
  if (status != WEIR_OK) device_release(self);
  return status;
}

void devices_retire_handles(void) {
  for (backend *owner = backend_first(); owner; owner = owner->next) {
    pthread_mutex_lock(&owner->devices_mutex);
    LIST_EACH (link, &owner->devices) {
      slot *each = &CONTAINER_OF(link, device, link)->slot;
      lock_take(&each->lock);
      store_relaxed(&each->id, 0);
      lock_drop(&each->lock);
    }
    pthread_mutex_unlock(&owner->devices_mutex);
  }
}

void devices_close_unused(void) {
  KEEP_CALLER_STATE();
  for (backend *owner = backend_first(); owner; owner = owner->next) {
    pthread_mutex_lock(&owner->devices_mutex);
    for (list_link *link = owner->devices.first; link;) {
      device *each = CONTAINER_OF(link, device, link);
      link = link->next;
      if (!load_relaxed(&each->slot.id) && !atomic_load(&each->users)) destroy(each);
    }
    if (!owner->devices.first) serialiser_stop(&owner->serialiser);
    pthread_mutex_unlock(&owner->devices_mutex);
  }
}

static weir_status open_selected(backend *owner, uint32_t index, void *out_device) {
  return handle_of(owner, index, true, out_device);
}

weir_status weir_device_select(const char *selector, weir_device *out_device) {
  if (!out_device) return API(error_null("out_device"));
  out_device->id = 0;
  return API(select_device(selector, open_selected, out_device));
}

typedef struct listing {
  weir_device *devices;
  size_t capacity, count;
} listing;

static weir_status add_listed(backend *owner, uint32_t index, void *arg) {
  listing *listed = arg;
  weir_device handle = {0};
  TRY(handle_of(owner, index, false, &handle));
  if (listed->count < listed->capacity) listed->devices[listed->count] = handle;
  listed->count++;
  return WEIR_OK;
}

static weir_status list_devices(weir_device *out_devices, size_t capacity, size_t *out_count) {
  if (!out_count) return error_null("out_count");
  *out_count = 0;
  if (capacity && !out_devices) return error_null("out_devices");
  listing listed = {out_devices, capacity, 0};
  weir_status status = visit_devices(add_listed, &listed);
  for (size_t i = 0; status != WEIR_OK && i < MIN(listed.count, capacity); i++) out_devices[i].id = 0;
  if (status == WEIR_OK) *out_count = listed.count;
  return status;
}

weir_status weir_device_list(weir_device *out_devices, size_t capacity, size_t *out_count) {
  return API(list_devices(out_devices, capacity, out_count));
}

static weir_status get_info(weir_device handle, weir_device_info *out_info) {
  device *self = NULL;
  TRY(sized_clear("out_info", out_info));
  TRY(device_borrow(handle, &self));
  /* Only the free memory changes. If the driver cannot say now, the rest is still worth having. */
  weir_device_info fresh;
  weir_device_info info = self->info;
  thread_error before;
  error_copy(&before, error_of_thread());
  pthread_mutex_lock(&self->backend->devices_mutex);
  bool answered = !load_acquire(&self->lost) && backend_describe(self->backend, &self->port, &fresh) == WEIR_OK;
  pthread_mutex_unlock(&self->backend->devices_mutex);
  error_copy(error_of_thread(), &before);
  info.memory_free = answered ? fresh.memory_free : 0;
  sized_write(out_info, &info, sizeof info);
  device_release(self);
  return WEIR_OK;
}

weir_status weir_device_get_info(weir_device device, weir_device_info *out_info) {
  return API(get_info(device, out_info));
}
