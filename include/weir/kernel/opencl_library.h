/* The standard headers for OpenCL C, which has none. Each function of <math.h> is one of Weir's, so that it converts
 * its arguments as C does, and so that a variable named `exp` does not hide what expf calls. */
#ifndef WEIR_KERNEL_OPENCL_LIBRARY_H
#define WEIR_KERNEL_OPENCL_LIBRARY_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define int8_t signed char
#define int16_t short
#define int32_t int
#define int64_t long
#define uint8_t unsigned char
#define uint16_t unsigned short
#define uint32_t unsigned int
#define uint64_t unsigned long
#define intptr_t long
#define uintptr_t unsigned long
#define ptrdiff_t long
#define size_t unsigned long

#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define INT32_MIN (-2147483647 - 1)
#define INT64_MIN (-9223372036854775807L - 1)
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807L
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615UL
#define SIZE_MAX UINT64_MAX
#define INT8_C(digits) digits
#define INT16_C(digits) digits
#define INT32_C(digits) digits
#define INT64_C(digits) digits##L
#define UINT8_C(digits) digits
#define UINT16_C(digits) digits
#define UINT32_C(digits) digits##U
#define UINT64_C(digits) digits##UL

/* The driver defines these too, but only after `weir build-kernel` has chosen among the branches of an #ifndef. */
#ifndef FLT_MAX
#define NULL 0
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.fffffep127F
#define FLT_EPSILON 0x1p-23F
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52
#include <weir/kernel/constants.h>
#endif
#include <weir/kernel/limits.h>
#define FLT_TRUE_MIN 0x1p-149F
#define offsetof(type, member) __builtin_offsetof(type, member)

#define WEIR_OF_ONE(X) \
  X(sqrt) X(fabs) X(floor) X(ceil) X(trunc) X(round) X(rint) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) \
  X(log1p) X(logb) X(cbrt) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) \
  X(atanh) X(erf) X(erfc) X(lgamma) X(tgamma)
#define WEIR_OF_TWO(X) X(pow) X(atan2) X(hypot) X(fdim) X(copysign) X(nextafter)

/* PoCL's functions convert a NaN or a large number to an integer, and ignore the result. If the number is a constant, its
 * compiler takes that for undefined, and may drop the code around it or loop for ever. */
#pragma weir ifdef POCL_DEVICE_ADDRESS_BITS
enum { weir_hides_constants = 1 };
#pragma weir else
enum { weir_hides_constants = 0 };
#pragma weir endif
#define WEIR_HIDE(type) WEIR_OVERLOADED type weir_hide(type x) { \
  if (!weir_hides_constants || !__builtin_constant_p(x)) return x; \
  volatile type hidden = x; \
  return hidden; }
WEIR_HIDE(float)

#define WEIR_FLOAT_1(name) WEIR_HELPER float weir_##name##f(float x) { return name(weir_hide(x)); }
#define WEIR_FLOAT_2(name) WEIR_HELPER float weir_##name##f(float x, float y) { return name(weir_hide(x), weir_hide(y)); }
WEIR_OF_ONE(WEIR_FLOAT_1)
WEIR_OF_TWO(WEIR_FLOAT_2)
WEIR_HELPER float weir_fmaf(float x, float y, float z) { return fma(x, y, z); }
WEIR_HELPER float weir_ldexpf(float x, int n) { return ldexp(weir_hide(x), n); }
WEIR_HELPER float weir_frexpf(float x, int *n) { return frexp(weir_hide(x), n); }
WEIR_HELPER float weir_modff(float x, float *whole) { return modf(weir_hide(x), whole); }
WEIR_HELPER long weir_labs(long x) { return x < 0 ? -x : x; }
WEIR_HELPER int weir_abs(int x) { return x < 0 ? -x : x; }

#ifdef WEIR_FAST_MATH
#define WEIR_HAS_MIN_AND_MAX
WEIR_FLOAT_2(fmin)
WEIR_FLOAT_2(fmax)
#endif

