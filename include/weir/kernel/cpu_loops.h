/* The kernel language's loops on the CPU. A call does a run of groups, and each loop over items is a real loop, which
 * the compiler can vectorise. */
#ifndef WEIR_KERNEL_CPU_LOOPS_H
#define WEIR_KERNEL_CPU_LOOPS_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

typedef struct weir_cpu_groups {
  void *scratch;
  bool *cooperates; /* set once the kernel shows that it knows of groups; it then gets them one at a time */
  uint32_t groups[3], group_size[3];
  uint32_t first[3], end_x;
} weir_cpu_groups;

#define WEIR_GROUP_PARAMETER __attribute__((__unused__)) const weir_cpu_groups weir_here
#define WEIR_GROUP_ARGUMENT weir_here

/* Not a subscript, which would keep the struct in memory, and hide the constants of a kernel's shape. */
#define WEIR_ON_AXIS(field, axis) __extension__({ \
  const uint64_t weir_axis = (uint64_t)(axis); \
  weir_axis == 0 ? weir_here.field[0] : weir_axis == 1 ? weir_here.field[1] : weir_here.field[2]; })
#define WEIR_GROUPS(axis) WEIR_ON_AXIS(groups, axis)
#define WEIR_GROUP_SIZE(axis) WEIR_ON_AXIS(group_size, axis)

WEIR_HELPER weir_cpu_groups weir_cooperate(weir_cpu_groups here) {
  *here.cooperates = true;
  return here;
}
#define WEIR_GROUP_AT(axis) (weir_cooperate(weir_here).first[axis])
#define WEIR_SCRATCH(type) ((type *)weir_cooperate(weir_here).scratch)
#define WEIR_BARRIER() ((void)weir_cooperate(weir_here))
#define WEIR_ITEMS_ALONG(axis) ((uint64_t)weir_cooperate(weir_here).group_size[axis])
#define WEIR_ALL_ITEMS (WEIR_ITEMS_ALONG(0) * WEIR_ITEMS_ALONG(1) * WEIR_ITEMS_ALONG(2))

WEIR_HELPER uint64_t weir_least(uint64_t a, uint64_t b) { return a < b ? a : b; }

