// Runs a CPU kernel on twins of the device's tensors.
#include <paddle/common/flags.h>
#include <paddle/phi/backends/context_pool.h>
#include <paddle/phi/core/selected_rows.h>
#include <paddle/phi/core/sparse_coo_tensor.h>
#include <paddle/phi/core/sparse_csr_tensor.h>

#include <variant>

#include "mirror.h"
#include "operators.h"

COMMON_DECLARE_bool(enable_api_kernel_fallback);

namespace {

using parts = std::vector<phi::DenseTensor *>;

parts parts_of(phi::DenseTensor &tensor) { return {&tensor}; }
parts parts_of(phi::SelectedRows &tensor) { return {tensor.mutable_value()}; }
parts parts_of(phi::SparseCooTensor &tensor) { return {tensor.mutable_indices(), tensor.mutable_values()}; }
parts parts_of(phi::SparseCsrTensor &tensor) {
  return {tensor.mutable_crows(), tensor.mutable_cols(), tensor.mutable_values()};
}

template <typename Tensor>
void assign(Tensor &to, const Tensor &from) {
  to = from;
}

// Their own assignment would share the tensor inside.
void assign(phi::SelectedRows &to, const phi::SelectedRows &from) {
  to.set_rows(from.rows());
  to.set_height(from.height());
  *to.mutable_value() = from.value();
}

// The caller's tensors stay as they are until the kernel has succeeded, since other threads may be reading its inputs.
class twins {
 public:
  // A tensor that is passed twice has one twin, which is how a kernel tells that it works in place.
  phi::TensorBase *of(const phi::TensorBase *original, phi::TensorBase *as_output) {
    if (!original) return nullptr;
    auto [found, is_new] = all.try_emplace(original);
    twin &made = found->second;
    if (is_new && !(copy<phi::DenseTensor>(original, &made) || copy<phi::SelectedRows>(original, &made) ||
                    copy<phi::SparseCooTensor>(original, &made) || copy<phi::SparseCsrTensor>(original, &made))) {
      PADDLE_THROW(common::errors::Unimplemented("weir: this operator takes no %s", original->type_info().name()));
    }
    if (as_output) made.output = as_output;
    return std::visit([](phi::TensorBase &tensor) { return &tensor; }, made.tensor);
  }

  void add_to(mirror *memory) {
    for (auto &[original, each] : all) {
      // Paddle sums sparse gradients with the CPU's code wherever they are, so they stay on the host.
      mirror::use use = mirror::use::OUTPUT;
      if (std::holds_alternative<phi::SelectedRows>(each.tensor)) use = mirror::use::HOST_OUTPUT;
      for (phi::DenseTensor *part : std::visit([](auto &tensor) { return parts_of(tensor); }, each.tensor))
        memory->add(part, each.output ? use : mirror::use::INPUT);
    }
  }

  void set_outputs() {
    for (auto &[original, each] : all) {
      auto set = [to = each.output](auto &tensor) { assign(static_cast<decltype(tensor)>(*to), tensor); };
      if (each.output) std::visit(set, each.tensor);
    }
  }

 private:
  struct twin {
    std::variant<phi::DenseTensor, phi::SelectedRows, phi::SparseCooTensor, phi::SparseCsrTensor> tensor;
    phi::TensorBase *output = nullptr;
  };

  template <typename Tensor>
  static bool copy(const phi::TensorBase *original, twin *made) {
    if (!Tensor::classof(original)) return false;
    assign(made->tensor.emplace<Tensor>(), static_cast<const Tensor &>(*original));
    return true;
  }

  std::map<const phi::TensorBase *, twin> all;
};

}  // namespace

void run_on_host(const host_kernel &kernel, phi::KernelContext *call) {
  // A vendor turns the fallback off to learn which operators are missing.
  if (!FLAGS_enable_api_kernel_fallback) {
    PADDLE_THROW(common::errors::NotFound(
        "weir: the device has no kernel `%s` of its own, and FLAGS_enable_api_kernel_fallback is off", kernel.name));
  }
  twins tensors;
  phi::KernelContext on_host(phi::DeviceContextPool::Instance().Get(phi::CPUPlace()));
  for (size_t index = 0; index < call->InputsSize(); index++)
    on_host.EmplaceBackInputWithoutSetRange(tensors.of(call->MutableInputAt(index), nullptr));
  for (size_t index = 0; index < call->AttrsSize(); index++) on_host.EmplaceBackAttr(call->AttrAt(index));
  for (size_t index = 0; index < call->OutputsSize(); index++)
    on_host.EmplaceBackOutputWithoutSetRange(tensors.of(call->MutableOutputAt(index), call->MutableOutputAt(index)));
  for (size_t index = 0; index < kernel.cpu.args_def().input_defs().size(); index++)
    on_host.AssignInputRange(std::pair(call->InputRangeAt(index)), index);
  for (size_t index = 0; index < kernel.cpu.args_def().output_defs().size(); index++)
    on_host.AssignOutputRange(std::pair(call->OutputRangeAt(index)), index);

  // `set` points a tensor at any part of an allocation without writing there, so nothing may be left unfetched.
  mirror memory(call->GetDeviceContext<phi::CustomContext>(), kernel.name == "set");
  tensors.add_to(&memory);
  memory.fetch();
  kernel.cpu(&on_host);
  memory.store();
  tensors.set_outputs();
}
