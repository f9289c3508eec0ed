#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cpu.h"

enum { MOST_DEVICES = 64, MOST_GROUP_ITEMS = 65536 };

#define SPACES " \t\r\n"

weir_status cpu_device_count(uint32_t *out_count) {
  const char *value = getenv("WEIR_CPU_DEVICES");
  const char *digits = value ? value + strspn(value, SPACES) : "";
  size_t length = strspn(digits, "0123456789");
  unsigned long count = *digits ? strtoul(digits, NULL, 10) : 1;
  if (digits[length + strspn(digits + length, SPACES)] || count < 1 || count > MOST_DEVICES) {
    return host->fail(WEIR_INVALID_ARGUMENT, "WEIR_CPU_DEVICES is \"%.40s\"; set it to a number from 1 to %d", value,
                      MOST_DEVICES);
  }
  *out_count = (uint32_t)count;
  return WEIR_OK;
}

/* The value of a "key : value" line near the top of a file in /proc, or "". Reading all of cpuinfo is slow. */
static const char *read_field(const char *path, const char *key, char *buffer, size_t capacity) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = file < 0 ? 0 : read(file, buffer, capacity - 1);
  if (file >= 0) close(file);
  buffer[length > 0 ? length : 0] = '\0';
  char *value = strstr(buffer, key);
  if (!value) return "";
  value += strlen(key);
  value += strspn(value, " \t:");
  value[strcspn(value, "\n")] = '\0';
  return value;
}

weir_status cpu_device_describe(weir_plugin_device *device, weir_device_info *info) {
  (void)device;
  char buffer[512];
  struct utsname system = {0};
  uname(&system);
  const char *model = read_field("/proc/cpuinfo", "model name", buffer, sizeof buffer);
  uint32_t cores = host->cpu_count();
  (void)snprintf(info->name, sizeof info->name, "%.100s, %" PRIu32 " core%s", *model ? model : system.machine, cores,
                 cores == 1 ? "" : "s");
  (void)snprintf(info->driver_version, sizeof info->driver_version, "Linux %.56s", system.release);
  (void)snprintf(info->module_format, sizeof info->module_format, "so");
  info->kind = WEIR_DEVICE_CPU;
  info->capabilities = WEIR_CAP_PINNED_MEMORY | WEIR_CAP_UNIFIED_MEMORY | WEIR_CAP_ADDRESSES | WEIR_CAP_HOST_ACCESS |
                       WEIR_CAP_PEER_COPY | WEIR_CAP_SUBALLOCATION;
  info->memory_total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  info->memory_free = 1024 * strtoull(read_field("/proc/meminfo", "MemAvailable", buffer, sizeof buffer), NULL, 10);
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
