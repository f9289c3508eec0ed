/* A queue is a stream of the driver, and a marker is an event. */
#include "gpu/gpu.h"

static weir_status create_stream(const gpu_device *self, weir_priority priority, void **out_queue) {
  int mapped = priority > 0 ? self->greatest_priority : priority < 0 ? self->least_priority : 0;
  vendor_stream made = NULL;
  /* Non-blocking, or it would be ordered with whatever other libraries put on the default stream (S2). */
  TRY(CALL(stream_create, &made, VENDOR_STREAM_NON_BLOCKING, mapped));
  *out_queue = made;
  return WEIR_OK;
}

weir_status gpu_queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  RETURN_ON_DEVICE(device, create_stream(gpu_of(device), priority, out_queue));
}

weir_status gpu_queue_destroy(weir_plugin_device *device, void *queue) {
  RETURN_RELEASE(device, CALL(stream_destroy, queue));
}

weir_status gpu_queue_wrap(weir_plugin_device *device, void *native, void **out_queue) {
  *out_queue = native;
  RETURN_ON_DEVICE(device, vendor_check_stream(gpu_of(device)->context, native));
}

weir_status gpu_queue_wait(weir_plugin_device *device, void *queue, weir_plugin_device *owner, void *marker) {
  (void)owner;
  RETURN_ON_DEVICE(device, CALL(stream_wait, queue, marker, 0));
}

static weir_status readiness(int code, const char *call) {
  return code == VENDOR_NOT_READY ? WEIR_NOT_READY : driver_check(code, call);
}

weir_status gpu_queue_query(weir_plugin_device *device, void *queue) {
  RETURN_ON_DEVICE(device, readiness((int)BESIDE_ANY_CAPTURE(driver.stream_query(queue)), stream_query_symbol));
}

static weir_status record(vendor_stream stream, uint64_t flags, void **marker) {
  if (!*marker) {
    vendor_event made = NULL;
    TRY(CALL(event_create, &made, flags & WEIR_MARKER_TIMED ? 0 : VENDOR_EVENT_UNTIMED));
    *marker = made;
  }
  return CALL(event_record, *marker, stream);
}

weir_status gpu_marker_record(weir_plugin_device *device, void *queue, uint64_t flags, void **marker) {
  RETURN_ON_DEVICE(device, record(queue, flags, marker));
}

static weir_status outwait(weir_plugin_device *device, vendor_event event, weir_status failure) {
  uint64_t previous = 0;
  bool entered = gpu_enter_to_release(gpu_of(device), &previous);
  (void)BESIDE_ANY_CAPTURE(driver.event_sync(event));
  if (entered) vendor_leave(gpu_of(device)->context, previous);
  return failure;
}

/* An event knows its context, so asking needs none to be current. */
weir_status gpu_marker_query(weir_plugin_device *device, void *marker) {
  weir_status status = readiness((int)BESIDE_ANY_CAPTURE(driver.event_query(marker)), event_query_symbol);
  /* Only a fault stops the device. After any other error the work may go on, and must stop before it is reported. */
  return status == WEIR_OK || status == WEIR_NOT_READY || status == WEIR_DEVICE_LOST ? status
                                                                                     : outwait(device, marker, status);
}

weir_status gpu_marker_destroy(weir_plugin_device *device, void *marker) {
  RETURN_RELEASE(device, CALL(event_destroy, marker));
}

static weir_status elapsed(vendor_event start, vendor_event end, int64_t *out_ns) {
  float milliseconds = 0;
  TRY(CALL(event_elapsed, &milliseconds, start, end));
  *out_ns = (int64_t)((double)milliseconds * 1e6);
  return WEIR_OK;
}

weir_status gpu_marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  RETURN_ON_DEVICE(device, elapsed(start, end, out_ns));
}
