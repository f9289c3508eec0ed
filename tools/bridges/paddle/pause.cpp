// A host function on each stream both tells that the earlier work is done and keeps back the later. An event and a wait
// would be two calls, and another thread's work could come between them.
#include "pause.h"

#include <condition_variable>

#include "handles.h"

namespace {

// A stream with more than this is not worth waiting for, and one that is held must not fill up with gates.
constexpr uint64_t MOST_PENDING = 16;

struct gates {
  std::mutex lock;
  std::condition_variable changed;
  // Of the pause in progress. A gate that is reached after its own pause has ended is open.
  uintptr_t number = 0;
  size_t reached = 0;
};

// Never destroyed, since a gate may be reached while the process exits.
gates &shared() {
  static auto *all = new gates;
  return *all;
}

weir_status gate(void *number) {
  auto is_over = [=] { return shared().number != reinterpret_cast<uintptr_t>(number); };
  std::unique_lock<std::mutex> hold(shared().lock);
  if (is_over()) return WEIR_OK;
  shared().reached++;
  shared().changed.notify_all();
  shared().changed.wait(hold, is_over);
  return WEIR_OK;
}

}  // namespace

stream_pause::stream_pause(std::chrono::microseconds patience) : membership(alive().lock) {
  void *number = reinterpret_cast<void *>(shared().number);  // NOLINT(performance-no-int-to-ptr): only compared
  size_t expected = 0;
  for (auto [id, holders] : alive().streams) {
    weir_stream_info info = {};
    info.size = sizeof info;
    if (weir_stream_get_info({id}, &info) != WEIR_OK || info.pending_operations > MOST_PENDING) return;
    // A stream that has failed starts nothing more.
    if (info.status != WEIR_OK && !info.pending_operations) continue;
    if (weir_stream_call({id}, gate, number) != WEIR_OK) return;
    expected++;
  }
  std::unique_lock<std::mutex> hold(shared().lock);
  all_stopped = shared().changed.wait_for(hold, patience, [=] { return shared().reached == expected; });
}

stream_pause::~stream_pause() {
  std::lock_guard<std::mutex> hold(shared().lock);
  shared().number++;
  shared().reached = 0;
  shared().changed.notify_all();
}
