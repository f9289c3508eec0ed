// A kernel sees dense arrays of one length and order, so any other operand is first copied into such an array.
#include "elementwise.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>

#include <shared_mutex>

#include "transfer.h"

namespace weir_torch {
namespace {

struct loaded_kernel {
  weir_kernel handle;
  uint32_t group_size;
  uint64_t most_items;
};

struct replacement {
  c10::ScalarType type;
  std::string path, name;
  bool is_example;
  std::map<c10::DeviceIndex, loaded_kernel> loaded;
};

// Nothing is ever taken out, so a pointer to a replacement stays good.
struct replacements {
  std::shared_mutex lock;
  std::unordered_map<c10::OperatorName, std::list<replacement>> best_first;
  std::map<std::pair<std::string, c10::DeviceIndex>, weir_module> modules;
};

replacements &all_replacements() {
  static auto *all = new replacements;
  return *all;
}

replacement *find_replacement(const c10::OperatorName &name, c10::ArrayRef<c10::IValue> arguments) {
  std::shared_lock hold(all_replacements().lock);
  auto found = all_replacements().best_first.find(name);
  if (found == all_replacements().best_first.end()) return nullptr;
  const auto *first = std::ranges::find_if(
      arguments, [](const c10::IValue &each) { return each.isTensor() && is_on_device(each.toTensor()); });
  for (replacement &each : found->second) {
    if (first != arguments.end() && each.type == first->toTensor().scalar_type()) return &each;
  }
  return nullptr;
}

// A driver may compile here, so no lock is held. If two threads both load it, one module is left unused.
loaded_kernel load_kernel(replacement &wanted, const device &on) {
  replacements &all = all_replacements();
  weir_module module = {};
  {
    std::shared_lock hold(all.lock);
    if (auto found = wanted.loaded.find(on.index); found != wanted.loaded.end()) return found->second;
    if (auto found = all.modules.find({wanted.path, on.index}); found != all.modules.end()) module = found->second;
  }
  if (!module.id) check(weir_module_load_file(on.handle, wanted.path.c_str(), &module));
  weir_kernel kernel = {};
  weir_kernel_info info = {};
  weir_device_info limits = {};
  info.size = sizeof info;
  limits.size = sizeof limits;
  check(weir_module_kernel(lifelong(module), wanted.name.c_str(), &kernel));
  check(weir_kernel_get_info(kernel, &info));
  check(weir_device_get_info(on.handle, &limits));
  uint32_t group_size = info.suggested_group_size[0];
  std::unique_lock hold(all.lock);
  all.modules[{wanted.path, on.index}] = module;
  return wanted.loaded[on.index] = {kernel, group_size, uint64_t{limits.max_groups[0]} * group_size};
}

struct operands {
  at::Tensor result;  // undefined if the operator makes a new one
  c10::SmallVector<at::Tensor, 3> inputs;
  c10::SmallVector<c10::Scalar, 2> numbers;
};

// A number that Python gave in place of a tensor takes the type of the others.
bool is_number(const at::Tensor &tensor, c10::ScalarType type) {
  bool is_bare = tensor.unsafeGetTensorImpl()->is_wrapped_number() && tensor.scalar_type() != c10::kBool;
  return tensor.is_cpu() && !tensor.dim() &&
         (tensor.scalar_type() == type || (is_bare && c10::canCast(tensor.scalar_type(), type)));
}

bool is_array(const at::Tensor &tensor, c10::ScalarType type) {
  return is_on_device(tensor) && tensor.scalar_type() == type && !tensor.is_conj() && !tensor.is_neg() &&
         !tensor._is_zerotensor();
}

// The CPU gets what promotes types or may be a mistake, and so gives its own answer or error.
std::optional<operands> operands_of(const c10::FunctionSchema &schema, c10::ArrayRef<c10::IValue> arguments,
                                    c10::ScalarType type) {
  operands all;
  for (size_t i = 0; i < arguments.size(); i++) {
    const c10::Argument &declared = schema.arguments()[i];
    const c10::IValue &given = arguments[i];
    bool is_written = declared.alias_info() && declared.alias_info()->isWrite();
    if (given.isScalar() && !given.isBool() && c10::canCast(given.toScalar().type(), type)) {
      all.numbers.push_back(given.toScalar());
    } else if (given.isTensor() &&
               (is_array(given.toTensor(), type) || (!is_written && is_number(given.toTensor(), type)))) {
      if (is_written) all.result = given.toTensor();
      if (!declared.is_out()) all.inputs.push_back(given.toTensor());
    } else {
      return std::nullopt;
    }
  }
  return all;
}

std::optional<c10::DimVector> sizes_of_result(const operands &all, c10::Device on) {
  c10::DimVector sizes;
  for (const at::Tensor &each : all.inputs) {
    if (is_on_device(each) && each.device() != on) return std::nullopt;
    sizes = at::infer_size_dimvector(sizes, each.sizes());
    bool is_apart = !all.result.defined() || !is_on_device(each) || !each.is_alias_of(all.result) ||
                    at::get_overlap_status(all.result, each) == at::MemOverlapStatus::No;
    if (!is_apart && at::get_overlap_status(all.result, each) != at::MemOverlapStatus::Full) return std::nullopt;
  }
  bool fits = !all.result.defined() || (all.result.sizes() == c10::IntArrayRef(sizes) && all.result.device() == on &&
                                        at::has_internal_overlap(all.result) != at::MemOverlap::Yes);
  return fits ? std::optional(sizes) : std::nullopt;
}

// With the order of dimensions that PyTorch's own operators give their results.
at::Tensor new_result(const operands &all, c10::ScalarType type, c10::Device on) {
  at::Tensor made;
  at::TensorIteratorConfig config;
  config.check_all_same_dtype(false).allow_cpu_scalars(true).declare_static_dtype_and_device(type, on).add_output(made);
  for (const at::Tensor &each : all.inputs) config.add_const_input(each);
  return config.build().output();
}

// There are two, since PyTorch checks the number for overflow only then.
at::Tensor as_element(const c10::Scalar &number, c10::ScalarType type) {
  return at::Tensor(at::detail::empty_cpu({2}, type)).fill_(number);
}

bool lies_like(const at::Tensor &given, const at::Tensor &dense) {
  return is_on_device(given) && given.sizes() == dense.sizes() && rows_of(dense, given).axes.empty() &&
         place_of(given.const_data_ptr()).offset % device_with(given).range_alignment == 0;
}

at::Tensor dense_like(const at::Tensor &model) {
  return model.new_empty_strided(model.sizes(), at::infer_dense_strides(model.sizes(), model.strides()));
}

void launch(const loaded_kernel &kernel, const operands &all, weir_stream stream) {
  at::Tensor dense = all.result.is_non_overlapping_and_dense() && lies_like(all.result, all.result)
                         ? all.result
                         : dense_like(all.result);
  uint64_t count = dense.numel();
  place to = place_to_write(dense);
  c10::SmallVector<at::Tensor, 4> kept;
  c10::SmallVector<weir_buffer, 3> read;
  c10::SmallVector<weir_arg, 6> args = {weir_arg_range(to.buffer, to.offset, dense.nbytes(), WEIR_WRITE)};
  for (at::Tensor each : all.inputs) {
    if (!lies_like(each, dense)) {
      at::Tensor &made = kept.emplace_back(dense_like(dense));
      if (each.is_cpu()) queue_fill(stream, made, each.to(dense.scalar_type()).const_data_ptr());
      if (!each.is_cpu()) queue_copy(stream, made, each.expand(dense.sizes()));
      each = made;
    }
    place from = place_to_read(each);
    read.push_back(from.buffer);
    args.push_back(weir_arg_range(from.buffer, from.offset, dense.nbytes(), WEIR_READ));
  }
  for (const c10::Scalar &each : all.numbers)
    args.push_back(weir_arg_value(kept.emplace_back(as_element(each, dense.scalar_type())).const_data_ptr(),
                                  dense.element_size()));
  args.push_back(weir_arg_value(&count, sizeof count));
  weir_grid grid = weir_grid_1d(count, kernel.group_size);
  queue_reading(stream, read, [&] { check(weir_launch(stream, kernel.handle, &grid, args.data(), args.size())); });
  if (!dense.is_same(all.result)) queue_copy(stream, all.result, dense);
}

}  // namespace

void add_elementwise(const std::string &op, c10::ScalarType type, const std::string &path, const std::string &kernel,
                     bool is_example) {
  size_t dot = std::min(op.find('.'), op.size());
  c10::OperatorName name = {op.substr(0, dot), op.substr(std::min(dot + 1, op.size()))};
  std::unique_lock hold(all_replacements().lock);
  std::list<replacement> &known = all_replacements().best_first[name];
  known.insert(is_example ? known.end() : known.begin(), {type, path, kernel, is_example, {}});
}

bool try_elementwise(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  c10::ArrayRef<c10::IValue> arguments = torch::jit::last(*stack, op.schema().arguments().size());
  replacement *found = find_replacement(op.operator_name(), arguments);
  std::optional<operands> all = found ? operands_of(op.schema(), arguments, found->type) : std::nullopt;
  if (!all) return false;
  const at::Tensor *first = std::ranges::find_if(all->inputs, is_on_device);
  if (first == all->inputs.end()) return false;
  const device &on = device_with(*first);
  if (found->is_example && !prefers_queueing(on)) return false;
  std::optional<c10::DimVector> sizes = sizes_of_result(*all, first->device());
  if (!sizes) return false;
  loaded_kernel kernel = load_kernel(*found, on);
  auto count = static_cast<uint64_t>(c10::multiply_integers(*sizes));
  if (count > kernel.most_items) return false;
  c10::impl::ExcludeDispatchKeyGuard no_history(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  if (!all->result.defined()) all->result = new_result(*all, found->type, first->device());
  if (count) launch(kernel, *all, current_stream(on));
  torch::jit::drop(*stack, arguments.size());
  stack->emplace_back(all->result);
  return true;
}

}  // namespace weir_torch
