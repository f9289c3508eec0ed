/* The kernel language as the manual defines it, sharing nothing with Weir's header. Every item runs the whole body on a
 * stack of its own, and a loop over items is that item's turn. items.c schedules them. */
#ifndef REFERENCE_KERNEL_H
#define REFERENCE_KERNEL_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../items.h"

int abs(int value);

#define WEIR_KERNEL(name, ...) static void reference_kernel_##name(__VA_ARGS__)
#define WEIR_SHAPED_KERNEL(name, x, y, z, ...) static void reference_kernel_##name(__VA_ARGS__)
#define WEIR_BUFFER(type, name) type *name
#define WEIR_RESTRICT_BUFFER(type, name) type *name
#define WEIR_OPTIONAL_BUFFER(type, name) type *name
#define WEIR_VALUE(type, name) type name
#define WEIR_FUNCTION static
#define WEIR_TABLE static const
#define WEIR_GLOBAL
#define WEIR_LOCAL
#define WEIR_CONSTANT

#define WEIR_GROUPS(axis) reference_now.groups[axis]
#define WEIR_GROUP_SIZE(axis) reference_now.group_size[axis]
#define WEIR_GROUP_ITEMS reference_now.group_items

#define REFERENCE_ONCE(wanted, ...) \
  for (uint64_t __VA_ARGS__, reference_turn = 1; reference_turn && (wanted); reference_turn = 0)
#define REFERENCE_AXIS(axis, i, count) \
  REFERENCE_ONCE(i < (count), i = reference_now.group[axis] * WEIR_GROUP_SIZE(axis) + reference_now.local[axis])
#define REFERENCE_POSITION(at, x, y, z, ...) REFERENCE_ONCE(1, x = (at)[0], y = (at)[1], z = (at)[2])
#define WEIR_FOR_X(i, count) REFERENCE_AXIS(0, i, count)
#define WEIR_FOR_Y(i, count) REFERENCE_AXIS(1, i, count)
#define WEIR_FOR_Z(i, count) REFERENCE_AXIS(2, i, count)
#define WEIR_FOR_LOCAL(...) REFERENCE_POSITION(reference_now.local, __VA_ARGS__, reference_y, reference_z, )
#define WEIR_FOR_GROUP(...) REFERENCE_POSITION(reference_now.group, __VA_ARGS__, reference_y, reference_z, )
#define WEIR_FOR_STRIDED(i, count) for (uint64_t i = reference_now.rank; i < (count); i += WEIR_GROUP_ITEMS)

#define WEIR_BARRIER() reference_barrier()
#define WEIR_SCRATCH(type) ((type *)reference_now.scratch)
#define WEIR_PRIVATE(type, name) type name[1]
#define WEIR_OWN(name) (name)[0]
#define WEIR_GROUP_PARAMETER int reference_group
#define WEIR_GROUP_ARGUMENT 0
#define WEIR_PRIVATE_PARAMETER(type, name) type *name
#define WEIR_PRIVATE_ARGUMENT(name) name

/* Each item posts its value, and then combines those of the first `count` items. */
#define REFERENCE_FOLD(value, count, combine)                                        \
  ({                                                                                 \
    __typeof__((value) + 0) *reference_all = reference_now.posted, reference_result; \
    reference_all[reference_now.rank] = (value);                                     \
    reference_barrier();                                                             \
    reference_result = reference_all[0];                                             \
    for (uint64_t reference_k = 1; reference_k < (count); reference_k++)             \
      reference_result = combine(reference_result, reference_all[reference_k]);      \
    reference_barrier();                                                             \
    reference_result;                                                                \
  })
#define REFERENCE_ADD(a, b) ((a) + (b))
#define REFERENCE_AND(a, b) ((a) & (b))
#define REFERENCE_OR(a, b) ((a) | (b))
#define REFERENCE_XOR(a, b) ((a) ^ (b))
#define REFERENCE_SECOND(a, b) (b)

/* As the manual says, these pass over any NaN, and give the second of 0 and -0. */
#define REFERENCE_MIN(a, b) ((a) != (a) || (b) <= (a) ? (b) : (a))
#define REFERENCE_MAX(a, b) ((a) != (a) || (b) >= (a) ? (b) : (a))

#define WEIR_GROUP_SUM(value) REFERENCE_FOLD(value, WEIR_GROUP_ITEMS, REFERENCE_ADD)
#define WEIR_GROUP_MIN(value) REFERENCE_FOLD(value, WEIR_GROUP_ITEMS, REFERENCE_MIN)
#define WEIR_GROUP_MAX(value) REFERENCE_FOLD(value, WEIR_GROUP_ITEMS, REFERENCE_MAX)
#define WEIR_GROUP_SCAN(own)                                            \
  ({                                                                    \
    __typeof__(own) reference_total = WEIR_GROUP_SUM(own);              \
    (own) = REFERENCE_FOLD(own, reference_now.rank + 1, REFERENCE_ADD); \
    reference_total;                                                    \
  })

/* Only one item runs at a time. */
#define REFERENCE_ATOMIC(pointer, value, combine)                                \
  ({                                                                             \
    __typeof__(*(pointer)) *reference_at = (pointer), reference_value = (value); \
    __typeof__(*(pointer)) reference_old = *reference_at;                        \
    *reference_at = combine(reference_old, reference_value);                     \
    reference_old;                                                               \
  })
#define WEIR_ATOMIC_ADD(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_ADD)
#define WEIR_ATOMIC_MIN(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_MIN)
#define WEIR_ATOMIC_MAX(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_MAX)
#define WEIR_ATOMIC_AND(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_AND)
#define WEIR_ATOMIC_OR(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_OR)
#define WEIR_ATOMIC_XOR(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_XOR)
#define WEIR_ATOMIC_EXCHANGE(pointer, value) REFERENCE_ATOMIC(pointer, value, REFERENCE_SECOND)
#define WEIR_ATOMIC_COMPARE_EXCHANGE(pointer, expected, value) __sync_val_compare_and_swap(pointer, expected, value)

#define WEIR_LOAD_HALF(pointer, index) reference_widen((pointer)[index], 10)
#define WEIR_LOAD_BFLOAT16(pointer, index) reference_widen((pointer)[index], 7)
#define WEIR_STORE_HALF(pointer, index, value) ((pointer)[index] = reference_narrow(value, 10))
#define WEIR_STORE_BFLOAT16(pointer, index, value) ((pointer)[index] = reference_narrow(value, 7))

typedef union reference_word {
  float real;
  uint32_t bits;
} reference_word;

static inline uint32_t weir_float_bits(float value) { return (reference_word){.real = value}.bits; }
static inline float weir_bits_float(uint32_t bits) { return (reference_word){.bits = bits}.real; }

/* Where C allows more than one answer, a GPU's. */
#undef isinf
#undef signbit
#define isinf(value) (__builtin_isinf(value) != 0)
#define signbit(value) (__builtin_signbit(value) != 0)
static inline double reference_fmin(double a, double b) { return REFERENCE_MIN(a, b); }
static inline double reference_fmax(double a, double b) { return REFERENCE_MAX(a, b); }
#define fmin reference_fmin
#define fmax reference_fmax
#define fminf(a, b) ((float)reference_fmin((float)(a), (float)(b)))
#define fmaxf(a, b) ((float)reference_fmax((float)(a), (float)(b)))

#endif
