/* The kernel language against answers that are worked out here, on cpu and on the machine's OpenCL. */
#include <float.h>
#include <math.h>

#include "backends/backend.h"
#include "system/harness/kernels.h"

static const char *const selectors[] = {"cpu", "opencl"};

/* Runs the kernel on one buffer, which starts and ends as `data`. */
static void run_on(int backend, const char *path, const char *name, weir_grid grid, void *data, size_t size) {
  weir_device device = select_device(selectors[backend]);
  weir_stream stream = new_stream(device);
  weir_arg arg = weir_arg_buffer(new_buffer(device, size), WEIR_READ_WRITE);
  OK(weir_upload(stream, arg.buffer, 0, data, size));
  OK(weir_launch(stream, load_kernel(device, path, name), &grid, &arg, 1));
  OK(weir_download(stream, data, arg.buffer, 0, size));
  OK(weir_stream_sync(stream, 4 * PATIENCE));
  OK(weir_shutdown(PATIENCE));
}

/* The same text is compiled here, as C with the host's libm. `x` is 1.1f, `n` is 7, and neither is a constant. */
/* clang-format off */
#define EXPRESSIONS(X) \
  X(sqrtf(x * x - x * x)) X(fmaf(x, x, -(x * x))) X(floorf(n - 1e-9)) X(x / sqrtf(n)) X(sqrt(x) - sqrtf(x)) \
  X((n * 0x9E3779B97F4A7C15ULL) >> 40) X((unsigned long long)-n >> 40) X(sizeof(long unsigned long int)) \
  X((signed char)(n * 30)) X(abs(-n) - 8 < 0) X(roundf(x * 0 + 0.49999997F)) X(roundf(-n - 0.5F)) X(rintf(n - 0.5F)) \
  X(fminf(NAN, x)) X(fmaxf(x, NAN)) X(fmodf(n, x)) X(ldexpf(x, -130 - n)) X(copysignf(x, -n)) X(lroundf(x * n)) \
  X(isinf(-x / (n - 7.0F)) != 0) X(x * FLT_EPSILON) X(x * FLT_MIN / n) X(FLT_MAX / x) X(M_PI * x) X(INT64_MAX / n) \
  X(UINT16_MAX - n) X(INT32_MIN / n) X(SIZE_MAX / n) X(UINT64_C(1) << (n + 33)) X((bool)x + true) X(fmax(x, 1.1)) \
  X((int)(x - 1.5F)) X((float)(int)(x - 1.5F)) X(floorf(-x)) X(ceilf(x - 1.5F)) X(lrint(n + 0.5)) X(llabs(-n * (1LL << 40))) \
  X(truncf(-x * n)) X(ceilf(x)) X(nextafterf(x, 0))
/* clang-format on */

TEST_ROWS(K4_arithmetic_is_that_of_c, 2) {
  volatile float x = 1.1F;
  volatile int n = 7;
#define AS_TEXT(expression) #expression,
#define AS_VALUE(expression) (double)(expression),
  const char *texts[] = {EXPRESSIONS(AS_TEXT)};
  double expected[] = {EXPRESSIONS(AS_VALUE)}; /* NOLINT: the mixed types are the point */
  double seen[2 + COUNT_OF(texts)] = {x, n};
  const char *body = "";
  for (size_t i = 0; i < COUNT_OF(texts); i++) body = text("%s out[%zu] = %s;\n", body, 2 + i, texts[i]);
  const char *path = build_kernels(
      "cpu,opencl,cuda,hip", text("#include <math.h>\n#include <stdint.h>\nWEIR_KERNEL(k, WEIR_BUFFER(double, out)) {\n"
                                  "WEIR_FOR_X(i, 1) { float x = out[0]; int n = out[1];\n%s } }",
                                  body));
  run_on(row, path, "k", weir_grid_1d(1, 1), seen, sizeof seen);
  for (size_t i = 0; i < COUNT_OF(texts); i++)
    EXPECT(seen[2 + i] == expected[i] && !signbit(seen[2 + i]) == !signbit(expected[i]), "expected %s to be %a, saw %a",
           texts[i], expected[i], seen[2 + i]);
}

