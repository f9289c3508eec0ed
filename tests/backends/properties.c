/* What the plugins say of their devices (P17), and their native handles in the driver's own calls (B9). */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <hip/hip_runtime_api.h>

#include "backends/backend.h"

#define USUAL_FORMATS (WEIR_FORMAT_INT64 | WEIR_FORMAT_FLOAT32 | WEIR_FORMAT_FLOAT64)

static driver stand_in;

static void keep_info(const weir_device_info *info, void *all) { ((weir_device_info *)all)[info->index] = *info; }

static void ignore_backend(const weir_backend_info *info, void *unused) { (void)info, (void)unused; }

/* Of the first two devices, neither of which is opened. */
static void describe(weir_device_info out_infos[2]) {
  const char *path = in_build(text("lib/weir/weir-%s.so", stand_in.backend));
  OK(weir_backend_probe(path, ignore_backend, keep_info, out_infos));
  EXPECT_EQUAL(0, stand_in.live_objects());
}

TEST_ROWS(P17_gpu_is_described_without_being_opened, GPU_DRIVERS) {
  weir_device_info infos[2] = {0};
  bool is_cuda = row < HIP_5;
  setenv("STANDIN_NO_PEER", "1", 1); /* the driver copies between them all the same */
  stand_in = use_driver(row);
  describe(infos);
  ck_assert_str_eq(infos[1].architecture, is_cuda ? "sm_90" : "gfx90a");
  ck_assert_str_eq(infos[1].pci_address, "0000:1b:00.0");
  EXPECT_EQUAL(4, infos[1].compute_units);
  EXPECT_EQUAL(is_cuda ? 32 : 64, infos[1].subgroup_size);
  EXPECT_EQUAL(USUAL_FORMATS | WEIR_FORMAT_FLOAT16 | WEIR_FORMAT_BFLOAT16, infos[1].number_formats);
  EXPECT_EQUAL(row == CUDA_12 ? 4096 : row == CUDA_13 ? 32764 : 0, infos[1].max_value_bytes);
  EXPECT_EQUAL(0x2, infos[0].peers[0]);
  EXPECT_EQUAL(0x1, infos[1].peers[0]);
}

TEST_ROWS(P17_opencl_gpu_is_described_by_its_extensions, 2) {
  weir_device_info infos[2] = {0};
  setenv("POCL_DEVICES", "pthread pthread", 1);
  setenv("STANDIN_OPENCL_GPU", "1", 1);
  setenv(row ? "STANDIN_OPENCL_AMD" : "STANDIN_OPENCL_NVIDIA", "1", 1);
  stand_in = use_driver(OPENCL);
  describe(infos);
  ck_assert_str_eq(infos[0].architecture, row ? "gfx90a" : "sm_86");
  ck_assert_str_eq(infos[0].pci_address, "0001:c1:02.3");
  EXPECT_EQUAL(row ? 64 : 32, infos[0].subgroup_size);
  EXPECT_EQUAL(WEIR_FORMAT_INT64 | WEIR_FORMAT_FLOAT32 | (row ? WEIR_FORMAT_FLOAT16 : 0), infos[0].number_formats);
  EXPECT(infos[0].max_value_bytes >= 1024, "OpenCL's least is 1,024 bytes");
  EXPECT_EQUAL(7, infos[0].uuid[15]);
  EXPECT(infos[1].index == 1 && !infos[1].uuid[15], "a second device has the first one's UUID");
}

typedef struct natives {
  weir_device device;
  void *id, *context, *module, *kernel;
} natives;

static natives natives_of(const char *selector) {
  natives all = {.device = select_device(selector)};
  weir_module module;
  OK(weir_module_load_file(all.device, test_kernels(), &module));
  OK(weir_device_native(all.device, &all.id, &all.context));
  OK(weir_module_native(module, &all.module));
  OK(weir_kernel_native(kernel_of(module, "iota"), &all.kernel));
  return all;
}

