// The devices that PyTorch sees, their streams, and waiting for those. A torch stream's id is that of Weir's handle,
// except that 0 is the device's default stream.
#ifndef TORCH_DEVICES_H
#define TORCH_DEVICES_H

#include <c10/core/Storage.h>
#include <c10/core/Stream.h>
#include <weir/weir.h>

#include <vector>

namespace weir_torch {

constexpr c10::DeviceType WEIR = c10::DeviceType::PrivateUse1;

// Throws the exception that PyTorch's users expect for the status, with Weir's message.
void check(weir_status status);

// For an object that PyTorch or Python's collector owns, and may never release.
template <typename Handle>
Handle lifelong(Handle made) {
  check(weir_registry_mark_lifelong(made.id));
  return made;
}

struct device {
  c10::DeviceIndex index;
  weir_device handle;
  weir_stream default_stream;
  bool host_access;
  size_t range_alignment;
};

// These throw if WEIR_DEVICE selects nothing. An index of -1 is the current device.
c10::DeviceIndex device_count();
const device &device_at(c10::DeviceIndex index);
bool is_open(c10::DeviceIndex index);

// Each thread has its own.
c10::DeviceIndex &current_device();
c10::StreamId &current_stream_id(c10::DeviceIndex index);

weir_stream handle_of(const c10::Stream &stream);
weir_stream current_stream(const device &of);

// PyTorch never destroys a stream, so new ones come from a pool, in turn.
c10::Stream pool_stream(c10::DeviceIndex index, bool high_priority);

// A stream that the Python side has made, which finish_all then recovers with the bridge's own.
void adopt_stream(weir_stream stream);

bool is_capturing(weir_stream stream);

// Whether work should go to the current stream, since the host cannot do it now, in place.
bool prefers_queueing(const device &on);

// Lets other Python threads run until the end of the block, if this one has the GIL.
class without_gil {
 public:
  without_gil();
  without_gil(const without_gil &) = delete;
  without_gil &operator=(const without_gil &) = delete;
  ~without_gil();

 private:
  void *saved;
};

// These raise a failure once, and leave the streams fit for more work. If the wait is interrupted, `in_use` is kept
// until the stream is done with it.
void finish(weir_stream stream, std::vector<c10::Storage> in_use = {});
void finish_all(const device &of);
bool has_finished(weir_stream stream);

// Keeps host memory until the work that is queued so far has stopped.
void keep_until_done(weir_stream stream, std::vector<c10::Storage> in_use) noexcept;

// Whether a stream has been recovered, and so some tensors may lack what was to be written to them.
bool has_lost_work();

// A thread that recovers a stream takes its failure away from the others. One that queues work makes this first, and
// finishes the stream through it, since the stream may have skipped the work and then finished well.
class watched_stream {
 public:
  explicit watched_stream(weir_stream stream);
  weir_stream get() const { return stream; }
  void finish(std::vector<c10::Storage> in_use) const;

 private:
  weir_stream stream;
  uint64_t recoveries;
};

}  // namespace weir_torch

#endif
