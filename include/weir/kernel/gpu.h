/* What OpenCL, CUDA and HIP share: a call is one item, so each loop over items runs at most once. */
#ifndef WEIR_KERNEL_GPU_H
#define WEIR_KERNEL_GPU_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_GROUPS(axis) weir_groups(axis)
#define WEIR_GROUP_SIZE(axis) weir_group_size(axis)
#define WEIR_GROUP_AT(axis) weir_group_at(axis)
#define WEIR_BARRIER() weir_barrier()
#define WEIR_SCRATCH(type) ((WEIR_LOCAL type *)weir_scratch)

WEIR_HELPER uint64_t weir_item_at(uint32_t axis) {
  return (uint64_t)weir_group_at(axis) * weir_group_size(axis) + weir_local_at(axis);
}

WEIR_HELPER uint32_t weir_item_in_group(void) {
  return (weir_local_at(2) * weir_group_size(1) + weir_local_at(1)) * weir_group_size(0) + weir_local_at(0);
}

#define WEIR_FOR_AXIS(i, axis, count) \
  for (uint64_t weir_once_##i = weir_item_at(axis) < WEIR_COUNTED(count), i __attribute__((__unused__)) = weir_item_at(axis); \
       weir_once_##i; weir_once_##i = 0)
#define WEIR_FOR_X(i, count) WEIR_FOR_AXIS(i, 0, count)
#define WEIR_FOR_Y(i, count) WEIR_FOR_AXIS(i, 1, count)
#define WEIR_FOR_Z(i, count) WEIR_FOR_AXIS(i, 2, count)
#define WEIR_FOR_LOCAL_1(x) WEIR_WITH(x, weir_local_at(0))
#define WEIR_FOR_LOCAL_2(x, y) WEIR_WITH(y, weir_local_at(1)) WEIR_FOR_LOCAL_1(x)
#define WEIR_FOR_LOCAL_3(x, y, z) WEIR_WITH(z, weir_local_at(2)) WEIR_FOR_LOCAL_2(x, y)
#define WEIR_FOR_STRIDED(i, count) \
  for (uint64_t weir_end_##i = WEIR_COUNTED(count), weir_at_##i = weir_item_in_group(); weir_at_##i < weir_end_##i; \
       weir_at_##i += WEIR_GROUP_ITEMS) \
    WEIR_WITH(i, weir_at_##i)

#define WEIR_PRIVATE_PARAMETER(type, name) type weir_private_##name[]
#define WEIR_PRIVATE(type, name) type weir_private_##name[1]
#define WEIR_PRIVATE_ARGUMENT(name) weir_private_##name
#define WEIR_OWN(name) weir_private_##name[0]

/* The room holds one type after another. PoCL drops the barriers, and would then move an access past one of another type. */
#define WEIR_DECLARE_SLOTS \
  typedef weir_type __attribute__((__may_alias__)) weir_slot_type; \
  WEIR_LOCAL weir_slot_type *weir_slots = (WEIR_LOCAL weir_slot_type *)weir_room

/* These have few barriers, and no way around any. PoCL copies all that follows a barrier for each way past it, so that
 * four sums in a row, each a loop with a barrier in it, would take it minutes to compile. */
#define WEIR_REDUCE(combine, value) __extension__({ \
  typedef __typeof__(+(value)) weir_type; \
  weir_type weir_value = (value); \
  WEIR_DECLARE_SLOTS; \
  const uint32_t weir_item = weir_item_in_group(), weir_items = WEIR_GROUP_ITEMS; \
  uint32_t weir_first = 0; \
  do { \
    const uint32_t weir_slot = weir_item - weir_first; \
    if (weir_slot < WEIR_SLOTS) weir_slots[weir_slot] = weir_first ? combine(weir_slots[weir_slot], weir_value) : weir_value; \
    weir_barrier(); \
  } while ((weir_first += WEIR_SLOTS) < weir_items); \
  if (weir_item < WEIR_RUN) WEIR_HALVE(combine, WEIR_SLOTS / 2, WEIR_RUN) \
  weir_barrier(); \
  if (weir_item == 0) WEIR_HALVE(combine, WEIR_RUN / 2, 1) \
  weir_barrier(); \
  weir_value = weir_slots[0]; \
  weir_barrier(); \
  weir_value; })

/* The distances from `most` down to `least` combine only slots that are a multiple of `least` apart. */
#define WEIR_HALVE(combine, most, least) \
  for (uint32_t weir_far = most; weir_far >= least; weir_far /= 2) { \
    for (uint32_t weir_slot = weir_item; weir_slot < weir_far; weir_slot += least) { \
      if (weir_slot + weir_far < weir_items) weir_slots[weir_slot] = combine(weir_slots[weir_slot], weir_slots[weir_slot + weir_far]); \
    } \
  }

#define WEIR_GROUP_SCAN(place) __extension__({ \
  typedef __typeof__(+(place)) weir_type; \
  weir_type weir_value = (place), weir_total = -(weir_type)0; \
  WEIR_DECLARE_SLOTS; \
  const uint32_t weir_item = weir_item_in_group(), weir_items = WEIR_GROUP_ITEMS; \
  uint32_t weir_first = 0; \
  do { \
    const uint32_t weir_slot = weir_item - weir_first; \
    const uint32_t weir_used = weir_items - weir_first < WEIR_SLOTS ? weir_items - weir_first : WEIR_SLOTS; \
    if (weir_slot < WEIR_SLOTS) weir_slots[weir_slot] = weir_value; \
    weir_barrier(); \
    for (uint32_t weir_at = weir_item * WEIR_RUN + 1; weir_at % WEIR_RUN && weir_at < weir_used; weir_at++) \
      weir_slots[weir_at] = weir_slots[weir_at - 1] + weir_slots[weir_at]; \
    weir_barrier(); \
    for (uint32_t weir_at = 0; weir_at < weir_used; weir_at += WEIR_RUN) { \
      if (weir_slot < WEIR_SLOTS && weir_slot - weir_at < WEIR_RUN) weir_value = weir_total + weir_slots[weir_slot]; \
      weir_total += weir_slots[(weir_at + WEIR_RUN < weir_used ? weir_at + WEIR_RUN : weir_used) - 1]; \
    } \
    if (weir_slot < WEIR_SLOTS) (place) = weir_value; \
    weir_barrier(); \
  } while ((weir_first += WEIR_SLOTS) < weir_items); \
  weir_total; })

