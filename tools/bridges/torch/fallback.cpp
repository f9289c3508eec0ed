// Passes an operator's arguments through a mirror, and keeps the list of what ran on the CPU.
#include "fallback.h"

#include <torch/library.h>

#include "elementwise.h"
#include "generator.h"
#include "mirror.h"

namespace weir_torch {
namespace {

struct tally {
  int64_t calls;
  double seconds;
};

struct tallies {
  std::mutex lock;
  std::unordered_map<c10::OperatorName, tally> by_name;
};

tallies &all_tallies() {
  static auto *all = new tallies;
  return *all;
}

bool may_hold_tensors(const c10::IValue &value) { return value.isTensorList() || value.isOptionalTensorList(); }

c10::IValue with_tensors_changed(const c10::IValue &value, c10::function_ref<at::Tensor(const at::Tensor &)> change) {
  if (value.isTensor()) return change(value.toTensor());
  if (!may_hold_tensors(value)) return value;
  c10::impl::GenericList changed(value.toList().elementType());
  for (const c10::IValue &each : value.toListRef()) changed.push_back(with_tensors_changed(each, change));
  return changed;
}

std::optional<c10::Device> first_device_in(c10::ArrayRef<c10::IValue> values) {
  for (const c10::IValue &each : values) {
    if (each.isTensor() && is_on_device(each.toTensor())) return each.toTensor().device();
    if (auto inner = may_hold_tensors(each) ? first_device_in(each.toListRef()) : std::nullopt) return inner;
  }
  return std::nullopt;
}

const device &home_of(c10::ArrayRef<c10::IValue> arguments) {
  for (const c10::IValue &each : arguments) {
    if (each.isDevice() && each.toDevice().type() == WEIR) return device_at(each.toDevice().index());
  }
  return device_at(first_device_in(arguments).value_or(c10::Device(WEIR)).index());
}

bool is_written(const c10::Argument &declared) { return declared.alias_info() && declared.alias_info()->isWrite(); }

bool takes_generator(const c10::Argument &declared) {
  const auto *optional = declared.type()->castRaw<c10::OptionalType>();
  return optional && optional->getElementType()->kind() == c10::TypeKind::GeneratorType;
}

c10::IValue argument_for_cpu(const c10::IValue &given, const c10::Argument &declared, const device &home,
                             mirror &twins) {
  if (given.isDevice()) return c10::Device(c10::kCPU);
  if (given.isGenerator()) return cpu_generator_of(given.toGenerator());
  if (given.isNone() && takes_generator(declared)) return cpu_generator_of(default_generator(home.index));
  return with_tensors_changed(given, [&](const at::Tensor &each) {
    bool must_be_home = is_on_device(each) || (declared.is_out() && each.defined());
    TORCH_CHECK(!must_be_home || each.device() == c10::Device(WEIR, home.index),
                "Expected all tensors to be on the same device, but ", declared.name(), " is on ", each.device(),
                " and not weir:", +home.index);
    // Some of the CPU's kernels miss elements of an `out` that is not contiguous, and those must stay as they are.
    bool is_output = declared.is_out() && each.defined() && each.is_contiguous();
    return twins.twin_of(each, is_output ? role::output : is_written(declared) ? role::both : role::input);
  });
}

template <c10::DispatchKey on_cpu>
void run_on_cpu(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  const c10::FunctionSchema &schema = op.schema();
  size_t first = stack->size() - schema.arguments().size();
  const device &home = home_of(c10::ArrayRef(*stack).slice(first));
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(on_cpu), "weir: ", op.operator_name(),
                              " has no kernel for the device, and none for the CPU to fall back on");
  if (weir_stream_query(current_stream(home)) == WEIR_UNSUPPORTED)
    refuse_capture(current_stream(home),
                   c10::str(op.operator_name(), " with these arguments, since it runs on the CPU"));
  fallback_timer timed(op.operator_name());
  mirror twins(home);
  for (size_t i = first; i < stack->size(); i++)
    (*stack)[i] = argument_for_cpu((*stack)[i], schema.arguments()[i - first], home, twins);
  twins.run([&] {
    c10::impl::ExcludeDispatchKeyGuard as_asked(c10::DispatchKey::AutocastCPU);
    op.redispatchBoxed(c10::DispatchKeySet(on_cpu), stack);
  });
  for (size_t i = first; i < stack->size(); i++)
    (*stack)[i] = with_tensors_changed((*stack)[i], [&](const at::Tensor &each) { return twins.result_for(each); });
  twins.complete();
}

// Without a kernel of their own for the device, these would be made of other operators, which round differently or
// take another way than on the CPU. Those that are defined by their `out` form are left to reach that.
bool differs_if_composed(const c10::OperatorHandle &op) {
  const std::string &name = op.operator_name().name;
  if (op.hasKernelForDispatchKey(c10::DispatchKey::PrivateUse1) || !name.starts_with("aten::")) return false;
  return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
         (op.hasKernelForDispatchKey(c10::DispatchKey::CompositeExplicitAutograd) ||
          op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd));
}

}  // namespace

void fall_back(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  if (!try_elementwise(op, stack)) run_on_cpu<c10::DispatchKey::CPU>(op, stack);
}

fallback_timer::~fallback_timer() {
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::lock_guard hold(all_tallies().lock);
  tally &own = all_tallies().by_name[name];
  own.calls++;
  own.seconds += taken.count();
}

std::tuple<std::vector<std::string>, std::vector<int64_t>, std::vector<double>> list_fallbacks(bool reset) {
  decltype(list_fallbacks(false)) columns;
  std::lock_guard hold(all_tallies().lock);
  for (const auto &[name, own] : all_tallies().by_name) {
    std::get<0>(columns).push_back(c10::toString(name));
    std::get<1>(columns).push_back(own.calls);
    std::get<2>(columns).push_back(own.seconds);
  }
  if (reset) all_tallies().by_name.clear();
  return columns;
}

void register_fallback(torch::Library &aten, torch::Library &any, torch::Library &nested) {
  any.fallback(torch::CppFunction::makeFromBoxedFunction<fall_back>());
  // These have one kernel for all devices, which knows only PyTorch's own. `convolution` leads to the first, and must
  // be left to, since a trace records only that.
  for (const char *name :
       {"_convolution", "convolution_backward", "mode.values", "conj_physical_", "pixel_shuffle", "pixel_unshuffle"})
    aten.impl(name, torch::CppFunction::makeFromBoxedFunction<fall_back>());
  // nn.TransformerEncoder makes nested tensors unasked when it only infers.
  for (const char *name : {"_transformer_encoder_layer_fwd", "_native_multi_head_attention", "to_padded_tensor"})
    nested.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_cpu<c10::DispatchKey::NestedTensorCPU>>());
  c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
    if (differs_if_composed(*dispatcher.findOp(name)))
      aten.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<fall_back>());
  }
}

}  // namespace weir_torch
