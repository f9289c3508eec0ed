/* Late work, the modes and the controls, as a correct program meets them. */
#include <unistd.h>

#include "fixture.h"

enum { BY_FLUSH, BY_FINISH, BY_WAIT, BY_BLOCKING_READ, BY_RELEASE, WAYS_TO_FLUSH };

TEST_ROWS(work_starts_only_when_flushed, WAYS_TO_FLUSH) {
  set_up(NULL);
  int value = 0, other = 0;
  cl_event event;
  SUCCEEDS(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof value, &value, 0, NULL, &event));
  SUCCEEDS(clFinish(other_queue));
  for (int i = 0; i < 10; i++, usleep(2000)) EXPECT_EQUAL(CL_QUEUED, status_of(event));
  EXPECT_EQUAL(0, value);
  SUCCEEDS(clRetainCommandQueue(queue));
  if (row == BY_FLUSH) SUCCEEDS(clFlush(queue));
  if (row == BY_FINISH) SUCCEEDS(clFinish(queue));
  if (row == BY_WAIT) SUCCEEDS(clWaitForEvents(1, &event));
  if (row == BY_BLOCKING_READ) SUCCEEDS(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 1, &other, 0, NULL, NULL));
  if (row == BY_RELEASE) SUCCEEDS(clReleaseCommandQueue(queue));
  while (status_of(event) != CL_COMPLETE) usleep(100);
  EXPECT_EQUAL(7, value);
  if (row != BY_RELEASE) SUCCEEDS(clReleaseCommandQueue(queue));
  SUCCEEDS(clReleaseEvent(event));
  tear_down();
}

TEST(a_correct_program_runs) {
  set_up(NULL);
  cl_kernel kernel = build_kernel(NULL);
  int *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof(int), 0), value = 0;
  SUCCEEDS(launch(kernel));
  SUCCEEDS(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof value, memory, 0, NULL, NULL));
  SUCCEEDS(clReleaseKernel(kernel));
  cl_event event = mark(queue);
  SUCCEEDS(clFlush(queue));
  SUCCEEDS(clEnqueueSVMMemcpy(other_queue, CL_TRUE, &value, memory, sizeof value, 1, &event, NULL));
  EXPECT_EQUAL(42, value);
  void *relative;
  SUCCEEDS(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof relative, &relative, NULL));
  EXPECT(relative == queue, "the event names another queue");
  SUCCEEDS(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof relative, &relative, NULL));
  EXPECT(relative == context, "the queue names another context");
  clSVMFree(context, memory);
  SUCCEEDS(clReleaseEvent(event));
  tear_down();
}

TEST_ROWS(arguments_are_described_only_on_request, 2) {
  set_up(NULL);
  char name[16];
  cl_kernel kernel = build_kernel(row ? "-cl-kernel-arg-info" : NULL);
  EXPECT_EQUAL(row ? CL_SUCCESS : CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
               clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL));
}

TEST(version_1_2_lacks_later_queries) {
  set_up("STANDIN_OPENCL_1_2");
  char text[256];
  SUCCEEDS(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof text, text, NULL));
  EXPECT_CONTAINS(text, "OpenCL 1.2 ");
  SUCCEEDS(clGetDeviceInfo(devices[0], CL_DEVICE_VERSION, sizeof text, text, NULL));
  EXPECT_CONTAINS(text, "OpenCL 1.2 ");
  EXPECT_EQUAL(CL_INVALID_VALUE, clGetDeviceInfo(devices[0], CL_DEVICE_SVM_CAPABILITIES, sizeof text, text, NULL));
}

TEST(coarse_mode_has_no_fine_grain) {
  set_up("STANDIN_OPENCL_COARSE");
  cl_device_svm_capabilities abilities;
  SUCCEEDS(clGetDeviceInfo(devices[0], CL_DEVICE_SVM_CAPABILITIES, sizeof abilities, &abilities, NULL));
  EXPECT_EQUAL(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, abilities);
  EXPECT(!clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0), "fine grain was allowed");
  EXPECT(clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0), "coarse grain was refused");
}

