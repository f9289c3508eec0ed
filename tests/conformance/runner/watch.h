/* Stands between the plugin and all who call it, the library and the cases alike, and notes what a case's process has
 * the plugin do. The deadline, the order of failures and the list of what went untested all come from that. */
#ifndef RUNNER_WATCH_H
#define RUNNER_WATCH_H

#include <stdbool.h>

#include "conformance/kit/room.h"
#include "loader/entries.h"

#define AS_ENTRY_ID(group, entry, ...) ENTRY_##entry,
typedef enum entry_id { ENTRY_device_count, DEVICE_ENTRIES(AS_ENTRY_ID) ENTRY_IDS } entry_id;
_Static_assert(ENTRY_IDS <= 64, "a set of entries is 64 bits");

#define ENTRY_BIT(entry) (UINT64_C(1) << ENTRY_##entry)

const char *entry_name(entry_id entry);

/* Zero if the table lacks it. */
uintptr_t entry_address(const weir_plugin *table, entry_id entry);

/* The most that the plugin accepted of each thing that a device may limit. */
typedef enum peak {
  PEAK_ALLOCATION_BYTES,
  PEAK_ALLOCATIONS,
  PEAK_QUEUES,
  PEAK_VALUE_BYTES,
  PEAK_SHARED_BYTES,
  PEAK_GROUP_ITEMS,
  PEAK_GROUP_SIZE,                   /* one for each axis */
  PEAK_GROUPS = PEAK_GROUP_SIZE + 3, /* the same */
  PEAKS = PEAK_GROUPS + 3
} peak;

typedef struct footprint {
  uint64_t called, succeeded, declined; /* sets of entries */
  uint64_t shown;                       /* the WEIR_CAP_* and WEIR_PLUGIN_* that calls were seen to rely on */
  uint64_t range_offsets;               /* the bits of all the offsets of launches' ranges */
  uint64_t peaks[PEAKS];
  uint64_t calls, bytes, threads; /* roughly; polls are not among the calls */
  uint64_t direct;                /* nonzero if the case called the table itself */
} footprint;

void footprint_add(footprint *sum, const footprint *more);

/* ---- In the process that starts a case ---- */

/* Forgets the case before. */
void watch_begin(void);

/* Whether there has been progress since the last call. This and the next may be called in a signal's handler. */
bool watch_take_progress(void);

/* How long the work should take that the plugin was given and has not been seen to complete. */
double watch_seconds_queued(void);

footprint watch_footprint(void);

/* ---- In the case's process ---- */

/* Notes that the case relies on these WEIR_PLUGIN_* flags. */
void watch_note_flags(uint64_t flags);

/* Gives the table through which cases call `plugin`. The library's calls are watched too, if it loads that one later.
 * `speed` says what queued work takes. */
weir_plugin watch_plugin(const weir_plugin *plugin, const device_room *speed);

#endif
