// The devices that PyTorch sees, their streams, and waiting for those. A torch stream's id is that of Weir's handle,
// except that 0 is the device's default stream.
#ifndef TORCH_DEVICES_H
#define TORCH_DEVICES_H

#include <c10/core/Storage.h>
#include <c10/core/Stream.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <weir/weir.h>

#include <vector>

namespace weir_torch {

constexpr c10::DeviceType WEIR = c10::DeviceType::PrivateUse1;

// PyTorch keeps a device's index in a signed byte.
constexpr uint32_t MOST_DEVICES = 127;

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

// Throws if the stream is capturing. A graph that then lacks the work is spoiled, so each thread counts these.
void refuse_capture(weir_stream stream, const std::string &what);
uint64_t &refusals_of_capture();

// Whether work should go to the current stream, since the host cannot do it now, in place.
bool prefers_queueing(const device &on);

// Until the end of the block, other Python threads may run, and so may signal handlers on this one. Those are the
// program's own code, and get autograd back from the operator that is waiting.
class while_waiting {
 public:
  while_waiting();
  while_waiting(const while_waiting &) = delete;
  while_waiting &operator=(const while_waiting &) = delete;
  ~while_waiting();

 private:
  c10::impl::ForceDispatchKeyGuard keys;
  void *thread_state;
};

// These raise a failure once, and leave the streams fit for more work. If the wait is cut short, `in_use` is kept
// until the stream is done with it.
void finish(weir_stream stream, std::vector<c10::Storage> in_use = {});
void finish_all(const device &of);
bool has_finished(weir_stream stream);

// Keeps host memory until the work that is queued so far has stopped.
void keep_until_done(weir_stream stream, std::vector<c10::Storage> in_use) noexcept;

// Whether a stream has been recovered, and so some tensors may lack what was to be written to them.
bool has_lost_work();
void note_lost_work();

// A thread that recovers a stream takes its failure away from the others. One that queues work makes this first, and
// finishes the stream through it, since the stream may have skipped the work and then finished well.
class watched_stream {
 public:
  explicit watched_stream(weir_stream stream);
  weir_stream get() const { return stream; }
  bool was_recovered() const;
  void finish(std::vector<c10::Storage> in_use) const;

 private:
  weir_stream stream;
  uint64_t recoveries;
};

// The same for a download that the program will wait for itself. This thread's later waits look at the stream.
void watch_download(weir_stream stream);
void check_downloads();

}  // namespace weir_torch

#endif
