/* Errors of cuda and hip that must harm nothing else. */
#include <hip/hip_runtime_api.h>

#include "backends/backend.h"

static weir_status launch_nothing(weir_device device, weir_grid grid) {
  weir_module module;
  weir_stream stream = new_stream(device);
  OK(weir_module_load_file(device, test_kernels(), &module));
  OK(weir_launch(stream, kernel_of(module, "nothing"), &grid, NULL, 0));
  return weir_stream_sync(stream, PATIENCE);
}

TEST_ROWS(F3_group_past_the_kernels_bound_fails_its_own_stream_only, GPU_DRIVERS) {
  setenv("STANDIN_LAUNCH_BOUND", "256", 1);
  weir_device device = select_device(use_driver(row).backend);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, launch_nothing(device, weir_grid_1d(257, 257)));
  EXPECT_MESSAGE("a group has 257 items, and this kernel takes at most 256");
  OK(launch_nothing(device, weir_grid_1d(256, 256)));
  expect_works(device);
}

TEST(F3_hip_grid_of_2_to_the_32_items_never_reaches_the_driver) {
  driver stand_in = use_driver(HIP_6);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, launch_nothing(select_device("hip"), weir_grid_1d(UINT64_C(1) << 32, 1024)));
  EXPECT_EQUAL(0, stand_in.calls_of("hipModuleLaunchKernel"));
}

TEST_ROWS(P8_no_error_is_left_for_the_programs_next_check, 3) {
  static char ordinary[8192];
  setenv("STANDIN_MEMORY_GIB", "1", 1);
  setenv("STANDIN_LAUNCH_BOUND", "256", 1);
  driver stand_in = use_driver(HIP_5 + row);
  hipError_t (*last_error)(void) = VENDOR(&stand_in, hipGetLastError);
  weir_device device = select_device("hip");
  weir_device peer = select_device("hip:1");
  weir_stream stream = new_stream(device);
  weir_buffer buffer;

  weir_buffer kept = new_buffer(device, 700 * MIB);
  OK(weir_buffer_release(new_buffer(device, 100 * MIB)));
  uint64_t tries = stand_in.calls_of("hipMalloc");
  new_buffer(device, 200 * MIB);
  EXPECT(stand_in.calls_of("hipMalloc") > tries + 1, "the driver did not refuse the first try");
  EXPECT_EQUAL(hipSuccess, last_error());

  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, ordinary, sizeof ordinary, NULL, NULL, &buffer));
  EXPECT_EQUAL(hipSuccess, last_error());

  EXPECT_EQUAL(hipSuccess, VENDOR(&stand_in, hipDeviceEnablePeerAccess)(1, 0));
  OK(weir_copy(stream, kept, 0, new_buffer(peer, 8), 0, 8));
  EXPECT_EQUAL(2, stand_in.calls_of("hipDeviceEnablePeerAccess"));
  EXPECT_EQUAL(hipSuccess, last_error());

  OK(weir_fill(stream, kept, 0, 200 * MIB, "x", 1));
  while (weir_stream_query(stream) == WEIR_NOT_READY) EXPECT_EQUAL(hipSuccess, last_error());

  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, launch_nothing(device, weir_grid_1d(512, 512)));
  EXPECT_EQUAL(hipSuccess, last_error());
}

TEST(P8_the_programs_own_unread_error_stays_for_it_on_hip_7) {
  static char ordinary[8192];
  weir_buffer buffer;
  driver stand_in = use_driver(HIP_7);
  weir_device device = select_device("hip");
  EXPECT_EQUAL(hipErrorInvalidDevice, VENDOR(&stand_in, hipSetDevice)(99));
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, ordinary, sizeof ordinary, NULL, NULL, &buffer));
  expect_works(device);
  EXPECT_EQUAL(hipErrorInvalidDevice, VENDOR(&stand_in, hipGetLastError)());
}
