/* The part of cpu_math.h that rests on the exponential. Each function splits its argument into n ln 2 + r, where n is
 * an integer and |r| <= ln 2 / 2, approximates on r, and builds 2^n from bits. */
#ifndef WEIR_KERNEL_CPU_EXP_H
#define WEIR_KERNEL_CPU_EXP_H

#include "cpu_float.h"

/* Returns r, given the sum of x / ln 2 and `rounder`. */
WEIR_MATH_INLINE float weir_math_exp_rest(float x, float sum, float rounder) {
  float n = weir_math_rounded(sum, rounder);
  return (x - n * WEIR_MATH_LN2_HIGH) - n * WEIR_MATH_LN2_LOW;
}

/* Approximates r coth(r / 2) - 2 on |r| <= 0.347, within 5e-9. With c for r coth(r / 2), e^r is 1 + 2r / (c - r). As c
 * is even, it needs two terms where e^r needs six, and without fused multiply-adds that pays for the division. */
WEIR_MATH_INLINE float weir_math_coth_tail(float r) {
  float z = r * r;
  return z * (0x1.55551ep-3f + z * -0x1.6aa37ep-9f);
}

/* Leaves n + 255 in the low bits, which is the sum of two biased exponents for 2^(n + 1). */
#define WEIR_MATH_SCALE_ROUNDER (WEIR_MATH_ROUNDER + 255.0f)

/* Returns half * 2^(n + 1). The power is applied in two factors that are both normal, so that the last product
 * overflows, or rounds to a subnormal, just as the true result does. */
WEIR_MATH_INLINE float weir_math_scale(float half, float sum) {
  uint32_t first = weir_math_bits(sum) >> 1 << 23;
  uint32_t second = (weir_math_bits(sum) << 23) - first;
  return weir_math_apart(half * weir_math_float(first)) * weir_math_float(second);
}

/* Within 1.5 ulp. The lower limit is far below the subnormals, which are slow to produce on many processors, because
 * a masked softmax passes minus infinity often. */
WEIR_MATH_INLINE float weir_expf(float x) {
  x = weir_math_within(x, 150.0f);
  float sum = x * WEIR_MATH_LOG2_E + WEIR_MATH_SCALE_ROUNDER;
  float r = weir_math_exp_rest(x, sum, WEIR_MATH_SCALE_ROUNDER);
  return weir_math_scale(0.5f + r / (2.0f + (weir_math_coth_tail(r) - r)), sum);
}

/* Returns 2^r / 2. The polynomial approximates r coth(r ln 2 / 2) on |r| <= 0.5. */
WEIR_MATH_INLINE float weir_math_half_exp2(float r) {
  float z = r * r;
  return 0.5f + r / (0x1.715476p1f + (z * (0x1.d93082p-4f + z * -0x1.e3e67ap-11f) - r));
}

/* Within 1.5 ulp, and exact for integers. */
WEIR_MATH_INLINE float weir_exp2f(float x) {
  x = weir_math_within(x, 200.0f);
  float sum = x + WEIR_MATH_SCALE_ROUNDER;
  return weir_math_scale(weir_math_half_exp2(x - weir_math_rounded(sum, WEIR_MATH_SCALE_ROUNDER)), sum);
}

/* Within 2 ulp. It works on half of the result, because 2^n itself may overflow. */
WEIR_MATH_INLINE float weir_expm1f(float x) {
  const float rounder = WEIR_MATH_ROUNDER + 126.0f;
  float limited = weir_math_at_most(weir_math_select(x < -20.0f, -20.0f, x), 89.0f);
  float sum = limited * WEIR_MATH_LOG2_E + rounder;
  float r = weir_math_exp_rest(limited, sum, rounder);
  float half_power = weir_math_float(weir_math_bits(sum) << 23);
  float c = r - weir_math_coth_tail(r);
  float tail = r * c / (2.0f - c); /* e^r - 1 - r */
  float result = 2.0f * (weir_math_apart(half_power - 0.5f) + half_power * (r + tail));
  /* Halving would cost a subnormal its last bit, and the sum would cost a zero its sign. */
  return weir_math_abs(x) < 0x1p-25f ? x : result;
}

/* Within 2.1 ulp, and never outside [-1, 1]. This is m / (m + 2) for m = e^2|x| - 1, with the fraction for e^r put in
 * and cleared, so that one division serves both. */
