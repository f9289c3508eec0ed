/* A queue is a stream of the driver, and a marker is an event. */
#include <stdlib.h>

#include "gpu/gpu.h"

static weir_status queue_on(vendor_stream stream, void **out_queue) {
  gpu_queue *self = malloc(sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no host memory for a queue");
  self->stream = stream;
  weir_status status = gpu_event_list_create(&self->events);
  if (status == WEIR_OK) {
    *out_queue = self;
  } else {
    free(self);
  }
  return status;
}

static weir_status create_queue(const gpu_device *self, weir_priority priority, void **out_queue) {
  int mapped = priority > 0 ? self->greatest_priority : priority < 0 ? self->least_priority : 0;
  vendor_stream made = NULL;
  /* Non-blocking, or it would be ordered with whatever other libraries put on the default stream (S2). */
  TRY(CALL(stream_create, &made, VENDOR_STREAM_NON_BLOCKING, mapped));
  weir_status status = queue_on(made, out_queue);
  if (status != WEIR_OK) ATTEMPT(stream_destroy, made);
  return status;
}

weir_status gpu_queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  RETURN_ON_DEVICE(device, create_queue(gpu_of(device), priority, out_queue));
}

static weir_status end_queue(gpu_queue *self, bool owns_stream) {
  vendor_stream stream = self->stream;
  gpu_event_list_close(self->events);
  free(self);
  return owns_stream ? CALL(stream_destroy, stream) : WEIR_OK;
}

weir_status gpu_queue_destroy(weir_plugin_device *device, void *queue) {
  RETURN_RELEASE(device, end_queue(queue, true));
}

static weir_status wrap_stream(const gpu_device *self, vendor_stream stream, void **out_queue) {
  TRY(vendor_check_stream(self->context, stream));
  return queue_on(stream, out_queue);
}

weir_status gpu_queue_wrap(weir_plugin_device *device, void *native, void **out_queue) {
  RETURN_ON_DEVICE(device, wrap_stream(gpu_of(device), native, out_queue));
}

weir_status gpu_queue_unwrap(weir_plugin_device *device, void *queue) {
  RETURN_RELEASE(device, end_queue(queue, false));
}

weir_status gpu_queue_native(weir_plugin_device *device, void *queue, void **out_native) {
  (void)device;
  *out_native = gpu_stream_of(queue);
  return WEIR_OK;
}

static weir_status readiness(int code, const char *call) {
  return code == VENDOR_NOT_READY ? WEIR_NOT_READY : driver_check(code, call);
}

static weir_status query_stream(vendor_stream stream) {
  return readiness(BESIDE_ANY_CAPTURE(ATTEMPT(stream_query, stream)), stream_query_symbol);
}

/* A wait for an event of a lost peer gives the peer's error. Its work has stopped, and this device may well go on. */
static weir_status hold_back(vendor_stream stream, gpu_event *event, bool is_peers) {
  weir_status status = driver_check(gpu_event_hold_back(event, stream), stream_wait_symbol);
  if (status != WEIR_DEVICE_LOST || !is_peers) return status;
  status = query_stream(stream);
  return status == WEIR_NOT_READY ? WEIR_OK : status;
}

weir_status gpu_queue_wait(weir_plugin_device *device, void *queue, weir_plugin_device *owner, void *marker) {
  RETURN_ON_DEVICE(device, hold_back(gpu_stream_of(queue), marker, owner != device));
}

weir_status gpu_queue_query(weir_plugin_device *device, void *queue) {
  RETURN_ON_DEVICE(device, query_stream(gpu_stream_of(queue)));
}

static weir_status destroy_marker(gpu_event *self) {
  weir_status status = gpu_event_destroy(self);
  free(self);
  return status;
}

/* Makes `*marker` a new one, in place of any that it was. */
static weir_status renew_marker(uint64_t flags, bool sleeps, void **marker) {
  vendor_event handle = NULL;
  TRY(CALL(event_create, &handle,
           (flags & WEIR_MARKER_TIMED ? 0 : VENDOR_EVENT_UNTIMED) | (sleeps ? VENDOR_EVENT_SLEEPS : 0)));
  gpu_event *made = malloc(sizeof *made);
  if (!made) {
    ATTEMPT(event_destroy, handle);
    return host->fail(WEIR_OUT_OF_MEMORY, "no host memory for a marker");
  }
  *made = (gpu_event){.handle = handle, .sleeps = sleeps};
  if (*marker) (void)destroy_marker(*marker);
  *marker = made;
  return WEIR_OK;
}

static weir_status record(gpu_device *device, const gpu_queue *queue, uint64_t flags, void **marker) {
  const gpu_event *old = *marker;
  /* Only an event that was made for it can be waited for asleep. */
  bool sleeps = !VENDOR_EVENT_SYNC_BLOCKS_OTHERS && atomic_load_explicit(&device->waits_sleep, memory_order_relaxed);
  if (!old || old->sleeps != sleeps) TRY(renew_marker(flags, sleeps, marker));
  return gpu_event_record(*marker, queue->stream, queue->events);
}

weir_status gpu_marker_record(weir_plugin_device *device, void *queue, uint64_t flags, void **marker) {
  RETURN_ON_DEVICE(device, record(gpu_of(device), queue, flags, marker));
}

static weir_status outwait(weir_plugin_device *device, gpu_event *event, weir_status failure) {
  RETURN_RELEASE(device, (gpu_event_sync(event), failure));
}

weir_status gpu_marker_query(weir_plugin_device *device, void *marker) {
  weir_status status = readiness(gpu_event_query(marker), event_query_symbol);
  /* Only a fault stops the device. After any other error the work may go on, and must stop before it is reported. */
  return status == WEIR_OK || status == WEIR_NOT_READY || status == WEIR_DEVICE_LOST ? status
                                                                                     : outwait(device, marker, status);
}

weir_status gpu_marker_destroy(weir_plugin_device *device, void *marker) {
  RETURN_RELEASE(device, destroy_marker(marker));
}

static weir_status elapsed(const gpu_event *start, const gpu_event *end, int64_t *out_ns) {
  float milliseconds = 0;
  /* Given one event twice, HIP reads its stream. */
  if (start != end) TRY(CALL(event_elapsed, &milliseconds, start->handle, end->handle));
  *out_ns = (int64_t)((double)milliseconds * 1e6);
  return WEIR_OK;
}

weir_status gpu_marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  RETURN_ON_DEVICE(device, elapsed(start, end, out_ns));
}
