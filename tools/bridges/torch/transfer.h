// Copies and fills of exactly a tensor's elements, as Weir's strided transfers. The bytes between them may be another
// stream's.
#ifndef TORCH_TRANSFER_H
#define TORCH_TRANSFER_H

#include <c10/util/FunctionRef.h>

#include "memory.h"

namespace weir_torch {

// Rows of `width` adjacent bytes, one at each step of the axes.
struct rows {
  struct axis {
    size_t count, dst, src;  // the strides are in bytes
  };
  size_t width;
  c10::SmallVector<axis, 4> axes;
};

// As few rows as their layouts allow. The tensors have the same sizes and type, and at least one element.
rows rows_of(const at::Tensor &dst, const at::Tensor &src);

// Where rows are short, it is quicker to let the CPU rearrange them.
inline bool are_long(const rows &all) { return all.axes.empty() || all.width >= 256; }

// Gives each row's offset in the destination.
void for_each_row(const rows &all, c10::function_ref<void(size_t)> visit);

// At least one of the two is on a device. Host memory must stay as it is until the stream gets there.
void queue_copy(weir_stream stream, const at::Tensor &dst, const at::Tensor &src);
void queue_fill(weir_stream stream, const at::Tensor &dst, const void *element);

}  // namespace weir_torch

#endif