/* Each of these once gave two answers. The buffer starts as 0, 1, 2 and so on, with -0.5f at its end. */
TEST_ROWS(K4_what_a_compiler_might_bend_has_one_answer, 2) {
  int32_t data[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, (int32_t)0xbf000000};
  const char *path = build_kernels(
      selectors[row],
      "WEIR_KERNEL(k, WEIR_BUFFER(int32_t, o)) {\n"
      "  WEIR_GLOBAL float *f = (WEIR_GLOBAL float *)o;\n"
      "  int below_zero = -o[3];\n"
      "  WEIR_FOR_X(i, below_zero) o[4] = 99;\n"
      "  WEIR_FOR_X(i, 1) {\n"
      "    f[15] = (int)f[15];\n"
      "    f[5] = 1, ((WEIR_GLOBAL uint16_t *)f)[2 * o[1] + 9] = 0x4000, o[6] = f[5];\n"
      "    o[10] = isinf(rintf(FLT_MAX)) + isnan(rint(NAN)) + isnan(floorf(NAN)) + (expf(-INFINITY) == 0);\n"
      "    o[7] = __builtin_clzll(o[1]);\n"
      "    o[8] = signbit(fmax(o[0], -(double)o[0])) + 2 * signbit(fminf(-(float)o[0], o[0]));\n"
      "  }\n"
      "  WEIR_FOR_STRIDED(j, below_zero) o[9] = 99;\n"
      "}");
  run_on(row, path, "k", weir_grid_1d(1, 1), data, sizeof data);
  int32_t expected[16] = {0, 1, 2, 3, 4, 0x40000000, 2, 63, 1, 9, 3, 11, 12, 13, 14, 0};
  for (size_t i = 0; i < COUNT_OF(data); i++) EXPECT(data[i] == expected[i], "word %zu is %d", i, data[i]);
}

static float half_value(uint32_t bits) {
  int exponent = (int)(bits >> 10 & 31);
  float fraction = (float)(bits & 1023);
  float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                              : ldexpf(fraction + (exponent ? 1024.0F : 0), (exponent ? exponent : 1) - 25);
  return bits >> 15 ? -size : size;
}

static float bfloat16_value(uint32_t bits) {
  float value = 0;
  memcpy(&value, &(uint32_t){bits << 16}, sizeof value);
  return value;
}

/* Each number is loaded, and then stored: as it is, and at, below and above the middle between it and the next. */
TEST_ROWS(K4_every_half_and_bfloat16_is_loaded_exactly_and_stored_to_the_nearest, 4) {
  enum { ALL = 65536 };
  static struct {
    float loaded[ALL], floats[4 * ALL];
    uint16_t bits[ALL], stored[4 * ALL];
  } data;
  bool is_half = row / 2;
  float (*value_of)(uint32_t) = is_half ? half_value : bfloat16_value;
  for (size_t i = 0; i < ALL; i++) {
    double own = value_of(i), next = value_of(i + 1);
    float middle = (float)(isinf(next) ? own + (own - value_of(i - 1)) / 2 : (own + next) / 2);
    memcpy(&data.floats[4 * i], (float[]){(float)own, nextafterf(middle, 0), middle, nextafterf(middle, 2 * middle)},
           16);
    data.bits[i] = (uint16_t)i;
  }
  const char *format = is_half ? "HALF" : "BFLOAT16";
  const char *path =
      build_kernels(selectors[row % 2], text("WEIR_KERNEL(k, WEIR_BUFFER(float, f)) { WEIR_GLOBAL uint16_t *bits = "
                                             "(WEIR_GLOBAL uint16_t *)(f + 5 * 65536);\n"
                                             "WEIR_FOR_X(i, 65536) f[i] = WEIR_LOAD_%s(bits, i);\n"
                                             "WEIR_FOR_X(i, 4 * 65536) WEIR_STORE_%s(bits + 65536, i, f[65536 + i]); }",
                                             format, format));
  run_on(row % 2, path, "k", weir_grid_1d(4 * ALL, 64), &data, sizeof data);
  for (size_t i = 0; i < ALL; i++) {
    float own = value_of(i);
    const uint16_t *stored = &data.stored[4 * i];
    if (isnan(own)) {
      EXPECT(isnan(data.loaded[i]) && isnan(value_of(stored[0])), "the NaN %zx became a number", i);
      continue;
    }
    EXPECT(data.loaded[i] == own && !signbit(own) == !signbit(data.loaded[i]), "%zx was loaded as %a", i,
           data.loaded[i]);
    EXPECT_EQUAL(i, stored[0]);
    EXPECT(isinf(own) || (stored[1] == i && stored[2] == i + i % 2 && stored[3] == i + 1),
           "near %zx, saw %x, %x and %x", i, stored[1], stored[2], stored[3]);
  }
}

