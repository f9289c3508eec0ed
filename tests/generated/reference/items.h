/* What the reference's kernels need at run time. */
#ifndef REFERENCE_ITEMS_H
#define REFERENCE_ITEMS_H

#include <stdint.h>

/* Of the item that is running. */
extern struct reference_item {
  uint64_t groups[3], group_size[3], group_items;
  uint64_t group[3], local[3], rank;
  void *scratch;
  void *posted; /* room for a value of each item */
} reference_now;

void reference_barrier(void);

/* Runs each item from one barrier to the next, in order or `backwards`. The two differ only if there is a race. */
void reference_launch(void (*kernel)(void **), void **args, const uint32_t groups[3], const uint32_t group_size[3],
                      uint64_t shared_bytes, int backwards);

/* From and to a format of 16 bits, of which `fraction` follow the exponent. */
float reference_widen(uint16_t bits, int fraction);
uint16_t reference_narrow(float value, int fraction);

#endif
