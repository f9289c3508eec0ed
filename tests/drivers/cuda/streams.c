/* Streams and events. A call needs a current context wherever cuda.h lists CUDA_ERROR_INVALID_CONTEXT for it. */
#include "drivers/cuda/driver.h"

static bool is_special(CUstream handle) { return (uintptr_t)handle <= PER_THREAD_STREAM; }

stream *own_stream(CUstream handle) {
  if (!is_special(handle)) return own_object(handle, STREAM);
  return stream_of((uintptr_t)handle == PER_THREAD_STREAM ? handle : NULL, current_device());
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES, stream_create(current_device(), Flags, 0, phStream));
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned int flags, int priority) {
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES, stream_create(current_device(), flags, priority, phStream));
}

static int destroy_stream(CUstream handle) {
  own_stream(handle);
  return stream_destroy(handle);
}

CUresult cuStreamDestroy_v2(CUstream hStream) { return DRIVER_CALL(NEEDS_CONTEXT | RELEASES, destroy_stream(hStream)); }

CUresult cuStreamQuery(CUstream hStream) { return DRIVER_CALL(NEEDS_CONTEXT, stream_query(own_stream(hStream))); }

CUresult cuStreamSynchronize(CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, stream_synchronize(own_stream(hStream)));
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
  return DRIVER_CALL(NEEDS_CONTEXT, Flags ? INVALID_VALUE : stream_wait(own_stream(hStream), object_of(hEvent, EVENT)));
}

static void invoke(const host_call *self) { ((CUhostFn)self->function)(self->data); }

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
  host_call call = {invoke, (void (*)(void))fn, hStream, userData};
  return DRIVER_CALL(NEEDS_CONTEXT, host_call_submit(own_stream(hStream), call));
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
  if (is_special(hStream)) return DRIVER_CALL(NEEDS_CONTEXT, PUT(pctx, context_of(current_device())));
  return DRIVER_CALL(NEEDS_INIT, PUT(pctx, context_of(((object *)object_of(hStream, STREAM))->device)));
}

CUresult cuStreamGetPriority(CUstream hStream, int *priority) {
  return DRIVER_CALL(NEEDS_CONTEXT, PUT(priority, own_stream(hStream)->priority));
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned int *flags) {
  return DRIVER_CALL(NEEDS_CONTEXT, PUT(flags, own_stream(hStream)->flags));
}

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
  bool timed = !(Flags & CU_EVENT_DISABLE_TIMING);
  unsigned allowed = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | (timed ? 0 : CU_EVENT_INTERPROCESS);
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES,
                     Flags & ~allowed ? INVALID_VALUE : event_create(current_device(), timed, phEvent));
}

CUresult cuEventDestroy_v2(CUevent hEvent) {
  return DRIVER_CALL(NEEDS_CONTEXT | RELEASES, event_destroy(own_object(hEvent, EVENT)));
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, event_record(object_of(hEvent, EVENT), own_stream(hStream)));
}

CUresult cuEventQuery(CUevent hEvent) { return DRIVER_CALL(NEEDS_INIT, event_query(object_of(hEvent, EVENT))); }

CUresult cuEventSynchronize(CUevent hEvent) {
  return DRIVER_CALL(NEEDS_CONTEXT, event_synchronize(own_object(hEvent, EVENT)));
}

int elapsed_time(float *milliseconds, CUevent start, CUevent end) {
  return event_elapsed(own_object(start, EVENT), object_of(end, EVENT), milliseconds);
}

/* The only form before 12.8, and with the same arguments as the one that the header now prefers. */
#undef cuEventElapsedTime
__attribute__((visibility("default"))) __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
  return DRIVER_CALL(NEEDS_CONTEXT, elapsed_time(pMilliseconds, hStart, hEnd));
}
