/* Selecting, opening, describing and closing devices. */
#include "device/open.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/caller.h"
#include "base/cancel.h"
#include "base/setting.h"
#include "base/sized.h"
#include "device/queue_supply.h"
#include "device/staging.h"
#include "loader/select.h"
#include "sched/exit.h"

/* The turn comes first, since a native task has it and may select or describe a device. */
static void lock_devices(backend *owner) {
  turn_take(owner->serialiser.turn, NEVER);
  pthread_mutex_lock(&owner->devices_mutex);
}

static void unlock_devices(backend *owner) {
  pthread_mutex_unlock(&owner->devices_mutex);
  turn_drop(owner->serialiser.turn);
}

/* ---- With the backend's devices_mutex ---- */

static weir_status create(backend *owner, uint32_t index, device **out_device) {
  PUT_OFF_CANCELLATION();
  device *made = NULL;
  TRY(SLOT_TAKE(&device_table, &made));
  made->port = serialised_device_at(&owner->serialiser, index);
  made->driver = &owner->serialiser.entries;
  made->backend = owner;
  made->synchronous = false;
  made->options = NULL;
  weir_status status = backend_describe(owner, &made->port, &made->info);
  if (status == WEIR_OK) status = observe_start();
  if (status == WEIR_OK) status = heaps_open(made);
  if (status == WEIR_OK) status = setting_flag("WEIR_SYNC", &made->synchronous);
  if (status != WEIR_OK) {
    slot_give_back(&device_table, &made->slot);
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

static const selector_options no_options;

static weir_status check_same_options(const device *self, const selector_options *asked) {
  const selector_options *present = self->options ? self->options : &no_options;
  if (!asked->count || options_are_same(asked, present)) return WEIR_OK;
  LOCAL_TEXT(described, 400);
  options_describe(present, &described);
  return error_set(WEIR_INVALID_ARGUMENT, "it is already open with %s, and takes others only after weir_shutdown",
                   described.data);
}

static weir_status call_open(device *self, const selector_options *options) {
  const weir_plugin *driver = self->driver;
  weir_status status = WEIR_OK;
  if (!options->count && (driver->device_open || !driver->device_open_with)) {
    if (driver->device_open) status = driver->device_open(&self->port.plugin);
    return status == WEIR_OK ? WEIR_OK : backend_entry_failed("device_open", status);
  }
  if (!driver->device_open_with)
    return error_set(WEIR_INVALID_ARGUMENT, "the plugin takes no options, since it has no device_open_with");
  if (!(self->options = malloc(sizeof *options))) return error_no_memory("the options");
  *self->options = *options;
  weir_plugin_option listed[MOST_OPTIONS];
  options_list(options, listed);
  status = driver->device_open_with(&self->port.plugin, listed, options->count);
  return status == WEIR_OK ? WEIR_OK : backend_entry_failed("device_open_with", status);
}

static void forget_options(device *self) {
  free(self->options);
  self->options = NULL;
}

static weir_status open_device(device *self, const selector_options *options) {
  if (load_relaxed(&self->open)) return check_same_options(self, options);
  KEEP_CALLER_STATE();
  TRY(retain_threads(self));
  weir_status status = call_open(self, options);
  if (status != WEIR_OK) {
    self->port.plugin.state = NULL;
    forget_options(self);
    release_threads(self);
    return status;
  }
  if (!self->backend->guards_exit) exit_guard_again();
  self->backend->guards_exit = true;
  store_release(&self->open, true);
  return WEIR_OK;
}

static void destroy(device *self) {
  if (load_relaxed(&self->open)) {
    release_threads(self);
    supply_close(self);
    staging_rings_destroy(self);
    heaps_close(self);
    /* Nobody could act on a failure here, and the device is of no more use either way. */
    if (self->driver->device_close) (void)self->driver->device_close(&self->port.plugin);
    forget_options(self);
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

/* With `options`, it opens the device too. */
static weir_status handle_of(backend *owner, uint32_t index, const selector_options *options, weir_device *out_device) {
  device *found = NULL;
  TRY(life_check());
  lock_devices(owner);
  weir_status status = find_or_create(owner, index, &found);
  if (status == WEIR_OK && options) status = open_device(found, options);
  if (status == WEIR_OK && options) status = device_check_usable(found);
  if (status == WEIR_OK) {
    uint64_t id = load_relaxed(&found->slot.id);
    out_device->id = id ? id : slot_publish(&device_table, &found->slot);
  }
  unlock_devices(owner);
  return status;
}

weir_status device_acquire(weir_device handle, device **out_device) {
  TRY(device_borrow(handle, out_device));
  device *self = *out_device;
  weir_status status = device_check_usable(self);
  if (status == WEIR_OK && !load_acquire(&self->open)) {
    lock_devices(self->backend);
    status = open_device(self, &no_options);
    unlock_devices(self->backend);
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

bool devices_retired_are_in_use(void) {
  bool in_use = false;
  for (backend *owner = backend_first(); owner; owner = owner->next) {
    pthread_mutex_lock(&owner->devices_mutex);
    LIST_EACH (link, &owner->devices) {
      device *each = CONTAINER_OF(link, device, link);
      in_use |= !load_relaxed(&each->slot.id) && atomic_load(&each->users);
    }
    pthread_mutex_unlock(&owner->devices_mutex);
  }
  return in_use;
}

void devices_close_unused(void) {
  KEEP_CALLER_STATE();
  for (backend *owner = backend_first(); owner; owner = owner->next) {
    lock_devices(owner);
    for (list_link *link = owner->devices.first; link;) {
      device *each = CONTAINER_OF(link, device, link);
      link = link->next;
      if (!load_relaxed(&each->slot.id) && !atomic_load(&each->users)) destroy(each);
    }
    if (!owner->devices.first) serialiser_stop(&owner->serialiser);
    unlock_devices(owner);
  }
}

static weir_status open_selected(backend *owner, uint32_t index, const selector_options *options, void *out_device) {
  return handle_of(owner, index, options, out_device);
}

weir_status weir_device_select(const char *selector, weir_device *out_device) {
  TRY(API(clear_output(out_device)));
  return API(select_device(selector, open_selected, out_device));
}

static weir_status select_sibling(weir_device handle, uint32_t index, weir_device *out_device) {
  device *self = NULL;
  uint32_t count = 0;
  TRY(clear_output(out_device));
  TRY(device_borrow(handle, &self));
  backend *owner = self->backend;
  lock_devices(owner);
  selector_options options = self->options ? *self->options : no_options;
  unlock_devices(owner);
  device_release(self);
  weir_status status = backend_count_devices(owner, &count);
  if (status == WEIR_OK && index >= count)
    status = error_set(WEIR_NOT_FOUND, "no such device; it has %" PRIu32 ", counted from 0", count);
  if (status == WEIR_OK) status = handle_of(owner, index, &options, out_device);
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "%s:%" PRIu32, owner->name, index);
}

weir_status weir_device_select_sibling(weir_device device, uint32_t index, weir_device *out_device) {
  return API(select_sibling(device, index, out_device));
}

typedef struct listing {
  weir_device *devices;
  size_t capacity, count;
} listing;

static weir_status add_listed(backend *owner, uint32_t index, void *arg) {
  listing *listed = arg;
  weir_device handle = {0};
  TRY(handle_of(owner, index, NULL, &handle));
  if (listed->count < listed->capacity) listed->devices[listed->count] = handle;
  listed->count++;
  return WEIR_OK;
}

static weir_status list_devices(weir_device *out_devices, size_t capacity, size_t *out_count) {
  TRY(clear_output(out_count));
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
  KEEP_ERROR();
  bool answered = device_check_usable(self) == WEIR_OK;
  if (answered) {
    lock_devices(self->backend);
    answered = backend_describe(self->backend, &self->port, &fresh) == WEIR_OK;
    unlock_devices(self->backend);
  }
  info.memory_free = answered ? fresh.memory_free : 0;
  sized_write(out_info, &info, sizeof info);
  device_release(self);
  return WEIR_OK;
}

weir_status weir_device_get_info(weir_device device, weir_device_info *out_info) {
  return API(get_info(device, out_info));
}