/* In a function, for groups of one item, of an odd shape, and of more items than an operation has slots. */
TEST_ROWS(K4_group_operations_combine_every_item, 6) {
  static const uint32_t shapes[][3] = {{1, 1, 1}, {5, 3, 2}, {100, 7, 1}};
  static int64_t data[3][4 + 700];
  const uint32_t *shape = shapes[row / 2];
  int items = (int)(shape[0] * shape[1] * shape[2]);
  for (int group = 0; group < 3; group++) {
    for (int t = 0; t < items; t++) data[group][4 + t] = (t * 37 + group * 11) % 101 - 50;
  }
  const char *path = build_kernels(
      selectors[row % 2],
      "WEIR_FUNCTION void combine(WEIR_GROUP_PARAMETER, WEIR_PRIVATE_PARAMETER(int64_t, v), WEIR_GLOBAL int64_t *out) "
      "{\n"
      "  float sum = WEIR_GROUP_SUM((float)WEIR_OWN(v));\n"
      "  int least = WEIR_GROUP_MIN((int8_t)WEIR_OWN(v));\n"
      "  int64_t most = WEIR_GROUP_MAX(WEIR_OWN(v)), total = WEIR_GROUP_SCAN(WEIR_OWN(v));\n"
      "  WEIR_FOR_STRIDED(j, 4) out[j] = j == 0 ? sum : j == 1 ? least : j == 2 ? most : total;\n"
      "}\n"
      "WEIR_KERNEL(k, WEIR_BUFFER(int64_t, all)) { WEIR_FOR_GROUP(g) {\n"
      "  WEIR_GLOBAL int64_t *own = all + g * 704;\n"
      "  WEIR_PRIVATE(int64_t, v);\n"
      "  WEIR_FOR_LOCAL(x, y, z) WEIR_OWN(v) = own[4 + (z * WEIR_GROUP_SIZE(1) + y) * WEIR_GROUP_SIZE(0) + x];\n"
      "  combine(WEIR_GROUP_ARGUMENT, WEIR_PRIVATE_ARGUMENT(v), own);\n"
      "  WEIR_FOR_STRIDED(j, WEIR_GROUP_ITEMS) own[4 + j] = WEIR_OWN(v);\n"
      "} }");
  weir_grid grid = {.size = sizeof grid, .groups = {3, 1, 1}, .group_size = {shape[0], shape[1], shape[2]}};
  run_on(row % 2, path, "k", grid, data, sizeof data);
  for (int group = 0; group < 3; group++) {
    int sum = 0, least = 99, most = -99;
    for (int t = 0; t < items; t++) {
      int own = (t * 37 + group * 11) % 101 - 50;
      least = own < least ? own : least;
      most = own > most ? own : most;
      EXPECT_EQUAL(sum += own, data[group][4 + t]);
    }
    EXPECT(!memcmp(data[group], (int64_t[]){sum, least, most, sum}, 32), "group %d has the wrong results", group);
  }
}

TEST_ROWS(K4_atomics_count_every_item_once, 2) {
  struct {
    int64_t wide[3];
    uint32_t narrow[6];
    float real[4];
  } data = {{0, 0, 0}, {0, ~0U, 0, 0, 0, 0}, {0, 1, 0, 0}};
  const char *path = build_kernels(
      "cpu,opencl,cuda,hip",
      "typedef struct { int64_t wide[3]; uint32_t narrow[6]; float real[4]; } all;\n"
      "WEIR_KERNEL(k, WEIR_BUFFER(all, to)) {\n"
      "  WEIR_LOCAL uint32_t *count = WEIR_SCRATCH(uint32_t);\n"
      "  WEIR_FOR_LOCAL(t) if (t == 0) *count = 0;\n"
      "  WEIR_BARRIER();\n"
      "  WEIR_FOR_X(i, 100000) {\n"
      "    WEIR_ATOMIC_ADD(count, 1);\n"
      "    WEIR_ATOMIC_ADD(&to->wide[0], i << 20); WEIR_ATOMIC_MIN(&to->wide[1], 5 - (int64_t)(i << 20)); "
      "WEIR_ATOMIC_MAX(&to->wide[2], (int64_t)i - 9);\n"
      "    WEIR_ATOMIC_AND(&to->narrow[1], ~(1U << i % 7)); WEIR_ATOMIC_OR(&to->narrow[2], 1U << i % 9); "
      "WEIR_ATOMIC_XOR(&to->narrow[3], i == 77 ? 6 : 3);\n"
      "    if (WEIR_ATOMIC_COMPARE_EXCHANGE(&to->narrow[4], 0, 8) == 0) WEIR_ATOMIC_ADD(&to->narrow[5], 1);\n"
      "    WEIR_ATOMIC_ADD(&to->real[0], 0.5f); WEIR_ATOMIC_MIN(&to->real[1], -(float)i); "
      "WEIR_ATOMIC_MAX(&to->real[2], i);\n"
      "    if (WEIR_ATOMIC_EXCHANGE(&to->real[3], 2.5f) == 0) WEIR_ATOMIC_ADD(&to->narrow[5], 10);\n"
      "  }\n"
      "  WEIR_BARRIER();\n"
      "  WEIR_FOR_LOCAL(t) if (t == 0) WEIR_ATOMIC_ADD(&to->narrow[0], *count);\n"
      "}");
  weir_grid grid = weir_grid_1d(100000, 96);
  grid.shared_bytes = 4;
  run_on(row, path, "k", grid, &data, sizeof data);
  int64_t wide[] = {(INT64_C(99999) * 50000) << 20, 5 - (INT64_C(99999) << 20), 99990};
  uint32_t narrow[] = {100000, ~127U, 511, 5, 8, 11};
  float real[] = {50000, -99999, 99999, 2.5F};
  for (size_t i = 0; i < COUNT_OF(wide); i++) EXPECT_EQUAL(wide[i], data.wide[i]);
  for (size_t i = 0; i < COUNT_OF(narrow); i++) EXPECT_EQUAL(narrow[i], data.narrow[i]);
  for (size_t i = 0; i < COUNT_OF(real); i++) ck_assert_float_eq(real[i], data.real[i]);
}

