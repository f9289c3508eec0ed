/* Reads the limits of the machine and of each enclosing cgroup, and checks allocations against them. */
#include "common/host_memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const weir_host *host;

#define NO_LIMIT UINT64_MAX

/* A smaller allocation is checked against the figures of the last look, since a look reads a dozen files. */
#define WORTH_A_LOOK ((size_t)1 << 20)

typedef struct cgroup_version {
  const char *mount, *limit, *usage, *swap_limit, *swap_usage;
  bool swap_includes_memory;
  const char *droppable[3]; /* in memory.stat, as the next is */
  const char *inherited_limit;
} cgroup_version;

static const cgroup_version version_1 = {
    .mount = "/sys/fs/cgroup/memory",
    .limit = "memory.limit_in_bytes",
    .usage = "memory.usage_in_bytes",
    .swap_limit = "memory.memsw.limit_in_bytes",
    .swap_usage = "memory.memsw.usage_in_bytes",
    .swap_includes_memory = true,
    .droppable = {"total_active_file", "total_inactive_file"},
    .inherited_limit = "hierarchical_memory_limit",
};

static const cgroup_version version_2 = {
    .mount = "/sys/fs/cgroup",
    .limit = "memory.max",
    .usage = "memory.current",
    .swap_limit = "memory.swap.max",
    .swap_usage = "memory.swap.current",
    .droppable = {"active_file", "inactive_file", "slab_reclaimable"},
};

static _Atomic uint64_t taken;
static _Atomic uint64_t
    most_to_take; /* as of the last look; 0 before the first, and NO_LIMIT outside a limited cgroup */

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static uint64_t less(uint64_t amount, uint64_t part) { return amount > part ? amount - part : 0; }

static uint64_t machine_total(void) { return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE); }

static char *read_start(const char *path, char *buffer, size_t capacity) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = file < 0 ? 0 : read(file, buffer, capacity - 1);
  if (file >= 0) close(file);
  buffer[length > 0 ? length : 0] = '\0';
  return buffer;
}

static char *read_in(const char *folder, const char *name, char *buffer, size_t capacity) {
  char path[PATH_MAX + 32];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  return read_start(path, buffer, capacity);
}

/* What follows `key` at the start of a line, or the end of the text. */
static char *after_key(char *text, const char *key) {
  for (char *at = text; (at = strstr(at, key)); at++) {
    char *rest = at + strlen(key);
    if ((at == text || at[-1] == '\n') && strspn(rest, " \t:")) return rest + strspn(rest, " \t:");
  }
  return text + strlen(text);
}

const char *host_file_field(const char *path, const char *key, char *buffer, size_t capacity) {
  char *value = after_key(read_start(path, buffer, capacity), key);
  value[strcspn(value, "\n")] = '\0';
  return value;
}

/* A missing file is no number, and neither is "max". */
static uint64_t number_or(const char *text, uint64_t otherwise) {
  return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : otherwise;
}

static uint64_t number_in(const char *folder, const char *name, uint64_t otherwise) {
  char text[32];
  return number_or(read_in(folder, name, text, sizeof text), otherwise);
}

/* A container may not see its ancestors, whose limit version 1 then gives in the figures of the lowest group. */
static void narrow_to_group(const cgroup_version *version, const char *folder, bool is_lowest, host_memory *memory) {
  char figures[8192] = "";
  uint64_t limit = number_in(folder, version->limit, NO_LIMIT);
  bool asks_for_ancestors = is_lowest && version->inherited_limit;
  if (asks_for_ancestors || limit < machine_total()) read_in(folder, "memory.stat", figures, sizeof figures);
  if (asks_for_ancestors) limit = least(limit, number_or(after_key(figures, version->inherited_limit), NO_LIMIT));
  if (limit >= machine_total()) return;

  uint64_t usage = number_in(folder, version->usage, 0);
  uint64_t kept = usage;
  for (int i = 0; i < 3 && version->droppable[i]; i++)
    kept = less(kept, number_or(after_key(figures, version->droppable[i]), 0));
  memory->total = least(memory->total, limit);
  memory->free = least(memory->free, less(limit, kept));
  if (!memory->swap) return;
  uint64_t swap = less(number_in(folder, version->swap_limit, NO_LIMIT), number_in(folder, version->swap_usage, 0));
  memory->swap = least(memory->swap, version->swap_includes_memory ? less(swap, less(limit, usage)) : swap);
}

/* Walking up also finds the limit in a container, whose own group is mounted as the root. */
static void narrow_up_from(const cgroup_version *version, const char *group, host_memory *memory) {
  char folder[PATH_MAX];
  if ((size_t)snprintf(folder, sizeof folder, "%s%s", version->mount, strcmp(group, "/") ? group : "") >= sizeof folder)
    return;
  for (bool is_lowest = true;;) {
    narrow_to_group(version, folder, is_lowest, memory);
    is_lowest = is_lowest && version->inherited_limit && !number_in(folder, version->limit, 0);
    char *slash = strrchr(folder + strlen(version->mount), '/');
    if (!slash) return;
    *slash = '\0';
  }
}

static bool lists_memory(char *controllers) {
  for (const char *name = NULL; (name = strsep(&controllers, ","));) {
    if (!strcmp(name, "memory")) return true;
  }
  return false;
}

host_memory host_memory_read(void) {
  char text[8192];
  host_memory memory = {.total = machine_total()};
  read_start("/proc/meminfo", text, sizeof text);
  memory.free = 1024 * number_or(after_key(text, "MemAvailable"), memory.total / 1024);
  memory.swap = 1024 * number_or(after_key(text, "SwapFree"), 0);

  /* Each line is ID:CONTROLLERS:PATH, and version 2 lists no controllers. */
  char *rest = read_start("/proc/self/cgroup", text, sizeof text);
  for (char *line = NULL; (line = strsep(&rest, "\n"));) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line && !*controllers) narrow_up_from(&version_2, line, &memory);
    if (line && lists_memory(controllers)) narrow_up_from(&version_1, line, &memory);
  }
  most_to_take = memory.total < machine_total() ? memory.total + memory.swap : NO_LIMIT;
  return memory;
}

/* The cgroup counts only pages that have been touched, so the sum of the allocations must fit as well. */
static weir_status check_room(uint64_t before, size_t size) {
  uint64_t most = most_to_take;
  if (most == NO_LIMIT) {
    bool fits = size < WORTH_A_LOOK || size <= machine_total();
    return fits ? WEIR_OK : host->fail(WEIR_OUT_OF_MEMORY, "that is more memory than the machine has");
  }
  if (size < WORTH_A_LOOK && size <= less(most, before)) return WEIR_OK;
  host_memory now = host_memory_read();
  if (now.total == machine_total()) return check_room(before, size);
  uint64_t room = least(now.free + now.swap, less(now.total + now.swap, before));
  if (size <= room) return WEIR_OK;
  return host->fail(WEIR_OUT_OF_MEMORY,
                    "the process's cgroup allows %" PRIu64 " bytes, and has room for %" PRIu64 " more", now.total,
                    room);
}

weir_status host_memory_take(size_t size) {
  uint64_t before = taken;
  weir_status status = WEIR_OK;
  do status = check_room(before, size);
  while (status == WEIR_OK && !atomic_compare_exchange_strong(&taken, &before, before + size));
  return status;
}

void host_memory_give_back(size_t size) { taken -= size; }
