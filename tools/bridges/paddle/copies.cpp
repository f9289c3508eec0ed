// Paddle expects CUDA's rules: when a queued copy returns, it is done with ordinary host memory. Only a copy of pinned
// memory reads or writes the host's side later, as all of Weir's do.
#include "bridge.h"
#include "kept_stream.h"
#include "paddle.h"

namespace {

// A larger upload waits for its stream, rather than take as much memory again.
constexpr size_t LARGEST_STAGED = size_t{64} << 20;

struct place {
  weir_buffer buffer;
  size_t offset;
};

weir_status find(const void *pointer, place *out_place) {
  return weir_buffer_find(pointer, &out_place->buffer, &out_place->offset);
}

bool is_known(const void *pointer) {
  place unused;
  return find(pointer, &unused) == WEIR_OK;
}

weir_status copy(weir_stream stream, void *dst, const void *src, size_t size) {
  place to;
  place from;
  if (dst == src) return WEIR_OK;
  TRY(find(dst, &to));
  TRY(find(src, &from));
  return weir_copy(stream, to.buffer, to.offset, from.buffer, from.offset, size);
}

weir_status upload(weir_stream stream, void *dst, const void *src, size_t size) {
  place to;
  TRY(find(dst, &to));
  return weir_upload(stream, to.buffer, to.offset, src, size);
}

weir_status download(weir_stream stream, void *dst, const void *src, size_t size) {
  place from;
  TRY(find(src, &from));
  return weir_download(stream, dst, from.buffer, from.offset, size);
}

using transfer = weir_status (*)(weir_stream stream, void *dst, const void *src, size_t size);

weir_status finish(transfer start, const kept_stream &stream, void *dst, const void *src, size_t size) {
  TRY(start(stream.get(), dst, src, size));
  return stream.finish();
}

weir_status upload_staged(const kept_stream &stream, void *dst, const void *src, size_t size) {
  place to;
  TRY(find(dst, &to));
  weir_status status =
      size > LARGEST_STAGED ? WEIR_OUT_OF_MEMORY : weir_upload_staged(stream.get(), to.buffer, to.offset, src, size);
  return status == WEIR_OUT_OF_MEMORY ? finish(upload, stream, dst, src, size) : status;
}

template <transfer start>
C_Status blocking(C_Device device, void *dst, const void *src, size_t size) {
  return size ? outcome(finish(start, kept_stream(device->id, nullptr), dst, src, size)) : C_SUCCESS;
}

C_Status queue_copy(C_Device /*unused*/, C_Stream stream, void *dst, const void *src, size_t size) {
  return size ? outcome(copy(weir_paddle_stream(stream), dst, src, size)) : C_SUCCESS;
}

C_Status queue_upload(C_Device device, C_Stream stream, void *dst, const void *src, size_t size) {
  if (!size || is_known(src)) return queue_copy(device, stream, dst, src, size);
  return outcome(upload_staged(kept_stream(device->id, stream), dst, src, size));
}

C_Status queue_download(C_Device device, C_Stream stream, void *dst, const void *src, size_t size) {
  if (!size || is_known(dst)) return queue_copy(device, stream, dst, src, size);
  return outcome(finish(download, kept_stream(device->id, stream), dst, src, size));
}

weir_status fill(weir_stream stream, void *dst, const void *byte, size_t size) {
  place to;
  TRY(find(dst, &to));
  return weir_fill(stream, to.buffer, to.offset, size, byte, 1);
}

}  // namespace

void add_copies(C_DeviceInterface *table) {
  table->memory_copy_h2d = blocking<upload>;
  table->memory_copy_d2h = blocking<download>;
  table->memory_copy_d2d = blocking<copy>;
  table->memory_copy_p2p = [](C_Device to, C_Device, void *dst, const void *src, size_t size) {
    return blocking<copy>(to, dst, src, size);
  };
  table->device_memory_set = [](C_Device device, void *dst, unsigned char byte, size_t size) {
    return blocking<fill>(device, dst, &byte, size);
  };
  table->async_memory_copy_h2d = queue_upload;
  table->async_memory_copy_d2h = queue_download;
  table->async_memory_copy_d2d = queue_copy;
  table->async_memory_copy_p2p = [](C_Device to, C_Device, C_Stream stream, void *dst, const void *src, size_t size) {
    return queue_copy(to, stream, dst, src, size);
  };
}
