/* The math functions of portable kernels on the CPU, against libm's functions for doubles. */
#include <float.h>
#include <math.h>
#include <weir/kernel/cpu_math.h>

#include "support/test.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Each is also tried negated. */
static const float special[] = {
    0, FLT_TRUE_MIN, 3 * FLT_TRUE_MIN, FLT_MIN, 0x1p-25f, 0.25f, 0.5f, 1, 1.5f, 2, 3, 4, 10, 20, FLT_MAX, INFINITY, NAN,
    /* Where results overflow, become subnormal and vanish. */
    88.72284f, 89.41599f, 87.33655f, 103.97208f, 126, 128, 149, 150,
    /* Where floats stop having fractions, being odd, and fitting an integer. */
    0x1p23f, 0x1p24f, 0x1p31f,
    /* Where the reduction of angles changes its window. */
    0x1p28f, 0x1p62f, 0x1p95f,
    /* Close to multiples of pi / 2. */
    0x1.921fb6p0f, 0x1.921fb6p1f, 0x1.f9cbe2p7f, 0x1.47d0fep34f, 0x1.f37c8ap95f, 0x1.f37c8ap96f};

/* Six for each special value: it and its two neighbours, with either sign. */
enum { EDGES = 6 * COUNT(special) };

static float edge(unsigned index) {
  float x = special[index / 6];
  if (index % 3) x = nextafterf(x, index % 3 == 1 ? 0 : INFINITY);
  return index % 2 ? -x : x;
}

static uint32_t next_bits(uint64_t *seed) {
  *seed = *seed * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*seed >> 32);
}

static float next_between(uint64_t *seed, float low, float high) {
  return (float)(low + (high - low) * (next_bits(seed) * 0x1p-32));
}

/* A wrong sign, even of a zero, and a NaN or an infinity on one side only, are infinitely wrong. */
static double error_in_ulp(float got, double exact) {
  if (isnan(got) || isnan(exact)) return isnan(got) && isnan(exact) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(exact)) return INFINITY;
  if (isinf(got) || isinf(exact) || exact == 0) return got == (float)exact ? 0 : INFINITY;
  return ldexp(fabs(got - exact), 23 - ilogb(fmax(fabs(exact), FLT_MIN)));
}

/* A function that is always inlined cannot be called through a pointer at every level of optimisation. */
#define WRAP(name) \
  static float call_##name(float x) { return weir_##name##f(x); }
WRAP(exp)
WRAP(exp2)
WRAP(expm1)
WRAP(log)
WRAP(log2)
WRAP(log10)
WRAP(log1p)
WRAP(tanh)
WRAP(sinh)
WRAP(cosh)
WRAP(erf)
WRAP(sin)
WRAP(cos)
WRAP(tan)
WRAP(atan)

#define ROW(name, bound) \
  { #name, call_##name, name, bound }
static const struct {
  const char *name;
  float (*function)(float);
  double (*exact)(double);
  double bound;
} unary[] = {ROW(exp, 1.5),   ROW(exp2, 1.5), ROW(expm1, 2),  ROW(log, 1),    ROW(log2, 2),
             ROW(log10, 1.5), ROW(log1p, 2),  ROW(tanh, 2.1), ROW(sinh, 1.5), ROW(cosh, 2),
             ROW(erf, 1.5),   ROW(sin, 1),    ROW(cos, 1),    ROW(tan, 1),    ROW(atan, 1.5)};

/* These assert only on failure, because Check records each assertion that passes, which is slow. */
static void check_unary(int row, float x) {
  float got = unary[row].function(x);
  double error = error_in_ulp(got, unary[row].exact(x));
  if (error > unary[row].bound) ck_abort_msg("%sf(%a) is %a, off by %g ulp", unary[row].name, x, got, error);
}

static void check_atan2(float y, float x) {
  float got = weir_atan2f(y, x);
  double error = error_in_ulp(got, atan2((double)y, (double)x));
  if (error > 2) ck_abort_msg("atan2f(%a, %a) is %a, off by %g ulp", y, x, got, error);
}

static void check_pow(float x, float y) {
  float got = weir_powf(x, y);
  double error = error_in_ulp(got, pow((double)x, (double)y));
  if (error > 1) ck_abort_msg("powf(%a, %a) is %a, off by %g ulp", x, y, got, error);
}

/* Makes a NaN quiet, because libm and compilers disagree on what pow does with a signalling one. */
static float next_float(uint64_t *seed) {
  float x = weir_math_float(next_bits(seed));
  return isnan(x) ? NAN : x;
}

TEST_ROWS(a_math_function_of_one_argument_keeps_its_bound, COUNT(unary)) {
  for (unsigned i = 0; i < EDGES; i++) check_unary(row, edge(i));
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 16411) check_unary(row, weir_math_float((uint32_t)bits));
  uint64_t seed = 1;
  for (int i = 0; i < 50000; i++) {
    check_unary(row, next_between(&seed, -2, 2));
    check_unary(row, next_between(&seed, -160, 160));
  }
}

TEST(atan2_and_pow_treat_each_pair_of_special_values_as_c_does) {
  for (unsigned i = 0; i < EDGES; i++) {
    for (unsigned j = 0; j < EDGES; j++) {
      check_atan2(edge(i), edge(j));
      check_pow(edge(i), edge(j));
    }
  }
}

TEST(atan2_keeps_its_bound) {
  uint64_t seed = 2;
  for (int i = 0; i < 200000; i++) {
    float x = next_float(&seed);
    check_atan2(next_float(&seed), x);
    check_atan2(x * next_between(&seed, -3, 3), x);
  }
}

TEST(pow_keeps_its_bound) {
  uint64_t seed = 3;
  for (int i = 0; i < 200000; i++) {
    float x = i % 2 ? next_float(&seed) : next_between(&seed, 0.5f, 2);
    /* Random exponents nearly always overflow or vanish, so this one aims at the range of floats. */
    float y = next_between(&seed, -155, 135) / log2f(fabsf(x));
    check_pow(x, next_float(&seed));
    check_pow(fabsf(x), y);
    check_pow(-fabsf(x), rintf(y));
  }
}

TEST(powers_and_logarithms_that_are_floats_come_out_exactly) {
  for (int n = -149; n < 128; n++) {
    ck_assert(weir_exp2f((float)n) == ldexpf(1, n));
    ck_assert(weir_log2f(ldexpf(1, n)) == (float)n);
    ck_assert(weir_powf(2, (float)n) == ldexpf(1, n));
  }
  for (int n = 1; n < 256; n++) {
    ck_assert(weir_powf((float)-n, 3) == (float)(-n * n * n));
    ck_assert(weir_powf((float)(n * n), 0.5f) == (float)n);
  }
  ck_assert(weir_expf(0) == 1 && weir_coshf(0) == 1 && weir_cosf(0) == 1);
}

TEST(bounded_math_functions_reach_one_and_never_pass_it) {
  ck_assert(weir_tanhf(INFINITY) == 1 && weir_erff(INFINITY) == 1 && weir_expm1f(-INFINITY) == -1);
  for (int i = 0; i < 200000; i++) {
    float x = (float)i * 1e-4f;
    if (weir_tanhf(x) > 1 || weir_erff(x) > 1 || fabsf(weir_sinf(x)) > 1 || fabsf(weir_cosf(x)) > 1) {
      ck_abort_msg("a result for %a is beyond one", x);
    }
  }
}
