/* The cpu plugin's fault hook. */
#include "harness/test.h"
#include "harness/work.h"

static weir_status fail_next(weir_device device, weir_fault fault) {
  const void *table = NULL;
  struct weir_plugin_device *inner = NULL;
  OK(weir_device_get_extension(device, WEIR_FAULT_EXTENSION, 1, &table, &inner));
  return ((const weir_fault_extension *)table)->fail_next(inner, fault);
}

static weir_status do_nothing(const weir_cpu_work *work) {
  (void)work;
  return WEIR_OK;
}

TEST_ROWS(P16_cpu_fails_the_next_work_and_goes_on, 3) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 64);
  EXPECT_STATUS(WEIR_UNSUPPORTED, fail_next(device, 3));
  OK(fail_next(device, WEIR_FAULT_OPERATION));
  if (row == 0) OK(weir_fill(stream, buffer, 0, 64, "x", 1));
  if (row == 1) OK(weir_upload(stream, buffer, 0, "text", 4));
  if (row == 2) launch_function(stream, do_nothing, 1);
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE(WEIR_FAULT_EXTENSION);
  expect_works(device);
}

TEST(P16_cpu_loses_one_device_until_shutdown) {
  setenv("WEIR_CPU_DEVICES", "2", 1);
  weir_device device = select_device("cpu:1");
  weir_stream stream = new_stream(device);
  OK(fail_next(device, WEIR_FAULT_DEVICE));
  OK(fail_next(device, WEIR_FAULT_OPERATION));
  expect_works(select_device("cpu:0"));
  OK(weir_fill(stream, new_buffer(device, 64), 0, 64, "x", 1));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(stream, PATIENCE));
  expect_not_selected("cpu:1", WEIR_DEVICE_LOST);
  OK(weir_shutdown(PATIENCE));
  expect_works(select_device("cpu:1"));
}