/* Each is taken in OpenCL C, in C++, by CUDA, or by the C library. */
TEST_ROWS(K4_any_c_name_works, 2) {
  const char *source =
      "#define PASTE(a, b) PASTED(a, b)\n#define PASTED(a, b) a##b\n"
      "typedef unsigned uint; typedef struct float4 { float x, global, new; } float4; enum { gamma = 2, NAME_MAX };\n"
      "WEIR_TABLE int y1[] = {1, 2}, args[] = {1}; typedef int all, device, work, aligned;\n"
      "WEIR_FUNCTION uint min(uint a, int b) { return a + b; }\n"
      "WEIR_FUNCTION int round(int this, int exp) { return this * exp * expf(0); }\n"
      "WEIR_FUNCTION int dot(int kernel) { return kernel + 1; }\n"
      "#ifndef WEIR_BACKEND_CUDA\nWEIR_FUNCTION float rsqrtf(float x) { return 1 / sqrtf(x); }\n#endif\n"
      "#define BODY(out) { WEIR_FOR_X(local, 1) { int class = 1, xor = 2, half = 3, linux = 4, barrier = 5, threadIdx "
      "= 6, work = 7;\\\n"
      "  int MAXFLOAT = 8, EOF = 9; float4 template = {1, 2, 3};\\\n"
      "  out[local] += min(class + xor + half + linux + barrier + threadIdx + work + MAXFLOAT + EOF, 100) + "
      "round(y1[1], gamma) +\\\n"
      "                dot(NAME_MAX) + template.global * template.new + rsqrtf(1); } WEIR_BARRIER(); }\n"
      "WEIR_KERNEL(dot, WEIR_BUFFER(int, private)) BODY(private)\nWEIR_KERNEL(xor, WEIR_BUFFER(int, not)) BODY(not)\n"
      "WEIR_KERNEL(tanh, WEIR_BUFFER(int, y)) BODY(y)\nWEIR_KERNEL(main, WEIR_BUFFER(int, y)) BODY(y)\n"
      "WEIR_KERNEL(PASTE(min, _of), WEIR_BUFFER(int, y)) BODY(y)";
  const char *names[] = {"dot", "xor", "tanh", "main", "min_of"};
  const char *path = build_kernels(row ? "opencl,hip" : "cpu,cuda", source);
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    int answer = 0;
    run_on(row, path, names[i], weir_grid_1d(1, 1), &answer, sizeof answer);
    EXPECT_EQUAL(145 + 4 + 4 + 6 + 1, answer);
  }
  weir_device device = select_device(use_driver(row ? HIP_6 : CUDA_13).backend);
  for (size_t i = 0; i < COUNT_OF(names); i++) load_kernel(device, path, names[i]);
  OK(weir_shutdown(PATIENCE));
}

/* No GPU runs these, so the instructions are the evidence. */
TEST_ROWS(K4_ptx_is_contracted_and_approximated_only_with_fast_math, 2) {
  const char *source = write_kernels(
      "WEIR_KERNEL(k, WEIR_BUFFER(float, y)) { WEIR_FOR_X(i, 1) y[0] = sqrtf(y[0] * y[1] + y[2]) / y[3]; }");
  outcome ran = BUILD_KERNEL(source, "--for", "cuda", row ? "--fast-math" : "--quiet");
  EXPECT_EXIT_CODE(0, ran);
  contents ptx = read_file(in_scratch("k.ptx"));
  const char *exact[] = {"mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"};
  for (size_t i = 0; i < COUNT_OF(exact); i++) EXPECT_EQUAL(!row, strstr(ptx.bytes, exact[i]) != NULL);
  free(ptx.bytes);
}
