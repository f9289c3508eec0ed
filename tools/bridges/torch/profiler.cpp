// The device's times for PyTorch's profiler, from timing events on the current stream.
#include <c10/core/DeviceGuard.h>
#include <c10/util/ApproximateClock.h>
#include <torch/csrc/profiler/stubs/base.h>

#include "devices.h"

namespace weir_torch {
namespace {

using profiler_event = torch::profiler::impl::ProfilerVoidEventStub;

weir_event event_in(const profiler_event *kept) { return {reinterpret_cast<uintptr_t>(kept->get())}; }

struct profiler final : torch::profiler::impl::ProfilerStubs {
  void record(c10::DeviceIndex *out_index, profiler_event *out_event, int64_t *out_host_ns) const override {
    const device &on = device_at(-1);
    weir_event made = {};
    check(weir_event_create(WEIR_EVENT_TIMING, &made));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch only passes it back.
    *out_event = profiler_event(reinterpret_cast<void *>(lifelong(made).id),
                                [](void *id) { (void)weir_event_destroy({reinterpret_cast<uintptr_t>(id)}); });
    if (out_index) *out_index = on.index;
    if (out_host_ns) *out_host_ns = c10::getTime();
    // A capture takes no timing event, and its operators then show no time.
    (void)weir_event_record(made, current_stream(on));
  }

  float elapsed(const profiler_event *start, const profiler_event *end) const override {
    int64_t nanoseconds = 0;
    while_waiting waiting;
    for (const profiler_event *each : {start, end}) check(weir_event_sync(event_in(each), WEIR_FOREVER));
    (void)weir_event_elapsed(event_in(start), event_in(end), &nanoseconds);
    return static_cast<float>(nanoseconds) / 1e3F;
  }

  void onEachDevice(std::function<void(int)> visit) const override {
    for (c10::DeviceIndex index = 0; index < device_count(); index++) {
      if (!is_open(index)) continue;
      c10::DeviceGuard current({WEIR, index});
      visit(index);
    }
  }

  void synchronize() const override { finish_all(device_at(-1)); }
  bool enabled() const override { return true; }

  // These are for a vendor's own profiler, as NVTX is for NVIDIA's.
  void mark(const char * /*unused*/) const override {}
  void rangePush(const char * /*unused*/) const override {}
  void rangePop() const override {}
};

}  // namespace

void register_profiler() {
  static auto *only = new profiler;
  torch::profiler::impl::registerPrivateUse1Methods(only);
}

}  // namespace weir_torch
