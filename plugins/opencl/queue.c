/* A queue is an in-order command queue, with the history of its commands. */
#include "opencl.h"

#include <CL/cl_ext.h>
#include <stdlib.h>

/* Takes over one reference to `native`. */
static weir_status adopt(const opencl_device *device, cl_command_queue native, void **out_queue) {
  opencl_queue *self = malloc(sizeof *self);
  if (!self) {
    (void)driver.queue_release(native);
    return host->fail(WEIR_OUT_OF_MEMORY, "no host memory for a queue");
  }
  *self = (opencl_queue){.device = device, .native = native, .users = 1};
  pthread_mutex_init(&self->lock, NULL);
  *out_queue = self;
  return WEIR_OK;
}

weir_status opencl_queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  const opencl_device *self = opencl_of(device);
  cl_command_queue native = NULL;
  /* Profiling cannot be turned on later, when a timing event comes. */
  if (!self->has_priorities || priority == WEIR_PRIORITY_NORMAL) {
    TRY(CREATE(native, queue_create, self->context, self->id, CL_QUEUE_PROFILING_ENABLE));
  } else {
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PRIORITY_KHR,
                                        priority > 0 ? CL_QUEUE_PRIORITY_HIGH_KHR : CL_QUEUE_PRIORITY_LOW_KHR, 0};
    TRY(CREATE(native, queue_create_with, self->context, self->id, properties));
  }
  return adopt(self, native, out_queue);
}

weir_status opencl_queue_destroy(weir_plugin_device *device, void *queue) {
  (void)device;
  opencl_queue *self = queue;
  weir_status status = CALL(queue_release, self->native);
  history_release(self, NULL);
  return status;
}

weir_status opencl_queue_flush(weir_plugin_device *device, void *queue) {
  (void)device;
  const opencl_queue *self = queue;
  return opencl_accepted(self, driver.flush(self->native), flush_symbol);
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
  TRY(CALL(queue_retain, native));
  return adopt(opencl_of(device), native, out_queue);
}

weir_status opencl_queue_native(weir_plugin_device *device, void *queue, void **out_native) {
  (void)device;
  *out_native = ((opencl_queue *)queue)->native;
  return WEIR_OK;
}