TEST_ROWS(B9_gpu_kernel_runs_through_its_native_handles, GPU_DRIVERS) {
  stand_in = use_driver(row);
  natives of = natives_of(text("%s:1", stand_in.backend));
  weir_stream stream = new_stream(of.device);
  weir_buffer buffer = new_buffer(of.device, 8);
  void *queue = NULL;
  void *address = NULL;
  uint32_t count = 2, base = 7;
  void *args[] = {&address, &count, &base};
  OK(weir_stream_native(stream, &queue));
  OK(weir_buffer_address(buffer, &address));
  EXPECT_EQUAL(1, (uintptr_t)of.id);
  if (row < HIP_5) {
    CUfunction found = NULL;
    CUdevice owner = 0;
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuCtxSetCurrent)(of.context));
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuCtxGetDevice)(&owner));
    EXPECT_EQUAL(1, owner);
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuModuleGetFunction)(&found, of.module, "iota_weir_"));
    EXPECT_EQUAL(0, VENDOR(&stand_in, cuLaunchKernel)(of.kernel, 1, 1, 1, 2, 1, 1, 0, queue, args, NULL));
  } else {
    hipFunction_t found = NULL;
    EXPECT(!of.context, "HIP has no contexts");
    EXPECT_EQUAL(0, VENDOR(&stand_in, hipSetDevice)((int)(uintptr_t)of.id));
    EXPECT_EQUAL(0, VENDOR(&stand_in, hipModuleGetFunction)(&found, of.module, "iota_weir_"));
    EXPECT_EQUAL(0, VENDOR(&stand_in, hipModuleLaunchKernel)(of.kernel, 1, 1, 1, 2, 1, 1, 0, queue, args, NULL));
  }
  OK(weir_stream_sync(stream, PATIENCE));
  expect_holds(stream, buffer, (uint32_t[]){7, 8}, 8);
}

#define ASK(call, object, question, answer) \
  EXPECT_EQUAL(CL_SUCCESS, VENDOR(&stand_in, call)(object, question, sizeof(answer), &(answer), NULL))

TEST_ROWS(B9_opencl_handles_belong_together_and_give_the_limits, 2) {
  if (row) setenv("STANDIN_OPENCL_1_2", "1", 1);
  stand_in = use_driver(OPENCL);
  natives of = natives_of("opencl");
  void *seen = NULL;
  ASK(clGetKernelInfo, of.kernel, CL_KERNEL_PROGRAM, seen);
  EXPECT(seen == of.module, "the kernel is of another program");
  ASK(clGetProgramInfo, of.module, CL_PROGRAM_CONTEXT, seen);
  EXPECT(seen == of.context, "the program is of another context");
  ASK(clGetContextInfo, of.context, CL_CONTEXT_DEVICES, seen);
  EXPECT(seen == of.id, "the context is of another device");

  cl_uint units = 0, alignment_bits = 0;
  cl_ulong largest = 0;
  ASK(clGetDeviceInfo, of.id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
  ASK(clGetDeviceInfo, of.id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits);
  ASK(clGetDeviceInfo, of.id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest);
  weir_device_info info = info_of(of.device);
  EXPECT_EQUAL(units, info.compute_units);
  EXPECT_EQUAL(row ? alignment_bits / 8 : 0, info.range_alignment);
  EXPECT_EQUAL(row ? largest : largest - 192, info.max_allocation_bytes);
  EXPECT_EQUAL(row ? USUAL_FORMATS & ~WEIR_FORMAT_FLOAT64 : USUAL_FORMATS, info.number_formats & USUAL_FORMATS);
  EXPECT_EQUAL(0, info.max_value_bytes);
}

TEST(command_devices_shows_limits_properties_and_selectors) {
  setenv("STANDIN_DEVICES", "4", 1);
  use_driver(CUDA_13);
  outcome ran = RUN(in_build("bin/weir"), "devices");
  EXPECT_CONTAINS(ran.out,
                  "properties: sm_90, compute_units 4, subgroup_size 32, int64 float16 bfloat16 float32 float64");
  EXPECT_CONTAINS(ran.out,
                  "peers 0 2-3\n    limits: max_value_bytes 32764, max_group_items 1024, max_shared_bytes 232448\n"
                  "    selectors: cuda:uuid=f0009d43-0000-0000-0000-000000000001, cuda:pci=0000:1b:00.0\n");
  ran = RUN(in_build("bin/weir"), "devices", "--json");
  EXPECT_CONTAINS(ran.out,
                  "\"max_value_bytes\": 32764, \"range_alignment\": 0, \"compute_units\": 4, \"subgroup_size\": 32");
  EXPECT_CONTAINS(ran.out,
                  "\"architecture\": \"sm_90\", \"pci_address\": \"0000:1b:00.0\", \"number_formats\": [\"int64\", "
                  "\"float16\", \"bfloat16\", \"float32\", \"float64\"], \"peers\": [0, 2, 3]");
}
