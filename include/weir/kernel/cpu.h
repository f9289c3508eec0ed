/* The kernel language on the CPU: its functions, and the entry that the `cpu` plugin calls. */
#ifndef WEIR_KERNEL_CPU_H
#define WEIR_KERNEL_CPU_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <weir/cpu_kernel.h>
#include <weir/kernel/limits.h>

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

/* gcc would turn a loop that clears or copies a few vectors into `rep stos` or a call, and gcc 12 can reorder stores wrongly
 * when it splits a loop in two. These are no flags of `weir build-kernel`, because clang would refuse them. Before gcc 12
 * the pragma made the compiler forget its other flags. */
#if defined(WEIR_WIDEST_VECTORS) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-tree-loop-distribution")
#endif

/* A function gets the vectors of the kernel that calls it only if it is inlined. gcc's `flatten` sees to that. */
#define WEIR_HELPER __attribute__((__unused__, __always_inline__)) static inline
#ifdef __clang__
#define WEIR_FUNCTION __attribute__((__always_inline__)) static inline
#else
#define WEIR_FUNCTION static inline
#endif
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_CONSTANT const
#define WEIR_TABLE static const

#include <weir/kernel/cpu_loops.h>
#include <weir/kernel/cpu_math.h>
#include <weir/kernel/numbers.h>

/* From rintf, which is the only one of them that gcc vectorises whatever its flags. */
WEIR_HELPER float weir_floorf(float x) { return rintf(x) - weir_math_select(rintf(x) > x, 1, 0); }
WEIR_HELPER float weir_ceilf(float x) { return -weir_floorf(-x); }
WEIR_HELPER float weir_truncf(float x) { return copysignf(weir_floorf(fabsf(x)), x); }

/* The addend is the float just below one half, which would itself round up. */
WEIR_HELPER float weir_roundf(float x) { return weir_truncf(x + copysignf(0x1.fffffep-2F, x)); }

#define expf(x) weir_expf(x)
#define exp2f(x) weir_exp2f(x)
#define expm1f(x) weir_expm1f(x)
#define logf(x) weir_logf(x)
#define log2f(x) weir_log2f(x)
#define log10f(x) weir_log10f(x)
#define log1pf(x) weir_log1pf(x)
#define tanhf(x) weir_tanhf(x)
#define sinhf(x) weir_sinhf(x)
#define coshf(x) weir_coshf(x)
#define erff(x) weir_erff(x)
#define sinf(x) weir_sinf(x)
#define cosf(x) weir_cosf(x)
#define tanf(x) weir_tanf(x)
#define atanf(x) weir_atanf(x)
#define floorf(x) weir_floorf(x)
#define ceilf(x) weir_ceilf(x)
#define truncf(x) weir_truncf(x)
#define roundf(x) weir_roundf(x)
#define atan2f(y, x) weir_atan2f(y, x)
#define powf(x, y) weir_powf(x, y)

/* Here C gives any value but 0 for true, and a GPU gives 1. */
#undef isinf
#undef signbit
#define isinf(x) (__builtin_isinf(x) != 0)
#define signbit(x) (__builtin_signbit(x) != 0)

#ifndef __cplusplus
// NOLINTBEGIN(readability-redundant-declaration): all of <stdlib.h> would take too many names
int abs(int);
long labs(long);
long long llabs(long long);
// NOLINTEND(readability-redundant-declaration)
#endif

/* Tries again until no other item came between. */
#define WEIR_RETRIED_ATOMIC(combine, pointer, value) __extension__({ \
  __auto_type weir_place = (pointer); \
  __typeof__(+*weir_place) weir_operand = (value), weir_old, weir_new; \
  __atomic_load(weir_place, &weir_old, __ATOMIC_RELAXED); \
  do weir_new = combine(weir_old, weir_operand); \
  while (!__atomic_compare_exchange(weir_place, &weir_old, &weir_new, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)); \
  weir_old; })
