/* The part of cpu_math.h that rests on the logarithm. Each function splits its argument into 2^k (1 + f), where k is an
 * integer and 1 + f is between sqrt(1/2) and sqrt(2). Then ln(1 + f) is 2 atanh s, for s = f / (2 + f). */
#ifndef WEIR_KERNEL_CPU_LOG_H
#define WEIR_KERNEL_CPU_LOG_H

#include "cpu_float.h"

typedef struct weir_math_split {
  float k, f;
} weir_math_split;

#define WEIR_MATH_SQRT_HALF_BITS 0x3f3504f3U

/* For a positive normal number. The subtraction borrows from the exponent just when the fraction is below sqrt(2). */
WEIR_MATH_INLINE weir_math_split weir_math_split_normal(float x) {
  uint32_t offset = weir_math_bits(x) - WEIR_MATH_SQRT_HALF_BITS;
  float fraction = weir_math_float((offset & 0x7fffffU) + WEIR_MATH_SQRT_HALF_BITS);
  weir_math_split split = {(float)((int32_t)offset >> 23), weir_math_apart(fraction - 1.0f)};
  return split;
}

/* Returns `k` if x is positive and finite, and otherwise the logarithm of x, which is the same in every base. As f is
 * always finite, the sums that follow carry that value into the result. */
WEIR_MATH_INLINE float weir_math_log_special(float x, float k) {
  k = x < WEIR_MATH_INFINITY ? k : x;
  k = x == 0.0f ? -WEIR_MATH_INFINITY : k;
  return weir_math_float(weir_math_bits(k) | weir_math_mask(x < 0.0f)); /* all ones make a NaN */
}

WEIR_MATH_INLINE weir_math_split weir_math_split_any(float x) {
  weir_math_split split = weir_math_split_normal(x * (x < 0x1p-126f ? 0x1p23f : 1.0f));
  split.k = weir_math_log_special(x, split.k - (x < 0x1p-126f ? 23.0f : 0.0f));
  return split;
}

/* Returns f - ln(1 + f), which is small beside the exact f, and so are its rounding errors. The polynomial
 * approximates 2 atanh(s) / s - 2 on |s| <= 0.172, within 2e-9. */
WEIR_MATH_INLINE float weir_math_log_tail(float f) {
  float s = f / (2.0f + f), z = s * s;
  return s * (f - z * (0x1.55557ap-1f + z * (0x1.995ed2p-2f + z * 0x1.31e12cp-2f)));
}

WEIR_MATH_INLINE float weir_math_log(float k, float f) {
  return k * WEIR_MATH_LN2_HIGH + (f + (k * WEIR_MATH_LN2_LOW - weir_math_log_tail(f)));
}

/* Within 1 ulp. */
WEIR_MATH_INLINE float weir_logf(float x) {
  weir_math_split split = weir_math_split_any(x);
  return weir_math_log(split.k, split.f);
}

/* Within 2 ulp, and exact for powers of two. It takes 1 / ln 2 as 1 plus a rest, to keep the largest term exact. */
WEIR_MATH_INLINE float weir_log2f(float x) {
  weir_math_split split = weir_math_split_any(x);
  float f = split.f;
  return split.k + (f + (f * 0x1.c551dap-2f - weir_math_log_tail(f) * WEIR_MATH_LOG2_E));
}

/* Within 1.5 ulp. It takes 1 / ln 10 as 1/2 less a rest, and log10(2) in two parts, to keep the largest terms exact. */
WEIR_MATH_INLINE float weir_log10f(float x) {
  weir_math_split split = weir_math_split_any(x);
  float k = split.k, f = split.f;
  float small = k * 0x1.3509f8p-18f - (f * 0x1.0d213ap-4f + weir_math_log_tail(f) * 0x1.bcb7b2p-2f);
  return k * 0x1.344p-2f + (0.5f * f + small);
}

/* Within 2 ulp. */
WEIR_MATH_INLINE float weir_log1pf(float x) {
  float u = 1.0f + x;
  weir_math_split split = weir_math_split_normal(u);
  /* What the sum rounded away, over 2^k. The limit keeps 2^-k normal, and above it the term does not matter. */
  uint32_t exponent = (weir_math_bits(u) - WEIR_MATH_SQRT_HALF_BITS) & 0xff800000U;
  float lost = (x - (u - 1.0f)) * weir_math_float(0x3f800000U - exponent);
  lost = weir_math_abs(x) < 0x1p24f ? lost : 0.0f;
  /* Near zero, f is x itself. Saying so keeps small arguments right when -ffast-math takes `lost` for zero. */
  float f = split.k == 0.0f ? x : split.f + lost;
  float result = weir_math_log(weir_math_log_special(u, split.k), f);
  return x == 0.0f ? x : result;
}

/* Returns 2^(y log2 a) for a >= 0. It works in doubles, because the power magnifies the logarithm's error by up to
 * a hundred. */
WEIR_MATH_INLINE float weir_math_power(float a, float y) {
  weir_math_split split = weir_math_split_any(a);
  /* Approximates 2 atanh(s) / (s ln 2) on |s| <= 0.172, with a relative error of 5e-12. */
  double f = (double)split.f, s = f / (2.0 + f), z = s * s;
  double p = 0x1.27778065a0676p-1 + z * (0x1.a58d512070b75p-2 + z * 0x1.5cec2eed2d654p-2);
  p = 0x1.71547652bee89p1 + z * (0x1.ec709d121d25fp-1 + z * p);
  double t = (double)y * ((double)split.k + s * p);
  t = __builtin_fabs(t) > 200.0 ? __builtin_copysign(200.0, t) : t;

  /* Approximates 2^r on |r| <= 0.5, with a relative error of 2e-9. */
  double sum = t + WEIR_MATH_DOUBLE_ROUNDER, r = t - weir_math_double_rounded(sum);
  double q = 0x1.3b2d4cf1a1683p-7 + r * (0x1.5f3e52f615f8p-10 + r * 0x1.41fbbc1611b36p-13);
  q = 1.0 + r * (0x1.62e430af271c5p-1 + r * (0x1.ebfbdc3c30bf1p-3 + r * (0x1.c6aee88e89c62p-5 + r * q)));
  return (float)(q * weir_math_double((weir_math_double_bits(sum) + 1023U) << 52));
}

/* Within 1 ulp, and exact whenever the result is a float. */
WEIR_MATH_INLINE float weir_powf(float x, float y) {
  float a = weir_math_abs(x);
  /* From 2^24 up every float is an even integer, so zero can stand for them, and for a NaN, in the cast. */
  float small_y = weir_math_select(weir_math_abs(y) < 0x1p24f, y, 0.0f);
  int32_t whole = (int32_t)small_y;
  uint32_t is_whole = weir_math_mask((float)whole == small_y);

  /* The result is 1 in size for these even where y log2 a is a NaN, except that (-1)^NaN is a NaN. */
  int is_one = (y == 0.0f) | (x == 1.0f) | ((a == 1.0f) & (weir_math_abs(y) == WEIR_MATH_INFINITY));
  uint32_t bits = weir_math_bits(weir_math_select(is_one, 1.0f, weir_math_power(a, y)));

  /* A finite negative number has no fractional power. All ones make a NaN. */
  bits |= weir_math_mask((x < 0.0f) & (a < WEIR_MATH_INFINITY)) & ~is_whole;
  uint32_t is_odd = is_whole & (uint32_t)whole << 31;
  return weir_math_flip(weir_math_float(bits), weir_math_bits(x) & is_odd);
}

#endif
