// Paddle has one current stream for all threads, so one thread may destroy the stream that another has just begun to
// use. The bridge therefore keeps a stream while it has transfers of ordinary memory to queue or wait for.
#ifndef PADDLE_KEPT_STREAM_H
#define PADDLE_KEPT_STREAM_H

#include "bridge.h"
#include "handles.h"
#include "paddle.h"

class kept_stream {
 public:
  // If it is already gone, Paddle gives a stale handle or a null one, and the device's own stream takes its place.
  kept_stream(int device_number, const void *paddle_stream)
      : stream(weir_paddle_stream(paddle_stream)), kept(keep(stream)) {
    C_Device_st device = {device_number};
    weir_stream_info info = {};
    info.size = sizeof info;
    if (!kept && weir_stream_get_info(stream, &info) != WEIR_OK) outcome(own_stream_of(&device, &stream));
  }
  kept_stream(const kept_stream &) = delete;
  kept_stream &operator=(const kept_stream &) = delete;
  ~kept_stream() {
    if (kept) drop(stream);
  }

  weir_stream get() const { return stream; }

 private:
  weir_stream stream;
  bool kept;
};

#endif
