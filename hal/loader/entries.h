/* The entries of a plugin, which the library lists nowhere else. The check of a table and the serialiser are made from
 * this, and the build fails if weir_plugin has an entry that is missing here. */
#ifndef LOADER_ENTRIES_H
#define LOADER_ENTRIES_H

#include <weir/plugin.h>

/* The entries of each group but ALONE come together or not at all. The last two groups also need QUEUES. */
typedef enum entry_group {
  ALONE,
  REQUIRED,
  CURRENT_DEVICE,
  KERNELS,
  QUEUES,
  WRAPPING,
  WITH_QUEUES,
  GROUPS
} entry_group;

/* X(group, name, how many parameters follow the device, their types). device_count has no device, and is apart. */
/* clang-format off */
#define DEVICE_ENTRIES(X) \
  X(REQUIRED, device_describe, 1, weir_device_info *) \
  X(REQUIRED, alloc, 4, weir_memory, size_t, void **, void **) \
  X(REQUIRED, free, 3, weir_memory, void *, size_t) \
  X(REQUIRED, copy, 4, void *, const weir_place *, const weir_place *, size_t) \
  X(ALONE, device_open, 0, ) \
  X(ALONE, device_close, 0, ) \
  X(CURRENT_DEVICE, device_push, 1, uint64_t *) \
  X(CURRENT_DEVICE, device_pop, 1, uint64_t) \
  X(ALONE, wrap, 4, weir_memory, void *, size_t, void **) \
  X(ALONE, unwrap, 2, weir_memory, void *) \
  X(ALONE, fill, 5, void *, const weir_place *, size_t, const void *, size_t) \
  X(KERNELS, module_load, 3, const void *, size_t, void **) \
  X(KERNELS, module_unload, 1, void *) \
  X(KERNELS, module_kernel, 3, void *, const char *, void **) \
  X(KERNELS, launch, 2, void *, const weir_plugin_launch *) \
  X(QUEUES, queue_create, 2, weir_priority, void **) \
  X(QUEUES, queue_destroy, 1, void *) \
  X(QUEUES, marker_record, 3, void *, uint64_t, void **) \
  X(QUEUES, marker_query, 1, void *) \
  X(QUEUES, marker_destroy, 1, void *) \
  X(QUEUES, queue_wait, 3, void *, weir_plugin_device *, void *) \
  X(WITH_QUEUES, marker_elapsed, 3, void *, void *, int64_t *) \
  X(WRAPPING, queue_wrap, 2, void *, void **) \
  X(WRAPPING, queue_unwrap, 1, void *) \
  X(WRAPPING, queue_native, 2, void *, void **) \
  X(WITH_QUEUES, queue_query, 1, void *) \
  X(ALONE, marker_wait, 1, void *) \
  X(ALONE, marker_wait_for, 2, void *, uint64_t) \
  X(ALONE, module_load_file, 4, const void *, size_t, const char *, void **) \
  X(ALONE, kernel_limits, 3, void *, uint64_t *, uint32_t *) \
  X(ALONE, copy_strided, 4, void *, const weir_place *, const weir_place *, const weir_plugin_rows *) \
  X(ALONE, fill_strided, 5, void *, const weir_place *, const weir_plugin_rows *, const void *, size_t) \
  X(WITH_QUEUES, queue_create_for, 2, const weir_stream_desc *, void **) \
  X(WITH_QUEUES, queue_flush, 1, void *) \
  X(ALONE, device_open_with, 2, const weir_plugin_option *, size_t) \
  X(ALONE, device_extensions, 1, const weir_extension *const **) \
  X(ALONE, native_handle, 3, weir_native_kind, void *, void **)

/* EACH_n(F, types) is F(type, name) for each of n parameters. */
#define EACH_0(F, none)
#define EACH_1(F, A) F(A, a)
#define EACH_2(F, A, B) F(A, a) F(B, b)
#define EACH_3(F, A, B, C) F(A, a) F(B, b) F(C, c)
#define EACH_4(F, A, B, C, D) F(A, a) F(B, b) F(C, c) F(D, d)
#define EACH_5(F, A, B, C, D, E) F(A, a) F(B, b) F(C, c) F(D, d) F(E, e)

#define AS_PARAMETER(type, name) , type name
#define AS_VALUE(type, name) , name
/* clang-format on */

#endif
