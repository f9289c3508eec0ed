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

/* One end of a copy of rows. A pitch of 0 stands for no gap. */
typedef struct rectangle {
  const size_t *origin;
  size_t row, slice;
} rectangle;

/* Fills in the pitches. The standard can be read to allow any large slice pitch, but AMD's driver wants whole rows. */
static bool is_valid(rectangle *self, const size_t *region) {
  if (!self->origin || !region || !region[0] || !region[1] || !region[2]) return false;
  if (!self->row) self->row = region[0];
  if (!self->slice) self->slice = self->row * region[1];
  return self->row >= region[0] && self->slice / self->row >= region[1] && self->slice % self->row == 0;
}

static cl_int check_host_rows(const command *next, rectangle in_buffer, rectangle on_host, const size_t *region,
                              const void *pointer) {
  if (!is_valid(&in_buffer, region) || !is_valid(&on_host, region)) return CL_INVALID_VALUE;
  const size_t *at = on_host.origin;
  svm_check_range(next->queue->context, pointer,
                  (at[2] + region[2] - 1) * on_host.slice + (at[1] + region[1] - 1) * on_host.row + at[0] + region[0]);
  return CL_SUCCESS;
}

cl_int clEnqueueReadBufferRect(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read,
                               const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                               size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                               size_t host_slice_pitch, void *ptr, WAITS_AND_EVENT) {
  BEGIN(clEnqueueReadBufferRect);
  error = check_host_rows(&next, (rectangle){buffer_origin, buffer_row_pitch, buffer_slice_pitch},
                          (rectangle){host_origin, host_row_pitch, host_slice_pitch}, region, ptr);
  if (error) return command_end(&next, error, CL_FALSE, NULL);
  error = real.clEnqueueReadBufferRect(next.native, native_buffer(buffer), CL_FALSE, buffer_origin, host_origin, region,
                                       buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch, ptr,
                                       NATIVE_EVENTS);
  note_buffer(&next, buffer);
  svm_note_use(&next, ptr);
  return command_end(&next, error, blocking_read, event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write,
                                const size_t *buffer_origin, const size_t *host_origin, const size_t *region,
                                size_t buffer_row_pitch, size_t buffer_slice_pitch, size_t host_row_pitch,
                                size_t host_slice_pitch, const void *ptr, WAITS_AND_EVENT) {
  BEGIN(clEnqueueWriteBufferRect);
  error = check_host_rows(&next, (rectangle){buffer_origin, buffer_row_pitch, buffer_slice_pitch},
                          (rectangle){host_origin, host_row_pitch, host_slice_pitch}, region, ptr);
  if (error) return command_end(&next, error, CL_FALSE, NULL);
  error = real.clEnqueueWriteBufferRect(next.native, native_buffer(buffer), CL_FALSE, buffer_origin, host_origin,
                                        region, buffer_row_pitch, buffer_slice_pitch, host_row_pitch, host_slice_pitch,
                                        ptr, NATIVE_EVENTS);
  note_buffer(&next, buffer);
  svm_note_use(&next, ptr);
  return command_end(&next, error, blocking_write, event);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                               const size_t *src_origin, const size_t *dst_origin, const size_t *region,
                               size_t src_row_pitch, size_t src_slice_pitch, size_t dst_row_pitch,
                               size_t dst_slice_pitch, WAITS_AND_EVENT) {
  BEGIN(clEnqueueCopyBufferRect);
  rectangle from = {src_origin, src_row_pitch, src_slice_pitch}, to = {dst_origin, dst_row_pitch, dst_slice_pitch};
  /* Within one buffer, the standard wants the same pitches at both ends. */
  if (!is_valid(&from, region) || !is_valid(&to, region) ||
      (src_buffer == dst_buffer && (from.row != to.row || from.slice != to.slice)))
    return command_end(&next, CL_INVALID_VALUE, CL_FALSE, NULL);
  error = real.clEnqueueCopyBufferRect(next.native, native_buffer(src_buffer), native_buffer(dst_buffer), src_origin,
                                       dst_origin, region, src_row_pitch, src_slice_pitch, dst_row_pitch,
                                       dst_slice_pitch, NATIVE_EVENTS);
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
