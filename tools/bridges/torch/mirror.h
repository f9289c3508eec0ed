// Lets one of the CPU's operators work on tensors of the device. Each gets a twin on the CPU with the same layout, and
// twins share memory as their originals do, so the operator sees just what it would on the CPU.
#ifndef TORCH_MIRROR_H
#define TORCH_MIRROR_H

#include <c10/util/flat_hash_map.h>

#include <deque>

#include "redirect.h"

namespace weir_torch {

// An `output` is written and not read.
enum class role { input, output, both };

// A tensor with the layout and type of `like`, on other memory.
at::Tensor tensor_like(const at::Tensor &like, c10::Storage memory);

// Call the members in the order in which they are declared.
class mirror {
 public:
  // Results go to `home`.
  explicit mirror(const device &home) : home(home) {}

  // Any other tensor is its own twin.
  at::Tensor twin_of(const at::Tensor &original, role use);

  // Waits for the current streams, fills the twins, and runs `work`. Then writes back what it changed.
  void run(c10::function_ref<void()> work);

  // What the caller gets in place of a tensor that the operator returned.
  at::Tensor result_for(const at::Tensor &returned);

  // Waits for the uploads.
  void complete();

  mirror(const mirror &) = delete;
  mirror &operator=(const mirror &) = delete;
  ~mirror();

 private:
  struct twins {
    at::Tensor original, twin;
    bool is_read, is_written;
    std::vector<char> before;  // of an input that was downloaded, to tell whether it was written after all
  };

  struct storages {
    c10::Storage on_device, on_cpu;
    bool is_shared;  // they are the same memory
  };

  const storages &storages_of_original(const c10::Storage &original);
  const storages &storages_of_twin(const c10::Storage &on_cpu);
  weir_stream involve(const device &on);
  void write_back(twins &pair);
  std::vector<c10::Storage> host_memory() const;

  const device &home;
  std::vector<twins> tensors;
  std::deque<storages> memories;
  ska::flat_hash_map<const void *, size_t> tensor_at, memory_at;  // by the impl of either side
  c10::SmallVector<watched_stream, 2> streams;                    // that must be waited for
};

}  // namespace weir_torch

#endif
