/* The order in which a group's values are combined. It is the same on every backend, so that float sums are too.
 *
 * A reduction first folds item i into slot i % WEIR_SLOTS, in order of i. Then, for a distance that halves from
 * WEIR_SLOTS / 2 to 1, each slot below the distance takes in the slot that far above it.
 *
 * A scan adds up each run of WEIR_RUN items in order. Then each item adds the total of the runs before its own, which
 * are added up in order too. */
#ifndef WEIR_KERNEL_GROUPS_H
#define WEIR_KERNEL_GROUPS_H

/* clang-format off */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

#define WEIR_SLOTS 256U
#define WEIR_RUN 16U

#define WEIR_GROUP_ITEMS (WEIR_GROUP_SIZE(0) * WEIR_GROUP_SIZE(1) * WEIR_GROUP_SIZE(2))

/* A NaN loses to any number, and of two equal values the second is taken, as in fminf and fmaxf. */
#define WEIR_PLUS(a, b) ((a) + (b))
#define WEIR_LESSER(a, b) ((((a) < (b)) | ((b) != (b))) ? (a) : (b))
#define WEIR_GREATER(a, b) ((((a) > (b)) | ((b) != (b))) ? (a) : (b))

#define WEIR_GROUP_SUM(value) WEIR_REDUCE(WEIR_PLUS, value)
#define WEIR_GROUP_MIN(value) WEIR_REDUCE(WEIR_LESSER, value)
#define WEIR_GROUP_MAX(value) WEIR_REDUCE(WEIR_GREATER, value)

#define WEIR_FOR_GROUP(...) WEIR_BY_AXES(WEIR_FOR_GROUP_, __VA_ARGS__)
#define WEIR_FOR_LOCAL(...) WEIR_BY_AXES(WEIR_FOR_LOCAL_, __VA_ARGS__)
#define WEIR_FOR_GROUP_1(x) WEIR_WITH(x, WEIR_GROUP_AT(0))
#define WEIR_FOR_GROUP_2(x, y) WEIR_WITH(y, WEIR_GROUP_AT(1)) WEIR_FOR_GROUP_1(x)
#define WEIR_FOR_GROUP_3(x, y, z) WEIR_WITH(z, WEIR_GROUP_AT(2)) WEIR_FOR_GROUP_2(x, y)

/* No index is below a negative count. */
#define WEIR_COUNTED(count) __extension__({ \
  const __typeof__(+(count)) weir_count = (count); \
  weir_count > 0 ? (uint64_t)weir_count : 0; })

/* Runs the next statement once, with a variable of its own. So neither `break` nor a change of that variable reaches a
 * loop around it. */
#define WEIR_WITH(name, value) \
  for (__attribute__((__unused__)) uint64_t name = (value), weir_once_##name = 1; weir_once_##name; weir_once_##name = 0)

// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

#endif
