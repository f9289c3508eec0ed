/* The kernel language in CUDA and in HIP. */
#ifndef WEIR_KERNEL_CUDA_H
#define WEIR_KERNEL_CUDA_H

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_FUNCTION static __device__ inline
#define WEIR_HELPER __attribute__((__unused__)) static __device__ inline
#define WEIR_OVERLOADED WEIR_HELPER
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_CONSTANT const
#define WEIR_TABLE static __device__ const

/* C's words, as C++ spells them. */
#define restrict __restrict__
#define _Static_assert static_assert
#define _Alignof alignof
#define _Alignas alignas
#define _Bool bool

extern __shared__ __attribute__((__aligned__(16))) unsigned char weir_scratch[];

/* Only the kernels that call this get the memory. */
WEIR_HELPER uint64_t *weir_find_room(void) {
  __shared__ uint64_t room[WEIR_SLOTS];
  return room;
}
#define weir_room weir_find_room()

#define WEIR_ON_AXIS(name, of) \
  WEIR_HELPER uint32_t name(uint32_t axis) { return axis == 0 ? (uint32_t)of.x : axis == 1 ? (uint32_t)of.y : (uint32_t)of.z; }
WEIR_ON_AXIS(weir_groups, gridDim)
WEIR_ON_AXIS(weir_group_size, blockDim)
WEIR_ON_AXIS(weir_group_at, blockIdx)
WEIR_ON_AXIS(weir_local_at, threadIdx)
WEIR_HELPER void weir_barrier(void) { __syncthreads(); }

#define WEIR_HAS_HALF_TO_FLOAT
WEIR_HELPER float weir_half_to_float(uint16_t bits) {
#ifdef __HIPCC__
  return (float)__builtin_bit_cast(_Float16, bits);
#else
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#endif
}

#ifdef WEIR_FAST_MATH
#define WEIR_HAS_MIN_AND_MAX
WEIR_HELPER float weir_fminf(float a, float b) { return fminf(a, b); }
WEIR_HELPER float weir_fmaxf(float a, float b) { return fmaxf(a, b); }
#endif

#include <weir/kernel/numbers.h>

#define WEIR_IN_DOUBLE(name) ::name
#define WEIR_WIDEN(x) (double)(x)
#include <weir/kernel/gpu.h>
#define abs(x) ::abs((int)(x))

/* The vendors have 64-bit atomics for `unsigned long long` alone, and HIP 5 no signed minimum or maximum of them. */
#define WEIR_ATOMIC(type, as, name, own) \
  WEIR_HELPER type weir_atomic_##name(type *at, type value) { return (type)own((as *)at, (as)value); }
#define WEIR_UNORDERED_ATOMICS(type, as) \
  WEIR_ATOMIC(type, as, add, atomicAdd) WEIR_ATOMIC(type, as, and, atomicAnd) WEIR_ATOMIC(type, as, or, atomicOr) \
  WEIR_ATOMIC(type, as, xor, atomicXor) WEIR_ATOMIC(type, as, xchg, atomicExch) \
  WEIR_HELPER type weir_atomic_cmpxchg(type *at, type expected, type value) { return (type)atomicCAS((as *)at, (as)expected, (as)value); }
#define WEIR_ATOMICS(type, as) \
  WEIR_UNORDERED_ATOMICS(type, as) WEIR_ATOMIC(type, as, min, atomicMin) WEIR_ATOMIC(type, as, max, atomicMax)
#define WEIR_RETRIED_ATOMIC(type, name, combine) \
  WEIR_HELPER type weir_atomic_##name(type *at, type value) { \
    type before, seen = *(volatile type *)at; \
    do { \
      before = seen; \
      seen = weir_atomic_cmpxchg(at, before, combine(before, value)); \
    } while (seen != before); \
    return before; \
  }
#define WEIR_SIGNED_ATOMICS(type) \
  WEIR_UNORDERED_ATOMICS(type, unsigned long long) \
  WEIR_RETRIED_ATOMIC(type, min, WEIR_LESSER) WEIR_RETRIED_ATOMIC(type, max, WEIR_GREATER)

WEIR_ATOMICS(int, int)
WEIR_ATOMICS(unsigned, unsigned)
WEIR_ATOMICS(unsigned long, unsigned long long)
WEIR_ATOMICS(unsigned long long, unsigned long long)
WEIR_SIGNED_ATOMICS(long)
WEIR_SIGNED_ATOMICS(long long)
WEIR_ATOMIC(float, float, xchg, atomicExch)
WEIR_FLOAT_ATOMIC(, min, WEIR_LESSER)
WEIR_FLOAT_ATOMIC(, max, WEIR_GREATER)

/* The hardware's addition drops subnormals. That changes no sum with a value that is not tiny itself. */
WEIR_FLOAT_ATOMIC(, add_tiny, WEIR_PLUS)
WEIR_HELPER float weir_atomic_add(float *at, float value) {
  return fabsf(value) < 0x1p-100F ? weir_atomic_add_tiny(at, value) : atomicAdd(at, value);
}

#define WEIR_GROUP_PARAMETER int
#define WEIR_GROUP_ARGUMENT 0

#define WEIR_AS_PASSED(left, kind, type, name) WEIR_DECLARE_##kind(type, name) WEIR_COMMA_UNLESS_LAST(left)
#define WEIR_COMMA_UNLESS_LAST(left) WEIR_SECOND(WEIR_LAST_IS_##left, WEIR_COMMA, ~)()
#define WEIR_LAST_IS_1 ~, WEIR_NOTHING
#define WEIR_COMMA() ,
#define WEIR_NOTHING()
#define WEIR_SHAPE_0(x, y, z)
#define WEIR_SHAPE_1(x, y, z) __launch_bounds__((x) * (y) * (z))
#define WEIR_DEFINE(name, count, shaped, x, y, z, ...) \
  extern "C" __global__ void WEIR_SHAPE_##shaped(x, y, z) WEIR_SYMBOL(name)(WEIR_EACH_##count(WEIR_AS_PASSED, __VA_ARGS__))

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
