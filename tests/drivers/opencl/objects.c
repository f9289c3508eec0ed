/* Making contexts, queues and buffers. */
#include "layer.h"

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices, const cl_device_id *devices,
                           void (*pfn_notify)(const char *, const void *, size_t, void *), void *user_data,
                           cl_int *errcode_ret) {
  cl_int error = enter(CALL_clCreateContext);
  cl_context made =
      error ? NULL : real.clCreateContext(properties, num_devices, devices, pfn_notify, user_data, &error);
  return adopt(CONTEXT, made, NULL, NULL, error, errcode_ret);
}

static cl_command_queue adopt_queue(cl_command_queue made, cl_context context, cl_device_id device, cl_int error,
                                    cl_int *error_out) {
  cl_command_queue handle = adopt(QUEUE, made, context, NULL, error, error_out);
  if (!handle) return NULL;
  cl_command_queue_properties properties = 0;
  real.clGetCommandQueueInfo(made, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
  lock();
  object *queue = object_find(QUEUE, handle);
  queue->queue.device = device;
  queue->queue.in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  unlock();
  return handle;
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties properties,
                                      cl_int *errcode_ret) {
  cl_int error = enter(CALL_clCreateCommandQueue);
  cl_command_queue made =
      error ? NULL : real.clCreateCommandQueue(native_of(CONTEXT, context), device, properties, &error);
  return adopt_queue(made, context, device, error, errcode_ret);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties, cl_int *errcode_ret) {
  cl_int error = enter(CALL_clCreateCommandQueueWithProperties);
  cl_command_queue made =
      error ? NULL : real.clCreateCommandQueueWithProperties(native_of(CONTEXT, context), device, properties, &error);
  return adopt_queue(made, context, device, error, errcode_ret);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr, cl_int *errcode_ret) {
  cl_int error = enter(CALL_clCreateBuffer);
  cl_mem made = error ? NULL : real.clCreateBuffer(native_of(CONTEXT, context), flags, size, host_ptr, &error);
  cl_mem handle = adopt(BUFFER, made, context, NULL, error, errcode_ret);
  lock();
  if (handle && flags & CL_MEM_USE_HOST_PTR) object_find(BUFFER, handle)->host_memory = host_ptr;
  unlock();
  return handle;
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type buffer_create_type,
                         const void *buffer_create_info, cl_int *errcode_ret) {
  cl_int error = enter(CALL_clCreateSubBuffer);
  lock();
  object whole = *object_find(BUFFER, buffer);
  unlock();
  cl_mem made =
      error ? NULL : real.clCreateSubBuffer(whole.native, flags, buffer_create_type, buffer_create_info, &error);
  cl_mem handle = adopt(BUFFER, made, whole.context->handle, buffer, error, errcode_ret);
  lock();
  if (handle) object_find(BUFFER, handle)->host_memory = whole.host_memory;
  unlock();
  return handle;
}
