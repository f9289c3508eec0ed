/* Tells a dead context from a command that merely failed. No code says which it is, and the specification leaves it to
 * the driver. So after a failure the device is given a tiny fill, on a queue that has no other work. */
#include "opencl.h"

weir_status opencl_probe_open(opencl_device *self) {
  TRY(CREATE(self->probe_queue, queue_create, self->context, self->id, 0));
  return CREATE(self->probe_buffer, buffer_create, self->context, CL_MEM_READ_WRITE, sizeof(cl_uint), NULL);
}

void opencl_probe_close(const opencl_device *self) {
  if (self->probe_buffer) (void)driver.buffer_release(self->probe_buffer);
  if (self->probe_queue) (void)driver.queue_release(self->probe_queue);
}

cl_int opencl_probe(const opencl_device *self, cl_event *out_event) {
  static const cl_uint zero;
  cl_int code =
      driver.buffer_fill(self->probe_queue, self->probe_buffer, &zero, sizeof zero, 0, sizeof zero, 0, NULL, out_event);
  if (code != CL_SUCCESS) return code;
  code = driver.flush(self->probe_queue);
  if (code != CL_SUCCESS && out_event) {
    (void)driver.event_release(*out_event); /* it might never end */
    *out_event = NULL;
  }
  return code;
}

/* A device that is only full may refuse even the probe. */
bool opencl_means_loss(cl_int code) {
  return code != CL_SUCCESS && code != CL_MEM_OBJECT_ALLOCATION_FAILURE && code != CL_OUT_OF_HOST_MEMORY;
}

weir_status opencl_refused(const opencl_device *self, cl_int code, const char *call) {
  weir_status status = driver_check(code, call);
  return opencl_means_loss(opencl_probe(self, NULL)) ? host->fail(WEIR_DEVICE_LOST, "%s", host->last_error()) : status;
}
