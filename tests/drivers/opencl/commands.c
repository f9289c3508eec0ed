/* Copies, fills, markers and barriers. */
#include "layer.h"

#define WAITS_AND_EVENT cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event
#define BEGIN(name)                                                                                  \
  command next;                                                                                      \
  cl_int error = enter(CALL_##name);                                                                 \
  if (!error) error = command_begin(&next, command_queue, num_events_in_wait_list, event_wait_list); \
  if (error) return error
#define NATIVE_EVENTS num_events_in_wait_list, next.waits, &next.done

static cl_mem native_buffer(cl_mem buffer) { return object_find(BUFFER, buffer)->native; }

/* A buffer may lie over SVM. */
static void note_buffer(const command *next, cl_mem buffer) {
  svm_note_use(next, object_find(BUFFER, buffer)->host_memory);
}

cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read, size_t offset,
                           size_t size, void *ptr, WAITS_AND_EVENT) {
  BEGIN(clEnqueueReadBuffer);
  error = real.clEnqueueReadBuffer(next.native, native_buffer(buffer), CL_FALSE, offset, size, ptr, NATIVE_EVENTS);
  note_buffer(&next, buffer);
  svm_note_use(&next, ptr);
  return command_end(&next, error, blocking_read, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write, size_t offset,
                            size_t size, const void *ptr, WAITS_AND_EVENT) {
  BEGIN(clEnqueueWriteBuffer);
  error = real.clEnqueueWriteBuffer(next.native, native_buffer(buffer), CL_FALSE, offset, size, ptr, NATIVE_EVENTS);
  note_buffer(&next, buffer);
  svm_note_use(&next, ptr);
  return command_end(&next, error, blocking_write, event);
}

cl_int clEnqueueCopyBuffer(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer, size_t src_offset,
                           size_t dst_offset, size_t size, WAITS_AND_EVENT) {
  BEGIN(clEnqueueCopyBuffer);
  error = real.clEnqueueCopyBuffer(next.native, native_buffer(src_buffer), native_buffer(dst_buffer), src_offset,
                                   dst_offset, size, NATIVE_EVENTS);
  note_buffer(&next, src_buffer);
  note_buffer(&next, dst_buffer);
  return command_end(&next, error, CL_FALSE, event);
}

cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, WAITS_AND_EVENT) {
  BEGIN(clEnqueueFillBuffer);
  error =
      real.clEnqueueFillBuffer(next.native, native_buffer(buffer), pattern, pattern_size, offset, size, NATIVE_EVENTS);
  note_buffer(&next, buffer);
  return command_end(&next, error, CL_FALSE, event);
}

cl_int clEnqueueSVMMemcpy(cl_command_queue command_queue, cl_bool blocking_copy, void *dst_ptr, const void *src_ptr,
                          size_t size, WAITS_AND_EVENT) {
  BEGIN(clEnqueueSVMMemcpy);
  svm_check_range(next.queue->context, dst_ptr, size);
  svm_check_range(next.queue->context, src_ptr, size);
  error = real.clEnqueueSVMMemcpy(next.native, CL_FALSE, dst_ptr, src_ptr, size, NATIVE_EVENTS);
  svm_note_use(&next, dst_ptr);
  svm_note_use(&next, src_ptr);
  return command_end(&next, error, blocking_copy, event);
}

cl_int clEnqueueSVMMemFill(cl_command_queue command_queue, void *svm_ptr, const void *pattern, size_t pattern_size,
                           size_t size, WAITS_AND_EVENT) {
  BEGIN(clEnqueueSVMMemFill);
  svm_check_range(next.queue->context, svm_ptr, size);
  error = real.clEnqueueSVMMemFill(next.native, svm_ptr, pattern, pattern_size, size, NATIVE_EVENTS);
  svm_note_use(&next, svm_ptr);
  return command_end(&next, error, CL_FALSE, event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue command_queue, WAITS_AND_EVENT) {
  BEGIN(clEnqueueMarkerWithWaitList);
  return command_end(&next, real.clEnqueueMarkerWithWaitList(next.native, NATIVE_EVENTS), CL_FALSE, event);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue command_queue, WAITS_AND_EVENT) {
  BEGIN(clEnqueueBarrierWithWaitList);
  return command_end(&next, real.clEnqueueBarrierWithWaitList(next.native, NATIVE_EVENTS), CL_FALSE, event);
}
