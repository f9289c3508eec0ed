/* Counts and describes the cpu plugin's device. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/host_memory.h"
#include "cpu.h"
#include "profiler.h"
#include "statics.h"

enum { MOST_GROUP_ITEMS = 65536 };

#define SPACES " \t\r\n"

weir_status cpu_device_count(uint32_t *out_count) {
  const char *value = getenv("WEIR_CPU_DEVICES");
  const char *digits = value ? value + strspn(value, SPACES) : "";
  size_t length = strspn(digits, "0123456789");
  unsigned long count = *digits ? strtoul(digits, NULL, 10) : 1;
  if (digits[length + strspn(digits + length, SPACES)] || count < 1 || count > CPU_MOST_DEVICES) {
    return host->fail(WEIR_INVALID_ARGUMENT, "WEIR_CPU_DEVICES is \"%.40s\"; set it to a number from 1 to %d", value,
                      CPU_MOST_DEVICES);
  }
  statics_init();
  profiler_init();
  *out_count = (uint32_t)count;
  return WEIR_OK;
}

weir_status cpu_device_describe(weir_plugin_device *device, weir_device_info *info) {
  (void)device;
  char buffer[512]; /* reading all of cpuinfo is slow */
  struct utsname system = {0};
  uname(&system);
  const char *model = host_file_field("/proc/cpuinfo", "model name", buffer, sizeof buffer);
  uint32_t cores = host->cpu_count();
  (void)snprintf(info->name, sizeof info->name, "%.100s, %" PRIu32 " core%s", *model ? model : system.machine, cores,
                 cores == 1 ? "" : "s");
  (void)snprintf(info->driver_version, sizeof info->driver_version, "Linux %.56s", system.release);
  (void)snprintf(info->module_format, sizeof info->module_format, "so");
  (void)snprintf(info->architecture, sizeof info->architecture, "%.31s", system.machine);
  info->compute_units = cores;
  info->subgroup_size = 1;
  info->number_formats = WEIR_FORMAT_INT64 | WEIR_FORMAT_FLOAT32 | WEIR_FORMAT_FLOAT64;
  info->kind = WEIR_DEVICE_CPU;
  info->capabilities = WEIR_CAP_PINNED_MEMORY | WEIR_CAP_UNIFIED_MEMORY | WEIR_CAP_ADDRESSES | WEIR_CAP_HOST_ACCESS |
                       WEIR_CAP_PEER_COPY | WEIR_CAP_SUBALLOCATION;
  host_memory memory = host_memory_read();
  info->memory_total = memory.total;
  info->memory_free = memory.free;
  /* As on GPUs, so that a grid which works here is likely to work there. */
  static const uint32_t most_groups[3] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  for (int axis = 0; axis < 3; axis++) {
    info->max_groups[axis] = most_groups[axis];
    info->max_group_size[axis] = MOST_GROUP_ITEMS;
  }
  info->max_group_items = MOST_GROUP_ITEMS;
  info->max_shared_bytes = CPU_MAX_SHARED_BYTES;
  return WEIR_OK;
}
