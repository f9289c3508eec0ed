// Making, viewing and resizing tensors. None of this waits for the device.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "memory.h"

namespace weir_torch {
namespace {

constexpr c10::DispatchKeySet DENSE_KEYS(c10::DispatchKey::PrivateUse1);

c10::Device device_for_new(std::optional<c10::Device> on, std::optional<bool> pinned) {
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  return {WEIR, device_at(on ? on->index() : c10::DeviceIndex{-1}).index};
}

at::Tensor filled_if_asked(at::Tensor made) {
  const at::Context &settings = at::globalContext();
  if (settings.deterministicAlgorithms() && settings.deterministicFillUninitializedMemory())
    at::native::fill_empty_deterministic_(made);
  return made;
}

at::Tensor empty(c10::IntArrayRef sizes, std::optional<c10::ScalarType> type, std::optional<c10::Layout> /*unused*/,
                 std::optional<c10::Device> on, std::optional<bool> pinned, std::optional<c10::MemoryFormat> format) {
  c10::DeviceGuard current(device_for_new(on, pinned));
  return filled_if_asked(
      at::detail::empty_generic(sizes, device_allocator(), DENSE_KEYS, c10::dtype_or_default(type), format));
}

at::Tensor empty_strided(c10::IntArrayRef sizes, c10::IntArrayRef strides, std::optional<c10::ScalarType> type,
                         std::optional<c10::Layout> /*unused*/, std::optional<c10::Device> on,
                         std::optional<bool> pinned) {
  c10::DeviceGuard current(device_for_new(on, pinned));
  return filled_if_asked(
      at::detail::empty_strided_generic(sizes, strides, device_allocator(), DENSE_KEYS, c10::dtype_or_default(type)));
}

// The CPU's functions touch memory only to grow a storage, so they serve once that is done.
void make_room(const c10::Storage &storage, c10::IntArrayRef sizes, c10::IntArrayRef strides, size_t element,
               int64_t offset) {
  bool is_valid = offset >= 0 && std::ranges::all_of(sizes, [](int64_t each) { return each > 0; }) &&
                  std::ranges::all_of(strides, [](int64_t each) { return each >= 0; });
  if (!is_valid) return;
  size_t needed = strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, element, offset)
                                  : at::detail::computeStorageNbytes(sizes, strides, element, offset);
  if (needed > storage.nbytes()) resize_storage(storage, needed);
}

const at::Tensor &resize(const at::Tensor &self, c10::IntArrayRef sizes, std::optional<c10::MemoryFormat> format) {
  at::detail::check_size_nonnegative(sizes);
  if (self.sizes() != sizes || format) make_room(self.storage(), sizes, {}, self.element_size(), self.storage_offset());
  return at::native::resize_(self, sizes, format);
}

at::Tensor &set_storage(at::Tensor &self, c10::Storage source, int64_t offset, c10::IntArrayRef sizes,
                        c10::IntArrayRef strides) {
  TORCH_CHECK(std::ranges::all_of(strides, [](int64_t each) { return each >= 0; }), "set_: a stride is negative");
  at::detail::check_size_nonnegative(sizes);
  if (source.device() == self.device()) make_room(source, sizes, strides, self.element_size(), offset);
  return at::native::set_storage_cpu_(self, std::move(source), offset, sizes, strides);
}

at::Tensor &set_empty(at::Tensor &self) {
  return set_storage(self, allocate_storage(device_with(self), 0), 0, {0}, {});
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): PyTorch checks the signature.
void record_stream(at::Tensor &self, c10::Stream stream) { use_until_freed(self.storage().data(), stream); }

// Unless this says yes, Module.to makes new parameters, which unties shared weights and leaves optimizers behind.
// PyTorch's own answer knows only its own devices.
bool can_swap_data(const at::Tensor &self, const at::Tensor &from) {
  auto is_dense = [](const at::Tensor &each) {
    return (each.is_cpu() || is_on_device(each)) && each.key_set().has(c10::DispatchKey::Dense);
  };
  return (is_dense(self) && is_dense(from)) ||
         self.unsafeGetTensorImpl()->has_compatible_shallow_copy_type(from.key_set());
}

void as_on_cpu(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

}  // namespace

void register_tensors(torch::Library &aten, torch::Library &with_autograd) {
  for (torch::Library *each : {&aten, &with_autograd}) each->impl("_has_compatible_shallow_copy_type", can_swap_data);
  aten.impl("empty.memory_format", empty);
  aten.impl("empty_strided", empty_strided);
  aten.impl("resize_", resize);
  aten.impl("set_.source_Storage_storage_offset", set_storage);
  aten.impl("set_", set_empty);
  aten.impl("record_stream", record_stream);
  // These work on a tensor's layout alone.
  for (const char *name : {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex",
                           "is_set_to", "set_.source_Storage", "set_.source_Tensor"})
    aten.impl(name, torch::CppFunction::makeFromBoxedFunction<as_on_cpu>());
}

}  // namespace weir_torch
