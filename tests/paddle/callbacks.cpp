// Python has no call for a stream's callbacks, so this makes them through Paddle's own class.
#include <paddle/phi/backends/stream.h>

#include <atomic>

namespace {
phi::stream::Stream *stream;
std::atomic<int> calls;
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void *open_stream() {
  stream = new phi::stream::Stream;
  stream->Init(phi::CustomPlace("weir", 0));
  return stream->raw_stream();
}

// Each appends a digit, so the result shows their order.
void add_callback(int digit) {
  stream->AddCallback([digit] { calls = calls * 10 + digit; });
}

int digits_so_far() { return calls; }

void close_stream() {
  stream->Wait();
  delete stream;
}
}
#pragma GCC visibility pop
