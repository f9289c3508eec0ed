// Tensors' memory. Weir's pool is the caching allocator, and a tensor's data pointer is one of weir_buffer_pointer.
#ifndef TORCH_MEMORY_H
#define TORCH_MEMORY_H

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "devices.h"

namespace weir_torch {

c10::Allocator *device_allocator();
c10::Allocator *pinned_allocator();

// For the device's current stream.
weir_buffer allocate_buffer(const device &on, size_t size, void **out_pointer);
c10::Storage allocate_storage(const device &on, size_t size);

// Keeps as many of the bytes as fit.
void resize_storage(const c10::Storage &resized, size_t size);

// A storage that is shared copy-on-write first gets memory of its own.
void *writable_data(const c10::Storage &written);

bool is_pinned(const void *pointer);
void use_until_freed(const void *pointer, const c10::Stream &stream);

struct place {
  weir_buffer buffer;
  size_t offset;
};

place place_of(const void *pointer);

// Of the first element of a tensor that has one.
place place_to_write(const at::Tensor &tensor);
inline place place_to_read(const at::Tensor &tensor) { return place_of(tensor.const_data_ptr()); }

// Queues `work`, which reads those buffers, so that the stream fails if one lacks what a failed stream should have
// written.
void queue_reading(weir_stream stream, c10::ArrayRef<weir_buffer> read, c10::function_ref<void()> work);

inline bool is_on_device(const at::Tensor &tensor) { return tensor.defined() && tensor.device().type() == WEIR; }
inline const device &device_with(const at::Tensor &tensor) { return device_at(tensor.device().index()); }

}  // namespace weir_torch

#endif
