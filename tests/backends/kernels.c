/* `weir build-kernel`, and the images that each backend takes. */
#include <math.h>
#include <unistd.h>

#include "backends/backend.h"
#include "system/harness/kernels.h"

static const char source[] =
    "#include <weir/kernel.h>\r\n#include \"scale.h\"\r\n"
    "WEIR_FUNCTION float reach(float a, float b) { return sqrtf(a * a + b * b); }\r\n"
    "WEIR_KERNEL(lengths, WEIR_BUFFER(float, out), WEIR_VALUE(uint32_t, width), WEIR_VALUE(uint32_t, height)) {\r\n"
    "  WEIR_FOR_Y(y, height) WEIR_FOR_X(x, width) out[y * width + x] = SCALE * reach(x, y) + OFFSET;\r\n"
    "}\r\n";

static void expect_lengths(const char *selector, const char *name) {
  enum { WIDTH = 13, HEIGHT = 5 };
  float seen[HEIGHT + 1][WIDTH];
  uint32_t width = WIDTH, height = HEIGHT;
  weir_module module;
  weir_device device = select_device(selector);
  weir_stream stream = new_stream(device);
  weir_buffer out = new_buffer(device, sizeof seen);
  OK(weir_module_load_file(device, name, &module));
  weir_grid grid = {.size = sizeof grid, .groups = {4, 3, 1}, .group_size = {4, 2, 1}};
  weir_arg args[] = {weir_arg_buffer(out, WEIR_WRITE), weir_arg_value(&width, 4), weir_arg_value(&height, 4)};
  OK(weir_fill(stream, out, 0, sizeof seen, "", 1));
  OK(weir_launch(stream, kernel_of(module, "lengths"), &grid, args, 3));
  OK(weir_download(stream, seen, out, 0, sizeof seen));
  OK(weir_stream_sync(stream, PATIENCE));
  for (int y = 0; y <= HEIGHT; y++) {
    for (int x = 0; x < WIDTH; x++) ck_assert_double_eq_tol(seen[y][x], y < HEIGHT ? 2 * hypot(x, y) + 1 : 0, 1e-4);
  }
}

TEST(build_kernel_makes_an_image_for_each_backend_from_one_file) {
  write_text("my kernels.d/k.c", source);
  write_text("my kernels.d/scale.h", "#define SCALE 2\n");
  write_text("my kernels.d/k", "a program of the same name");
  outcome ran = BUILD_KERNEL(in_scratch("my kernels.d/k.c"), "--flags", "-DOFFSET=1", "--hip-arch", "gfx90a");
  EXPECT_EXIT_CODE(0, ran);
  const char *name = in_scratch("my kernels.d/k");
  expect_lengths("cpu", name);
  expect_lengths("opencl", name);
  for (int which = CUDA_12; which <= HIP_5; which += HIP_5 - CUDA_12) {
    weir_module module;
    OK(weir_module_load_file(select_device(use_driver(which).backend), name, &module));
  }
  OK(weir_shutdown(PATIENCE));
}

/* As the command of 0.1.0 built them, with that release's headers. */
TEST(K1_images_of_the_first_release_still_run) {
  write_text("k.c", source);
  write_text("scale.h", "#define SCALE 2\n#define OFFSET 1\n");
  const char *script =
      "cc -std=gnu11 -O3 -fno-math-errno -shared -fPIC -fvisibility=hidden -I\"$1\" \"$0.c\" -o \"$0.so\" -lm && "
      "cc -E -P -undef -nostdinc -DWEIR_KERNEL_OPENCL -I\"$1\" \"$0.c\" -o \"$0.cl\"";
  outcome ran = RUN("/bin/sh", "-c", script, in_scratch("k"), "tests/system/abi-1.0");
  EXPECT_EXIT_CODE(0, ran);
  expect_lengths("cpu", in_scratch("k"));
  expect_lengths("opencl", in_scratch("k"));
  OK(weir_shutdown(PATIENCE));
}

TEST_ROWS(build_kernel_failure_shows_the_compilers_error_and_keeps_the_old_image, 2) {
  write_text("k.c", text("#include <weir/kernel.h>\nWEIR_KERNEL(k) { undeclared%s; }\n", row ? "()" : " = 1"));
  write_text("k.so", "old");
  outcome ran = BUILD_KERNEL(in_scratch("k.c"));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "k.c:2");
  contents kept = read_file(in_scratch("k.so"));
  ck_assert_str_eq(kept.bytes, "old");
  free(kept.bytes);
}

TEST(build_kernel_leaves_out_a_missing_compiler_unless_asked_for_it) {
  write_text("k.c", "#include <weir/kernel.h>\nWEIR_KERNEL(k) {}\n");
  setenv("NVCC", "absent-nvcc", 1);
  setenv("HIPCC", "absent-hipcc", 1);
  outcome ran = BUILD_KERNEL(in_scratch("k.c"));
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "left out: absent-nvcc was not found");
  ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "cpu, HIP");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "absent-hipcc");
  ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "metal");
  EXPECT_EXIT_CODE(2, ran);
}

