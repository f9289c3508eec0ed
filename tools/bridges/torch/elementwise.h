// Weir kernels in place of elementwise operators. docs/pytorch.md gives the parameters that such a kernel has.
#ifndef TORCH_ELEMENTWISE_H
#define TORCH_ELEMENTWISE_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace weir_torch {

// The module is loaded from `path` on each device at its first use. One of the bridge's own examples gives way to any
// other kernel, and to the CPU where that could do the work at once, in place.
void add_elementwise(const std::string &op, c10::ScalarType type, const std::string &path, const std::string &kernel,
                     bool is_example);

// False, with the stack as it was, if no kernel fits these arguments.
bool try_elementwise(const c10::OperatorHandle &op, torch::jit::Stack *stack);

}  // namespace weir_torch

#endif
