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
    if (!kept && !info_of(stream).device.id) outcome(own_stream_of(&device, &stream));
    recoveries = info_of(stream).recoveries;
  }
  kept_stream(const kept_stream &) = delete;
  kept_stream &operator=(const kept_stream &) = delete;
  ~kept_stream() {
    if (kept) drop(stream);
  }

  weir_stream get() const { return stream; }

  // Waits for the work, and recovers the stream from a failure. Another thread may have done that first.
  weir_status finish() const {
    TRY(weir_stream_recover(stream, WEIR_FOREVER));
    if (info_of(stream).recoveries == recoveries) return WEIR_OK;
    return weir_fail(WEIR_FAILED, "the stream has failed, and another thread was told why");
  }

 private:
  weir_stream stream;
  bool kept;
  uint64_t recoveries;
};

#endif
