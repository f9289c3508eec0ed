/* Telling a program which backends there are, and whether each is usable. */
#include <inttypes.h>
#include <string.h>
#include <weir/backend.h>

#include "base/cancel.h"
#include "base/error.h"
#include "loader/catalog.h"
#include "loader/selector.h"

typedef struct visitor {
  void (*backend)(const weir_backend_info *info, void *arg);
  void (*device)(const weir_device_info *info, void *arg);
  void *arg;
} visitor;

/* Returns how many devices it could describe. `*reason` gets the failure of the first that it could not. */
static uint32_t visit_devices_of(backend *loaded, uint32_t count, visitor visit, thread_error *reason) {
  uint32_t described = 0;
  for (uint32_t index = 0; index < count; index++) {
    weir_device_info info;
    serialised_device device = serialised_device_at(&loaded->serialiser, index);
    weir_status status = backend_describe(loaded, &device, &info);
    if (status == WEIR_OK) {
      described++;
      visit.device(&info, visit.arg);
    } else if (described == index) {
      error_prefix(status, "%s:%" PRIu32, loaded->name, index);
      error_copy(reason, error_of_thread());
    }
  }
  return described;
}

/* What is wrong with a backend is not a failure of the call, so the thread's message stays. */
static void probe(const catalog_entry *entry, visitor visit) {
  PUT_OFF_CANCELLATION();
  weir_backend_info info = {.size = sizeof info, .name = entry->name, .path = entry->path, .reason = ""};
  abi_version version = {0};
  backend *loaded = NULL;
  thread_error before = *error_of_thread();
  info.status = catalog_load(entry, &version, &loaded);
  if (info.status == WEIR_OK) info.status = backend_count_devices(loaded, &info.device_count);
  thread_error reason = *error_of_thread();
  uint32_t described = visit.device ? visit_devices_of(loaded, info.device_count, visit, &reason) : info.device_count;
  error_restore(&before);
  if (info.status == WEIR_OK && !described) info.status = reason.status;
  if (info.status != WEIR_OK || described < info.device_count) info.reason = reason.message;
  info.abi_major = version.major;
  info.abi_minor = version.minor;
  visit.backend(&info, visit.arg);
}

/* Probes the first plugin that has that path, or with NULL every plugin. */
static weir_status probe_matching(const char *path, visitor visit) {
  if (!visit.backend) return error_null("visit");
  catalog all;
  bool found = false;
  weir_status status = catalog_scan(&all);
  for (size_t i = 0; status == WEIR_OK && !found && i < all.count; i++) {
    found = path && !strcmp(all.entries[i].path, path);
    if (found || !path) probe(&all.entries[i], visit);
  }
  catalog_free(&all);
  return status == WEIR_OK && path && !found ? error_set(WEIR_NOT_FOUND, "%s is not among the plugins", path) : status;
}

weir_status weir_backend_list(void (*visit)(const weir_backend_info *info, void *arg), void *arg) {
  return API(probe_matching(NULL, (visitor){visit, NULL, arg}));
}

static weir_status count_devices(const char *name, uint32_t *out_count) {
  PUT_OFF_CANCELLATION();
  selector_item item;
  backend *found = NULL;
  TRY(clear_output(out_count));
  if (!name) return error_null("name");
  if (strpbrk(name, ":,?") || selector_is_blank(name))
    return error_set(WEIR_INVALID_ARGUMENT, "%s is not the name of a backend", quoted(name, 128).data);
  TRY(selector_check(name));
  TRY(selector_next(&name, &item));
  weir_status status = catalog_find(item.name, &found);
  if (status == WEIR_OK) status = backend_count_devices(found, out_count);
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "%s", item.name);
}

weir_status weir_backend_count_devices(const char *name, uint32_t *out_count) {
  return API(count_devices(name, out_count));
}

static weir_status backend_scan(void (*visit)(const char *name, const char *path, void *arg), void *arg) {
  PUT_OFF_CANCELLATION();
  if (!visit) return error_null("visit");
  catalog all;
  weir_status status = catalog_scan(&all);
  for (size_t i = 0; status == WEIR_OK && i < all.count; i++) visit(all.entries[i].name, all.entries[i].path, arg);
  catalog_free(&all);
  return status;
}

weir_status weir_backend_scan(void (*visit)(const char *name, const char *path, void *arg), void *arg) {
  return API(backend_scan(visit, arg));
}

weir_status weir_backend_probe(const char *path, void (*visit)(const weir_backend_info *info, void *arg),
                               void (*visit_device)(const weir_device_info *info, void *arg), void *arg) {
  return API(path ? probe_matching(path, (visitor){visit, visit_device, arg}) : error_null("path"));
}
