/* weir devices: every backend that was found, with its devices or the reason that it has none. */
#include <inttypes.h>
#include <string.h>
#include <weir/weir.h>

#include "capabilities.h"
#include "cli.h"
#include "commands.h"
#include "escape.h"
#include "probe.h"

static const char usage[] =
    "Usage: weir devices [--json] [--timeout S]\n\n"
    "Lists every backend in WEIR_PLUGIN_PATH and beside the library, with its devices or why it is unusable.\n"
    "Each is loaded in a process of its own, which has S seconds to answer (default: 30).\n"
    "Exits with 1 if there is no usable device.\n";

typedef struct listing {
  bool json;
  double timeout;
  size_t device_count, backend_count;
} listing;

static const char *kind_name(uint32_t kind) {
  static const char *const names[] = {"other", "cpu", "gpu", "accelerator"};
  return names[kind <= WEIR_DEVICE_ACCELERATOR ? kind : WEIR_DEVICE_OTHER];
}

static const char *advice_for(const probed_backend *found) {
  const weir_backend_info *backend = &found->info;
  if (found->broke_down) return "Repair or remove its driver. Until then, select another backend by name, not by auto.";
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

static void print_backend(const probed_backend *found) {
  const weir_backend_info *backend = &found->info;
  print_plain(stdout, backend->name);
  print_labelled("  ", backend->path);
  if (backend->abi_major) printf(" (plugin ABI %" PRIu32 ".%" PRIu32 ")", backend->abi_major, backend->abi_minor);
  printf("\n");
  for (size_t i = 0; i < found->device_count; i++) print_device(&found->devices[i]);
  if (!backend->reason[0]) return;
  print_labelled("  unusable: ", backend->reason);
  printf("\n");
  if (backend->status != WEIR_OK) printf("  %s\n", advice_for(found));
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

static void print_backend_json(const probed_backend *found, bool follows_another) {
  const weir_backend_info *backend = &found->info;
  print_member(follows_another ? ",\n  {" : "\n  {", "name", backend->name);
  print_member(", ", "path", backend->path);
  printf(", \"abi\": \"%" PRIu32 ".%" PRIu32 "\", \"usable\": %s", backend->abi_major, backend->abi_minor,
         backend->status == WEIR_OK ? "true" : "false");
  print_member(", ", "status", weir_status_name(backend->status));
  print_member(", ", "reason", backend->reason);
  print_member(", ", "advice", advice_for(found));
  printf(", \"devices\": [");
  for (size_t i = 0; i < found->device_count; i++) {
    if (i) printf(",");
    print_device_json(&found->devices[i]);
  }
  printf("]}");
}

static void list_backend(const char *name, const char *path, void *arg) {
  listing *all = arg;
  const probed_backend *found = probe_backend(name, path, all->timeout);
  if (all->json) {
    print_backend_json(found, all->backend_count > 0);
  } else {
    print_backend(found);
  }
  all->backend_count++;
  all->device_count += found->device_count;
}

int command_devices(int argc, char **argv) {
  listing all = {0};
  const char *timeout = "30";
  cli_parse(argc, argv, usage, (cli_option[]){{"json", .flag = &all.json}, {"timeout", .value = &timeout}, {0}}, NULL);
  all.timeout = cli_timeout(timeout);
  if (all.json) printf("{\"version\": \"%s\", \"backends\": [", weir_version());
  weir_status status = weir_backend_scan(list_backend, &all);
  if (all.json) printf("\n]}\n");
  if (status != WEIR_OK) return cli_error(EXIT_FAILED, "%s", weir_last_error());
  if (all.device_count) return EXIT_OK;
  return cli_error(EXIT_FAILED, all.backend_count ? "no backend is usable"
                                                  : "no plugin was found; set WEIR_PLUGIN_PATH to its folder");
}
