// DDP warns on each rank unless the device has a timer for its statistics. Operators wait for their streams, so the
// host's clock serves.
#include "devices.h"

#ifdef WITH_DISTRIBUTED
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

namespace weir_torch {
namespace {

struct host_timer final : c10d::Timer {
  std::optional<int64_t> measureDifference(Event start, Event end) override {
    std::optional<int64_t> from = getTimestamp(start);
    std::optional<int64_t> to = getTimestamp(end);
    return from && to && *to >= *from ? std::optional(*to - *from) : std::nullopt;
  }
};

}  // namespace

void register_ddp_timer() {
  c10d::TimerRegistry()->Register(WEIR, [](c10::Device /*unused*/) { return std::make_unique<host_timer>(); });
}

}  // namespace weir_torch
#else
namespace weir_torch {
void register_ddp_timer() {}
}  // namespace weir_torch
#endif