WEIR_MATH_INLINE float weir_tanhf(float x) {
  const float rounder = WEIR_MATH_ROUNDER + 127.0f;
  float a = weir_math_at_most(weir_math_abs(x), 10.0f);
  float sum = a * (2.0f * WEIR_MATH_LOG2_E) + rounder;
  /* This is r / 2. One part of ln 2 is enough, because tanh flattens faster than the error grows. */
  float h = a - weir_math_rounded(sum, rounder) * 0x1.62e43p-2f;
  float power = weir_math_float(weir_math_bits(sum) << 23);
  float z = h * h;
  /* The polynomial approximates h coth h - 1 on |h| <= 0.174, within 3e-9. Then e^r is 1 + 2h / d. */
  float d = 1.0f + (z * (0x1.55551ep-2f + z * -0x1.6aa37ep-6f) - h);
  float top = power * h + weir_math_apart(0.5f * power - 0.5f) * d;
  return weir_math_flip(top / (top + d), weir_math_bits(x));
}

/* Returns cosh a if `sign` is 1, and sinh a if it is -1, for a >= 0, by the addition formula for n ln 2 and r. It works
 * on half of the result, because the term for n ln 2 may overflow when the result does not. */
WEIR_MATH_INLINE float weir_math_hyperbolic(float a, float sign) {
  const float rounder = WEIR_MATH_ROUNDER + 125.0f;
  a = weir_math_at_most(a, 89.5f);
  float sum = a * WEIR_MATH_LOG2_E + rounder;
  float r = weir_math_exp_rest(a, sum, rounder);
  float up = weir_math_float(weir_math_bits(sum) << 23); /* 2^n / 4 */
  /* This is 2^-n / 4, or zero once that is too small to matter. */
  float down = sign * weir_math_float(((250U << 23) - weir_math_bits(up)) & weir_math_mask(a < 20.0f));
  float value = weir_math_apart(up + down), slope = up - down;
  float z = r * r;
  /* These approximate cosh r - 1 and sinh r - r on |r| <= 0.347, within 2e-10 and 5e-9. */
  float even = z * (0.5f + z * (0x1.5554e6p-5f + z * 0x1.6d4f2cp-10f));
  float odd = r * z * (0x1.5554aep-3f + z * 0x1.12291cp-7f);
  return 2.0f * weir_math_apart(value + (slope * r + (value * even + slope * odd)));
}

/* Within 1.5 ulp. */
WEIR_MATH_INLINE float weir_sinhf(float x) {
  float a = weir_math_abs(x);
  float result = weir_math_flip(weir_math_hyperbolic(a, -1.0f), weir_math_bits(x));
  /* Halving would cost a subnormal its last bit. */
  return a < 0x1p-25f ? x : result;
}

/* Within 2 ulp. */
WEIR_MATH_INLINE float weir_coshf(float x) { return weir_math_hyperbolic(weir_math_abs(x), 1.0f); }

/* Within 1.5 ulp. */
WEIR_MATH_INLINE float weir_erff(float x) {
  const float rounder = WEIR_MATH_ROUNDER + 128.0f;
  float a = weir_math_at_most(weir_math_abs(x), 4.0f);

  /* Approximates erf(a) / a - 1 on [0, 1], within 2e-9. */
  float z = a * a;
  float p = 0x1.53f224p-8f + z * (-0x1.a3515ep-11f + z * 0x1.4771fcp-14f);
  p = 0x1.06eba8p-3f + z * (-0x1.81273ep-2f + z * (0x1.ce2ce6p-4f + z * (-0x1.b7f71ap-6f + z * p)));
  float small = a + a * p;

  /* Approximates log2(1 - erf a) on [1, 4], weighted so that erf is within 2e-8. */
  float t = a - 1.0f;
  float q = -0x1.e52bfap-5f + t * (0x1.abcf7p-7f + t * -0x1.b5cc4ap-10f);
  q = -0x1.558eaep1f + t * (-0x1.e752d2p1f + t * (-0x1.376ccp0f + t * q));
  float sum = q + rounder;
  float half = weir_math_half_exp2(q - weir_math_rounded(sum, rounder));
  float large = 1.0f - half * weir_math_float(weir_math_bits(sum) << 23);

  return weir_math_flip(a < 1.0f ? small : large, weir_math_bits(x));
}

#endif
