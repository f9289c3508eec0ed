/* One C file of kernels for every backend. `weir build-kernel FILE` builds it, and weir_module_load_file loads it.
 *
 *   WEIR_KERNEL(saxpy, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
 *               WEIR_VALUE(uint32_t, count)) {
 *     WEIR_FOR_X (i, count) y[i] += a * x[i];
 *   }
 *
 * A WEIR_FOR_ loop visits the items that are this call's to do: one on a GPU, and a run of them on the CPU, where the
 * loop vectorises. So all that writes memory stands inside such loops, and leaves them by `continue` only. A grid of
 * more than one dimension needs a loop for each, with x innermost.
 *
 * The language is what C, C++ and OpenCL C share, with the types of <stdint.h> and these of <math.h> for float:
 * sqrtf, expf, logf, powf, sinf, cosf, tanhf, fabsf, floorf, fminf and fmaxf.
 *
 *   WEIR_KERNEL(name, parameters...)   begins a kernel of up to 24 parameters, each one of these two:
 *   WEIR_BUFFER(type, name)            a buffer argument, seen as a pointer to `type`
 *   WEIR_VALUE(type, name)             a value argument
 *   WEIR_FOR_X(i, count), _Y, _Z       the items along an axis whose position in the grid, `i`, is below `count`
 *   WEIR_GROUPS(axis)                  the number of groups along axis 0, 1 or 2
 *   WEIR_GROUP_SIZE(axis)              the items of a group along it
 *   WEIR_FUNCTION                      begins a function that kernels call
 *   WEIR_GLOBAL, WEIR_LOCAL            begin the type of a pointer into a buffer, and into scratch memory
 *
 * For the items of a group of a 1-D grid to work together:
 *
 *   WEIR_FOR_GROUP(group)              the groups; inside it,
 *   WEIR_FOR_LOCAL(i)                  the items of one, with `i` below WEIR_GROUP_SIZE(0); and between two such loops,
 *   WEIR_BARRIER()                     every item has finished the first, and sees what the others wrote
 *   WEIR_SCRATCH(type)                 a pointer to the group's shared_bytes
 *
 * The other macros of this header are its workings, and may change. */
#ifndef WEIR_KERNEL_H
#define WEIR_KERNEL_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_BUFFER(type, name) (BUFFER, type, name)
#define WEIR_VALUE(type, name) (VALUE, type, name)

#if defined(WEIR_KERNEL_OPENCL) || defined(__OPENCL_VERSION__)

/* Not typedefs, since some drivers check the size of a value only for a type that they know. */
#define int8_t char
#define int16_t short
#define int32_t int
#define int64_t long
#define uint8_t uchar
#define uint16_t ushort
#define uint32_t uint
#define uint64_t ulong
#define UINT32_MAX 0xffffffffU
#define sqrtf sqrt
#define expf exp
#define logf log
#define powf pow
#define sinf sin
#define cosf cos
#define tanhf tanh
#define fabsf fabs
#define floorf floor
#define fminf fmin
#define fmaxf fmax

