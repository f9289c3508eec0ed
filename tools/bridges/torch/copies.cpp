// Copies and fills. They are queued if they only move bytes, and are otherwise the CPU's.
#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <torch/library.h>

#include "fallback.h"
#include "mirror.h"
#include "transfer.h"

namespace weir_torch {
namespace {

// A larger upload from ordinary memory waits for its stream, rather than take as much pinned memory.
constexpr size_t LARGEST_STAGED = 64 << 20;

void copy_on_cpu(const at::Tensor &dst, const at::Tensor &src) {
  static const c10::OperatorName NAME = {"aten::copy_", ""};
  const device &home = device_with(is_on_device(dst) ? dst : src);
  if (prefers_queueing(home)) refuse_capture(current_stream(home), "a copy that blocks or changes the type");
  fallback_timer timed(NAME);
  mirror twins(home);
  at::Tensor to = twins.twin_of(dst, role::output);
  at::Tensor from = twins.twin_of(src, role::input);
  twins.run([&] { to.copy_(from); });
  twins.complete();
}

bool only_moves_bytes(const at::Tensor &dst, const at::Tensor &src) {
  return dst.dtype() == src.dtype() && dst.is_conj() == src.is_conj() && dst.is_neg() == src.is_neg() &&
         !src._is_zerotensor() && at::is_expandable_to(src.sizes(), dst.sizes());
}

// As on CUDA, the copy follows the work of both devices' current streams, and both follow it.
bool queue_between_devices(const at::Tensor &dst, const at::Tensor &src) {
  weir_stream to = current_stream(device_with(dst));
  weir_stream from = current_stream(device_with(src));
  if (!prefers_queueing(device_with(dst)) && !prefers_queueing(device_with(src))) return false;
  bool may_overlap = dst.is_alias_of(src) && at::get_overlap_status(dst, src) != at::MemOverlapStatus::No;
  if ((may_overlap || !are_long(rows_of(dst, src))) && !is_capturing(from)) return false;
  if (to.id != from.id) check(weir_stream_wait_stream(from, to));
  queue_copy(from, dst, src);
  if (to.id != from.id) check(weir_stream_wait_stream(to, from));
  return true;
}

// Weir keeps the pinned memory until the upload is done.
void upload_staged(const at::Tensor &dst, const at::Tensor &src, weir_stream stream) {
  refuse_capture(stream, "a copy from the host unless that is pinned, and has the type of the destination");
  // An earlier download may have yet to fill a pinned source.
  if (is_pinned(src.const_data_ptr())) finish(stream);
  std::vector<int64_t> strides = at::infer_dense_strides(dst.sizes(), dst.strides());
  at::Tensor staged = at::detail::empty_strided_generic(dst.sizes(), strides, pinned_allocator(),
                                                        c10::DispatchKeySet(c10::DispatchKey::CPU), dst.scalar_type());
  staged._set_conj(dst.is_conj());
  staged._set_neg(dst.is_neg());
  queue_copy(stream, dst, staged.copy_(src));
}

void copy_and_wait(const at::Tensor &dst, const at::Tensor &src, const at::Tensor &on_host, weir_stream stream) {
  refuse_capture(stream, "a copy that blocks");
  watched_stream watched(stream);
  try {
    queue_copy(stream, dst, src);
  } catch (...) {
    keep_until_done(stream, {on_host.storage()});
    throw;
  }
  watched.finish({on_host.storage()});
}

bool copy_with_host(const at::Tensor &dst, const at::Tensor &src, bool non_blocking) {
  bool uploads = is_on_device(dst);
  const at::Tensor &on_host = uploads ? src : dst;
  const device &on = device_with(uploads ? dst : src);
  weir_stream stream = current_stream(on);
  bool is_plain = only_moves_bytes(dst, src);
  at::Tensor from = is_plain ? src.expand(dst.sizes()) : src;
  if (non_blocking && is_plain && is_pinned(on_host.const_data_ptr())) {
    if (!uploads && !is_capturing(stream)) watch_download(stream);
    queue_copy(stream, dst, from);
  } else if (non_blocking && uploads && dst.nbytes() <= LARGEST_STAGED && prefers_queueing(on)) {
    upload_staged(dst, src, stream);
  } else if (is_plain && (!on.host_access || has_lost_work()) && are_long(rows_of(dst, from))) {
    copy_and_wait(dst, from, on_host, stream);
  } else {
    return false;
  }
  return true;
}

at::Tensor &copy(at::Tensor &dst, const at::Tensor &src, bool non_blocking) {
  TORCH_CHECK(!dst._is_zerotensor(), "ZeroTensors are immutable. Please materialize the tensor using `.clone()`");
  TORCH_CHECK_NOT_IMPLEMENTED((dst.is_cpu() || is_on_device(dst)) && (src.is_cpu() || is_on_device(src)),
                              "weir: cannot copy from ", src.device(), " to ", dst.device(), "; go through the CPU");
  if (dst.is_same(src) || (!dst.numel() && at::is_expandable_to(src.sizes(), dst.sizes()))) return dst;
  c10::impl::ExcludeDispatchKeyGuard no_history(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
  bool is_done = false;
  if (dst.numel() && src.numel() && !src._is_zerotensor() && at::has_internal_overlap(dst) != at::MemOverlap::Yes) {
    is_done = is_on_device(dst) && is_on_device(src)
                  ? only_moves_bytes(dst, src) && queue_between_devices(dst, src.expand(dst.sizes()))
                  : copy_with_host(dst, src, non_blocking);
  }
  if (!is_done) copy_on_cpu(dst, src);
  return dst;
}

// `fill` works on a tensor of the CPU. If the work can be queued it gets two elements, since PyTorch checks the value
// for overflow only then.
at::Tensor &fill_by(at::Tensor &self, c10::function_ref<void(const at::Tensor &)> fill) {
  const device &on = device_with(self);
  if (prefers_queueing(on)) {
    at::Tensor element = at::detail::empty_cpu({std::min<int64_t>(self.numel(), 2)}, self.scalar_type());
    element._set_conj(self.is_conj());
    element._set_neg(self.is_neg());
    fill(element);
    queue_fill(current_stream(on), self, element.const_data_ptr());
    return self;
  }
  mirror twins(on);
  at::Tensor twin = twins.twin_of(self, role::output);
  twins.run([&] { fill(twin); });
  twins.complete();
  return self;
}

at::Tensor &fill(at::Tensor &self, const c10::Scalar &value) {
  return fill_by(self, [&](const at::Tensor &on_cpu) { on_cpu.fill_(value); });
}

at::Tensor &zero(at::Tensor &self) {
  return fill_by(self, [](const at::Tensor &on_cpu) { on_cpu.zero_(); });
}

}  // namespace

void register_copies(torch::Library &aten) {
  aten.impl("copy_", copy);
  aten.impl("fill_.Scalar", fill);
  aten.impl("zero_", zero);
}

}  // namespace weir_torch
