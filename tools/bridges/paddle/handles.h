// The streams that the bridge has made for Paddle, and not yet destroyed.
#ifndef PADDLE_HANDLES_H
#define PADDLE_HANDLES_H

#include <weir/weir.h>

#include <map>
#include <mutex>

struct handles {
  std::mutex lock;
  // With the number of holders of each: its maker, and any kept_stream.
  std::map<uint64_t, size_t> streams;
};

// Never destroyed, since Paddle still calls in while the process exits.
inline handles &alive() {
  static auto *all = new handles;
  return *all;
}

// Paddle may never destroy it.
inline void note(weir_stream made) {
  if (made.id) weir_registry_mark_lifelong(made.id);
  std::lock_guard<std::mutex> hold(alive().lock);
  if (made.id) alive().streams[made.id] = 1;
}

// False if the stream is not the bridge's, or is gone.
inline bool keep(weir_stream stream) {
  std::lock_guard<std::mutex> hold(alive().lock);
  auto found = alive().streams.find(stream.id);
  if (found == alive().streams.end()) return false;
  found->second++;
  return true;
}

// The last holder destroys it.
inline weir_status drop(weir_stream stream) {
  std::lock_guard<std::mutex> hold(alive().lock);
  auto found = alive().streams.find(stream.id);
  if (found != alive().streams.end() && --found->second) return WEIR_OK;
  alive().streams.erase(stream.id);
  return weir_stream_destroy(stream);
}

#endif
