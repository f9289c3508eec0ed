/* Streams and events. */
#include "drivers/hip/driver.h"

stream *any_stream(hipStream_t handle) { return stream_of(handle, current_device); }

hipError_t hipStreamCreate(hipStream_t *stream) {
  return HIP_CALL(NEEDS_INIT | CREATES, stream_create(current_device, hipStreamDefault, 0, stream));
}

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags) {
  return HIP_CALL(NEEDS_INIT | CREATES, stream_create(current_device, flags, 0, stream));
}

hipError_t hipStreamCreateWithPriority(hipStream_t *stream, unsigned int flags, int priority) {
  return HIP_CALL(NEEDS_INIT | CREATES, stream_create(current_device, flags, priority, stream));
}

/* It drains the stream, so 6.3 loses nothing by ignoring a later wait on one of that stream's events. */
hipError_t hipStreamDestroy(hipStream_t stream) { return HIP_CALL(NEEDS_INIT | RELEASES, stream_destroy(stream)); }

hipError_t hipStreamQuery(hipStream_t stream) { return HIP_CALL(NEEDS_INIT, stream_query(any_stream(stream))); }

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, stream_synchronize(any_stream(stream)));
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned int flags) {
  return HIP_CALL(NEEDS_INIT, flags ? INVALID_VALUE : stream_wait(any_stream(stream), object_of(event, EVENT)));
}

static void invoke(const host_call *self) {
  ((hipStreamCallback_t)self->function)(self->stream_handle, hipSuccess, self->data);
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void *userData, unsigned int flags) {
  host_call call = {invoke, (void (*)(void))callback, stream, userData};
  return HIP_CALL(NEEDS_INIT, flags ? INVALID_VALUE : host_call_submit(any_stream(stream), call));
}

hipError_t hipStreamGetPriority(hipStream_t stream, int *priority) {
  return HIP_CALL(NEEDS_INIT, PUT(priority, any_stream(stream)->priority));
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned int *flags) {
  return HIP_CALL(NEEDS_INIT, PUT(flags, any_stream(stream)->flags));
}

hipError_t hipEventCreate(hipEvent_t *event) {
  return HIP_CALL(NEEDS_INIT | CREATES, event_create(current_device, true, event));
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  bool timed = !(flags & hipEventDisableTiming);
  unsigned allowed = hipEventBlockingSync | hipEventDisableTiming | (timed ? 0 : hipEventInterprocess) |
                     (flags & hipEventReleaseToDevice ? hipEventReleaseToDevice : hipEventReleaseToSystem);
  return HIP_CALL(NEEDS_INIT | CREATES, flags & ~allowed ? INVALID_VALUE : event_create(current_device, timed, event));
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return HIP_CALL(NEEDS_INIT | RELEASES, event_destroy(object_of(event, EVENT)));
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, event_record(object_of(event, EVENT), any_stream(stream)));
}

/* To ask whether the stream is capturing, these calls follow a pointer that destroying the stream leaves dangling. */
static event *event_with_stream(hipEvent_t handle) {
  event *self = object_of(handle, EVENT);
  if (version.events_read_their_stream && self->recorded_on && !object_overlapping(self->recorded_on, 1)) {
    fatal("the event was last recorded on a stream that has been destroyed");
  }
  return self;
}

hipError_t hipEventQuery(hipEvent_t event) { return HIP_CALL(NEEDS_INIT, event_query(event_with_stream(event))); }

hipError_t hipEventSynchronize(hipEvent_t event) {
  return HIP_CALL(NEEDS_INIT, event_synchronize(event_with_stream(event)));
}

hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop) {
  return HIP_CALL(NEEDS_INIT, event_elapsed(object_of(start, EVENT), object_of(stop, EVENT), ms));
}