#define WEIR_LATTER(a, b) (b)
#define WEIR_ATOMIC_ADD(pointer, value) _Generic(+*(pointer), \
  float: WEIR_RETRIED_ATOMIC(WEIR_PLUS, pointer, value), \
  default: __atomic_fetch_add(_Generic(+*(pointer), float: (int *)0, default: (pointer)), value, __ATOMIC_RELAXED))
#define WEIR_ATOMIC_MIN(pointer, value) WEIR_RETRIED_ATOMIC(WEIR_LESSER, pointer, value)
#define WEIR_ATOMIC_MAX(pointer, value) WEIR_RETRIED_ATOMIC(WEIR_GREATER, pointer, value)
#define WEIR_ATOMIC_AND(pointer, value) __atomic_fetch_and(pointer, value, __ATOMIC_RELAXED)
#define WEIR_ATOMIC_OR(pointer, value) __atomic_fetch_or(pointer, value, __ATOMIC_RELAXED)
#define WEIR_ATOMIC_XOR(pointer, value) __atomic_fetch_xor(pointer, value, __ATOMIC_RELAXED)
#define WEIR_ATOMIC_EXCHANGE(pointer, value) WEIR_RETRIED_ATOMIC(WEIR_LATTER, pointer, value)
#define WEIR_ATOMIC_COMPARE_EXCHANGE(pointer, expected, value) __sync_val_compare_and_swap(pointer, expected, value)

/* ---- The entry ---- */

/* A value is aligned to 8 bytes, which its type may exceed. */
#define WEIR_AS_UNPACKED(left, kind, type, name) , WEIR_UNPACK_##kind(type, weir_past_args[-left])
#define WEIR_UNPACK_weir_value(type, arg) __extension__({ \
  typedef type __attribute__((__aligned__(1))) weir_unaligned; \
  *(const weir_unaligned *)arg.data; })
#define WEIR_UNPACK_weir_buffer(type, arg) (type *)arg.data
#define WEIR_UNPACK_weir_exclusive WEIR_UNPACK_weir_buffer
#define WEIR_UNPACK_weir_optional WEIR_UNPACK_weir_buffer

/* For a module that was compiled without `weir build-kernel`, and so does not list its parameters. */
#define WEIR_AS_FITTING(left, kind, type, name) && WEIR_FITS_##kind(type, weir_past_args[-left])
#define WEIR_FITS_weir_value(type, arg) arg.is_value && arg.length == sizeof(type)
#define WEIR_FITS_weir_buffer(type, arg) !arg.is_value
#define WEIR_FITS_weir_exclusive WEIR_FITS_weir_buffer
#define WEIR_FITS_weir_optional WEIR_FITS_weir_buffer
#define WEIR_SIZE_0(axis, fixed) weir_work->group_size[axis]
#define WEIR_SIZE_1(axis, fixed) (uint32_t)(fixed)

/* The first group runs alone. If the kernel did nothing there that belongs to one group, the rest run as one loop. */
#define WEIR_VARIANT(variant, attributes, name, count, shaped, width, height, depth, ...) \
  __attribute__((__flatten__, __noinline__)) attributes static void weir_##variant##_##name( \
      const weir_cpu_work *weir_work, void *__restrict weir_scratch WEIR_EACH_##count(WEIR_AS_PARAMETER, __VA_ARGS__)) { \
    bool weir_cooperates = false; \
    const uint32_t weir_end = weir_work->end_x; \
    weir_cpu_groups weir_run = {weir_scratch, &weir_cooperates, \
      {weir_work->groups[0], weir_work->groups[1], weir_work->groups[2]}, \
      {WEIR_SIZE_##shaped(0, width), WEIR_SIZE_##shaped(1, height), WEIR_SIZE_##shaped(2, depth)}, \
      {weir_work->first_x, weir_work->y, weir_work->z}, weir_work->first_x + 1}; \
    while (weir_run.first[0] < weir_end) { \
      weir_body_##name(weir_run WEIR_EACH_##count(WEIR_AS_ARGUMENT, __VA_ARGS__)); \
      weir_run.first[0] = weir_run.end_x; \
      weir_run.end_x = weir_cooperates ? weir_run.end_x + 1 : weir_end; \
    } \
  }

