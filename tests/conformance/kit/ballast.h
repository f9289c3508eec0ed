/* Keeps a queue busy for about a given time. A sweep has hundreds of steps, so unlike race.h this settles for one
 * attempt that was confirmed, and gives up quietly on a driver whose queue is too short or too quick to be held:
 *
 *   while (ballast_attempt(&weight, ns)) {
 *     ballast_occupy(&weight, queue);
 *     ...add what must come after it...
 *     ballast_confirm(&weight);
 *     ...finish, and check the results...
 *   }
 *
 * It does nothing for a blocking plugin. One queue has it at a time. */
#ifndef CONFORMANCE_KIT_BALLAST_H
#define CONFORMANCE_KIT_BALLAST_H

#include "conformance/kit/race.h"

typedef struct ballast {
  rig *on;
  block memory;
  uint64_t copy_ns; /* of one half of it to the other */
  uint64_t ns;      /* for this attempt */
  void *marker;
  unsigned attempts;
  bool held;
} ballast;

#define SCOPED_BALLAST __attribute__((cleanup(drop_ballast))) ballast
ballast new_ballast(rig *on);
void drop_ballast(const ballast *self);

/* With no time, there is one attempt and no work. */
bool ballast_attempt(ballast *self, uint64_t ns);

/* Load adds the work, mark the marker that confirm asks about, and occupy both. */
void ballast_load(const ballast *self, lane queue, uint64_t ns);
void ballast_mark(ballast *self, lane queue);
void ballast_occupy(ballast *self, lane queue);

/* Returns whether the work is still pending. */
bool ballast_confirm(ballast *self);

#endif
