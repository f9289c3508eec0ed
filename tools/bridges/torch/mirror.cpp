// Where the host can reach the device's memory, a twin is that memory. Otherwise its storage is as large as the
// original's, but only the elements of the operator's tensors are moved, and the other pages are never touched.
#include "mirror.h"

#include <ATen/NestedTensorImpl.h>
#include <c10/core/CPUAllocator.h>

#include "transfer.h"

namespace weir_torch {
namespace {

void drop_storage(void *kept) { delete static_cast<c10::Storage *>(kept); }

// The same memory, as the device's.
c10::Storage as_storage_of(const c10::Storage &on_cpu, const device &on) {
  c10::DataPtr data = {on_cpu.mutable_data(), new c10::Storage(on_cpu), drop_storage, {WEIR, on.index}};
  return {c10::Storage::use_byte_size_t(), on_cpu.nbytes(), std::move(data), device_allocator(), true};
}

c10::Storage without_memory(size_t size, c10::Device on, c10::Allocator *allocator) {
  return {c10::Storage::use_byte_size_t(), size, c10::DataPtr(nullptr, on), allocator, true};
}

std::vector<char> packed(const at::Tensor &twin) {
  std::vector<char> bytes;
  rows all = rows_of(twin, twin);
  const auto *first = static_cast<const char *>(twin.const_data_ptr());
  for_each_row(all, [&](size_t at) { bytes.insert(bytes.end(), first + at, first + at + all.width); });
  return bytes;
}

bool still_has(const at::Tensor &twin, const std::vector<char> &bytes) {
  rows all = rows_of(twin, twin);
  const auto *first = static_cast<const char *>(twin.const_data_ptr());
  size_t compared = 0;
  bool same = true;
  for_each_row(all, [&](size_t at) {
    same = same && compared + all.width <= bytes.size() && !std::memcmp(first + at, &bytes[compared], all.width);
    compared += all.width;
  });
  return same;
}

bool has_elements(const at::Tensor &tensor) { return tensor.numel() && tensor.storage().data(); }

// A nested tensor is a dense one and tables of sizes, which are on the CPU for every device.
at::Tensor nested_like(const at::Tensor &like, c10::function_ref<at::Tensor(const at::Tensor &)> change) {
  const at::native::NestedTensorImpl *parts = at::native::get_nested_tensor_impl(like);
  return at::detail::make_tensor<at::native::NestedTensorImpl>(change(parts->get_unsafe_storage_as_tensor()),
                                                               parts->get_nested_sizes(), parts->get_nested_strides(),
                                                               parts->get_storage_offsets());
}

void expect_dense(const at::Tensor &tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.layout() == c10::kStrided && !tensor.is_quantized(),
                              "weir: the device has only dense tensors, and none that are sparse or quantized");
}

}  // namespace

at::Tensor tensor_like(const at::Tensor &like, c10::Storage memory) {
  c10::DispatchKeySet keys(memory.device_type() == WEIR ? c10::DispatchKey::PrivateUse1 : c10::DispatchKey::CPU);
  if (like._is_zerotensor()) keys = keys.add(c10::DispatchKey::ZeroTensor);
  auto made = at::detail::make_tensor<c10::TensorImpl>(std::move(memory), keys, like.dtype());
  made.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  made._set_conj(like.is_conj());
  made._set_neg(like.is_neg());
  return made;
}

weir_stream mirror::involve(const device &on) {
  weir_stream stream = current_stream(on);
  if (std::none_of(streams.begin(), streams.end(), [&](watched_stream each) { return each.get().id == stream.id; }))
    streams.emplace_back(stream);
  return stream;
}

const mirror::storages &mirror::storages_of_original(const c10::Storage &original) {
  auto known = memory_at.find(original.unsafeGetStorageImpl());
  if (known != memory_at.end()) return memories[known->second];
  bool is_shared = device_at(original.device().index()).host_access;
  c10::Storage on_cpu = without_memory(original.nbytes(), c10::kCPU, c10::GetCPUAllocator());
  if (original.data()) {
    redirected_allocations on_host(nullptr);
    on_cpu.set_data_ptr_noswap(is_shared ? c10::DataPtr(const_cast<void *>(original.data()), c10::kCPU)
                                         : c10::GetCPUAllocator()->allocate(original.nbytes()));
  }
  memory_at[original.unsafeGetStorageImpl()] = memory_at[on_cpu.unsafeGetStorageImpl()] = memories.size();
  return memories.emplace_back(storages{original, std::move(on_cpu), is_shared});
}

at::Tensor mirror::twin_of(const at::Tensor &original, role use) {
  if (!is_on_device(original)) return original;
  if (original.is_nested()) return nested_like(original, [&](const at::Tensor &dense) { return twin_of(dense, use); });
  expect_dense(original);
  auto [found, is_new] = tensor_at.emplace(original.unsafeGetTensorImpl(), tensors.size());
  size_t at = found->second;
  if (is_new) {
    at::Tensor twin = tensor_like(original, storages_of_original(original.storage()).on_cpu);
    tensor_at[twin.unsafeGetTensorImpl()] = at;
    tensors.push_back({original, std::move(twin), false, false, {}});
  }
  tensors[at].is_read |= use != role::output;
  tensors[at].is_written |= use != role::input;
  return tensors[at].twin;
}

