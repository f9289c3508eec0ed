/* For cases about native queues. Work that one stream cannot see is submitted through a wrapper of its queue. */
#ifndef CONFORMANCE_KIT_NATIVE_H
#define CONFORMANCE_KIT_NATIVE_H

#include "conformance/kit/kit.h"

#define NATIVE .needs = WEIR_CAP_NATIVE_QUEUES
#define FLUSH(stream) OK(weir_stream_flush(stream, WEIR_FOREVER))

void *native_of(weir_stream stream);
weir_stream wrapper_of(weir_stream owner);

/* Checks the trial's `result` on a stream of its own, which waits for no other. */
void expect_result(const trial *t);

#endif
