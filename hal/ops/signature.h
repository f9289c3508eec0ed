/* Whether a launch fits what the manifest says of its kernel (K5). */
#ifndef OPS_SIGNATURE_H
#define OPS_SIGNATURE_H

#include "resource/manifest.h"
#include "submit/reference.h"

COLD weir_status signature_explain(const signature *self, const weir_grid *grid, const weir_arg *args, size_t count);

/* `args` have passed arguments_read, and `grid` has no group size of zero. */
HOT_INLINE weir_status signature_check(const signature *self, const weir_grid *grid, const weir_arg *args,
                                       size_t count) {
  bool misfit = count != self->parameter_count ||
                (uint64_t)grid->group_size[0] * grid->group_size[1] * grid->group_size[2] > self->max_items;
#pragma GCC unroll 3
  for (int axis = 0; axis < 3; axis++) {
    misfit |= (grid->groups[axis] > self->max_groups[axis]) |
              (self->shape[axis] && grid->group_size[axis] != self->shape[axis]);
  }
  for (size_t i = 0; i < count && !misfit; i++) {
    const parameter *wanted = &self->parameters[i];
    misfit = argument_is_absent(&args[i]) ? wanted->kind != PARAMETER_OPTIONAL
                                          : wanted->size != (args[i].buffer.id ? 0 : args[i].length);
  }
  return UNLIKELY(misfit) ? signature_explain(self, grid, args, count) : WEIR_OK;
}

/* For a launch that has passed signature_check. */
weir_status signature_check_overlaps(const signature *self, const reference *arguments);

#endif
