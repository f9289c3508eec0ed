/* Weir beside a program that calls the driver itself. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <hip/hip_runtime_api.h>

#include "backends/backend.h"

static driver stand_in;

static weir_status set_ones(void *stream, void *address) {
  return VENDOR(&stand_in, cuMemsetD8Async)((CUdeviceptr)address, 1, 4, stream) == CUDA_SUCCESS ? WEIR_OK : WEIR_FAILED;
}

TEST(S5_cuda_shares_the_primary_context_and_leaves_the_current_one) {
  CUcontext first, second, current;
  CUstream own;
  CUdeviceptr memory;
  stand_in = use_driver(CUDA_13);
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuInit)(0));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuDevicePrimaryCtxRetain)(&first, 0));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuDevicePrimaryCtxRetain)(&second, 1));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuCtxSetCurrent)(first));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuStreamCreate)(&own, 0));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuMemAlloc)(&memory, 8));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuMemsetD8Async)(memory, 7, 8, own));
  EXPECT_EQUAL(0, VENDOR(&stand_in, cuCtxSetCurrent)(second));

  weir_device device = select_device("cuda:0");
  weir_stream wrapped, legacy;
  weir_buffer buffer;
  void *address = (void *)memory;  // NOLINT(performance-no-int-to-ptr)
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_wrap(select_device("cuda:1"), own, NULL, &wrapped));
  OK(weir_stream_wrap(device, own, NULL, &wrapped));
  OK(weir_stream_wrap(device, NULL, NULL, &legacy));
  OK(weir_buffer_wrap(device, WEIR_MEMORY_DEVICE, address, 8, NULL, NULL, &buffer));
  OK(weir_stream_submit(wrapped, &(weir_task){.size = sizeof(weir_task), .native_fn = set_ones, .arg = address}));
  OK(weir_stream_wait_stream(legacy, wrapped));
  expect_holds(legacy, buffer, "\1\1\1\1\7\7\7\7", 8);
  OK(weir_shutdown(PATIENCE));

  EXPECT_EQUAL(0, VENDOR(&stand_in, cuCtxGetCurrent)(&current));
  EXPECT(current == second, "the thread's context was changed");
  EXPECT_EQUAL(4, stand_in.live_objects());
}

TEST(S5_hip_leaves_the_current_device) {
  int current = 0;
  stand_in = use_driver(HIP_6);
  weir_device device = select_device("hip:0");
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipSetDevice)(1));
  expect_works(device);
  OK(weir_device_push(device));
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipGetDevice)(&current));
  EXPECT_EQUAL(0, current);
  OK(weir_device_pop(device));
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipGetDevice)(&current));
  EXPECT_EQUAL(1, current);
}

TEST(S7_cuda_streams_are_non_blocking_and_take_their_priority) {
  int priorities[3];
  stand_in = use_driver(CUDA_12);
  weir_device device = select_device("cuda");
  OK(weir_device_push(device));
  for (int i = 0; i < 3; i++) {
    weir_stream stream;
    void *native = NULL;
    unsigned flags = 0;
    OK(weir_stream_create(device, &(weir_stream_desc){.size = sizeof(weir_stream_desc), .priority = i - 1}, &stream));
    OK(weir_stream_native(stream, &native));
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuStreamGetFlags)(native, &flags));
    EXPECT_EQUAL(CU_STREAM_NON_BLOCKING, flags);
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuStreamGetPriority)(native, &priorities[i]));
  }
  EXPECT(priorities[0] >= priorities[1] && priorities[1] > priorities[2], "a lower number is more urgent");
}

TEST(S5_opencl_wraps_a_queue_of_its_context_only) {
  cl_context context;
  cl_device_id id;
  void *native = NULL;
  weir_stream wrapped;
  stand_in = use_driver(OPENCL);
  weir_device device = select_device("opencl");
  OK(weir_stream_native(new_stream(device), &native));
  EXPECT_EQUAL(0,
               VENDOR(&stand_in, clGetCommandQueueInfo)(native, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL));
  EXPECT_EQUAL(0, VENDOR(&stand_in, clGetCommandQueueInfo)(native, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL));
  cl_context other = VENDOR(&stand_in, clCreateContext)(NULL, 1, &id, NULL, NULL, NULL);
  cl_command_queue foreign = VENDOR(&stand_in, clCreateCommandQueue)(other, id, 0, NULL);
  cl_command_queue own = VENDOR(&stand_in, clCreateCommandQueue)(context, id, 0, NULL);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_wrap(device, foreign, NULL, &wrapped));
  OK(weir_stream_wrap(device, own, NULL, &wrapped));
  weir_buffer buffer = new_buffer(device, 4);
  OK(weir_fill(wrapped, buffer, 0, 4, "ab", 2));
  expect_holds(wrapped, buffer, "abab", 4);
  OK(weir_stream_destroy(wrapped));
  EXPECT_EQUAL(0, VENDOR(&stand_in, clReleaseCommandQueue)(own));
  EXPECT_EQUAL(0, VENDOR(&stand_in, clReleaseCommandQueue)(foreign));
  EXPECT_EQUAL(0, VENDOR(&stand_in, clReleaseContext)(other));
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(0, stand_in.live_objects());
}

TEST_ROWS(M1_each_wrap_pins_afresh_and_an_overlapping_one_still_works, GPU_DRIVERS) {
  static char memory[4096];
  weir_buffer whole, inside;
  stand_in = use_driver(row);
  weir_device device = select_device(stand_in.backend);
  weir_stream stream = new_stream(device);
  weir_buffer source = new_buffer(device, 8);
  OK(weir_fill(stream, source, 0, 8, "abcdefgh", 8));
  for (int round = 1; round <= 50; round++) {
    OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, memory, 2048, NULL, NULL, &whole));
    EXPECT_EQUAL(round, stand_in.calls_of(row < HIP_5 ? "cuMemHostRegister_v2" : "hipHostRegister"));
    if (round < 50) OK(weir_buffer_release(whole));
  }
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, memory + 2044, 8, NULL, NULL, &inside));
  OK(weir_copy(stream, whole, 100, source, 0, 8));
  OK(weir_copy(stream, inside, 0, source, 0, 8));
  OK(weir_shutdown(PATIENCE));
  ck_assert_str_eq(memory + 100, "abcdefgh");
  ck_assert_str_eq(memory + 2044, "abcdefgh");
  EXPECT_EQUAL(0, stand_in.live_objects());
}
