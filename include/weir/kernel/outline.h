/* The kernel language as `weir build-kernel` reads it, and never runs it. Each construct is a call that the check knows
 * by its name, and each kernel lists its parameters in the assembly that the compiler writes.
 *
 * <math.h> is left out, so that a source may use its names. Compilers know the types of its functions anyway. */
#ifndef WEIR_KERNEL_OUTLINE_H
#define WEIR_KERNEL_OUTLINE_H

#include <float.h>
#include <stdbool.h>
#include <weir/cpu_kernel.h>
#include <weir/kernel/constants.h>
#include <weir/kernel/limits.h>

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_FUNCTION static inline
#define WEIR_HELPER static inline
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_CONSTANT const
#define WEIR_TABLE static const

#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)

float weir_half_to_float(uint16_t), weir_bfloat16_to_float(uint16_t), weir_bits_float(uint32_t);
uint16_t weir_float_to_half(float), weir_float_to_bfloat16(float);
uint32_t weir_float_bits(float);

/* A GPU would convert any other type of element, and a float buffer is an easy mistake. */
#define WEIR_16_BITS(pointer) (pointer + 0 * sizeof(struct { \
  _Static_assert(sizeof *(pointer) == 2, "halves and bfloat16s are stored in uint16_t"); int weir_field; }))
#define WEIR_LOAD_HALF(pointer, index) weir_half_to_float(WEIR_16_BITS((pointer))[index])
#define WEIR_STORE_HALF(pointer, index, value) ((void)(WEIR_16_BITS((pointer))[index] = weir_float_to_half(value)))
#define WEIR_LOAD_BFLOAT16(pointer, index) weir_bfloat16_to_float(WEIR_16_BITS((pointer))[index])
#define WEIR_STORE_BFLOAT16(pointer, index, value) ((void)(WEIR_16_BITS((pointer))[index] = weir_float_to_bfloat16(value)))

uint32_t weir_groups(uint64_t axis), weir_group_size(uint64_t axis);
uint64_t weir_group_at(uint64_t axis), weir_index(uint64_t axis), weir_own(void);
void *weir_scratch(void);
void weir_barrier(void);
long weir_result(void), weir_atomic(const volatile void *at, ...);

/* These are the conditions of `while` statements. */
bool weir_for_axis(uint64_t axis, uint64_t count), weir_for_local(uint64_t axes), weir_for_strided(uint64_t count);
bool weir_for_value(void);

/* So that a function without WEIR_GROUP_PARAMETER gets the check's advice, and not a compiler's error. */
extern int weir_here;
#define WEIR_GROUP_PARAMETER int weir_here
#define WEIR_GROUP_ARGUMENT weir_here

#define WEIR_GROUPS(axis) weir_groups(axis)
#define WEIR_GROUP_SIZE(axis) weir_group_size(axis)
#define WEIR_GROUP_AT(axis) weir_group_at(axis)
#define WEIR_SCRATCH(type) ((type *)weir_scratch())
#define WEIR_BARRIER() weir_barrier()

#define WEIR_ITEMS(call) while (call)
#define WEIR_FOR_X(i, count) WEIR_ITEMS(weir_for_axis(0, WEIR_COUNTED(count))) WEIR_WITH(i, weir_index(0))
#define WEIR_FOR_Y(i, count) WEIR_ITEMS(weir_for_axis(1, WEIR_COUNTED(count))) WEIR_WITH(i, weir_index(1))
#define WEIR_FOR_Z(i, count) WEIR_ITEMS(weir_for_axis(2, WEIR_COUNTED(count))) WEIR_WITH(i, weir_index(2))
#define WEIR_FOR_LOCAL_1(x) WEIR_ITEMS(weir_for_local(1)) WEIR_WITH(x, weir_index(0))
#define WEIR_FOR_LOCAL_2(x, y) WEIR_ITEMS(weir_for_local(2)) WEIR_WITH(x, weir_index(0)) WEIR_WITH(y, weir_index(1))
#define WEIR_FOR_LOCAL_3(x, y, z) \
  WEIR_ITEMS(weir_for_local(3)) WEIR_WITH(x, weir_index(0)) WEIR_WITH(y, weir_index(1)) WEIR_WITH(z, weir_index(2))