/* Only under `weir build-kernel`, whose flags keep the compiler from contracting where the processor can. */
#if defined(WEIR_WIDEST_VECTORS) && defined(__x86_64__)
#define WEIR_AVX2 "avx2,fma,bmi,bmi2,popcnt"
#define WEIR_AVX512 WEIR_AVX2 ",avx512f,avx512vl,avx512bw,avx512dq"
#ifdef __clang__
#define WEIR_WITH_AVX512 __attribute__((__target__(WEIR_AVX512), __min_vector_width__(512)))
#else
#define WEIR_WITH_AVX512 __attribute__((__target__(WEIR_AVX512 ",prefer-vector-width=512")))
#endif
#define WEIR_HAS(feature) __builtin_cpu_supports(#feature)
#define WEIR_VARIANTS(...) WEIR_VARIANT(plain, , __VA_ARGS__) \
  WEIR_VARIANT(avx2, __attribute__((__target__(WEIR_AVX2))), __VA_ARGS__) WEIR_VARIANT(avx512, WEIR_WITH_AVX512, __VA_ARGS__)
#define WEIR_WIDEST(name) \
  (!(WEIR_HAS(avx2) && WEIR_HAS(fma) && WEIR_HAS(bmi) && WEIR_HAS(bmi2)) ? weir_plain_##name \
   : WEIR_HAS(avx512vl) && WEIR_HAS(avx512bw) && WEIR_HAS(avx512dq) ? weir_avx512_##name : weir_avx2_##name)
#elif defined(WEIR_WIDEST_VECTORS) && defined(__aarch64__) && !defined(__clang__)
unsigned long getauxval(unsigned long); /* <sys/auxv.h> would bring all the names of <elf.h> */
#define WEIR_HWCAP 16
#define WEIR_HWCAP_SVE (1UL << 22)
#define WEIR_VARIANTS(...) WEIR_VARIANT(plain, , __VA_ARGS__) WEIR_VARIANT(sve, __attribute__((__target__("+sve"))), __VA_ARGS__)
#define WEIR_WIDEST(name) (getauxval(WEIR_HWCAP) & WEIR_HWCAP_SVE ? weir_sve_##name : weir_plain_##name)
#else
#define WEIR_VARIANTS(...) WEIR_VARIANT(plain, , __VA_ARGS__)
#define WEIR_WIDEST(name) weir_plain_##name
#endif

#define WEIR_BODY(name, count, ...) \
  WEIR_HELPER void weir_body_##name(WEIR_GROUP_PARAMETER WEIR_EACH_##count(WEIR_AS_PARAMETER, __VA_ARGS__))
#define WEIR_DEFINE(name, count, shaped, x, y, z, ...) \
  WEIR_BODY(name, count, __VA_ARGS__); \
  WEIR_VARIANTS(name, count, shaped, x, y, z, __VA_ARGS__) \
  WEIR_HELPER weir_status weir_enter_##name(const weir_cpu_work *weir_work) { \
    __attribute__((__unused__)) const weir_cpu_arg *weir_past_args = weir_work->args + count; \
    if (!(weir_has_shape(weir_work, WEIR_SIZE_##shaped(0, x), WEIR_SIZE_##shaped(1, y), WEIR_SIZE_##shaped(2, z)) \
          WEIR_EACH_##count(WEIR_AS_FITTING, __VA_ARGS__))) return WEIR_INVALID_ARGUMENT; \
    WEIR_WIDEST(name)(weir_work, weir_work->shared WEIR_EACH_##count(WEIR_AS_UNPACKED, __VA_ARGS__)); \
    return WEIR_OK; \
  } \
  WEIR_CPU_KERNEL(name, count) { return weir_enter_##name(work); } \
  WEIR_BODY(name, count, __VA_ARGS__)

WEIR_HELPER bool weir_has_shape(const weir_cpu_work *work, uint32_t x, uint32_t y, uint32_t z) {
  return work->group_size[0] == x && work->group_size[1] == y && work->group_size[2] == z;
}

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
