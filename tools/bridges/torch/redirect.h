// The CPU's operators allocate their results themselves. Where the host can reach device memory, they are given that,
// so that the results need no copy.
#ifndef TORCH_REDIRECT_H
#define TORCH_REDIRECT_H

#include "memory.h"

namespace weir_torch {

// Until the end of the block, this thread's CPU tensors are in the memory of that device; with nullptr, in the host's.
class redirected_allocations {
 public:
  explicit redirected_allocations(const device *to);
  redirected_allocations(const redirected_allocations &) = delete;
  redirected_allocations &operator=(const redirected_allocations &) = delete;
  ~redirected_allocations();

 private:
  const device *outer;
};

// Whether the CPU's storage was allocated so, on that device.
bool is_redirected(const c10::Storage &on_cpu, const device &to);

}  // namespace weir_torch

#endif
