/* Choosing a device, and asking about it. A device handle needs no release; it is valid until weir_shutdown. */
#ifndef WEIR_DEVICE_H
#define WEIR_DEVICE_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

typedef uint32_t weir_device_kind;
enum { WEIR_DEVICE_OTHER = 0, WEIR_DEVICE_CPU = 1, WEIR_DEVICE_GPU = 2, WEIR_DEVICE_ACCELERATOR = 3 };

#define WEIR_CAP_KERNELS UINT64_C(0x1)         /* loads modules and launches kernels */
#define WEIR_CAP_NATIVE_QUEUES UINT64_C(0x2)   /* each stream is a queue of the driver (S5, S6) */
#define WEIR_CAP_PINNED_MEMORY UINT64_C(0x4)   /* pinned memory comes from the driver, and kernels can use it */
#define WEIR_CAP_UNIFIED_MEMORY UINT64_C(0x8)  /* has WEIR_MEMORY_UNIFIED */
#define WEIR_CAP_ADDRESSES UINT64_C(0x10)      /* device memory has addresses, rather than opaque handles only */
#define WEIR_CAP_HOST_ACCESS UINT64_C(0x20)    /* the host can read and write device memory at those addresses */
#define WEIR_CAP_PEER_COPY UINT64_C(0x40)      /* copies to and from the backend's other devices directly */
#define WEIR_CAP_WRAP_MEMORY UINT64_C(0x80)    /* can wrap device and unified memory that Weir did not allocate */
#define WEIR_CAP_FORK UINT64_C(0x100)          /* can be selected afresh in a forked child (R5) */
#define WEIR_CAP_SUBALLOCATION UINT64_C(0x200) /* one allocation of the driver may hold several buffers */

/* Number formats that a device's kernels compute in with its own instructions. */
#define WEIR_FORMAT_INT64 UINT64_C(0x1)
#define WEIR_FORMAT_FLOAT16 UINT64_C(0x2)
#define WEIR_FORMAT_BFLOAT16 UINT64_C(0x4)
#define WEIR_FORMAT_FLOAT32 UINT64_C(0x8)
#define WEIR_FORMAT_FLOAT64 UINT64_C(0x10)

/* Devices of one backend. */
#define WEIR_MAX_DEVICES 1024

typedef struct weir_device_info {
  size_t size;
  char backend[32];
  char name[128];
  uint32_t index; /* within its backend */
  weir_device_kind kind;
  uint64_t capabilities;              /* WEIR_CAP_* */
  uint64_t memory_total, memory_free; /* bytes; zero if unknown */
  uint8_t uuid[16];                   /* zero if unknown */
  char driver_version[64];
  char module_format[16]; /* of the images that it loads, such as "so"; "" without kernels */
  uint32_t max_groups[3], max_group_size[3];
  uint64_t max_group_items; /* the product of a group's three sizes */
  uint64_t max_shared_bytes;

  /* From ABI 1.1. The driver's limits, which Weir keeps to (B10); zero if it has none, or states none. */
  uint64_t max_allocation_bytes; /* of one allocation of device or unified memory */
  uint32_t max_allocations;      /* alive at once, of all kinds of memory together */
  uint32_t max_queues;           /* more streams than this share them (S13) */
  uint32_t max_value_bytes;      /* of a launch's values together, and 8 for each of its buffers */
  uint32_t range_alignment;      /* a power of two: a launch's ranges start at multiples of it in their buffers */

  /* From ABI 1.1. Zero or "" if unknown. */
  uint64_t number_formats; /* WEIR_FORMAT_* */
  uint32_t compute_units;
  uint32_t subgroup_size; /* items that run in step, as in a warp */
  int32_t numa_node;      /* the nearest; -1 if unknown */
  uint32_t reserved;
  char architecture[32];               /* as the device's compiler names it, such as "sm_90" */
  char pci_address[24];                /* in lower case, such as "0000:3b:00.0" */
  uint8_t peers[WEIR_MAX_DEVICES / 8]; /* bit i % 8 of byte i / 8 is set if it reaches device i of its backend */
} weir_device_info;

/* Whether the device copies to and from that one of its backend directly. Other copies go through the host (M3). */
static inline int weir_device_info_reaches(const weir_device_info *info, uint32_t index) {
  return index < WEIR_MAX_DEVICES && (info->peers[index / 8] >> index % 8 & 1);
}

/* The longest selector, in bytes. */
#define WEIR_MAX_SELECTOR 1024

