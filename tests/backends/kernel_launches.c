/* What a launch of a kernel from `weir build-kernel` is checked against, on every backend. */
#include "backends/backend.h"
#include "system/harness/kernels.h"

/* The stand-ins have host twins of the first two. */
static const char source[] =
    "typedef uint32_t word;\ntypedef struct { word each[250]; } words;\n"
    "WEIR_KERNEL(mix_in, WEIR_RESTRICT_BUFFER(word, out), WEIR_OPTIONAL_BUFFER(const word, in), WEIR_VALUE(word, "
    "count),\n"
    "            WEIR_VALUE(word, factor)) { WEIR_FOR_X(x, count) out[x] = out[x] * factor + (in ? in[x] : 5); }\n"
    "WEIR_KERNEL(echo_large, WEIR_BUFFER(word, out), WEIR_VALUE(words, value)) { WEIR_FOR_X(x, 250) out[x] = "
    "value.each[x]; }\n"
    "WEIR_SHAPED_KERNEL(tile, 8, 4, 1, WEIR_BUFFER(word, out)) { WEIR_FOR_GROUP(g) WEIR_FOR_LOCAL(x, y) out[y * 8 + x] "
    "= g; }\n"
    "WEIR_KERNEL(hoard, WEIR_BUFFER(word, out)) {\n"
    "  WEIR_PRIVATE(word, much)[16384];\n"
    "  WEIR_FOR_LOCAL(t) WEIR_OWN(much)[out[t] % 16384] = 1;\n"
    "  WEIR_FOR_LOCAL(t) out[t] = WEIR_OWN(much)[out[t] % 16384];\n"
    "}";

static const struct {
  const char *backend;
  int driver;
  const char *mode;
} targets[] = {{"cpu", -1, NULL},
               {"opencl", OPENCL, NULL},
               {"opencl", OPENCL, "STANDIN_OPENCL_1_2"},
               {"cuda", CUDA_12, NULL},
               {"hip", HIP_6, NULL}};

static weir_stream stream;
static weir_module module;

#define EXPECT_REFUSED(words, name, grid, ...)                                                   \
  do {                                                                                           \
    weir_arg args_[] = {__VA_ARGS__};                                                            \
    weir_grid grid_ = (grid);                                                                    \
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT,                                                         \
                  weir_launch(stream, kernel_of(module, name), &grid_, args_, COUNT_OF(args_))); \
    EXPECT_MESSAGE(words);                                                                       \
  } while (0)

static weir_grid grid_of(uint32_t groups_y, uint32_t x, uint32_t y) {
  return (weir_grid){.size = sizeof(weir_grid), .groups = {1, groups_y, 1}, .group_size = {x, y, 1}};
}

static void expect_sizes(const char *name, uint64_t most, uint32_t most_y, uint32_t x, uint32_t y) {
  weir_kernel_info info = {.size = sizeof info};
  OK(weir_kernel_get_info(kernel_of(module, name), &info));
  EXPECT_EQUAL(most, info.max_group_items);
  EXPECT_EQUAL(most_y, info.max_group_size[1]);
  EXPECT_EQUAL(x, info.suggested_group_size[0]);
  EXPECT_EQUAL(y, info.suggested_group_size[1]);
}

TEST_ROWS(K5_launch_that_does_not_fit_is_refused_and_names_the_argument, COUNT_OF(targets)) {
  const char *path = build_kernels(targets[row].backend, source);
  if (targets[row].mode) setenv(targets[row].mode, "1", 1);
  if (targets[row].driver >= 0) use_driver(targets[row].driver);
  weir_device device = select_device(targets[row].backend);
  stream = new_stream(device);
  OK(weir_module_load_file(device, path, &module));
  weir_buffer buffer = new_buffer(device, 1024);
  uint32_t words[250] = {4};
  weir_arg low = weir_arg_range(buffer, 0, 512, WEIR_READ_WRITE), high = weir_arg_range(buffer, 512, 0, WEIR_READ);
  weir_arg four = weir_arg_value(words, 4);
  weir_grid one = weir_grid_1d(4, 4);

  EXPECT_REFUSED("takes 4 arguments, and was given 3, which end before factor", "mix_in", one, low, high, four);
  EXPECT_REFUSED("takes 4 arguments, and was given 5", "mix_in", one, low, high, four, four, four);
  EXPECT_REFUSED("argument 3, factor: it must have 4 bytes, and has 8", "mix_in", one, low, high, four,
                 weir_arg_value(words, 8));
  EXPECT_REFUSED("argument 1, value: it must have 1000 bytes, and has 996", "echo_large", one, low,
                 weir_arg_value(words, 996));
  EXPECT_REFUSED("argument 1, in: it must be a buffer", "mix_in", one, low, weir_arg_value(words, 8), four, four);
  EXPECT_REFUSED("argument 2, count: it must be a value", "mix_in", one, low, high,
                 weir_arg_range(buffer, 768, 4, WEIR_READ), four);
  EXPECT_REFUSED("argument 0, out: it has no buffer", "mix_in", one, weir_arg_absent(), high, four, four);
  EXPECT_REFUSED("argument 2, count: it has no buffer", "mix_in", one, low, high, weir_arg_absent(), four);
  EXPECT_REFUSED("overlaps argument 1, in", "mix_in", one, low, weir_arg_range(buffer, 256, 0, WEIR_READ), four, four);
  EXPECT_REFUSED("group_size[1] is 2", "mix_in", grid_of(1, 4, 2), low, high, four, four);
  EXPECT_REFUSED("groups[1] is 3", "mix_in", grid_of(3, 4, 1), low, high, four, four);
  EXPECT_REFUSED("shape 8 x 4 x 1, and the grid's 4 x 8 x 1", "tile", grid_of(1, 4, 8), low);
  weir_grid crowd = grid_of(1, 65, 1);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel_of(module, "hoard"), &crowd, &low, 1));

  expect_sizes("tile", 32, 4, 8, 4);
  expect_sizes("hoard", 64, 1, 64, 1);

  /* None of that has harmed the stream. */
  OK(weir_fill(stream, buffer, 0, 1024, &(uint32_t){3}, 4));
  OK(weir_launch(stream, kernel_of(module, "mix_in"), &one, (weir_arg[]){low, high, four, four}, 4));
  expect_holds(stream, buffer, (uint32_t[]){15, 15, 15, 15, 3}, 20);
  if (targets[row].driver < 0 || targets[row].driver == OPENCL) {
    OK(weir_launch(stream, kernel_of(module, "mix_in"), &one, (weir_arg[]){low, weir_arg_absent(), four, four}, 4));
    expect_holds(stream, buffer, (uint32_t[]){65, 65, 65, 65, 3}, 20);
  }
  OK(weir_shutdown(PATIENCE));
}

