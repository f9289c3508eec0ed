/* Gets a stream's native queue, and wraps it in a second stream. */
#include "conformance/kit/native.h"

void *native_of(weir_stream stream) {
  void *native;
  OK(weir_stream_native(stream, &native));
  return native;
}

weir_stream wrapper_of(weir_stream owner) {
  weir_stream wrapper;
  OK(weir_stream_wrap(target.device, native_of(owner), NULL, &wrapper));
  return wrapper;
}

void expect_result(const trial *t) {
  SCOPED_STREAM reader = new_stream();
  mirror_check(reader, &t->result);
}