#define WEIR_FOR_STRIDED(i, count) WEIR_ITEMS(weir_for_strided(WEIR_COUNTED(count))) WEIR_WITH(i, weir_index(3))

/* The tag keeps such a variable from being passed for an ordinary pointer. */
typedef struct { int weir_field; } weir_private_tag;
#define WEIR_PRIVATE_PARAMETER(type, name) weir_private_tag weir_tag_##name, type weir_private_##name[]
#define WEIR_PRIVATE(type, name) __attribute__((__unused__)) type weir_private_##name[1]
#define WEIR_PRIVATE_ARGUMENT(name) (weir_private_tag){0}, weir_private_##name
#define WEIR_OWN(name) weir_private_##name[weir_own()]

#define WEIR_COLLECTIVE(value, statement) __extension__({ \
  WEIR_ITEMS(weir_for_value()) { statement; } \
  weir_barrier(); \
  (__typeof__(+(value)))weir_result(); })
#define WEIR_REDUCE(combine, value) WEIR_COLLECTIVE(value, (void)(value))
#define WEIR_GROUP_SCAN(place) WEIR_COLLECTIVE(place, (place) += 1)

#define WEIR_ATOMIC(pointer, kinds, message, ...) __extension__({ \
  _Static_assert(_Generic(*(pointer), kinds int: 1, unsigned: 1, long: 1, unsigned long: 1, long long: 1, \
                          unsigned long long: 1, default: 0), "this atomic takes " message); \
  (__typeof__(+*(pointer)))weir_atomic(pointer, __VA_ARGS__); })
#define WEIR_OR_FLOAT float: 1,
#define WEIR_ON_INTEGERS(pointer, ...) WEIR_ATOMIC(pointer, , "an integer of 32 or 64 bits", __VA_ARGS__)
#define WEIR_ON_NUMBERS(pointer, value) WEIR_ATOMIC(pointer, WEIR_OR_FLOAT, "a float, or an integer of 32 or 64 bits", value)
#define WEIR_ATOMIC_ADD WEIR_ON_NUMBERS
#define WEIR_ATOMIC_MIN WEIR_ON_NUMBERS
#define WEIR_ATOMIC_MAX WEIR_ON_NUMBERS
#define WEIR_ATOMIC_EXCHANGE WEIR_ON_NUMBERS
#define WEIR_ATOMIC_AND WEIR_ON_INTEGERS
#define WEIR_ATOMIC_OR WEIR_ON_INTEGERS
#define WEIR_ATOMIC_XOR WEIR_ON_INTEGERS
#define WEIR_ATOMIC_COMPARE_EXCHANGE WEIR_ON_INTEGERS

#define WEIR_LIST(text, ...) __asm__ volatile("\n.ascii \"" text "\"" : : __VA_ARGS__);
#define WEIR_AS_LISTED(left, kind, type, name) WEIR_LIST(#kind " " #name " %0", "i"(WEIR_SIZE_OF_##kind(type)))
#define WEIR_SIZE_OF_weir_value(type) sizeof(type)
#define WEIR_SIZE_OF_weir_buffer(type) 0
#define WEIR_SIZE_OF_weir_exclusive(type) 0
#define WEIR_SIZE_OF_weir_optional(type) 0
#define WEIR_DEFINE(name, count, shaped, x, y, z, ...) \
  _Static_assert(!shaped || ((x) >= 1 && (y) >= 1 && (z) >= 1 && (x) * (y) * (z) <= 1024), \
                 "a shape has three sizes of at least 1, and at most 1024 items"); \
  __attribute__((__used__)) static void weir_list_##name(void) { \
    WEIR_LIST("weir_kernel " #name " %0 %1 %2", "i"(x), "i"(y), "i"(z)) \
    WEIR_EACH_##count(WEIR_AS_LISTED, __VA_ARGS__) \
  } \
  static inline void weir_body_##name(WEIR_GROUP_PARAMETER, char (*weir_shape)[(x) + 1][(y) + 1][(z) + 1] \
                                      WEIR_EACH_##count(WEIR_AS_PARAMETER, __VA_ARGS__))

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
