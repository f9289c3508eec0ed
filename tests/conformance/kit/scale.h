/* How much a case may use on this device. Each function takes what the case would like, and gives exactly that on a
 * roomy device. They hold for the target and for its peer, through the core and in direct calls alike. */
#ifndef CONFORMANCE_KIT_SCALE_H
#define CONFORMANCE_KIT_SCALE_H

#include "conformance/case.h"

/* The size for each of `count` allocations that live together, of any kinds of memory. Together they take at most half
 * of the memory, and none is past the largest allocation. A size that is cut is a power of two, so an allocation may
 * add a few KiB of guards or slack to it. */
size_t fitting_bytes(size_t wanted, size_t count);

/* What stands for a MiB in a case whose largest allocation has `largest` MiB, and that has `total` MiB at once. It is a
 * power of two. */
size_t fitting_mebibyte(size_t largest, size_t total);

/* What the pool sets aside for a buffer of device memory. */
size_t pooled_size(size_t size);

/* The size of a buffer for which the pool makes an allocation of its own, or less if four do not fit. The second skips
 * the case where it is less and the pool would put several in one allocation. */
size_t pool_block(void);
void need_whole_blocks(void);

/* How many allocations may live together, beside a few of the kit's own. */
size_t fitting_allocations(size_t wanted);

/* How many queues a case may create by direct calls, beside its rig's side lane. It may be 0. */
size_t fitting_queues(size_t wanted);

/* Skips the case if that is fewer than `count`. A stream whose native handle was asked for keeps a queue (S13), so a
 * case that has other streams beside it needs 1. */
void need_queues(size_t count);

/* How often to repeat something that takes `commands` commands or calls. A slow device gets about a second's worth. */
size_t fitting_repeats(size_t wanted, size_t commands);

/* The size of a transfer that is made `times` times. A device of low bandwidth gets about a second's worth, as a power
 * of two. Allocations are up to fitting_bytes. */
size_t fitting_traffic(size_t wanted, size_t times);

/* `wanted`, or as much of it as the target allows along x. */
uint32_t fitting_group_size(uint32_t wanted);

/* How many items of a grid along x the target takes, in groups of fitting_group_size(group_size). */
uint32_t fitting_items(uint32_t wanted, uint32_t group_size);

/* Whether the target takes a launch with that many buffers and bytes of values. */
bool arguments_fit(size_t buffers, size_t value_bytes);

/* Whether a status is P8's way to say that the device has no more. Limits that are not declared are only known up to
 * the sizes in room.h, so a case that goes further takes this for the end. It must then see that as much can be had
 * again once all is given back. */
bool is_no_room(weir_status status);

#endif
