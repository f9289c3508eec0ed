/* The registry: every stream in the process, and how to end them all. */
#ifndef WEIR_REGISTRY_H
#define WEIR_REGISTRY_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* Writes up to `capacity` live streams, oldest first, and how many there are in all. `out_streams` may be NULL if
 * `capacity` is 0. */
WEIR_API weir_status weir_registry_streams(weir_stream *out_streams, size_t capacity, size_t *out_count);

/* Calls `write_line`, on this thread, with one line for each stream that is live or still has work (R1). The line has
 * no newline and is valid during that call. The text is for people, and may change. `write_line` may call Weir. */
WEIR_API weir_status weir_registry_dump(void (*write_line)(const char *line, void *arg), void *arg);

/* Handles that are valid now. */
typedef struct weir_registry_counts {
  size_t size;
  uint64_t devices, streams, events, buffers, modules, graphs, comms;
} weir_registry_counts;

/* Takes time in proportion to the most objects that there have been. */
WEIR_API weir_status weir_registry_get_counts(weir_registry_counts *out_counts);

/* Says that an object may still be alive at exit, as a framework's streams are, so that the checker does not report it.
 * `id` is that of a stream, event, buffer, module, graph or communicator. Nothing else changes. */
WEIR_API weir_status weir_registry_mark_lifelong(uint64_t id);

/* Destroys every stream in the process, and blocks until their work and callbacks are done. It cancels the holds that
 * block them once no queued work can signal those any more (R2). It is for the application to call, never a library.
 * Returns OK, a failure that nobody had seen (F5), NOT_READY with what is stuck, or in host code WOULD_DEADLOCK.
 * Call it again to wait longer. */
WEIR_API weir_status weir_registry_release_all(uint64_t timeout_ns);

/* Release-all; then releases every other object, closes every device and joins every thread (R3). It returns what
 * release-all does, and is complete unless that is NOT_READY, INTERRUPTED or WOULD_DEADLOCK. The library can be used
 * again. What other threads create meanwhile may survive it. A program need not call it before it exits (R4). */
WEIR_API weir_status weir_shutdown(uint64_t timeout_ns);

WEIR_END_DECLS

#endif
