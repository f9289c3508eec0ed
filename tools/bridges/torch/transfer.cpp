// Cuts tensors of any number of dimensions into boxes of three.
#include "transfer.h"

#include <algorithm>

namespace weir_torch {
namespace {

using axis = rows::axis;

struct box {
  size_t dst, src;
  weir_pitch dst_pitch, src_pitch;
  weir_extent extent;
};

void for_each_step(c10::ArrayRef<axis> axes, size_t dst, size_t src, c10::function_ref<void(size_t, size_t)> visit) {
  if (axes.empty()) return visit(dst, src);
  axis outer = axes.back();
  for (size_t step = 0; step < outer.count; step++)
    for_each_step(axes.slice(0, axes.size() - 1), dst + step * outer.dst, src + step * outer.src, visit);
}

// Weir takes two axes at once only if one steps past all that the other reaches (M11).
bool are_nested(axis one, axis other, size_t width) {
  if (one.dst > other.dst) std::swap(one, other);
  return one.dst >= width && other.dst >= (one.count - 1) * one.dst + width;
}

// Takes the longest axis that fits out of `rest`. Without one it gives an axis of one step.
axis take_longest(c10::SmallVector<axis, 4> &rest, c10::function_ref<bool(axis)> fits) {
  axis *best = nullptr;
  for (axis &each : rest) {
    if (fits(each) && (!best || each.count > best->count)) best = &each;
  }
  axis taken = best ? *best : axis{1, 0, 0};
  if (best) rest.erase(best);
  return taken;
}

void for_each_box(rows all, c10::function_ref<void(const box &)> visit) {
  axis inner = take_longest(all.axes, [&](axis each) { return each.dst >= all.width; });
  axis outer = take_longest(all.axes, [&](axis each) { return are_nested(inner, each, all.width); });
  if (outer.count > 1 && outer.dst < inner.dst) std::swap(inner, outer);
  for_each_step(all.axes, 0, 0, [&](size_t dst, size_t src) {
    visit({dst, src, {inner.dst, outer.dst}, {inner.src, outer.src}, {all.width, inner.count, outer.count}});
  });
}

}  // namespace

rows rows_of(const at::Tensor &dst, const at::Tensor &src) {
  size_t element = dst.element_size();
  c10::SmallVector<axis, 6> given;
  for (int64_t dim = 0; dim < dst.dim(); dim++) {
    if (dst.size(dim) > 1)
      given.push_back({static_cast<size_t>(dst.size(dim)), dst.stride(dim) * element, src.stride(dim) * element});
  }
  std::sort(given.begin(), given.end(), [](axis left, axis right) { return left.dst < right.dst; });
  rows made = {element, {}};
  for (axis each : given) {
    axis *last = made.axes.empty() ? nullptr : &made.axes.back();
    if (!last && each.dst == each.src && each.dst <= made.width) {
      made.width += (each.count - 1) * each.dst;
    } else if (last && each.dst == last->count * last->dst && each.src == last->count * last->src) {
      last->count *= each.count;
    } else {
      made.axes.push_back(each);
    }
  }
  return made;
}

void for_each_row(const rows &all, c10::function_ref<void(size_t)> visit) {
  for_each_step(all.axes, 0, 0, [&](size_t dst, size_t /*unused*/) { visit(dst); });
}

void queue_copy(weir_stream stream, const at::Tensor &dst, const at::Tensor &src) {
  if (!dst.numel()) return;
  place to = is_on_device(dst) ? place_to_write(dst) : place{};
  place from = is_on_device(src) ? place_to_read(src) : place{};
  auto *host_to = static_cast<char *>(dst.mutable_data_ptr());
  const auto *host_from = static_cast<const char *>(src.const_data_ptr());
  auto queue_box = [&](const box &each) {
    size_t dst_offset = to.offset + each.dst;
    size_t src_offset = from.offset + each.src;
    if (!to.buffer.id) {
      check(weir_download_strided(stream, host_to + each.dst, each.dst_pitch, from.buffer, src_offset, each.src_pitch,
                                  each.extent));
    } else if (!from.buffer.id) {
      check(weir_upload_strided(stream, to.buffer, dst_offset, each.dst_pitch, host_from + each.src, each.src_pitch,
                                each.extent));
    } else {
      check(weir_copy_strided(stream, to.buffer, dst_offset, each.dst_pitch, from.buffer, src_offset, each.src_pitch,
                              each.extent));
    }
  };
  queue_reading(stream, {&from.buffer, from.buffer.id ? 1U : 0U}, [&] { for_each_box(rows_of(dst, src), queue_box); });
}

void queue_fill(weir_stream stream, const at::Tensor &dst, const void *element) {
  if (!dst.numel()) return;
  place to = place_to_write(dst);
  for_each_box(rows_of(dst, dst), [&](const box &each) {
    check(weir_fill_strided(stream, to.buffer, to.offset + each.dst, each.dst_pitch, each.extent, element,
                            dst.element_size()));
  });
}

}  // namespace weir_torch
