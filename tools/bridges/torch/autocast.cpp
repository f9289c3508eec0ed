// Autocast, by the lists of operators that the installed PyTorch has for its own accelerators.
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "memory.h"

namespace weir_torch {
namespace {

enum class policy { lower, full, full_unless_given, widest };

void for_each_tensor(const c10::IValue &value, c10::function_ref<void(const at::Tensor &)> visit) {
  if (value.isTensor()) visit(value.toTensor());
  for (const c10::IValue &each : value.isTensorList() ? value.toListRef() : c10::ArrayRef<c10::IValue>())
    visit(each.toTensor());
}

void cast_all(c10::IValue *begin, c10::IValue *end, c10::ScalarType to) {
  for (c10::IValue *each = begin; each < end; each++) {
    if (each->isTensor()) *each = at::autocast::cached_cast(to, each->toTensor(), WEIR);
    if (each->isTensorList()) *each = at::autocast::cached_cast(to, at::TensorList(each->toTensorVector()), WEIR);
  }
}

template <policy chosen>
void cast_and_call(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  c10::impl::ExcludeDispatchKeyGuard once(c10::DispatchKey::AutocastPrivateUse1);
  c10::IValue *end = stack->data() + stack->size();
  c10::IValue *begin = end - op.schema().arguments().size();
  c10::ScalarType to = chosen == policy::full ? c10::kFloat : at::autocast::get_autocast_dtype(WEIR);
  if (chosen == policy::full_unless_given) {
    c10::IValue &type = begin[op.schema().argumentIndexWithName("dtype").value()];
    if (type.isNone() && at::autocast::is_eligible(begin->toTensor(), WEIR)) type = c10::kFloat;
    return op.callBoxed(stack);
  }
  for (c10::IValue *each = begin; chosen == policy::widest && each < end; each++)
    for_each_tensor(*each, [&](const at::Tensor &given) { to = at::autocast::prioritize(to, given, WEIR); });
  cast_all(begin, end, to);
  op.callBoxed(stack);
}

template <policy chosen>
void follow(torch::Library &aten, std::initializer_list<const char *> names) {
  for (const char *name : names) aten.impl(name, torch::CppFunction::makeFromBoxedFunction<cast_and_call<chosen>>());
}

}  // namespace

#define OPERATOR_NAME(name, ...) #name __VA_OPT__("." #__VA_ARGS__),
#define SECOND_ARGUMENT(function, name, ...) name,

void register_autocast(torch::Library &aten, torch::Library &any) {
  any.fallback(torch::CppFunction::makeFallthrough());
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): a name is joined to its overload's.
  follow<policy::lower>(aten, {AT_FORALL_LOWER_PRECISION_FP(OPERATOR_NAME)});
  follow<policy::full>(aten, {AT_FORALL_FP32(OPERATOR_NAME)});
  follow<policy::full>(aten, {AT_FORALL_DIFFERENT_REDISPATCH_SIGNATURE(SECOND_ARGUMENT) "binary_cross_entropy"});
  follow<policy::full_unless_given>(aten, {AT_FORALL_FP32_SET_OPT_DTYPE(OPERATOR_NAME)});
  follow<policy::widest>(aten, {AT_FORALL_PROMOTE(OPERATOR_NAME)});
  // NOLINTEND(bugprone-suspicious-missing-comma)
  follow<policy::lower>(aten, {"_native_multi_head_attention"});
  follow<policy::full>(aten, {"_transformer_encoder_layer_fwd"});
  // The rest of the CPU's own list is what it cannot do in 16 bits, but for three that promote their arguments anyway.
  c10::Dispatcher &dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
    c10::OperatorHandle op = *dispatcher.findOp(name);
    bool promotes = name.name == "aten::cat" || name.name == "aten::stack" || name.name == "aten::index_copy";
    if (name.name.starts_with("aten::") && !promotes && op.hasKernelForDispatchKey(c10::DispatchKey::AutocastCPU) &&
        !op.hasKernelForDispatchKey(c10::DispatchKey::AutocastPrivateUse1))
      follow<policy::full>(aten, {c10::toString(name).c_str()});
  }
}

}  // namespace weir_torch
