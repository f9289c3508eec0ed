// Stops every stream of Paddle for a moment, so that memory can be read, changed and written back with no write lost.
#ifndef PADDLE_PAUSE_H
#define PADDLE_PAUSE_H

#include <chrono>
#include <mutex>

class stream_pause {
 public:
  // It gives up on a stream that has not reached the end of its work in that time.
  explicit stream_pause(std::chrono::microseconds patience);
  stream_pause(const stream_pause &) = delete;
  stream_pause &operator=(const stream_pause &) = delete;
  ~stream_pause();

  bool holds() const { return all_stopped; }

 private:
  // No stream is made meanwhile, and no other pause.
  std::unique_lock<std::mutex> membership;
  bool all_stopped = false;
};

#endif
