// Runs a CPU kernel on twins of the device's tensors.
#include <paddle/common/flags.h>
#include <paddle/phi/backends/context_pool.h>
#include <paddle/phi/core/selected_rows.h>

#include <optional>

#include "mirror.h"
#include "operators.h"

COMMON_DECLARE_bool(enable_api_kernel_fallback);

namespace {

// The caller's tensors stay as they are until the kernel has succeeded, since other threads may be reading its inputs.
class twins {
 public:
  // A tensor that is passed twice has one twin, which is how a kernel tells that it works in place.
  phi::TensorBase *of(const phi::TensorBase *original, phi::TensorBase *as_output) {
    if (!original) return nullptr;
    twin &made = all[original];
    if (!made.values) copy(*original, &made);
    if (as_output) made.output = as_output;
    return made.rows ? static_cast<phi::TensorBase *>(&*made.rows) : made.values;
  }

  void add_to(mirror *memory) {
    for (auto &[original, each] : all) memory->add(each.values, each.output);
  }

  void set_outputs() {
    for (auto &[original, each] : all) {
      if (each.output && each.rows) assign(static_cast<phi::SelectedRows *>(each.output), *each.rows);
      if (each.output && !each.rows) *static_cast<phi::DenseTensor *>(each.output) = each.dense;
    }
  }

 private:
  struct twin {
    phi::DenseTensor dense;
    std::optional<phi::SelectedRows> rows;
    phi::DenseTensor *values = nullptr;
    phi::TensorBase *output = nullptr;
  };

  // Their own assignment would share the tensor inside.
  static void assign(phi::SelectedRows *to, const phi::SelectedRows &from) {
    to->set_rows(from.rows());
    to->set_height(from.height());
    *to->mutable_value() = from.value();
  }

  static void copy(const phi::TensorBase &original, twin *made) {
    if (phi::SelectedRows::classof(&original)) {
      assign(&made->rows.emplace(), static_cast<const phi::SelectedRows &>(original));
      made->values = made->rows->mutable_value();
    } else if (phi::DenseTensor::classof(&original)) {
      made->dense = static_cast<const phi::DenseTensor &>(original);
      made->values = &made->dense;
    } else {
      PADDLE_THROW(common::errors::Unimplemented("weir: this operator takes no %s", original.type_info().name()));
    }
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
