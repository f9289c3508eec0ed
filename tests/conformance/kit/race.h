/* What busy.h and mirror.h are to streams, for cases that call the plugin directly. For the main thread only.
 *
 *   for (race r = race_begin(on); race_next(&r);) {
 *     race_produce(&r, queue);
 *     ...add what must come after it...
 *     race_confirm(&r);
 *     ...check the results, and leave no work or wait pending...
 *   } */
#ifndef CONFORMANCE_KIT_RACE_H
#define CONFORMANCE_KIT_RACE_H

#include "conformance/kit/direct.h"

enum { SHEET_SIZE = 4096 };

/* A block with a model of its contents. */
typedef struct sheet {
  rig *on;
  block block;
  uint8_t model[SHEET_SIZE];
} sheet;

/* Starts with random contents, which are in place on return. */
sheet new_sheet(rig *on, weir_memory memory);
void drop_sheet(const sheet *self);
void sheet_copy(lane queue, sheet *dst, const sheet *src, size_t offset, size_t size);

/* Reads on the side lane, so it waits for no other. */
void sheet_check(const sheet *self, size_t offset, size_t size, const char *what);

typedef struct race {
  sheet source, middle, result; /* with new contents in each attempt */
  rig *on;
  block busy_work;
  void *busy; /* the marker after the busy work */
  busy_work_level level;
} race;

race race_begin(rig *on);
bool race_next(race *self);

/* Adds the busy work alone, with no marker. */
void race_load(race *self, lane queue);

/* Adds the busy work and its marker, once in an attempt. Produce also copies `source` to `middle` after them. */
void race_occupy(race *self, lane queue);
void race_produce(race *self, lane queue);

/* Copies `middle` to `result`. */
void race_consume(race *self, lane queue);

/* Returns whether the busy work is still pending. */
bool race_confirm(race *self);

/* `result` has what produce and consume give in that order. */
void race_check_result(const race *self, const char *what);

/* A queue looks empty as soon as it has begun its only operation. This checks that `await` is not fooled by that. */
void race_one_long_copy(rig *on, void (*await)(lane queue));

/* A device of three queues or fewer lends its side lane when it has no more. So a case that has N lanes at once, for N
 * of 2 or more, begins with need_queues(N - 1). Past 3, it keeps to fitting_queues. */
#define SCOPED_LANE __attribute__((cleanup(drop_lane))) lane
lane new_lane(rig *on);
lane lane_with(rig *on, weir_priority priority);
void drop_lane(const lane *self);

/* WEIR_MARKER_TIMED, or zero for a plugin that the core would never ask for that. */
uint64_t last_marker_flags(void);

void *new_marker(lane queue, uint64_t flags);
void record_again(lane queue, uint64_t flags, void **marker);
bool is_complete(rig *on, void *marker);
void await_marker(rig *on, void *marker);
void drop_marker(rig *on, void *marker); /* awaits it first */
void wait_for(lane queue, rig *owner, void *marker);

#endif