TEST(build_kernel_takes_each_current_amd_gpu_that_the_compiler_knows) {
  write_text("k.c", "#include <weir/kernel.h>\nWEIR_KERNEL(k) {}\n");
  write_text("hipcc",
             "case $* in *gfx906* | *gfx12*) exit 1 ;; esac\n"
             "all=$*; while [ $# -gt 1 ]; do [ \"$1\" != -o ] || echo \"$all\" >\"$2\"; shift; done\n");
  setenv("HIPCC", text("/bin/sh %s", in_scratch("hipcc")), 1);
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "hip");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "for gfx908,gfx90a,gfx942,");
  contents image = read_file(in_scratch("k.hsaco"));
  EXPECT_CONTAINS(image.bytes, "--offload-arch=gfx942 ");
  EXPECT_CONTAINS(image.bytes, "--offload-arch=gfx1100 ");
  free(image.bytes);
}

TEST(build_kernel_neither_overwrites_its_source_nor_lets_a_shell_read_its_name) {
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  write_text("k.cl", "#include <weir/kernel.h>\n");
  outcome ran = BUILD_KERNEL("k.cl", "--for", "opencl");
  EXPECT_EXIT_CODE(2, ran);
  write_text("$(touch ran).c", "#include <weir/kernel.h>\n");
  ran = BUILD_KERNEL("$(touch ran).c");
  EXPECT_EXIT_CODE(1, ran);
  ran = BUILD_KERNEL("$(touch ran).c", "--for", "cpu,opencl");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(access("$(touch ran).so", F_OK) == 0 && access("ran", F_OK) != 0, "the name was not taken as text");
  for (int i = 0; i < 2; i++) {
    ran = BUILD_KERNEL("k.cl", "-o", "out", i ? "--cuda-arch" : "--hip-arch", "gfx90a$(touch ran)");
    EXPECT_EXIT_CODE(2, ran);
  }
  ran = BUILD_KERNEL("k.cl", "--for", "hip", "--hip-arch", "gfx90a;gfx908");
  EXPECT_EXIT_CODE(0, ran);
}

TEST(K1_opencl_c_loads_as_it_is_and_a_bad_one_gives_the_log) {
  static const char good[] = "kernel void seven(global int *out) { out[get_global_id(0)] = 7; }";
  static const char bad[] = "kernel void k(void) { no_such_name = 1; }";
  weir_module module;
  weir_device device = select_device("opencl");
  redirect(STDERR_FILENO, in_scratch("compiler's own output"));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(device, bad, sizeof bad - 1, &module));
  EXPECT_MESSAGE("no_such_name");
  OK(weir_module_load(device, good, sizeof good, &module));
  weir_stream stream = new_stream(device);
  weir_buffer out = new_buffer(device, 8);
  weir_grid grid = weir_grid_1d(2, 1);
  weir_arg arg = weir_arg_buffer(out, WEIR_WRITE);
  OK(weir_launch(stream, kernel_of(module, "seven"), &grid, &arg, 1));
  expect_holds(stream, out, (int[]){7, 7}, 8);
  arg = weir_arg_value(&grid, 8);
  OK(weir_launch(stream, kernel_of(module, "seven"), &grid, &arg, 1));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE("argument 0 must be a buffer");
  OK(weir_shutdown(PATIENCE));
}

TEST(K1_ptx_that_is_too_new_gives_the_jit_log) {
  static const char ptx[] = ".version 9.0\n.target sm_75\n.address_size 64\n";
  weir_module module;
  use_driver(CUDA_12);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(select_device("cuda"), ptx, sizeof ptx - 1, &module));
  EXPECT_MESSAGE("CUDA_ERROR_UNSUPPORTED_PTX_VERSION");
  EXPECT_MESSAGE("9.0");
}

TEST(K1_binary_image_that_is_cut_short_never_reaches_the_driver) {
  driver stand_in = use_driver(HIP_5);
  contents bundle = read_file(text("%s.hsaco", test_kernels()));
  contents elf = read_file(text("%s.so", test_kernels()));
  const contents images[] = {{bundle.bytes, 30},
                             {bundle.bytes, 100},
                             {bundle.bytes, bundle.size / 2},
                             {elf.bytes, 20},
                             {elf.bytes, elf.size - 1},
                             {"\x50\xed\x55\xba\1\0\x10\0\x40\0\0\0\0\0\0\0", 16},
                             {"CCOB\2\0\1\0\x11\0\0\0\0\0\0\0", 16},
                             {"CCOB\3\0\1\0\x10\0\0\0\1\0\0\0", 16}};
  for (size_t i = 0; i < COUNT_OF(images); i++) {
    weir_module module;
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT,
                  weir_module_load(select_device("hip"), images[i].bytes, images[i].size, &module));
    EXPECT_MESSAGE("cut short");
  }
  EXPECT_EQUAL(0, stand_in.calls_of("hipModuleLoadData"));
  free(bundle.bytes);
  free(elf.bytes);
}

TEST(K5_cuda_checks_arguments_of_its_own_images_where_the_driver_knows_them) {
  static const char ptx[] =
      ".version 8.0\n.target sm_75\n.address_size 64\n"
      ".visible .entry iota(.param .u64 out, .param .u32 count, .param .u32 base) { ret; }\n";
  weir_module module;
  use_driver(CUDA_13);
  weir_device device = select_device("cuda");
  weir_stream stream = new_stream(device);
  OK(weir_module_load(device, ptx, sizeof ptx - 1, &module));
  OK(launch_one_group(stream, kernel_of(module, "iota")));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE("takes 3 arguments, and was given 0");
}