#define WEIR_ATOMIC_ADD(pointer, value) weir_atomic_add(pointer, value)
#define WEIR_ATOMIC_MIN(pointer, value) weir_atomic_min(pointer, value)
#define WEIR_ATOMIC_MAX(pointer, value) weir_atomic_max(pointer, value)
#define WEIR_ATOMIC_AND(pointer, value) weir_atomic_and(pointer, value)
#define WEIR_ATOMIC_OR(pointer, value) weir_atomic_or(pointer, value)
#define WEIR_ATOMIC_XOR(pointer, value) weir_atomic_xor(pointer, value)
#define WEIR_ATOMIC_EXCHANGE(pointer, value) weir_atomic_xchg(pointer, value)
#define WEIR_ATOMIC_COMPARE_EXCHANGE(pointer, expected, value) weir_atomic_cmpxchg(pointer, expected, value)

/* An operation on a float that the backend has only for integers: it is tried again until no other item came between. */
#define WEIR_FLOAT_ATOMIC(space, name, combine) \
  WEIR_OVERLOADED float weir_atomic_##name(space float *at, float value) { \
    uint32_t before, seen = *(volatile space uint32_t *)at; \
    do { \
      before = seen; \
      float old = weir_bits_float(before); \
      seen = weir_atomic_cmpxchg((space uint32_t *)at, before, weir_float_bits(combine(old, value))); \
    } while (seen != before); \
    return weir_bits_float(before); \
  }