/* Opens the first usable device that `selector` names, such as "cuda:1, cpu", "gpu:local", "gpu:pci=3b:00.0" or
 * "acme?lanes=4" (B1, B6). NULL or empty means $WEIR_DEVICE, and then "auto". One device always gives the same handle.
 * Blocks while a driver starts. Fails with INVALID_ARGUMENT (malformed, or options that the device refuses), NOT_FOUND
 * (no such name or device), or the status of the backend (B2). */
WEIR_API weir_status weir_device_select(const char *selector, weir_device *out_device);

/* Opens the device of the same backend that has that index, with the options that `device` was opened with.
 * Fails as weir_device_select does. */
WEIR_API weir_status weir_device_select_sibling(weir_device device, uint32_t index, weir_device *out_device);

/* Writes up to `capacity` devices of all usable backends, and how many there are in all. `out_devices` may be NULL if
 * `capacity` is 0. Loads every plugin and driver, but opens a device only when it is first used. */
WEIR_API weir_status weir_device_list(weir_device *out_devices, size_t capacity, size_t *out_count);

/* Does not open the device, so some drivers give memory_free only once it is in use. */
WEIR_API weir_status weir_device_get_info(weir_device device, weir_device_info *out_info);

/* The driver's own device and context, which stay Weir's, until weir_shutdown (B9). A number, such as a CUdevice, is
 * cast to a pointer, and the context is NULL where the driver has none. `out_context` may be NULL.
 * Fails with UNSUPPORTED if the plugin does not give them out. */
WEIR_API weir_status weir_device_native(weir_device device, void **out_device, void **out_context);

/* Blocks as weir_stream_sync does, for every stream of the device, destroyed ones too (S3). Returns the failure of a
 * live stream, or once, that of destroyed streams which nobody saw (F5). */
WEIR_API weir_status weir_device_sync(weir_device device, uint64_t timeout_ns);

#define WEIR_MAX_DEVICE_DEPTH 16

/* Makes `device` the driver's current device on this thread until the matching pop, for calls into vendor libraries.
 * Weir itself never needs it. Where a driver has no current device, only the nesting is checked.
 * Push fails with LIMIT_EXCEEDED past WEIR_MAX_DEVICE_DEPTH, and UNSUPPORTED if the driver is tied to one thread.
 * Pop fails with INVALID_ARGUMENT unless `device` is the one that this thread pushed last. */
WEIR_API weir_status weir_device_push(weir_device device);
WEIR_API weir_status weir_device_pop(weir_device device);

/* Bytes that Weir has allocated for one device, of one kind of memory. Wrapped memory does not count. */
typedef struct weir_memory_stats {
  size_t size;
  uint64_t in_use;  /* by live buffers */
  uint64_t pending; /* released, and not yet free for reuse (M4) */
  uint64_t cached;  /* free, and kept from the driver */
  uint64_t peak_in_use;
  uint64_t peak_reserved;               /* of in_use + pending + cached */
  uint64_t driver_allocs, driver_frees; /* calls, not bytes */
  uint64_t cap;                         /* on cached + pending */
  uint64_t limit;                       /* on in_use */

  /* Totals: all that has been added to in_use and taken from it, and likewise for the bytes reserved. */
  uint64_t total_allocated, total_released;
  uint64_t total_reserved, total_returned;
} weir_memory_stats;

/* Asks the driver which releases have passed, and waits for none. */
WEIR_API weir_status weir_device_get_memory_stats(weir_device device, weir_memory memory, weir_memory_stats *out_stats);

#define WEIR_RESET_PEAKS UINT64_C(0x1)  /* they start again from the present figures */
#define WEIR_RESET_TOTALS UINT64_C(0x2) /* they start again from zero, as do the counts of the driver's calls */

/* Changes only what weir_device_get_memory_stats says from now on, and not what the pool does (M12). */
WEIR_API weir_status weir_device_reset_memory_stats(weir_device device, weir_memory memory, uint64_t flags);

/* Sets the cap on cached plus pending bytes (M7), until weir_shutdown. UINT64_MAX is none, which is the default for the
 * device memory of a GPU or accelerator; for all other memory it is 1 GiB, and on a CPU at most a quarter of its total.
 */
WEIR_API weir_status weir_device_set_memory_cap(weir_device device, weir_memory memory, uint64_t bytes);

/* Sets a hard limit on the bytes in use, until weir_shutdown: an allocation that would pass it fails at once with
 * OUT_OF_MEMORY (M9). Buffers that are live stay so. UINT64_MAX, the default, is none. */
WEIR_API weir_status weir_device_set_memory_limit(weir_device device, weir_memory memory, uint64_t bytes);

/* Blocks until the driver has back each allocation of which no buffer or stream needs any part. It does not wait for
 * streams, though some drivers do when they free. */
WEIR_API weir_status weir_device_trim(weir_device device);

WEIR_END_DECLS

#endif