std::vector<c10::Storage> mirror::host_memory() const {
  std::vector<c10::Storage> all;
  for (const storages &each : memories) {
    if (!each.is_shared) all.push_back(each.on_cpu);
  }
  return all;
}

void mirror::complete() {
  while (!streams.empty()) streams.pop_back_val().finish(host_memory());
}

// After an exception. Transfers may be queued, and waiting for them could be interrupted again.
mirror::~mirror() {
  for (watched_stream each : streams) keep_until_done(each.get(), host_memory());
}

void mirror::run(c10::function_ref<void()> work) {
  for (twins &pair : tensors) {
    const storages &both = storages_of_original(pair.original.storage());
    if (!pair.is_written || !has_elements(pair.original)) continue;
    void *data = writable_data(both.on_device);
    if (both.is_shared && data != both.on_cpu.data()) both.on_cpu.set_data_ptr_noswap({data, c10::kCPU});
  }
  involve(home);
  for (twins &pair : tensors) {
    const device &on = device_with(pair.original);
    weir_stream stream = involve(on);
    if (!pair.is_read || !has_elements(pair.original)) continue;
    if (!on.host_access) queue_copy(stream, pair.twin, pair.original);
    if (on.host_access && has_lost_work()) queue_reading(stream, place_to_read(pair.original).buffer, [] {});
  }
  complete();
  // Some operators write what their schemas call inputs, as batch norm does its running statistics.
  for (twins &pair : tensors) {
    if (!pair.is_written && !device_with(pair.original).host_access && has_elements(pair.original))
      pair.before = packed(pair.twin);
  }
  {
    redirected_allocations results(home.host_access ? &home : nullptr);
    work();
  }
  for (storages &each : memories) {
    if (each.on_cpu.nbytes() == each.on_device.nbytes() &&
        (!each.is_shared || each.on_cpu.data() == each.on_device.data()))
      continue;
    const device &on = device_at(each.on_device.device().index());
    each.is_shared = is_redirected(each.on_cpu, on);
    if (each.is_shared) {
      TORCH_CHECK(each.on_device.resizable(), "Trying to resize storage that is not resizable");
      each.on_device.set_data_ptr_noswap(as_storage_of(each.on_cpu, on).set_data_ptr({}));
      each.on_device.set_nbytes(each.on_cpu.nbytes());
    } else {
      resize_storage(each.on_device, each.on_cpu.nbytes());
    }
  }
  for (twins &pair : tensors) write_back(pair);
}

// The operator may have resized the twin, or given it other memory.
void mirror::write_back(twins &pair) {
  const at::Tensor &twin = pair.twin;
  const storages &both = storages_of_twin(twin.storage());
  c10::TensorImpl *original = pair.original.unsafeGetTensorImpl();
  if (!original->storage().is_alias_of(both.on_device)) original->set_storage_keep_dtype(both.on_device);
  if (twin.sizes() != original->sizes() || twin.strides() != original->strides() ||
      twin.storage_offset() != original->storage_offset())
    original->set_sizes_and_strides(twin.sizes(), twin.strides(), twin.storage_offset());
  if (twin.is_conj() != original->is_conj()) original->_set_conj(twin.is_conj());
  if (!has_elements(twin)) return;
  const device &on = device_with(pair.original);
  if (!both.is_shared && (pair.is_written || pair.before.empty() || !still_has(twin, pair.before))) {
    queue_copy(involve(on), pair.original, twin);
  } else if (pair.is_written && has_lost_work() && twin.nbytes() == both.on_cpu.nbytes()) {
    // Weir has not seen the host write it, and would go on taking it for lost.
    check(weir_buffer_use(place_to_write(pair.original).buffer, current_stream(on), WEIR_WRITE));
  }
}

const mirror::storages &mirror::storages_of_twin(const c10::Storage &on_cpu) {
  auto known = memory_at.find(on_cpu.unsafeGetStorageImpl());
  if (known != memory_at.end()) return memories[known->second];
  bool is_shared = is_redirected(on_cpu, home);
  c10::Storage made = is_shared       ? as_storage_of(on_cpu, home)
                      : on_cpu.data() ? allocate_storage(home, on_cpu.nbytes())
                                      : without_memory(on_cpu.nbytes(), {WEIR, home.index}, device_allocator());
  memory_at[on_cpu.unsafeGetStorageImpl()] = memories.size();
  const storages &both = memories.emplace_back(storages{made, on_cpu, is_shared});
  if (!is_shared && made.data()) {
    place to = place_of(made.data());
    check(weir_upload(involve(home), to.buffer, to.offset, on_cpu.data(), on_cpu.nbytes()));
  }
  return both;
}

at::Tensor mirror::result_for(const at::Tensor &returned) {
  if (!returned.defined() || !returned.is_cpu()) return returned;
  auto known = tensor_at.find(returned.unsafeGetTensorImpl());
  if (known != tensor_at.end()) return tensors[known->second].original;
  if (returned.is_nested()) return nested_like(returned, [&](const at::Tensor &dense) { return result_for(dense); });
  expect_dense(returned);
  return tensor_like(returned, storages_of_twin(returned.storage()).on_device);
}

}  // namespace weir_torch
