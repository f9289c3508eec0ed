// The streams and events that the bridge has made for Paddle, and not yet destroyed.
#ifndef PADDLE_HANDLES_H
#define PADDLE_HANDLES_H

#include <weir/weir.h>

#include <mutex>
#include <set>

struct handles {
  std::mutex lock;
  std::set<uint64_t> streams, events;
};

// Never destroyed, since Paddle still calls in while the process exits.
inline handles &alive() {
  static auto *all = new handles;
  return *all;
}

inline void note(std::set<uint64_t> &kind, uint64_t id) {
  std::lock_guard<std::mutex> hold(alive().lock);
  if (id) kind.insert(id);
}

inline uint64_t forget(std::set<uint64_t> &kind, uint64_t id) {
  std::lock_guard<std::mutex> hold(alive().lock);
  kind.erase(id);
  return id;
}

#endif
