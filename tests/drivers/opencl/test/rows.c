/* Copies of rows, and fills with long patterns. */
#include "fixture.h"

static const size_t zero[3];

static cl_mem buffer_with(const char *text) {
  return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, strlen(text), (void *)text, NULL);
}

TEST(rows_are_written_copied_and_read_once_flushed) {
  set_up(NULL);
  cl_mem first = buffer_with("........"), second = buffer_with("........");
  const size_t region[] = {2, 2, 1};
  char seen[] = "-------";
  cl_event event;
  SUCCEEDS(clEnqueueWriteBufferRect(queue, first, CL_FALSE, zero, zero, region, 3, 0, 0, 0, "abcd", 0, NULL, NULL));
  SUCCEEDS(clEnqueueCopyBufferRect(queue, first, second, zero, zero, region, 3, 0, 6, 0, 0, NULL, NULL));
  SUCCEEDS(clEnqueueReadBufferRect(queue, second, CL_FALSE, zero, zero, region, 6, 0, 5, 0, seen, 0, NULL, &event));
  SUCCEEDS(clFinish(other_queue));
  EXPECT_EQUAL(CL_QUEUED, status_of(event));
  SUCCEEDS(clWaitForEvents(1, &event));
  EXPECT_CONTAINS(seen, "ab---cd");
}

TEST(pitches_that_some_driver_refuses_are_refused) {
  set_up(NULL);
  cl_mem memory = clCreateBuffer(context, CL_MEM_READ_WRITE, 256, NULL, NULL);
  const size_t region[] = {2, 2, 2}, far[] = {128, 0, 0};
  char host[64] = "";
  EXPECT_EQUAL(CL_INVALID_VALUE,
               clEnqueueReadBufferRect(queue, memory, CL_TRUE, zero, zero, region, 4, 9, 0, 0, host, 0, NULL, NULL));
  EXPECT_EQUAL(CL_INVALID_VALUE,
               clEnqueueWriteBufferRect(queue, memory, CL_TRUE, zero, zero, region, 0, 0, 4, 4, host, 0, NULL, NULL));
  EXPECT_EQUAL(CL_INVALID_VALUE,
               clEnqueueCopyBufferRect(queue, memory, memory, zero, far, region, 4, 8, 4, 12, 0, NULL, NULL));
  SUCCEEDS(clEnqueueCopyBufferRect(queue, memory, memory, zero, far, region, 4, 8, 4, 0, 0, NULL, NULL));
  SUCCEEDS(clFinish(queue));
}

TEST(a_pattern_of_16_bytes_must_be_aligned) {
  set_up(NULL);
  const char *pattern = "0123456789abcdef";
  cl_mem memory = buffer_with("................................");
  char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 32, 0), seen[33] = "";
  EXPECT_EQUAL(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, memory, pattern, 16, 8, 16, 0, NULL, NULL));
  EXPECT_EQUAL(CL_INVALID_VALUE, clEnqueueSVMMemFill(queue, shared + 8, pattern, 16, 16, 0, NULL, NULL));
  SUCCEEDS(clEnqueueFillBuffer(queue, memory, pattern, 16, 16, 16, 0, NULL, NULL));
  SUCCEEDS(clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, 32, seen, 0, NULL, NULL));
  EXPECT_CONTAINS(seen, "................0123456789abcdef");
}
