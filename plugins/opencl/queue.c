/* A queue is an in-order command queue, and a marker is the event of a marker command. */
#include "opencl.h"

#include <CL/cl_ext.h>

weir_status opencl_queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  const opencl_device *self = opencl_of(device);
  /* Profiling cannot be turned on later, when a timing event comes. */
  if (!self->has_priorities || priority == WEIR_PRIORITY_NORMAL) {
    return CREATE(*out_queue, queue_create, self->context, self->id, CL_QUEUE_PROFILING_ENABLE);
  }
  cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PRIORITY_KHR,
                                      priority > 0 ? CL_QUEUE_PRIORITY_HIGH_KHR : CL_QUEUE_PRIORITY_LOW_KHR, 0};
  return CREATE(*out_queue, queue_create_with, self->context, self->id, properties);
}

weir_status opencl_queue_destroy(weir_plugin_device *device, void *queue) {
  (void)device;
  return CALL(queue_release, queue);
}

weir_status opencl_queue_wrap(weir_plugin_device *device, void *native, void **out_queue) {
  cl_context context = NULL;
  cl_command_queue_properties properties = 0;
  if (!native) return host->fail(WEIR_UNSUPPORTED, "OpenCL has no default queue");
  TRY(CALL(queue_info, native, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL));
  TRY(CALL(queue_info, native, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
  if (context != opencl_of(device)->context) {
    return host->fail(WEIR_INVALID_ARGUMENT,
                      "the queue is of another context; make it in that of one of the device's streams");
  }
  if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    return host->fail(WEIR_INVALID_ARGUMENT, "the queue is out of order");
  *out_queue = native;
  return CALL(queue_retain, native);
}

weir_status opencl_queue_native(weir_plugin_device *device, void *queue, void **out_native) {
  (void)device;
  *out_native = queue;
  return WEIR_OK;
}

weir_status opencl_marker_record(weir_plugin_device *device, void *queue, uint64_t flags, void **marker) {
  (void)device, (void)flags;
  cl_event made = NULL;
  weir_status status = CALL(marker, queue, 0, NULL, &made);
  if (status != WEIR_OK) {
    (void)driver.finish(queue); /* nothing else could tell when the work has stopped */
    return status;
  }
  if (*marker) (void)driver.event_release(*marker);
  *marker = made;
  return CALL(flush, queue);
}

weir_status opencl_marker_query(weir_plugin_device *device, void *marker) {
  (void)device;
  cl_event event = marker;
  cl_int state = CL_COMPLETE;
  weir_status status = CALL(event_info, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
  if (status != WEIR_OK) {
    (void)driver.event_wait(1, &event); /* a failure is reported only once the work has stopped */
    return status;
  }
  if (state >= CL_COMPLETE) return state == CL_COMPLETE ? WEIR_OK : WEIR_NOT_READY;
  /* The specification leaves it to the driver whether the context is of any use after that. */
  return host->fail(WEIR_DEVICE_LOST, "a command ended with %s (%d)", opencl_code_name(state), state);
}

/* Polling would take a core from a driver that runs on the CPU. */
weir_status opencl_marker_wait(weir_plugin_device *device, void *marker) {
  (void)device;
  cl_event event = marker;
  (void)driver.event_wait(1, &event);
  return WEIR_OK;
}

weir_status opencl_marker_destroy(weir_plugin_device *device, void *marker) {
  (void)device;
  return CALL(event_release, marker);
}

/* It needs no flush of its own: it holds back later work only, which brings one. */
weir_status opencl_queue_wait(weir_plugin_device *device, void *queue, weir_plugin_device *owner, void *marker) {
  (void)device, (void)owner;
  cl_event event = marker;
  return CALL(barrier, queue, 1, &event, NULL);
}

weir_status opencl_marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  (void)device;
  cl_ulong from = 0;
  cl_ulong to = 0;
  TRY(CALL(event_time, start, CL_PROFILING_COMMAND_END, sizeof from, &from, NULL));
  TRY(CALL(event_time, end, CL_PROFILING_COMMAND_END, sizeof to, &to, NULL));
  *out_ns = (int64_t)(to - from);
  return WEIR_OK;
}
