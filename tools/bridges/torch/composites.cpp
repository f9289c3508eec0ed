// Where PyTorch takes another way for an accelerator than for the CPU, these lead back to the CPU's.
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_ops.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include "mirror.h"

namespace weir_torch {
namespace {

using optional_tensor = std::optional<at::Tensor>;

at::Tensor biased(const at::Tensor &gates, const optional_tensor &bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// The fused cells have no kernel for the CPU. These are made of operators that autograd follows, so they need no
// workspace for a backward of their own.
std::tuple<at::Tensor, at::Tensor, at::Tensor> lstm_cell(const at::Tensor &from_input, const at::Tensor &from_hidden,
                                                         const at::Tensor &cell, const optional_tensor &input_bias,
                                                         const optional_tensor &hidden_bias) {
  std::vector<at::Tensor> gates = (biased(from_input, input_bias) + biased(from_hidden, hidden_bias)).chunk(4, 1);
  at::Tensor next = gates[1].sigmoid() * cell + gates[0].sigmoid() * gates[2].tanh();
  return {gates[3].sigmoid() * next.tanh(), next, cell.new_empty({0})};
}

std::tuple<at::Tensor, at::Tensor> gru_cell(const at::Tensor &from_input, const at::Tensor &from_hidden,
                                            const at::Tensor &hidden, const optional_tensor &input_bias,
                                            const optional_tensor &hidden_bias) {
  std::vector<at::Tensor> inputs = biased(from_input, input_bias).chunk(3, 1);
  std::vector<at::Tensor> hiddens = biased(from_hidden, hidden_bias).chunk(3, 1);
  at::Tensor proposed = (inputs[2] + (inputs[0] + hiddens[0]).sigmoid() * hiddens[2]).tanh();
  return {(hidden - proposed) * (inputs[1] + hiddens[1]).sigmoid() + proposed, hidden.new_empty({0})};
}

// The CPU's kernel has no argument for a generator, and would use the CPU's. This draws as its F.dropout does.
std::tuple<at::Tensor, at::Tensor> dropout(const at::Tensor &input, double chance, std::optional<bool> training) {
  at::Tensor kept = at::empty_like(input);
  if (!training.value_or(true)) return {input.clone(), kept.fill_(1).to(c10::kBool)};
  at::Tensor mask = kept.bernoulli_(1 - chance).to(c10::kBool, false, true);
  return {input * (chance < 1 ? kept.div_(1 - chance) : kept), mask};
}

at::Tensor layout_on_cpu(const at::Tensor &tensor) {
  at::Tensor made = tensor_like(tensor, {c10::Storage::use_byte_size_t(), 0, c10::GetCPUAllocator(), false});
  if (tensor.requires_grad() && !c10::InferenceMode::is_enabled()) made.set_requires_grad(true);
  return made;
}

// PyTorch runs the CPU's flash attention on any device that it does not know, if this says so.
int64_t choose_attention(const at::Tensor &query, const at::Tensor &key, const at::Tensor &value,
                         const optional_tensor &mask, double dropout, bool is_causal, std::optional<double> scale,
                         bool is_grouped) {
  constexpr int64_t MADE_OF_OTHER_OPERATORS = 0;
  // The tensors of a transform or a tracer have no layout to show.
  auto is_plain = [](const at::Tensor &each) {
    return each.has_storage() && !each.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
  };
  bool is_masked = mask && mask->defined();
  if (!is_plain(query) || !is_plain(key) || !is_plain(value) || (is_masked && !is_plain(*mask)))
    return MADE_OF_OTHER_OPERATORS;
  return at::_ops::_fused_sdp_choice::redispatch(
      c10::DispatchKeySet(c10::DispatchKey::CPU), layout_on_cpu(query), layout_on_cpu(key), layout_on_cpu(value),
      is_masked ? optional_tensor(layout_on_cpu(*mask)) : std::nullopt, dropout, is_causal, scale, is_grouped);
}

}  // namespace

void register_composites(torch::Library &aten, torch::Library &with_autograd) {
  for (torch::Library *each : {&aten, &with_autograd}) {
    each->impl("_thnn_fused_lstm_cell", lstm_cell);
    each->impl("_thnn_fused_gru_cell", gru_cell);
  }
  aten.impl("native_dropout", dropout);
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(choose_attention);
}

}  // namespace weir_torch
