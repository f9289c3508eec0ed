/* Conversions and functions that are the same code on every backend. */
#ifndef WEIR_KERNEL_NUMBERS_H
#define WEIR_KERNEL_NUMBERS_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

WEIR_HELPER uint32_t weir_float_bits(float value) {
  union { float number; uint32_t bits; } both;
  both.number = value;
  return both.bits;
}

WEIR_HELPER float weir_bits_float(uint32_t bits) {
  union { float number; uint32_t bits; } both;
  both.bits = bits;
  return both.number;
}

#ifndef WEIR_HAS_HALF_TO_FLOAT
WEIR_HELPER float weir_half_to_float(uint16_t bits) {
  uint32_t magnitude = bits & 0x7fffU;
  uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 224U << 23 : 112U << 23);
  uint32_t subnormal = weir_float_bits((float)(int32_t)magnitude * 0x1p-24F);
  return weir_bits_float((magnitude < 0x400U ? subnormal : normal) | (bits & 0x8000U) << 16);
}
#endif

WEIR_HELPER uint16_t weir_float_to_half(float value) {
  uint32_t magnitude = weir_float_bits(value) & 0x7fffffffU;
  uint32_t normal = (magnitude - (112U << 23) + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
  /* Just above 0.5, floats are as far apart as subnormal halves are, so the addition does the rounding. */
  uint32_t subnormal = weir_float_bits(weir_bits_float(magnitude) + 0.5F) - 0x3f000000U;
  uint32_t finite = magnitude < 0x38800000U ? subnormal : normal;
  uint32_t beyond = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  return (uint16_t)((magnitude < 0x477ff000U ? finite : beyond) | (weir_float_bits(value) >> 16 & 0x8000U));
}

WEIR_HELPER float weir_bfloat16_to_float(uint16_t bits) { return weir_bits_float((uint32_t)bits << 16); }

WEIR_HELPER uint16_t weir_float_to_bfloat16(float value) {
  uint32_t bits = weir_float_bits(value);
  return (uint16_t)(((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U)) >> 16);
}

#define WEIR_LOAD_HALF(pointer, index) weir_half_to_float((pointer)[index])
#define WEIR_STORE_HALF(pointer, index, value) ((void)((pointer)[index] = weir_float_to_half(value)))
#define WEIR_LOAD_BFLOAT16(pointer, index) weir_bfloat16_to_float((pointer)[index])
#define WEIR_STORE_BFLOAT16(pointer, index, value) ((void)((pointer)[index] = weir_float_to_bfloat16(value)))

/* The backends' own differ in which of 0 and -0 they give, and libm's keep a loop from vectorising. */
#ifndef WEIR_HAS_MIN_AND_MAX
WEIR_HELPER float weir_fminf(float a, float b) { return WEIR_LESSER(a, b); }
WEIR_HELPER float weir_fmaxf(float a, float b) { return WEIR_GREATER(a, b); }
#endif
#ifndef WEIR_BACKEND_OPENCL /* which may have no doubles */
WEIR_HELPER double weir_fmin(double a, double b) { return WEIR_LESSER(a, b); }
WEIR_HELPER double weir_fmax(double a, double b) { return WEIR_GREATER(a, b); }
#endif
#define fmin(a, b) weir_fmin(a, b)
#define fmax(a, b) weir_fmax(a, b)
#define fminf(a, b) weir_fminf(a, b)
#define fmaxf(a, b) weir_fmaxf(a, b)

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
