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
    "Lists every backend with its devices, or why it is unusable. They are looked for in WEIR_PLUGIN_PATH, beside\n"
    "the library, and in /usr/local/lib/weir and /usr/lib/weir, or in their place in WEIR_SYSTEM_PLUGIN_PATH.\n"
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

/* Begins the next item of a line that is printed only if it has one. */
static void begin_item(const char **label) {
  if (*label) printf("    %s: ", *label);
  if (!*label) printf(", ");
  *label = NULL;
}

static void print_number(const char **label, const char *name, uint64_t value) {
  if (!value) return;
  begin_item(label);
  printf("%s %" PRIu64, name, value);
}

static void end_line(const char *label) {
  if (!label) printf("\n");
}

static void print_uuid(const weir_device_info *device, bool with_dashes) {
  for (size_t i = 0; i < sizeof device->uuid; i++)
    printf("%s%02x", with_dashes && i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", device->uuid[i]);
}

static void print_selectors(const weir_device_info *device) {
  static const uint8_t unknown[sizeof device->uuid];
  const char *label = "selectors";
  if (memcmp(device->uuid, unknown, sizeof unknown) != 0) {
    begin_item(&label);
    printf("%s:uuid=", device->backend);
    print_uuid(device, true);
  }
  if (device->pci_address[0]) {
    begin_item(&label);
    printf("%s:pci=%s", device->backend, device->pci_address);
  }
  end_line(label);
}

/* Runs of neighbours are joined, as in "0-2 5". */
static void print_peers(const char **label, const weir_device_info *device) {
  bool any = false;
  for (uint32_t first = 0; first < WEIR_MAX_DEVICES; first++) {
    if (!weir_device_info_reaches(device, first)) continue;
    uint32_t last = first;
    while (weir_device_info_reaches(device, last + 1)) last++;
    if (!any) begin_item(label);
    printf("%s %" PRIu32, any ? "" : "peers", first);
    if (last > first) printf("-%" PRIu32, last);
    any = true;
    first = last;
  }
}

static void print_properties(const weir_device_info *device) {
  const char *label = "properties";
  if (device->architecture[0]) {
    begin_item(&label);
    print_plain(stdout, device->architecture);
  }
  print_number(&label, "compute_units", device->compute_units);
  print_number(&label, "subgroup_size", device->subgroup_size);
  uint64_t left = device->number_formats;
  const char *first = take_number_format(&left);
  if (first) begin_item(&label);
  for (const char *name = first; name; name = take_number_format(&left)) printf("%s%s", name == first ? "" : " ", name);
  if (device->numa_node >= 0) {
    begin_item(&label);
    printf("numa_node %" PRId32, device->numa_node);
  }
  print_peers(&label, device);
  end_line(label);
}

static void print_limits(const weir_device_info *device) {
  const char *label = "limits";
  print_number(&label, "max_allocation_bytes", device->max_allocation_bytes);
  print_number(&label, "max_allocations", device->max_allocations);
  print_number(&label, "max_queues", device->max_queues);
  print_number(&label, "max_value_bytes", device->max_value_bytes);
  print_number(&label, "range_alignment", device->range_alignment);
  print_number(&label, "max_group_items", device->max_group_items);
  print_number(&label, "max_shared_bytes", device->max_shared_bytes);
  end_line(label);
}

static void print_device(const weir_device_info *device) {
  bool is_small = device->memory_total && device->memory_total < 1 << 30;
  double unit = is_small ? 1 << 20 : 1 << 30;
  printf("  %s:%" PRIu32, device->backend, device->index);
  print_labelled("  ", device->name);
  printf(" (%s", kind_name(device->kind));
  if (device->memory_total) printf(", %.1f %s", (double)device->memory_total / unit, is_small ? "MiB" : "GiB");
  if (device->memory_free) printf(", %.1f %s free", (double)device->memory_free / unit, is_small ? "MiB" : "GiB");
  if (device->driver_version[0]) print_labelled(", ", device->driver_version);
  printf(")\n    capabilities:%s", device->capabilities ? "" : " none");
  uint64_t left = device->capabilities;
  for (const char *name = NULL; (name = take_capability(&left));) printf(" %s", name);
  printf("\n");
  print_properties(device);
  print_limits(device);
  print_selectors(device);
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

static void print_names(const char *key, uint64_t bits, const char *(*take)(uint64_t *bits)) {
  const char *separator = "";
  printf(", \"%s\": [", key);
  for (const char *name = NULL; (name = take(&bits)); separator = ", ") printf("%s\"%s\"", separator, name);
  printf("]");
}

static void print_properties_json(const weir_device_info *device) {
  printf(", \"max_allocation_bytes\": %" PRIu64 ", \"max_allocations\": %" PRIu32 ", \"max_queues\": %" PRIu32,
         device->max_allocation_bytes, device->max_allocations, device->max_queues);
  printf(", \"max_value_bytes\": %" PRIu32 ", \"range_alignment\": %" PRIu32, device->max_value_bytes,
         device->range_alignment);
  printf(", \"compute_units\": %" PRIu32 ", \"subgroup_size\": %" PRIu32 ", \"numa_node\": %" PRId32,
         device->compute_units, device->subgroup_size, device->numa_node);
  print_member(", ", "architecture", device->architecture);
  print_member(", ", "pci_address", device->pci_address);
  print_names("number_formats", device->number_formats, take_number_format);
  printf(", \"peers\": [");
  const char *separator = "";
  for (uint32_t other = 0; other < WEIR_MAX_DEVICES; other++) {
    if (!weir_device_info_reaches(device, other)) continue;
    printf("%s%" PRIu32, separator, other);
    separator = ", ";
  }
  printf("]");
}

static void print_device_json(const weir_device_info *device) {
  printf("\n    {\"selector\": \"%s:%" PRIu32 "\", \"index\": %" PRIu32, device->backend, device->index, device->index);
  print_member(", ", "name", device->name);
  print_member(", ", "kind", kind_name(device->kind));
  print_member(", ", "driver_version", device->driver_version);
  print_member(", ", "module_format", device->module_format);
  printf(", \"uuid\": \"");
  print_uuid(device, false);
  printf("\", \"memory_total\": %" PRIu64 ", \"memory_free\": %" PRIu64, device->memory_total, device->memory_free);
  print_triple("max_groups", device->max_groups);
  print_triple("max_group_size", device->max_group_size);
  printf(", \"max_group_items\": %" PRIu64 ", \"max_shared_bytes\": %" PRIu64, device->max_group_items,
         device->max_shared_bytes);
  print_properties_json(device);
  print_names("capabilities", device->capabilities, take_capability);
  printf("}");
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
