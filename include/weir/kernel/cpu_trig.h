/* The trigonometric part of cpu_math.h. */
#ifndef WEIR_KERNEL_CPU_TRIG_H
#define WEIR_KERNEL_CPU_TRIG_H

#include "cpu_float.h"

/* An angle in units of pi, modulo 2, as the sum of three terms. The first two are exact. */
typedef struct weir_math_angle {
  double high, middle, low;
} weir_math_angle;

/* Picks one of four values by the size of `a`. */
WEIR_MATH_INLINE double weir_math_by_size(double a, double small, double from_28, double from_62, double from_95) {
  double lower = a < 0x1p28 ? small : from_28, upper = a < 0x1p95 ? from_62 : from_95;
  return a < 0x1p62 ? lower : upper;
}

/* Returns |x| / pi. A float can come within 2^-31 of a zero of the sine or cosine, so this needs some 56 bits after the
 * point. A large float is a multiple of a large power of two, which turns the leading bits of 1 / pi into whole turns.
 * So each range of sizes has its own window on 1 / pi, which starts at the bit for 2^-5, 2^-39 or 2^-72. A window is
 * cut into 29, 29 and 53 bits, so that the first two products with a float are exact. */
WEIR_MATH_INLINE weir_math_angle weir_math_half_turns(float x) {
  double a = (double)weir_math_abs(x);
  double high = a * weir_math_by_size(a, 0.0, 0x1.7cc1b72p-8, 0x1.91054a8p-39, 0x1.3abe8fbp-76);
  double middle = a * weir_math_by_size(a, 0x1.45f306ep-2, 0x1.c882a54p-38, -0x1.ec5417p-72, -0x1.96447e5p-106);
  double low = a * weir_math_by_size(a, -0x1.b1bbead603d8bp-33, -0x1.ec54170565912p-72, -0x1.596447e493ad5p-102,
                                     0x1.b14acc9e21c82p-136);
  /* This takes an even integer away. -ffast-math may fold it to zero, which is right below 2^28. */
  weir_math_angle angle = {high - ((high + 0x1p53) - 0x1p53), middle, low};
  return angle;
}

/* Returns the angle to an ordinary double's precision, which is enough to choose the nearest zero or pole. */
WEIR_MATH_INLINE double weir_math_roughly(weir_math_angle angle) { return angle.high + (angle.middle + angle.low); }

/* Subtracts from the largest term first, so that what cancels does so exactly. */
WEIR_MATH_INLINE double weir_math_angle_less(weir_math_angle angle, double nearest) {
  return ((angle.high - nearest) + angle.middle) + angle.low;
}

/* Approximates sin(pi r) on |r| <= 0.5, with a relative error of 6e-9. */
WEIR_MATH_INLINE float weir_math_sin_pi(double r) {
  double z = r * r;
  double p = 0x1.4668ae651ddb2p1 + z * (-0x1.324cb02f08424p-1 + z * 0x1.3dae1ab4367eap-4);
  return (float)(r * (0x1.921fb5205b1bbp1 + z * (-0x1.4abbc161e7b52p2 + z * p)));
}

/* Within 1 ulp. */
WEIR_MATH_INLINE float weir_sinf(float x) {
  weir_math_angle angle = weir_math_half_turns(x);
  double sum = weir_math_roughly(angle) + WEIR_MATH_DOUBLE_ROUNDER;
  float sine = weir_math_sin_pi(weir_math_angle_less(angle, weir_math_double_rounded(sum)));
  return weir_math_flip(sine, weir_math_bits(x) ^ (uint32_t)weir_math_double_bits(sum) << 31);
}

/* Within 1 ulp. */
WEIR_MATH_INLINE float weir_cosf(float x) {
  weir_math_angle angle = weir_math_half_turns(x);
  /* The nearest zero is half a unit above the angle's floor. A shift finds the floor, because -ffast-math would lose
   * an added half in the rounder. */
  uint32_t below = (uint32_t)(weir_math_double_bits(weir_math_roughly(angle) + 0x1.8p36) >> 16);
  float sine = weir_math_sin_pi(weir_math_angle_less(angle, (double)(int32_t)below + 0.5));
  return weir_math_flip(sine, ~below << 31);
}

/* Within 1 ulp. */
WEIR_MATH_INLINE float weir_tanf(float x) {
  weir_math_angle angle = weir_math_half_turns(x);
  double sum = 2.0 * weir_math_roughly(angle) + WEIR_MATH_DOUBLE_ROUNDER;
  double r = weir_math_angle_less(angle, 0.5 * weir_math_double_rounded(sum)), z = r * r;
  /* Their quotient approximates tan(pi r) on |r| <= 0.25, with a relative error of 2e-8. */
  uint64_t top = weir_math_double_bits(r * (0x1.921fb4f1841cdp1 + z * -0x1.7c2e256ef252cp1));
  uint64_t bottom = weir_math_double_bits(1.0 + z * (-0x1.0f0f3cac7aa4ap2 + z * 0x1.e4715780e1461p-1));
  /* After an odd number of quarter turns the tangent is -bottom / top. SSE2 cannot compare 64-bit integers, so the two
   * are swapped under a mask. */
  uint64_t odd = weir_math_double_bits(sum) & 1U, swap = (top ^ bottom) & (0U - odd);
  float tangent = (float)(weir_math_double(top ^ swap) / weir_math_double(bottom ^ swap));
  return weir_math_flip(tangent, weir_math_bits(x) ^ (uint32_t)odd << 31);
}

/* Returns quarters * pi / 2 + atan t, for |t| <= 1 and 0, 1 or 2 quarters. The polynomial approximates atan(t) / t - 1
 * on that interval, within 3e-9. */
WEIR_MATH_INLINE float weir_math_atan_from(float quarters, float t) {
  float z = t * t;
  float p = 0x1.da24cap-5f + z * (-0x1.fd6fbcp-6f + z * (0x1.6410e4p-7f + z * -0x1.d32dacp-10f));
  p = -0x1.242084p-3f + z * (0x1.c08c1ap-4f + z * (-0x1.580814p-4f + z * p));
  p = z * (-0x1.55553ep-2f + z * (0x1.9991e4p-3f + z * p));
  return quarters * 0x1.921fb6p0f + (t + (t * p + quarters * -0x1.777a5cp-25f));
}

/* Within 1.5 ulp. */
WEIR_MATH_INLINE float weir_atanf(float x) {
  float a = weir_math_abs(x);
  float t = weir_math_select(a > 1.0f, -1.0f, a) / weir_math_select(a > 1.0f, a, 1.0f);
  return weir_math_flip(weir_math_atan_from(weir_math_select(a > 1.0f, 1.0f, 0.0f), t), weir_math_bits(x));
}

/* Within 2 ulp. */
WEIR_MATH_INLINE float weir_atan2f(float y, float x) {
  float rise = weir_math_abs(y), run = weir_math_abs(x);
  float t = weir_math_select(rise > run, -run, rise) / weir_math_select(rise > run, rise, run);
  /* Two zeros lie on the x axis and two infinities on a diagonal, but their quotients are NaNs. */
  float tie = weir_math_select(run == 0.0f, 0.0f, 1.0f);
  t = weir_math_select(rise == run, tie, t);
  float level = 1.0f - weir_math_flip(1.0f, weir_math_bits(x));
  float angle = weir_math_atan_from(weir_math_select(rise > run, 1.0f, level), weir_math_flip(t, weir_math_bits(x)));
  return weir_math_flip(angle, weir_math_bits(y));
}

#endif