TEST_ROWS(K6_largest_group_is_what_the_driver_allows_the_kernel, 2) {
  weir_kernel_info info = {.size = sizeof info};
  setenv("STANDIN_LAUNCH_BOUND", "200", 1);
  weir_device device = select_device(use_driver(row ? HIP_6 : CUDA_13).backend);
  OK(weir_kernel_get_info(load_kernel(device, test_kernels(), "iota"), &info));
  EXPECT_EQUAL(200, info.max_group_items);
  EXPECT_EQUAL(200, info.max_group_size[0]);
  EXPECT_EQUAL(192, info.suggested_group_size[0]);
}

TEST_ROWS(K4_opencl_device_that_would_give_another_answer_refuses_the_source_unless_fast, 3) {
  static const char *const lacks[][3] = {{"STANDIN_OPENCL_1_2", "y[i] * 0.1", "no doubles"},
                                         {"STANDIN_OPENCL_APPROXIMATES", "sqrtf(y[i])", "exactly"},
                                         {"STANDIN_OPENCL_FLUSHES", "y[i] * 2", "subnormal"}};
  const char *kernel = "WEIR_KERNEL(k, WEIR_BUFFER(float, y)) {\nWEIR_FOR_X(i, 4) y[i] = %s; }";
  setenv(lacks[row][0], "1", 1);
  setenv("STANDIN_OPENCL_GPU", "1", 1);
  use_driver(OPENCL);
  weir_device device = select_device("opencl");
  OK(weir_module_load_file(device, build_kernels("opencl", text(kernel, "i * 3")), &module));
  const char *path = build_kernels("opencl", text(kernel, lacks[row][1]));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_module_load_file(device, path, &module));
  EXPECT_MESSAGE(lacks[row][2]);
  EXPECT_MESSAGE("k.c:3");
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "opencl", "--fast-math");
  EXPECT_EXIT_CODE(0, ran);
  OK(weir_module_load_file(device, path, &module));
  OK(weir_shutdown(PATIENCE));
}

/* PoCL 3.1 would count the first item twice. */
TEST(K4_group_one_item_wide_is_right_or_fails_its_launch) {
  const char *path = build_kernels(
      "opencl",
      "WEIR_KERNEL(k, WEIR_BUFFER(int, out), WEIR_VALUE(int, n)) {\n"
      "WEIR_FOR_LOCAL(x, y) out[y * WEIR_GROUP_SIZE(0) + x] += 1; for (int i = 0; i < n; i++) WEIR_BARRIER(); }");
  weir_device device = select_device("opencl");
  for (uint32_t width = 1; width <= 3; width += 2) {
    int seen[3] = {0};
    weir_grid grid = grid_of(1, width, 3 / width);
    weir_arg args[] = {weir_arg_buffer(new_buffer(device, sizeof seen), WEIR_READ_WRITE), weir_arg_value(&(int){2}, 4)};
    stream = new_stream(device);
    OK(weir_fill(stream, args[0].buffer, 0, sizeof seen, "", 1));
    OK(weir_launch(stream, load_kernel(device, path, "k"), &grid, args, 2));
    weir_status status = weir_stream_sync(stream, PATIENCE);
    EXPECT(status == WEIR_OK || (status == WEIR_UNSUPPORTED && width == 1), "saw %s", weir_last_error());
    if (status == WEIR_OK) expect_holds(stream, args[0].buffer, (int[]){1, 1, 1}, sizeof seen);
  }
  OK(weir_shutdown(PATIENCE));
}