/* In C these take doubles. In C++ and OpenCL C they would compute in the type of their argument. */
#define sqrt(x) WEIR_IN_DOUBLE(sqrt)(WEIR_WIDEN(x))
#define fabs(x) WEIR_IN_DOUBLE(fabs)(WEIR_WIDEN(x))
#define floor(x) WEIR_IN_DOUBLE(floor)(WEIR_WIDEN(x))
#define ceil(x) WEIR_IN_DOUBLE(ceil)(WEIR_WIDEN(x))
#define trunc(x) WEIR_IN_DOUBLE(trunc)(WEIR_WIDEN(x))
#define round(x) WEIR_IN_DOUBLE(round)(WEIR_WIDEN(x))
#define rint(x) WEIR_IN_DOUBLE(rint)(WEIR_WIDEN(x))
#define exp(x) WEIR_IN_DOUBLE(exp)(WEIR_WIDEN(x))
#define exp2(x) WEIR_IN_DOUBLE(exp2)(WEIR_WIDEN(x))
#define expm1(x) WEIR_IN_DOUBLE(expm1)(WEIR_WIDEN(x))
#define log(x) WEIR_IN_DOUBLE(log)(WEIR_WIDEN(x))
#define log2(x) WEIR_IN_DOUBLE(log2)(WEIR_WIDEN(x))
#define log10(x) WEIR_IN_DOUBLE(log10)(WEIR_WIDEN(x))
#define log1p(x) WEIR_IN_DOUBLE(log1p)(WEIR_WIDEN(x))
#define logb(x) WEIR_IN_DOUBLE(logb)(WEIR_WIDEN(x))
#define cbrt(x) WEIR_IN_DOUBLE(cbrt)(WEIR_WIDEN(x))
#define sin(x) WEIR_IN_DOUBLE(sin)(WEIR_WIDEN(x))
#define cos(x) WEIR_IN_DOUBLE(cos)(WEIR_WIDEN(x))
#define tan(x) WEIR_IN_DOUBLE(tan)(WEIR_WIDEN(x))
#define asin(x) WEIR_IN_DOUBLE(asin)(WEIR_WIDEN(x))
#define acos(x) WEIR_IN_DOUBLE(acos)(WEIR_WIDEN(x))
#define atan(x) WEIR_IN_DOUBLE(atan)(WEIR_WIDEN(x))
#define sinh(x) WEIR_IN_DOUBLE(sinh)(WEIR_WIDEN(x))
#define cosh(x) WEIR_IN_DOUBLE(cosh)(WEIR_WIDEN(x))
#define tanh(x) WEIR_IN_DOUBLE(tanh)(WEIR_WIDEN(x))
#define asinh(x) WEIR_IN_DOUBLE(asinh)(WEIR_WIDEN(x))
#define acosh(x) WEIR_IN_DOUBLE(acosh)(WEIR_WIDEN(x))
#define atanh(x) WEIR_IN_DOUBLE(atanh)(WEIR_WIDEN(x))
#define erf(x) WEIR_IN_DOUBLE(erf)(WEIR_WIDEN(x))
#define erfc(x) WEIR_IN_DOUBLE(erfc)(WEIR_WIDEN(x))
#define lgamma(x) WEIR_IN_DOUBLE(lgamma)(WEIR_WIDEN(x))
#define tgamma(x) WEIR_IN_DOUBLE(tgamma)(WEIR_WIDEN(x))
#define pow(x, y) WEIR_IN_DOUBLE(pow)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define atan2(x, y) WEIR_IN_DOUBLE(atan2)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define hypot(x, y) WEIR_IN_DOUBLE(hypot)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define fmod(x, y) WEIR_IN_DOUBLE(fmod)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define remainder(x, y) WEIR_IN_DOUBLE(remainder)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define fdim(x, y) WEIR_IN_DOUBLE(fdim)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define copysign(x, y) WEIR_IN_DOUBLE(copysign)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define nextafter(x, y) WEIR_IN_DOUBLE(nextafter)(WEIR_WIDEN(x), WEIR_WIDEN(y))
#define nearbyint(x) rint(x)
#define lrint(x) ((long)rint(x))
#define lround(x) ((long)round(x))
#define llrint(x) lrint(x)
#define llround(x) lround(x)
#define fma(x, y, z) WEIR_IN_DOUBLE(fma)(WEIR_WIDEN(x), WEIR_WIDEN(y), WEIR_WIDEN(z))
#define ldexp(x, n) WEIR_IN_DOUBLE(ldexp)(WEIR_WIDEN(x), (int)(n))

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