#define WEIR_RANGE(i, first, end) for (uint64_t weir_at_##i = (first), weir_end_##i = (end); weir_at_##i < weir_end_##i; weir_at_##i++)
#define WEIR_FOR_AXIS(i, axis, end_group, count) \
  WEIR_RANGE(i, (uint64_t)weir_here.first[axis] * weir_here.group_size[axis], \
             weir_least((uint64_t)(end_group) * weir_here.group_size[axis], WEIR_COUNTED(count))) \
    WEIR_WITH(i, weir_at_##i)
#define WEIR_FOR_X(i, count) WEIR_FOR_AXIS(i, 0, weir_here.end_x, count)
#define WEIR_FOR_Y(i, count) WEIR_FOR_AXIS(i, 1, weir_here.first[1] + 1, count)
#define WEIR_FOR_Z(i, count) WEIR_FOR_AXIS(i, 2, weir_here.first[2] + 1, count)

#define WEIR_FOR_ROW(x, row) \
  WEIR_RANGE(x, 0, WEIR_ITEMS_ALONG(0)) WEIR_WITH(weir_item, (row) * weir_end_##x + weir_at_##x) WEIR_WITH(x, weir_at_##x)
#define WEIR_FOR_LOCAL_1(x) WEIR_FOR_ROW(x, 0)
#define WEIR_FOR_LOCAL_2(x, y) WEIR_RANGE(y, 0, WEIR_ITEMS_ALONG(1)) WEIR_FOR_ROW(x, weir_at_##y) WEIR_WITH(y, weir_at_##y)
#define WEIR_FOR_LOCAL_3(x, y, z) \
  WEIR_RANGE(z, 0, WEIR_ITEMS_ALONG(2)) WEIR_RANGE(y, 0, WEIR_ITEMS_ALONG(1)) \
    WEIR_FOR_ROW(x, weir_at_##z * weir_end_##y + weir_at_##y) WEIR_WITH(y, weir_at_##y) WEIR_WITH(z, weir_at_##z)

/* The stride is the outer loop, so that the inner one goes through neighbouring elements. Unrolling the loop around
 * both makes one copy for the whole strides and one for the rest. In a shaped kernel the first has a constant count, so
 * it needs no scalar ending, and private variables can stay in registers. */
#define WEIR_FOR_STRIDED(i, count) \
  WEIR_WITH(weir_count_##i, WEIR_COUNTED(count)) WEIR_WITH(weir_first_##i, 0) \
    _Pragma("GCC unroll 2") for (int weir_rest_##i = 0; weir_rest_##i < 2; weir_rest_##i++) \
      for (uint64_t weir_run_##i = \
               weir_rest_##i ? weir_least(weir_count_##i - weir_first_##i, WEIR_ALL_ITEMS - 1) : WEIR_ALL_ITEMS; \
           weir_run_##i && weir_run_##i <= weir_count_##i - weir_first_##i; \
           weir_first_##i += weir_run_##i, weir_run_##i = weir_rest_##i ? 0 : weir_run_##i) \
        WEIR_RANGE(i, 0, weir_run_##i) WEIR_WITH(weir_item, weir_at_##i) WEIR_WITH(i, weir_first_##i + weir_at_##i)

/* Under another name, since a bare use would see the values of all items here, and of one on a GPU. */
#define WEIR_PRIVATE_PARAMETER(type, name) type weir_private_##name[]
#define WEIR_PRIVATE(type, name) __attribute__((__aligned__(64))) type weir_private_##name[WEIR_ALL_ITEMS]
#define WEIR_PRIVATE_ARGUMENT(name) weir_private_##name
#define WEIR_OWN(name) weir_private_##name[weir_item]

#define WEIR_FOR_RUN(first, length) WEIR_RANGE(slot, 0, length) WEIR_WITH(weir_item, (first) + weir_at_slot)

#define WEIR_FOLD(combine, length) \
  WEIR_RANGE(slot, 0, length) weir_slots[weir_at_slot] = combine(weir_slots[weir_at_slot], weir_slots[weir_at_slot + weir_far])

/* A whole step of the tree is written apart, so that its count is constant in a kernel without a shape too. */
#define WEIR_REDUCE(combine, value) __extension__({ \
  __attribute__((__unused__)) const uint64_t weir_item = 0, weir_items = WEIR_ALL_ITEMS; \
  typedef __typeof__(+(value)) weir_type; \
  __attribute__((__aligned__(64))) weir_type weir_slots[WEIR_SLOTS]; \
  weir_slots[0] = 0; \
  WEIR_FOR_RUN(0, weir_least(weir_items, WEIR_SLOTS)) weir_slots[weir_at_slot] = (value); \
  for (uint64_t weir_first = WEIR_SLOTS; weir_first < weir_items; weir_first += WEIR_SLOTS) { \
    WEIR_FOR_RUN(weir_first, weir_least(weir_items - weir_first, WEIR_SLOTS)) { \
      const weir_type weir_value = (value); \
      weir_slots[weir_at_slot] = combine(weir_slots[weir_at_slot], weir_value); \
    } \
  } \
  _Pragma("GCC unroll 8") for (uint64_t weir_far = WEIR_SLOTS / 2; weir_far; weir_far /= 2) { \
    if (weir_items >= 2 * weir_far) { \
      WEIR_FOLD(combine, weir_far); \
    } else if (weir_items > weir_far) { \
      WEIR_FOLD(combine, weir_items - weir_far); \
    } \
  } \
  weir_slots[0]; })

#define WEIR_GROUP_SCAN(place) __extension__({ \
  __attribute__((__unused__)) const uint64_t weir_item = 0, weir_items = WEIR_ALL_ITEMS; \
  typedef __typeof__(+(place)) weir_type; \
  weir_type weir_total = -(weir_type)0; \
  for (uint64_t weir_first = 0; weir_first < weir_items; weir_first += WEIR_RUN) { \
    weir_type weir_sum = -(weir_type)0; \
    WEIR_FOR_RUN(weir_first, weir_least(weir_items - weir_first, WEIR_RUN)) { \
      weir_sum += (place); \
      (place) = weir_total + weir_sum; \
    } \
    weir_total += weir_sum; \
  } \
  weir_total; })

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