#pragma weir ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
WEIR_HIDE(double)
#define WEIR_DOUBLE_1(name) WEIR_HELPER double weir_##name(double x) { return name(weir_hide(x)); }
#define WEIR_DOUBLE_2(name) WEIR_HELPER double weir_##name(double x, double y) { return name(weir_hide(x), weir_hide(y)); }
WEIR_OF_ONE(WEIR_DOUBLE_1)
WEIR_OF_TWO(WEIR_DOUBLE_2)
WEIR_DOUBLE_2(fmod)
WEIR_DOUBLE_2(remainder)
/* Intel's fmodf is wrong for subnormals. As doubles they are normal, and a remainder is exact in either type. */
WEIR_HELPER float weir_fmodf(float x, float y) { return (float)weir_fmod(x, y); }
WEIR_HELPER float weir_remainderf(float x, float y) { return (float)weir_remainder(x, y); }
WEIR_HELPER double weir_fmin(double x, double y) { return WEIR_LESSER(x, y); }
WEIR_HELPER double weir_fmax(double x, double y) { return WEIR_GREATER(x, y); }
WEIR_HELPER double weir_fma(double x, double y, double z) { return fma(x, y, z); }
WEIR_HELPER double weir_ldexp(double x, int n) { return ldexp(weir_hide(x), n); }
#pragma weir else
/* A device without doubles takes a source that calls these only with --fast-math, or from --unchecked. */
#define WEIR_NARROW_1(name) WEIR_HELPER float weir_##name(float x) { return name(weir_hide(x)); }
#define WEIR_NARROW_2(name) WEIR_HELPER float weir_##name(float x, float y) { return name(weir_hide(x), weir_hide(y)); }
WEIR_OF_ONE(WEIR_NARROW_1)
WEIR_OF_TWO(WEIR_NARROW_2)
WEIR_FLOAT_2(fmod)
WEIR_FLOAT_2(remainder)
WEIR_NARROW_2(fmod)
WEIR_NARROW_2(remainder)
WEIR_NARROW_2(fmin)
WEIR_NARROW_2(fmax)
WEIR_HELPER float weir_fma(float x, float y, float z) { return fma(x, y, z); }
WEIR_HELPER float weir_ldexp(float x, int n) { return ldexp(weir_hide(x), n); }
#pragma weir endif

#define sqrtf(x) weir_sqrtf(x)
#define fabsf(x) weir_fabsf(x)
#define floorf(x) weir_floorf(x)
#define ceilf(x) weir_ceilf(x)
#define truncf(x) weir_truncf(x)
#define roundf(x) weir_roundf(x)
#define rintf(x) weir_rintf(x)
#define expf(x) weir_expf(x)
#define exp2f(x) weir_exp2f(x)
#define expm1f(x) weir_expm1f(x)
#define logf(x) weir_logf(x)
#define log2f(x) weir_log2f(x)
#define log10f(x) weir_log10f(x)
#define log1pf(x) weir_log1pf(x)
#define logbf(x) weir_logbf(x)
#define cbrtf(x) weir_cbrtf(x)
#define sinf(x) weir_sinf(x)
#define cosf(x) weir_cosf(x)
#define tanf(x) weir_tanf(x)
#define asinf(x) weir_asinf(x)
#define acosf(x) weir_acosf(x)
#define atanf(x) weir_atanf(x)
#define sinhf(x) weir_sinhf(x)
#define coshf(x) weir_coshf(x)
#define tanhf(x) weir_tanhf(x)
#define asinhf(x) weir_asinhf(x)
#define acoshf(x) weir_acoshf(x)
#define atanhf(x) weir_atanhf(x)
#define erff(x) weir_erff(x)
#define erfcf(x) weir_erfcf(x)
#define lgammaf(x) weir_lgammaf(x)
#define tgammaf(x) weir_tgammaf(x)
#define powf(x, y) weir_powf(x, y)
#define atan2f(x, y) weir_atan2f(x, y)
#define hypotf(x, y) weir_hypotf(x, y)
#define fmodf(x, y) weir_fmodf(x, y)
#define remainderf(x, y) weir_remainderf(x, y)
#define fdimf(x, y) weir_fdimf(x, y)
#define copysignf(x, y) weir_copysignf(x, y)
#define nextafterf(x, y) weir_nextafterf(x, y)
#define fmaf(x, y, z) weir_fmaf(x, y, z)
#define ldexpf(x, n) weir_ldexpf(x, n)
#define frexpf(x, n) weir_frexpf(x, n)
#define modff(x, whole) weir_modff(x, whole)
#define nearbyintf(x) weir_rintf(x)
#define lrintf(x) ((long)weir_rintf(x))
#define lroundf(x) ((long)weir_roundf(x))
#define llrintf(x) lrintf(x)
#define llroundf(x) lroundf(x)
#define abs(x) weir_abs(x)
#define labs(x) weir_labs(x)
#define llabs(x) weir_labs(x)

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
