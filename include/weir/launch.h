/* Launching a kernel: its grid and its arguments. */
#ifndef WEIR_LAUNCH_H
#define WEIR_LAUNCH_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

#define WEIR_MAX_ARGS 128
#define WEIR_MAX_VALUE_BYTES 4096 /* of one launch's values together */

typedef struct weir_grid {
  size_t size;
  uint32_t groups[3];     /* a zero in any dimension makes the grid empty, so set unused dimensions to 1 */
  uint32_t group_size[3]; /* zero counts as 1 */
  uint64_t shared_bytes;  /* scratch memory for each group */
  uint64_t flags;         /* none yet */
} weir_grid;

/* Passed in arrays, so it has spare room in place of a size. */
typedef struct weir_arg {
  weir_buffer buffer; /* a buffer argument; where zero, a value */
  const void *value;  /* copied at the call */
  size_t offset;
  size_t length; /* of the value, or of the buffer's range (0: to its end) */
  weir_access access;
  uint32_t reserved[3];
} weir_arg;

/* Queues `kernel` over `grid`. The kernel and the buffers are of the stream's device, else INVALID_ARGUMENT; so is a
 * grid with groups along x whose groups[2] and group_size[2] are both left zero, and so are arguments or a grid that do
 * not fit a kernel from `weir build-kernel` (K5).
 * A grid past the device's limits (K2), or too many arguments or bytes of values, is LIMIT_EXCEEDED. */
WEIR_API weir_status weir_launch(weir_stream stream, weir_kernel kernel, const weir_grid *grid, const weir_arg *args,
                                 size_t arg_count);

/* Enough groups of `group_size` to cover `items`; the last may reach past them. If that takes 2^32 groups or more, the
 * grid is one that every device refuses. */
static inline weir_grid weir_grid_1d(uint64_t items, uint32_t group_size) {
  uint32_t each = group_size ? group_size : 1;
  uint64_t groups = items / each + (items % each != 0);
  weir_grid grid = {sizeof(weir_grid), {(uint32_t)groups, 1, 1}, {each, 1, 1}, 0, 0};
  if (groups > UINT32_MAX) grid.groups[0] = grid.group_size[0] = grid.group_size[1] = grid.group_size[2] = UINT32_MAX;
  return grid;
}

/* `length` bytes of a buffer from `offset`; with 0, all the rest. */
static inline weir_arg weir_arg_range(weir_buffer buffer, size_t offset, size_t length, weir_access access) {
  weir_arg arg = {buffer, NULL, offset, length, access, {0, 0, 0}};
  return arg;
}

/* The whole of a buffer. */
static inline weir_arg weir_arg_buffer(weir_buffer buffer, weir_access access) {
  return weir_arg_range(buffer, 0, 0, access);
}

/* The bytes at `value`, as they are when the launch is queued. */
static inline weir_arg weir_arg_value(const void *value, size_t length) {
  weir_arg arg = {{0}, value, 0, length, 0, {0, 0, 0}};
  return arg;
}

/* No buffer, for a WEIR_OPTIONAL_BUFFER. So is a zero handle with no range. */
static inline weir_arg weir_arg_absent(void) { return weir_arg_value(NULL, 0); }

WEIR_END_DECLS

#endif
