/* The kernel language in OpenCL C. `weir build-kernel` expands the macros, and turns each "#pragma weir" into a
 * directive for the driver's own preprocessor, which knows the device. */
#ifndef WEIR_KERNEL_OPENCL_H
#define WEIR_KERNEL_OPENCL_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#ifndef WEIR_FAST_MATH
#pragma OPENCL FP_CONTRACT OFF
#endif

/* A driver may print its warnings in the program that loads the image, and most would be about expanded macros. */
#pragma clang diagnostic ignored "-Weverything"

/* Left to inline functions with barriers itself, PoCL 3.1 miscompiles about half its builds of a dozen group sums. */
#define WEIR_FUNCTION __attribute__((__always_inline__)) static inline
#define WEIR_HELPER __attribute__((__unused__)) WEIR_FUNCTION
#define WEIR_OVERLOADED __attribute__((__overloadable__)) WEIR_HELPER
#define WEIR_GLOBAL __global
#define WEIR_LOCAL __local
#define WEIR_CONSTANT __constant
#define WEIR_TABLE __constant

#include <weir/kernel/opencl_library.h>

/* PoCL 7.1 may fail to link these calls unless the axis is a constant, and its compiler merges the calls in the arms of
 * a condition into one. So all three are made and used. None gives 0, so the last term adds nothing. */
WEIR_HELPER uint weir_on_axis(uint axis, size_t x, size_t y, size_t z) {
  return (uint)(axis == 0 ? x : axis == 1 ? y : z) + !(x | y | z);
}
WEIR_HELPER uint weir_groups(uint axis) { return weir_on_axis(axis, get_num_groups(0), get_num_groups(1), get_num_groups(2)); }
WEIR_HELPER uint weir_group_size(uint axis) { return weir_on_axis(axis, get_local_size(0), get_local_size(1), get_local_size(2)); }
WEIR_HELPER size_t weir_group_at(uint axis) { return axis == 0 ? get_group_id(0) : axis == 1 ? get_group_id(1) : get_group_id(2); }
WEIR_HELPER size_t weir_local_at(uint axis) { return axis == 0 ? get_local_id(0) : axis == 1 ? get_local_id(1) : get_local_id(2); }
WEIR_HELPER void weir_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

#include <weir/kernel/numbers.h>

#define WEIR_IN_DOUBLE(name) weir_##name
#define WEIR_WIDEN(x) (x)
#include <weir/kernel/gpu.h>

#define WEIR_ATOMIC(prefix, space, type, name) \
  WEIR_OVERLOADED type weir_atomic_##name(space type *at, type value) { return prefix##name(at, value); }
#define WEIR_BASE_ATOMICS(prefix, space, type) \
  WEIR_ATOMIC(prefix, space, type, add) WEIR_ATOMIC(prefix, space, type, xchg) \
  WEIR_OVERLOADED type weir_atomic_cmpxchg(space type *at, type expected, type value) { return prefix##cmpxchg(at, expected, value); }
#define WEIR_MORE_ATOMICS(prefix, space, type) \
  WEIR_ATOMIC(prefix, space, type, min) WEIR_ATOMIC(prefix, space, type, max) WEIR_ATOMIC(prefix, space, type, and) \
  WEIR_ATOMIC(prefix, space, type, or) WEIR_ATOMIC(prefix, space, type, xor)
#define WEIR_EVERYWHERE(X, prefix, type) \
  X(prefix, __global, type) X(prefix, __local, type) X(prefix, __global, u##type) X(prefix, __local, u##type)
#define WEIR_FLOAT_ATOMICS(space) \
  WEIR_FLOAT_ATOMIC(space, add, WEIR_PLUS) WEIR_FLOAT_ATOMIC(space, min, WEIR_LESSER) \
  WEIR_FLOAT_ATOMIC(space, max, WEIR_GREATER) WEIR_ATOMIC(atomic_, space, float, xchg)

WEIR_EVERYWHERE(WEIR_BASE_ATOMICS, atomic_, int)
WEIR_EVERYWHERE(WEIR_MORE_ATOMICS, atomic_, int)
WEIR_FLOAT_ATOMICS(__global)
WEIR_FLOAT_ATOMICS(__local)
#pragma weir ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
WEIR_EVERYWHERE(WEIR_BASE_ATOMICS, atom_, long)
#pragma weir endif
#pragma weir ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
WEIR_EVERYWHERE(WEIR_MORE_ATOMICS, atom_, long)
#pragma weir endif

/* Only a kernel may declare local memory, so a function is handed it. */
#define WEIR_GROUP_PARAMETER __local unsigned long *weir_scratch, __local unsigned long *weir_room
#define WEIR_GROUP_ARGUMENT weir_scratch, weir_room

/* A kernel may not take a bool. */
#define WEIR_AS_PASSED(left, kind, type, name) WEIR_PASSED_##kind(type, name),
#define WEIR_PASSED_weir_buffer WEIR_DECLARE_weir_buffer
#define WEIR_PASSED_weir_exclusive WEIR_DECLARE_weir_exclusive
#define WEIR_PASSED_weir_optional WEIR_DECLARE_weir_optional
#define WEIR_PASSED_weir_value(type, name) WEIR_SECOND(WEIR_IN_PLACE_OF_##type, type, ~) name
#define WEIR_IN_PLACE_OF_bool ~, unsigned char

#define WEIR_SHAPE_0(x, y, z)
#define WEIR_SHAPE_1(x, y, z) __attribute__((reqd_work_group_size(x, y, z)))
#define WEIR_BODY(name, count, ...) \
  WEIR_FUNCTION void weir_body_##name(WEIR_GROUP_PARAMETER WEIR_EACH_##count(WEIR_AS_PARAMETER, __VA_ARGS__))
#define WEIR_DEFINE(name, count, shaped, x, y, z, ...) \
  WEIR_BODY(name, count, __VA_ARGS__); \
  __kernel WEIR_SHAPE_##shaped(x, y, z) void WEIR_SYMBOL(name)( \
      WEIR_EACH_##count(WEIR_AS_PASSED, __VA_ARGS__) __local unsigned long *weir_scratch) { \
    __local unsigned long weir_room[WEIR_SLOTS]; \
    weir_body_##name(WEIR_GROUP_ARGUMENT WEIR_EACH_##count(WEIR_AS_ARGUMENT, __VA_ARGS__)); \
  } \
  WEIR_BODY(name, count, __VA_ARGS__)

/* Memory may be read as another type than it was written as, which OpenCL has no option for. So each type may alias, except
 * plain `int`, `short` and `long`: a macro cannot stand for those, as `unsigned` may come before them. */
#define WEIR_ALIASING(type, name) typedef type __attribute__((__may_alias__)) weir_any_##name;
WEIR_ALIASING(short, i16) WEIR_ALIASING(int, i32) WEIR_ALIASING(long, i64) WEIR_ALIASING(float, f32)
WEIR_ALIASING(ushort, u16) WEIR_ALIASING(uint, u32) WEIR_ALIASING(ulong, u64)
#undef int16_t
#undef int32_t
#undef int64_t
#undef uint16_t
#undef uint32_t
#undef uint64_t
#define int16_t weir_any_i16
#define int32_t weir_any_i32
#define int64_t weir_any_i64
#define uint16_t weir_any_u16
#define uint32_t weir_any_u32
#define uint64_t weir_any_u64
#define float weir_any_f32

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
