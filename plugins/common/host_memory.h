/* The host's memory, as far as the process's cgroup allows it. Linux grants an allocation past that limit, and kills
 * the process when it touches the pages. */
#ifndef COMMON_HOST_MEMORY_H
#define COMMON_HOST_MEMORY_H

#include <weir/plugin.h>

typedef struct host_memory {
  uint64_t total;
  uint64_t free; /* with the caches that the kernel would drop */
  uint64_t swap; /* that the process may still use */
} host_memory;

host_memory host_memory_read(void);

/* Counts `size` bytes as this plugin's, or fails with OUT_OF_MEMORY if they could not be touched. */
weir_status host_memory_take(size_t size);
void host_memory_give_back(size_t size);

/* The value of a "key: value" line among the first `capacity` bytes of a file, or "". */
const char *host_file_field(const char *path, const char *key, char *buffer, size_t capacity);

#endif
