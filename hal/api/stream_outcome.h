/* What became of a stream's work, for a device state whose streams may be destroyed before it syncs them (D5). */
#ifndef API_STREAM_OUTCOME_H
#define API_STREAM_OUTCOME_H

#include <weir/stream.h>

#include "timeline/error_summary.h"

/* Adds the failure of a live stream that is idle, unless the program knows of it. */
void stream_keep_unseen_failure(weir_stream handle, unseen_failures *into);

/* Waits for the work and callbacks of a stream whose handle is stale. Returns as a sync does, but only with a failure
 * that nobody has seen. */
weir_status stream_sync_destroyed(weir_stream handle, uint64_t timeout);

#endif