#define WEIR_FUNCTION static inline
#define WEIR_GLOBAL __global
#define WEIR_LOCAL __local
#define WEIR_GROUPS(axis) ((uint32_t)get_num_groups(axis))
#define WEIR_GROUP_SIZE(axis) ((uint32_t)get_local_size(axis))
#define WEIR_GROUP_AT(axis) get_group_id(axis)
#define WEIR_LOCAL_AT(axis) get_local_id(axis)
#define WEIR_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define WEIR_SCRATCH(type) ((__local type *)weir_scratch)
#define WEIR_PARAMETER(left, kind, type, name) WEIR_DECLARE_##kind(type, name),
#define WEIR_DEFINE(name, count, ...) \
  __kernel void name(WEIR_EACH_##count(WEIR_PARAMETER, __VA_ARGS__) __local ulong *weir_scratch)

#elif defined(__CUDACC__) || defined(__HIPCC__)

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#endif
#include <math.h>
#include <stdint.h>

extern __shared__ __attribute__((aligned(16))) unsigned char weir_scratch[];

#define WEIR_FUNCTION static __device__ inline
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_AXIS(of, axis) ((axis) == 0 ? (uint32_t)of.x : (axis) == 1 ? (uint32_t)of.y : (uint32_t)of.z)
#define WEIR_GROUPS(axis) WEIR_AXIS(gridDim, axis)
#define WEIR_GROUP_SIZE(axis) WEIR_AXIS(blockDim, axis)
#define WEIR_GROUP_AT(axis) WEIR_AXIS(blockIdx, axis)
#define WEIR_LOCAL_AT(axis) WEIR_AXIS(threadIdx, axis)
#define WEIR_BARRIER() __syncthreads()
#define WEIR_SCRATCH(type) ((type *)weir_scratch)
#define WEIR_COMMA_UNLESS_LAST(left) WEIR_SECOND(WEIR_LAST_IS_##left, WEIR_COMMA, ~)()
#define WEIR_LAST_IS_1 ~, WEIR_NOTHING
#define WEIR_SECOND(...) WEIR_SECOND_OF(__VA_ARGS__)
#define WEIR_SECOND_OF(first, second, ...) second
#define WEIR_COMMA() ,
#define WEIR_NOTHING()
#define WEIR_PARAMETER(left, kind, type, name) WEIR_DECLARE_##kind(type, name) WEIR_COMMA_UNLESS_LAST(left)
#define WEIR_DEFINE(name, count, ...) extern "C" __global__ void name(WEIR_EACH_##count(WEIR_PARAMETER, __VA_ARGS__))

#else

#include <math.h>
#include <weir/cpu_kernel.h>

#define WEIR_FUNCTION static inline
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_GROUPS(axis) (weir_work.groups[axis])
#define WEIR_GROUP_SIZE(axis) (weir_work.group_size[axis])
#define WEIR_BARRIER() ((void)0)
#define WEIR_SCRATCH(type) ((type *)weir_work.shared)
#define WEIR_FOR(i, first, end) for (uint64_t i = (first), weir_end_##i = (end); i < weir_end_##i; i++)
#define WEIR_FOR_ROW(i, group, axis, count) \
  WEIR_FOR(i, (uint64_t)(group) * WEIR_GROUP_SIZE(axis), weir_least(((uint64_t)(group) + 1) * WEIR_GROUP_SIZE(axis), count))
#define WEIR_FOR_X(i, count) WEIR_FOR(i, weir_cpu_first_item(&weir_work), weir_cpu_end_item(&weir_work, count))
#define WEIR_FOR_Y(i, count) WEIR_FOR_ROW(i, weir_work.y, 1, count)
#define WEIR_FOR_Z(i, count) WEIR_FOR_ROW(i, weir_work.z, 2, count)
#define WEIR_FOR_GROUP(group) WEIR_FOR(group, weir_work.first_x, weir_work.end_x)
#define WEIR_FOR_LOCAL(i) WEIR_FOR(i, 0, WEIR_GROUP_SIZE(0))

static inline uint64_t weir_least(uint64_t a, uint64_t b) { return a < b ? a : b; }

#define WEIR_PARAMETER(left, kind, type, name) , WEIR_DECLARE_##kind(type, name)
#define WEIR_PASS(left, kind, type, name) , WEIR_PASS_##kind(type, weir_past_args[-left])
#define WEIR_PASS_BUFFER(type, arg) (type *)arg.data
#define WEIR_PASS_VALUE(type, arg) *(type *)arg.data
#define WEIR_FITS(left, kind, type, name) && WEIR_FITS_##kind(type, weir_past_args[-left])
#define WEIR_FITS_BUFFER(type, arg) !arg.is_value
#define WEIR_FITS_VALUE(type, arg) arg.is_value && arg.length == sizeof(type)
#define WEIR_BODY(name, count, ...) \
  static inline void weir_cpu_body_##name( \
      __attribute__((unused)) const weir_cpu_work weir_work WEIR_EACH_##count(WEIR_PARAMETER, __VA_ARGS__))
#define WEIR_DEFINE(name, count, ...) \
  WEIR_BODY(name, count, __VA_ARGS__); \
  WEIR_CPU_KERNEL(name, count) { \
    __attribute__((unused)) const weir_cpu_arg *weir_past_args = work->args + count; \
    if (!(1 WEIR_EACH_##count(WEIR_FITS, __VA_ARGS__))) return WEIR_INVALID_ARGUMENT; \
    weir_cpu_body_##name(*work WEIR_EACH_##count(WEIR_PASS, __VA_ARGS__)); \
    return WEIR_OK; \
  } \
  WEIR_BODY(name, count, __VA_ARGS__)

#endif

#ifdef WEIR_GROUP_AT
#define WEIR_ONCE(i, at, count) for (uint64_t i = (at), weir_once_##i = i < (count); weir_once_##i; weir_once_##i = 0)
#define WEIR_ITEM_AT(axis) ((uint64_t)WEIR_GROUP_AT(axis) * WEIR_GROUP_SIZE(axis) + WEIR_LOCAL_AT(axis))
#define WEIR_FOR_X(i, count) WEIR_ONCE(i, WEIR_ITEM_AT(0), count)
#define WEIR_FOR_Y(i, count) WEIR_ONCE(i, WEIR_ITEM_AT(1), count)
#define WEIR_FOR_Z(i, count) WEIR_ONCE(i, WEIR_ITEM_AT(2), count)
#define WEIR_FOR_GROUP(group) for (uint64_t group = WEIR_GROUP_AT(0), weir_once_##group = 1; weir_once_##group; weir_once_##group = 0)
#define WEIR_FOR_LOCAL(i) for (uint64_t i = WEIR_LOCAL_AT(0), weir_once_##i = 1; weir_once_##i; weir_once_##i = 0)
#endif

/* Applies a macro to each parameter, with the number of those that are left. */
#define WEIR_DECLARE_BUFFER(type, name) WEIR_GLOBAL type *name
#define WEIR_DECLARE_VALUE(type, name) type name
#define WEIR_KERNEL(...) WEIR_COUNTED(WEIR_COUNT(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
  12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~), __VA_ARGS__, ~)
#define WEIR_COUNT(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, count, ...) count
#define WEIR_COUNTED(count, name, ...) WEIR_DEFINE(name, count, __VA_ARGS__)
#define WEIR_OPEN(kind, type, name) kind, type, name
#define WEIR_CALL(m, ...) m(__VA_ARGS__)
#define WEIR_APPLY(m, left, p) WEIR_CALL(m, left, WEIR_OPEN p)
#define WEIR_EACH_0(m, ...)
#define WEIR_EACH_1(m, p, ...) WEIR_APPLY(m, 1, p) WEIR_EACH_0(m, __VA_ARGS__)
#define WEIR_EACH_2(m, p, ...) WEIR_APPLY(m, 2, p) WEIR_EACH_1(m, __VA_ARGS__)
#define WEIR_EACH_3(m, p, ...) WEIR_APPLY(m, 3, p) WEIR_EACH_2(m, __VA_ARGS__)
#define WEIR_EACH_4(m, p, ...) WEIR_APPLY(m, 4, p) WEIR_EACH_3(m, __VA_ARGS__)
#define WEIR_EACH_5(m, p, ...) WEIR_APPLY(m, 5, p) WEIR_EACH_4(m, __VA_ARGS__)
#define WEIR_EACH_6(m, p, ...) WEIR_APPLY(m, 6, p) WEIR_EACH_5(m, __VA_ARGS__)
#define WEIR_EACH_7(m, p, ...) WEIR_APPLY(m, 7, p) WEIR_EACH_6(m, __VA_ARGS__)
#define WEIR_EACH_8(m, p, ...) WEIR_APPLY(m, 8, p) WEIR_EACH_7(m, __VA_ARGS__)
#define WEIR_EACH_9(m, p, ...) WEIR_APPLY(m, 9, p) WEIR_EACH_8(m, __VA_ARGS__)
#define WEIR_EACH_10(m, p, ...) WEIR_APPLY(m, 10, p) WEIR_EACH_9(m, __VA_ARGS__)
#define WEIR_EACH_11(m, p, ...) WEIR_APPLY(m, 11, p) WEIR_EACH_10(m, __VA_ARGS__)
#define WEIR_EACH_12(m, p, ...) WEIR_APPLY(m, 12, p) WEIR_EACH_11(m, __VA_ARGS__)
#define WEIR_EACH_13(m, p, ...) WEIR_APPLY(m, 13, p) WEIR_EACH_12(m, __VA_ARGS__)
#define WEIR_EACH_14(m, p, ...) WEIR_APPLY(m, 14, p) WEIR_EACH_13(m, __VA_ARGS__)
#define WEIR_EACH_15(m, p, ...) WEIR_APPLY(m, 15, p) WEIR_EACH_14(m, __VA_ARGS__)
#define WEIR_EACH_16(m, p, ...) WEIR_APPLY(m, 16, p) WEIR_EACH_15(m, __VA_ARGS__)
#define WEIR_EACH_17(m, p, ...) WEIR_APPLY(m, 17, p) WEIR_EACH_16(m, __VA_ARGS__)
#define WEIR_EACH_18(m, p, ...) WEIR_APPLY(m, 18, p) WEIR_EACH_17(m, __VA_ARGS__)
#define WEIR_EACH_19(m, p, ...) WEIR_APPLY(m, 19, p) WEIR_EACH_18(m, __VA_ARGS__)
#define WEIR_EACH_20(m, p, ...) WEIR_APPLY(m, 20, p) WEIR_EACH_19(m, __VA_ARGS__)
#define WEIR_EACH_21(m, p, ...) WEIR_APPLY(m, 21, p) WEIR_EACH_20(m, __VA_ARGS__)
#define WEIR_EACH_22(m, p, ...) WEIR_APPLY(m, 22, p) WEIR_EACH_21(m, __VA_ARGS__)
#define WEIR_EACH_23(m, p, ...) WEIR_APPLY(m, 23, p) WEIR_EACH_22(m, __VA_ARGS__)
#define WEIR_EACH_24(m, p, ...) WEIR_APPLY(m, 24, p) WEIR_EACH_23(m, __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
