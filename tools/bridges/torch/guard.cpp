// PyTorch's current device, streams and events. An event is the id of Weir's handle.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "memory.h"

namespace weir_torch {
namespace {

weir_event event_of(void *event) { return {reinterpret_cast<uintptr_t>(event)}; }

struct guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return WEIR; }
  c10::Device getDevice() const override { return {WEIR, current_device()}; }
  void setDevice(c10::Device to) const override { current_device() = device_at(to.index()).index; }
  void uncheckedSetDevice(c10::Device to) const noexcept override { current_device() = to.index(); }

  c10::Device exchangeDevice(c10::Device to) const override {
    c10::Device before = getDevice();
    setDevice(to);
    return before;
  }

  // The reason for having none is raised by the first use.
  c10::DeviceIndex deviceCount() const noexcept override try { return device_count(); } catch (const std::exception &) {
    return 0;
  }

  // The CPU runs what the device cannot, so only quantized types are missing.
  c10::DeviceCapability getDeviceCapability(c10::Device /*unused*/) const override {
    c10::DeviceCapability all;
    for (int type = 0; type < c10::NumScalarTypes; type++) {
      if (c10::isQIntType(static_cast<c10::ScalarType>(type))) all.capability_data.capability_bits &= ~(1ULL << type);
    }
    return all;
  }

  c10::Stream getStream(c10::Device on) const override {
    c10::DeviceIndex index = on.has_index() ? on.index() : current_device();
    TORCH_CHECK(index < device_count(), "weir: there is no device ", on, "; the backend has ", +device_count());
    return c10::Stream(c10::Stream::UNSAFE, {WEIR, index}, current_stream_id(index));
  }

  c10::Stream getDefaultStream(c10::Device on) const override {
    return c10::Stream(c10::Stream::DEFAULT, getStream(on).device());
  }

  c10::Stream getStreamFromGlobalPool(c10::Device on, bool high) const override {
    return pool_stream(on.index(), high);
  }
  c10::Stream getNewStream(c10::Device on, int priority) const override {
    return pool_stream(on.index(), priority < 0);
  }

  c10::Stream exchangeStream(c10::Stream to) const override {
    c10::Stream before = getStream(to.device());
    current_stream_id(before.device_index()) = to.id();
    return before;
  }

  void *getStreamNativeHandle(const c10::Stream stream) const override {
    void *native = nullptr;
    while_waiting waiting;
    check(weir_stream_native(handle_of(stream), &native));
    check(weir_stream_flush(handle_of(stream), WEIR_FOREVER));
    return native;
  }

  bool queryStream(const c10::Stream &stream) const override { return has_finished(handle_of(stream)); }
  void synchronizeStream(const c10::Stream &stream) const override { finish(handle_of(stream)); }
  bool isStreamCapturing(const c10::Stream &stream) const override { return is_capturing(handle_of(stream)); }
  void synchronizeDevice(const c10::DeviceIndex index) const override { finish_all(device_at(index)); }

  void recordDataPtrOnStream(const c10::DataPtr &data, const c10::Stream &stream) const override {
    use_until_freed(data.get(), stream);
  }

  void record(void **event, const c10::Stream &stream, const c10::DeviceIndex /*unused*/,
              const c10::EventFlag flag) const override {
    if (!*event) {
      weir_event made = {};
      check(weir_event_create(flag == c10::EventFlag::BACKEND_DEFAULT ? WEIR_EVENT_TIMING : 0, &made));
      *event = reinterpret_cast<void *>(lifelong(made).id);  // NOLINT(performance-no-int-to-ptr): only passed back
    }
    check(weir_event_record(event_of(*event), handle_of(stream)));
  }

  void block(void *event, const c10::Stream &stream) const override {
    if (event) check(weir_stream_wait_event(handle_of(stream), event_of(event)));
  }

  bool queryEvent(void *event) const override {
    weir_status status = event ? weir_event_query(event_of(event)) : WEIR_OK;
    if (status != WEIR_NOT_READY) check(status);
    if (status == WEIR_OK) check_downloads();
    return status == WEIR_OK;
  }

  void synchronizeEvent(void *event) const override {
    while_waiting waiting;
    if (event) check(weir_event_sync(event_of(event), WEIR_FOREVER));
    check_downloads();
  }

  double elapsedTime(void *start, void *end, const c10::DeviceIndex /*unused*/) const override {
    int64_t nanoseconds = 0;
    check(weir_event_elapsed(event_of(start), event_of(end), &nanoseconds));
    return static_cast<double>(nanoseconds) / 1e6;
  }

  void destroyEvent(void *event, const c10::DeviceIndex /*unused*/) const noexcept override {
    (void)weir_event_destroy(event_of(event));
  }
};

}  // namespace

void register_guard() { c10::impl::registerDeviceGuard(WEIR, new guard); }

}  // namespace weir_torch
