/* What `weir devices` and `auto` make of each driver, and of none. */
#include <unistd.h>

#include "backends/backend.h"

static const char *listing(void) {
  outcome ran = RUN(in_build("bin/weir"), "devices");
  EXPECT_EXIT_CODE(0, ran);
  return ran.out;
}

static void hide_gpu_drivers(void) {
  setenv("WEIR_CUDA_DRIVER", "libabsent.so.1", 1);
  setenv("WEIR_HIP_DRIVER", "libabsent.so.1", 1);
}

TEST(B2_missing_drivers_are_named_and_auto_runs_on_the_cpu) {
  hide_gpu_drivers();
  setenv("OCL_ICD_VENDORS", in_scratch("plugins"), 1);
  const char *out = listing();
  EXPECT_CONTAINS(out, "WEIR_CUDA_DRIVER names libabsent.so.1, which cannot be opened");
  EXPECT_CONTAINS(out, "WEIR_HIP_DRIVER names libabsent.so.1, which cannot be opened");
  EXPECT_CONTAINS(out, "the OpenCL loader found no driver");
  expect_selects("auto", "cpu:0");
  expect_not_selected("cuda", WEIR_UNAVAILABLE);
  expect_works(select_device(NULL));
}

TEST(B2_library_that_is_no_driver_is_refused_by_what_it_lacks) {
  setenv("WEIR_CUDA_DRIVER", "libm.so.6", 1);
  expect_not_selected("cuda", WEIR_UNAVAILABLE);
  EXPECT_MESSAGE("it has no cuInit");
}

TEST(B2_nvidias_link_stub_is_called_that) {
  hide_gpu_drivers();
  setenv("WEIR_CUDA_DRIVER", CUDA_LINK_STUB, 1);
  EXPECT_CONTAINS(listing(), "NVIDIA's link stub, not a driver");
  expect_selects("auto", "cpu:0");
}

/* The plugin calls hipInit only once it has found every symbol. */
TEST(B2_real_hip_runtime_has_every_symbol_and_says_that_it_has_no_device) {
  hide_gpu_drivers();
  unsetenv("WEIR_HIP_DRIVER");
  setenv("HIP_VISIBLE_DEVICES", "-1", 1);
  EXPECT_CONTAINS(listing(), "the HIP runtime found no GPU");
  EXPECT_CONTAINS(listing(), "hipInit returned hipError");
  outcome ran = RUN(in_build("bin/weir"), "demo");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "Device: cpu:0");
}

TEST_ROWS(B2_each_hip_runtime_is_found_by_its_name, 3) {
  if (row < 2 && access("/opt/rocm/lib", F_OK) == 0) skip_test("a newer runtime may be installed");
  copy_file(in_scratch(text("lib/libamdhip64.so.%d", 5 + row)), in_build(text("tests/drivers/hip%d.so", 5 + row)));
  setenv("LD_LIBRARY_PATH", in_scratch("lib"), 1);
  EXPECT_CONTAINS(listing(), text("GiB, HIP %d.", 5 + row));
}

TEST_ROWS(B2_driver_with_no_gpu_says_so, GPU_DRIVERS) {
  setenv("STANDIN_DEVICES", "0", 1);
  expect_not_selected(use_driver(row).backend, WEIR_UNAVAILABLE);
  EXPECT_MESSAGE("found no GPU");
}

TEST_ROWS(B1_auto_takes_the_gpu_and_describes_it, GPU_DRIVERS) {
  hide_gpu_drivers();
  driver stand_in = use_driver(row);
  EXPECT_CONTAINS(listing(), stand_in.version);
  size_t count = 0;
  OK(weir_device_list(NULL, 0, &count));
  EXPECT(stand_in.live_objects() == 0, "listing the devices made a context");
  expect_selects("auto", text("%s:0", stand_in.backend));
  expect_selects("gpu:1", text("%s:1", stand_in.backend));
  EXPECT(info_of(select_device("gpu")).memory_free > 0, "an open device does not give its free memory");
}

TEST_ROWS(B1_auto_takes_an_opencl_gpu_but_not_an_opencl_cpu, 2) {
  hide_gpu_drivers();
  if (row) setenv("STANDIN_OPENCL_GPU", "1", 1);
  use_driver(OPENCL);
  expect_selects("auto", row ? "opencl:0" : "cpu:0");
}

TEST_ROWS(demo_runs_its_kernel_on_each_backend, 3) {
  outcome ran = RUN(in_build("bin/weir"), "demo", "--device", use_driver((int[]){CUDA_12, HIP_6, OPENCL}[row]).backend);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "values are correct");
  EXPECT(!strstr(ran.out, "copies only"), "the kernel was left out");
}
