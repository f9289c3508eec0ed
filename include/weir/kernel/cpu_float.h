/* What the parts of cpu_math.h share. Nothing here is meant for kernels to call. */
#ifndef WEIR_KERNEL_CPU_FLOAT_H
#define WEIR_KERNEL_CPU_FLOAT_H

#include <stdint.h>

#define WEIR_MATH_INLINE static inline __attribute__((always_inline))

#define WEIR_MATH_SIGN 0x80000000U
#define WEIR_MATH_INFINITY weir_math_float(0x7f800000U)

#define WEIR_MATH_LOG2_E 0x1.715476p0f
/* ln 2 in two parts. The first is short, so that its product with any exponent of a float is exact. */
#define WEIR_MATH_LN2_HIGH 0x1.62e4p-1f
#define WEIR_MATH_LN2_LOW 0x1.7f7d1cp-20f

WEIR_MATH_INLINE uint32_t weir_math_bits(float x) {
  uint32_t bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

WEIR_MATH_INLINE float weir_math_float(uint32_t bits) {
  float x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

WEIR_MATH_INLINE uint64_t weir_math_double_bits(double x) {
  uint64_t bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  return bits;
}

WEIR_MATH_INLINE double weir_math_double(uint64_t bits) {
  double x;
  __builtin_memcpy(&x, &bits, sizeof x);
  return x;
}

WEIR_MATH_INLINE float weir_math_abs(float x) { return weir_math_float(weir_math_bits(x) & ~WEIR_MATH_SIGN); }

/* Negates `x` if the top bit of `sign` is set. */
WEIR_MATH_INLINE float weir_math_flip(float x, uint32_t sign) {
  return weir_math_float(weir_math_bits(x) ^ (sign & WEIR_MATH_SIGN));
}

/* All ones if the condition holds. Where a ?: has a constant arm, gcc copies the code that follows for each arm, and
 * then vectorises every copy or none. It leaves masks alone. */
WEIR_MATH_INLINE uint32_t weir_math_mask(int condition) { return 0U - (uint32_t)condition; }

WEIR_MATH_INLINE float weir_math_select(int condition, float yes, float no) {
  uint32_t mask = weir_math_mask(condition);
  return weir_math_float((weir_math_bits(yes) & mask) | (weir_math_bits(no) & ~mask));
}

/* Keeps -ffast-math from regrouping the terms of `x` with those around it, at the cost of its last bit. */
WEIR_MATH_INLINE float weir_math_apart(float x) {
#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
  return weir_math_float(weir_math_bits(x) & ~1U);
#else
  return x;
#endif
}

/* Lets a NaN in `x` through. */
WEIR_MATH_INLINE float weir_math_at_most(float x, float limit) { return limit < x ? limit : x; }

/* Limits the size of `x`, and lets a NaN through. clang makes two instructions of the plain form, and gcc eight. */
WEIR_MATH_INLINE float weir_math_within(float x, float limit) {
#ifdef __clang__
  return weir_math_at_most(-limit > x ? -limit : x, limit);
#else
  return weir_math_abs(x) > limit ? weir_math_flip(limit, weir_math_bits(x)) : x;
#endif
}

/* Adding this to a number below 2^22 rounds it, and leaves the integer in the low bits of the sum. Unlike a cast to an
 * integer, that is defined for a NaN. */
#define WEIR_MATH_ROUNDER 0x1.8p23f
#define WEIR_MATH_DOUBLE_ROUNDER 0x1.8p52

/* Returns `sum - rounder`. It subtracts integers, because -ffast-math would cancel the rounder between floats. */
WEIR_MATH_INLINE float weir_math_rounded(float sum, float rounder) {
  return (float)(int32_t)(weir_math_bits(sum) - weir_math_bits(rounder));
}

/* The same for WEIR_MATH_DOUBLE_ROUNDER, and an integer that fits in 32 bits. */
WEIR_MATH_INLINE double weir_math_double_rounded(double sum) {
  return (double)(int32_t)(uint32_t)weir_math_double_bits(sum);
}

#endif
