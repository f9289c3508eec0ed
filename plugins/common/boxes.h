/* Making a strided copy or fill out of the copies that a driver does take. */
#ifndef COMMON_BOXES_H
#define COMMON_BOXES_H

#include "common/rows.h"

/* Queues the copy of a box whose ends are at those offsets. It may decline with UNSUPPORTED, but not a single row. */
typedef weir_status box_copier(const void *context, size_t dst_offset, size_t src_offset, const weir_plugin_rows *box);

/* Copies the box whole, or else by slices, or else by rows. */
weir_status box_copy_in_parts(box_copier *copy, const void *context, size_t dst_offset, size_t src_offset,
                              const weir_plugin_rows *box);

/* Completes a fill of which the first `done` rows are queued, by copying all that is filled to double it. So the number
 * of commands is the logarithm of the number of rows. Both ends of each copy are in the destination. */
weir_status box_fill_by_doubling(box_copier *copy, const void *context, const weir_plugin_rows *rows, size_t done);

#endif
