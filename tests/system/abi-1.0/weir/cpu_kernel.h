/* Kernels for the `cpu` backend. A module is a shared object: `cc -O2 -shared -fPIC kernels.c -o kernels.so`.
 *
 *   WEIR_CPU_KERNEL(saxpy, 4) {
 *     float *y = work->args[0].data, *x = work->args[1].data, *a = work->args[2].data;
 *     uint64_t end = weir_cpu_end_item(work, *(uint32_t *)work->args[3].data);
 *     for (uint64_t i = weir_cpu_first_item(work); i < end; i++) y[i] += *a * x[i];
 *     return WEIR_OK;
 *   } */
#ifndef WEIR_CPU_KERNEL_H
#define WEIR_CPU_KERNEL_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* Passed in arrays, so it has spare room in place of a size. */
typedef struct weir_cpu_arg {
  void *data; /* a buffer's range, or a copy of a value, which is read-only and aligned to 8 bytes */
  size_t length;
  uint32_t is_value; /* 1 for a value, 0 for a buffer */
  uint32_t reserved;
} weir_cpu_arg;

/* One call's share of a grid: a run of groups along x. Other shares run at the same time on other cores. */
typedef struct weir_cpu_work {
  size_t size;
  const weir_cpu_arg *args;
  void *shared; /* the grid's shared_bytes, for this call alone */
  uint32_t groups[3], group_size[3];
  uint32_t first_x, end_x, y, z; /* groups first_x to end_x - 1 of this row */
} weir_cpu_work;

typedef struct weir_cpu_kernel {
  size_t size;
  size_t arg_count;                              /* a launch with another number fails its stream */
  weir_status (*run)(const weir_cpu_work *work); /* a status other than OK fails the stream */
} weir_cpu_kernel;

/* Begins the definition of the kernel `name`, whose body sees `work`. */
#define WEIR_CPU_KERNEL(name, arg_count)                                                                      \
  static weir_status weir_cpu_run_##name(const weir_cpu_work *work);                                          \
  WEIR_BEGIN_DECLS                                                                                            \
  extern WEIR_API const weir_cpu_kernel weir_cpu_export_##name;                                               \
  WEIR_END_DECLS                                                                                              \
  const weir_cpu_kernel weir_cpu_export_##name = {sizeof(weir_cpu_kernel), (arg_count), weir_cpu_run_##name}; \
  static weir_status weir_cpu_run_##name(const weir_cpu_work *work)

/* The share's items along x are first to end - 1, where end is at most `count`. */
static inline uint64_t weir_cpu_first_item(const weir_cpu_work *work) {
  return (uint64_t)work->first_x * work->group_size[0];
}
static inline uint64_t weir_cpu_end_item(const weir_cpu_work *work, uint64_t count) {
  uint64_t end = (uint64_t)work->end_x * work->group_size[0];
  return end < count ? end : count;
}

WEIR_END_DECLS

#endif
