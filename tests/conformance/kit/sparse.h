/* Lets gigabytes be written without the host having to find them, which in a virtual machine can take ten seconds.
 * Every part of a range that nothing has touched yet is mapped to the same few pages, until it is unfolded. */
#ifndef CONFORMANCE_KIT_SPARSE_H
#define CONFORMANCE_KIT_SPARSE_H

#include "conformance/case.h"

typedef struct span {
  uint8_t *start;
  size_t size;
} span;

enum { MOST_SPANS = 2048 };

typedef struct span_list {
  size_t count;
  span spans[MOST_SPANS];
} span_list;

/* The ordinary memory of this process. A driver's own mappings, and reserved addresses, are not among it. */
void list_mappings(span_list *out_mappings);

/* The run of about `size` bytes that has been mapped since `before`. Empty if there is none. */
span new_mapping(const span_list *before, size_t size);

void fold_untouched(span range, span_list *out_folded);
void unfold(const span_list *folded);

/* A hint for the mappings of about this size or more, which saves a page fault for every 4 KiB. */
void ask_for_huge_pages(size_t least);

#endif
