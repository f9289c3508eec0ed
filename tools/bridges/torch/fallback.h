// Every operator that the device has no kernel for runs on the CPU.
#ifndef TORCH_FALLBACK_H
#define TORCH_FALLBACK_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace weir_torch {

// Tries a kernel that was given for the operator, and then the CPU's.
void fall_back(const c10::OperatorHandle &op, torch::jit::Stack *stack);

// Counts the time until the end of the block as a call of that operator on the CPU.
class fallback_timer {
 public:
  explicit fallback_timer(const c10::OperatorName &name) : name(name) {}
  fallback_timer(const fallback_timer &) = delete;
  fallback_timer &operator=(const fallback_timer &) = delete;
  ~fallback_timer();

 private:
  const c10::OperatorName &name;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

// The names, calls and seconds since the last reset.
std::tuple<std::vector<std::string>, std::vector<int64_t>, std::vector<double>> list_fallbacks(bool reset);

}  // namespace weir_torch

#endif
