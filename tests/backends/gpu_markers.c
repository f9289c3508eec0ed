/* How cuda and hip learn that work is done. */
#include <cuda.h>
#include <hip/hip_runtime_api.h>

#include "backends/backend.h"

static void stop_in_driver(hipStream_t stream, hipError_t status, void *at) {
  (void)stream, (void)status;
  stop_at_gate(at);
}

TEST_ROWS(P6_events_outlive_a_wrapped_hip_stream_that_its_owner_destroys, 3) {
  hipStream_t own;
  weir_stream wrapper;
  weir_event before, after;
  gate pause;
  int64_t elapsed = 0;
  driver stand_in = use_driver(HIP_5 + row);
  weir_device device = select_device("hip");
  weir_stream reader = new_stream(device);
  weir_buffer buffer = new_buffer(device, 4);
  gate_init(&pause);
  OK(weir_event_create(WEIR_EVENT_TIMING, &before) || weir_event_create(WEIR_EVENT_TIMING, &after));
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipStreamCreate)(&own));
  OK(weir_stream_wrap(device, own, NULL, &wrapper));
  OK(weir_event_record(before, wrapper));
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipStreamAddCallback)(own, stop_in_driver, &pause, 0));
  OK(weir_fill(wrapper, buffer, 0, 4, "ab", 2));
  OK(weir_event_record(after, wrapper));
  gate_await_arrival(&pause);

  OK(weir_stream_destroy(wrapper));
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_query(after));
  gate_let_one_pass(&pause);
  EXPECT_EQUAL(0, VENDOR(&stand_in, hipStreamDestroy)(own));
  OK(weir_stream_wait_event(reader, after));
  expect_holds(reader, buffer, "abab", 4);
  OK(weir_event_elapsed(before, after, &elapsed));
  EXPECT(elapsed > 0, "the second event was not after the first");
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(0, stand_in.live_objects());
}

static void pause_in_driver(void *at) { stop_at_gate(at); }

static driver cuda;
static gate paused;

static void *resume_once_a_thread_sleeps(void *unused) {
  EXPECT_EVENTUALLY(cuda.calls_of("cuEventSynchronize"), "no thread came to sleep in the driver");
  gate_let_one_pass(&paused);
  return unused;
}

/* A thread that spins asks for the context's flags once a millisecond, and no other does. */
static void *resume_once_a_thread_has_spun(void *unused) {
  uint64_t before = cuda.calls_of("cuCtxGetFlags");
  EXPECT_EVENTUALLY(cuda.calls_of("cuCtxGetFlags") > before + 3, "no thread came to spin");
  gate_let_one_pass(&paused);
  return unused;
}

static weir_stream paused_stream(void) {
  void *native = NULL;
  weir_device device = select_device("cuda");
  weir_stream stream = new_stream(device);
  gate_init(&paused);
  OK(weir_device_push(device));
  OK(weir_stream_native(stream, &native));
  EXPECT_EQUAL(0, VENDOR(&cuda, cuLaunchHostFunc)(native, pause_in_driver, &paused));
  gate_await_arrival(&paused);
  return stream;
}

static void sync_paused_stream(void *(*resume)(void *), uint64_t timeout) {
  weir_stream stream = paused_stream();
  pthread_t resumer = start_thread(resume, NULL);
  OK(weir_stream_sync(stream, timeout));
  pthread_join(resumer, NULL);
}

TEST_ROWS(S3_cuda_sync_spins_where_the_drivers_own_does, 2) {
  cuda = use_driver(CUDA_13);
  sync_paused_stream(resume_once_a_thread_has_spun, row ? PATIENCE : WEIR_FOREVER);
  EXPECT_EQUAL(0, cuda.calls_of("cuEventSynchronize"));
}

TEST(S3_cuda_sync_sleeps_once_the_program_has_asked_for_that) {
  cuda = use_driver(CUDA_13);
  EXPECT_EQUAL(0, VENDOR(&cuda, cuInit)(0));
  EXPECT_EQUAL(0, VENDOR(&cuda, cuDevicePrimaryCtxSetFlags)(0, CU_CTX_SCHED_BLOCKING_SYNC));
  sync_paused_stream(resume_once_a_thread_sleeps, WEIR_FOREVER);
}

static void *resume_once_a_call_has_failed(void *unused) {
  EXPECT_EVENTUALLY(cuda.failed_call(), "no call came to fail");
  gate_let_one_pass(&paused);
  return unused;
}

/* A sync asks about its marker once, and the second question is the first of its wait. */
TEST_ROWS(P8_event_query_that_fails_is_reported_from_a_wait_too, 2) {
  cuda = use_driver(CUDA_13);
  weir_event event = new_event();
  OK(weir_event_record(event, paused_stream()));
  cuda.fail_call(cuda.calls() + 1 + row);
  pthread_t resumer = start_thread(resume_once_a_call_has_failed, NULL);
  EXPECT_STATUS(WEIR_FAILED, weir_event_sync(event, PATIENCE));
  EXPECT_MESSAGE("cuEventQuery returned CUDA_ERROR_OPERATING_SYSTEM");
  pthread_join(resumer, NULL);
}