TEST(gpu_mode_has_only_gpus) {
  set_up("STANDIN_OPENCL_GPU");
  cl_device_type type;
  SUCCEEDS(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 2, devices, NULL));
  SUCCEEDS(clGetDeviceInfo(devices[1], CL_DEVICE_TYPE, sizeof type, &type, NULL));
  EXPECT_EQUAL(CL_DEVICE_TYPE_GPU, type);
  EXPECT_EQUAL(CL_DEVICE_NOT_FOUND, clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 2, devices, NULL));
}

TEST(the_chosen_call_fails_once) {
  set_up(NULL);
  standin_fail_call(standin_calls() + 2);
  cl_event event = mark(queue);
  clSVMFree(context, NULL);
  EXPECT(!standin_failed_call(), "a call failed early");
  EXPECT_EQUAL(CL_OUT_OF_RESOURCES, clFlush(queue));
  EXPECT_CONTAINS(standin_failed_call(), "clFlush");
  EXPECT_CONTAINS(standin_failed_error(), "CL_OUT_OF_RESOURCES");
  EXPECT_EQUAL(CL_QUEUED, status_of(event));
  SUCCEEDS(clFlush(queue));
  EXPECT_EQUAL(2, standin_calls_of("clFlush"));
  SUCCEEDS(clWaitForEvents(1, &event));

  standin_fail_call(standin_calls() + 1);
  EXPECT(!clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0), "the allocation did not fail");
  EXPECT_EQUAL(0, strlen(standin_failed_error()));
  standin_fail_call(standin_calls() + 1);
  EXPECT_EQUAL(CL_OUT_OF_RESOURCES, clReleaseEvent(event));
  tear_down();
}

TEST(a_lost_device_fails_what_was_not_seen_complete) {
  set_up(NULL);
  cl_event implied = mark(queue), seen = mark(queue), unseen = mark(queue);
  standin_lose_device(1);
  SUCCEEDS(clWaitForEvents(1, &seen));
  cl_event unflushed = mark(queue);
  standin_lose_device(0);
  EXPECT_EQUAL(CL_OUT_OF_RESOURCES, clEnqueueMarkerWithWaitList(other_queue, 0, NULL, NULL));
  EXPECT_EQUAL(CL_QUEUED, status_of(unflushed));
  EXPECT_EQUAL(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &unflushed));
  SUCCEEDS(clFinish(queue));
  EXPECT(status_of(unseen) < 0 && status_of(unflushed) < 0, "a command outlived its device");
  EXPECT(status_of(implied) == CL_COMPLETE && status_of(seen) == CL_COMPLETE, "a finished command failed afterwards");
  cl_ulong time;
  SUCCEEDS(clGetEventProfilingInfo(seen, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
  EXPECT_EQUAL(CL_PROFILING_INFO_NOT_AVAILABLE,
               clGetEventProfilingInfo(unseen, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
}

TEST(a_failed_command_takes_along_only_what_depends_on_it_by_then) {
  set_up(NULL);
  cl_event waiting;
  standin_pause_command("clEnqueueMarkerWithWaitList");
  cl_event ahead = mark(other_queue);
  standin_pause_command("clEnqueueMarkerWithWaitList");
  standin_fail_command("clEnqueueMarkerWithWaitList", CL_OUT_OF_RESOURCES);
  cl_event failed = mark(queue), behind = mark(queue);
  SUCCEEDS(clFlush(queue));
  SUCCEEDS(clEnqueueBarrierWithWaitList(other_queue, 1, &behind, &waiting));
  SUCCEEDS(clFlush(other_queue));
  EXPECT(status_of(failed) > CL_COMPLETE && status_of(waiting) > CL_COMPLETE, "a paused command ended");
  standin_resume();
  SUCCEEDS(clFinish(queue));
  EXPECT_EQUAL(CL_OUT_OF_RESOURCES, status_of(failed));
  EXPECT_EQUAL(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, status_of(behind));
  EXPECT_EQUAL(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, clWaitForEvents(1, &waiting));
  EXPECT(status_of(ahead) > CL_COMPLETE, "the command ahead of the wait ended");
  SUCCEEDS(clWaitForEvents(1, &(cl_event){mark(queue)}));
  standin_resume();
  SUCCEEDS(clWaitForEvents(1, &ahead));
}
