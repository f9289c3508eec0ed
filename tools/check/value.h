/* What the check knows of a value while it runs a kernel. */
#ifndef CHECK_VALUE_H
#define CHECK_VALUE_H

#include "tree.h"

/* Where a pointer can lead if it has no one target. */
enum { REACHES_VARIABLES = 1, REACHES_MEMORY = 2 };

/* All zero is a value of which nothing is known, and which is no pointer. */
typedef struct value {
  int64_t number;     /* an integer, or a pointer's offset in its target */
  uint64_t name;      /* equal for two values that are computed alike; 0 after a merge of two others */
  uint32_t read_from; /* a bit for each buffer that it depends on */
  uint32_t target;    /* the index of an object, or 0 */
  uint8_t reaches;
  uint8_t index_of; /* 1 + the axis, if it is just the index of a loop over items */
  bool is_known;    /* `number` is */
  bool is_fixed;    /* it depends on the launch and the group alone, so that one name is one value throughout */
  bool is_made_up;  /* it depends on a made-up argument */
} value;

uint64_t name_from(uint64_t first, uint64_t second);
uint64_t name_of_type(type of);

value value_number(int64_t number);
value value_made_up(int64_t number);
value value_named(uint64_t name);
value value_fixed(uint64_t name);
value value_pointer(uint32_t target);

/* A value that is computed from these two in some other way. */
value value_from(uint64_t how, value first, value second);

value value_cast(value given, type from, type to);

/* `left` and `right` are the types of the operands, after C's conversions. */
value value_operate(operation how, value a, type left, value b, type right, type result);

/* Makes `self` stand for `other` too. Returns whether it changed. */
bool value_merge(value *self, value other, uint8_t (*lose_target)(void *context, uint32_t target), void *context);

#endif
