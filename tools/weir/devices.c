/* weir devices: every backend that was found, with its devices or the reason that it has none. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

#include "capabilities.h"
#include "cli.h"
#include "commands.h"
#include "escape.h"

static const char usage[] =
    "Usage: weir devices [--json]\n\n"
    "Lists every backend in WEIR_PLUGIN_PATH and beside the library, with its devices or why it is unusable.\n"
    "Exits with 1 if there is no usable device.\n";

typedef struct listing {
  weir_device_info *devices;
  size_t device_count, backend_count;
} listing;

static const char *kind_name(uint32_t kind) {
  static const char *const names[] = {"other", "cpu", "gpu", "accelerator"};
  return names[kind <= WEIR_DEVICE_ACCELERATOR ? kind : WEIR_DEVICE_OTHER];
}

static const char *advice_for(const weir_backend_info *backend) {
  if (strstr(backend->reason, "it is a duplicate"))
    return "Remove or rename the file, or change the order of WEIR_PLUGIN_PATH.";
  switch (backend->status) {
    case WEIR_OK:
      return "";
    case WEIR_ABI_MISMATCH:
      return "Reinstall the plugin, or rebuild it on this machine against this version of Weir.";
    case WEIR_NOT_FOUND:
      return "Repair or remove the link to the plugin.";
    case WEIR_INVALID_ARGUMENT:
      return "Correct the setting that the reason names.";
    default:
      return backend->abi_major ? "If this machine has such a device, check its driver. Other backends work without it."
                                : "Check that the file can be read, and that `ldd -r` finds all that it needs.";
  }
}

static bool belongs_to(const weir_device_info *device, const weir_backend_info *backend) {
  return backend->status == WEIR_OK && !strcmp(device->backend, backend->name);
}

static void print_labelled(const char *label, const char *text) {
  printf("%s", label);
  print_plain(stdout, text);
}

static void print_device(const weir_device_info *device) {
  const double gib = 1 << 30;
  printf("  %s:%" PRIu32, device->backend, device->index);
  print_labelled("  ", device->name);
  printf(" (%s", kind_name(device->kind));
  if (device->memory_total) printf(", %.1f GiB", (double)device->memory_total / gib);
  if (device->memory_free) printf(", %.1f GiB free", (double)device->memory_free / gib);
  if (device->driver_version[0]) print_labelled(", ", device->driver_version);
  printf(")\n    capabilities:%s", device->capabilities ? "" : " none");
  uint64_t left = device->capabilities;
  for (const char *name = NULL; (name = take_capability(&left));) printf(" %s", name);
  printf("\n");
}

static void print_backend(const weir_backend_info *backend, void *arg) {
  listing *all = arg;
  all->backend_count++;
  print_plain(stdout, backend->name);
  print_labelled("  ", backend->path);
  if (backend->abi_major) printf(" (plugin ABI %" PRIu32 ".%" PRIu32 ")", backend->abi_major, backend->abi_minor);
  printf("\n");
  for (size_t i = 0; i < all->device_count; i++) {
    if (belongs_to(&all->devices[i], backend)) print_device(&all->devices[i]);
  }
  if (backend->status == WEIR_OK) return;
  print_labelled("  unusable: ", backend->reason);
  printf("\n  %s\n", advice_for(backend));
}

static void print_member(const char *before, const char *key, const char *text) {
  printf("%s\"%s\": ", before, key);
  print_json_string(stdout, text);
}

static void print_triple(const char *key, const uint32_t values[3]) {
  printf(", \"%s\": [%" PRIu32 ", %" PRIu32 ", %" PRIu32 "]", key, values[0], values[1], values[2]);
}

static void print_device_json(const weir_device_info *device) {
  printf("\n    {\"selector\": \"%s:%" PRIu32 "\", \"index\": %" PRIu32, device->backend, device->index, device->index);
  print_member(", ", "name", device->name);
  print_member(", ", "kind", kind_name(device->kind));
  print_member(", ", "driver_version", device->driver_version);
  print_member(", ", "module_format", device->module_format);
  printf(", \"uuid\": \"");
  for (size_t i = 0; i < sizeof device->uuid; i++) printf("%02x", device->uuid[i]);
  printf("\", \"memory_total\": %" PRIu64 ", \"memory_free\": %" PRIu64, device->memory_total, device->memory_free);
  print_triple("max_groups", device->max_groups);
  print_triple("max_group_size", device->max_group_size);
  printf(", \"max_group_items\": %" PRIu64 ", \"max_shared_bytes\": %" PRIu64 ", \"capabilities\": [",
         device->max_group_items, device->max_shared_bytes);
  uint64_t left = device->capabilities;
  const char *separator = "";
  for (const char *name = NULL; (name = take_capability(&left)); separator = ", ") printf("%s\"%s\"", separator, name);
  printf("]}");
}

static void print_backend_json(const weir_backend_info *backend, void *arg) {
  listing *all = arg;
  print_member(all->backend_count++ ? ",\n  {" : "\n  {", "name", backend->name);
  print_member(", ", "path", backend->path);
  printf(", \"abi\": \"%" PRIu32 ".%" PRIu32 "\", \"usable\": %s", backend->abi_major, backend->abi_minor,
         backend->status == WEIR_OK ? "true" : "false");
  print_member(", ", "status", weir_status_name(backend->status));
  print_member(", ", "reason", backend->reason);
  print_member(", ", "advice", advice_for(backend));
  printf(", \"devices\": [");
  size_t printed = 0;
  for (size_t i = 0; i < all->device_count; i++) {
    if (!belongs_to(&all->devices[i], backend)) continue;
    if (printed++) printf(",");
    print_device_json(&all->devices[i]);
  }
  printf("]}");
}

static weir_status describe_devices(listing *all) {
  size_t capacity = 0;
  weir_status status = weir_device_list(NULL, 0, &capacity);
  weir_device *handles = calloc(capacity + 1, sizeof *handles);
  all->devices = calloc(capacity + 1, sizeof *all->devices);
  if (!handles || !all->devices) status = weir_fail(WEIR_OUT_OF_MEMORY, NULL);
  if (status == WEIR_OK) status = weir_device_list(handles, capacity, &all->device_count);
  if (all->device_count > capacity) all->device_count = capacity;
  for (size_t i = 0; handles && all->devices && status == WEIR_OK && i < all->device_count; i++) {
    all->devices[i].size = sizeof all->devices[i];
    status = weir_device_get_info(handles[i], &all->devices[i]);
  }
  free(handles);
  return status;
}

int command_devices(int argc, char **argv) {
  bool json = false;
  cli_parse(argc, argv, usage, (cli_option[]){{"json", .flag = &json}, {0}}, NULL);
  listing all = {0};
  weir_status status = describe_devices(&all);
  if (status == WEIR_OK) {
    if (json) printf("{\"version\": \"%s\", \"backends\": [", weir_version());
    status = weir_backend_list(json ? print_backend_json : print_backend, &all);
    if (json) printf("\n]}\n");
  }
  free(all.devices);
  if (status != WEIR_OK) return cli_error(EXIT_FAILED, "%s", weir_last_error());
  if (all.device_count) return EXIT_OK;
  return cli_error(EXIT_FAILED, all.backend_count ? "no backend is usable"
                                                  : "no plugin was found; set WEIR_PLUGIN_PATH to its folder");
}
