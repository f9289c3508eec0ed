/* A queued plugin takes all work on a queue. Work that a worker carries out itself, for a stream of any device, goes to
 * an idle queue that the device keeps for that. */
#ifndef DEVICE_SIDE_QUEUE_H
#define DEVICE_SIDE_QUEUE_H

#include "device/device.h"

typedef struct side_queue side_queue;

/* Each returns when the work is done. */
weir_status side_queue_copy(device *owner, const weir_place *dst, const weir_place *src, size_t size);
weir_status side_queue_fill(device *owner, const weir_place *dst, size_t size, const void *pattern,
                            size_t pattern_size);
weir_status side_queue_launch(device *owner, const weir_plugin_launch *launch);

/* Nothing uses the device any more. */
void side_queues_destroy(device *owner);

#endif
