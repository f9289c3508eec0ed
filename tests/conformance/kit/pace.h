/* Lets a sweep go as far as its time allows. Time is counted as if all work were as quick as the quickest step, so a
 * slow device stops sooner, and a busy machine goes as far as an idle one. */
#ifndef CONFORMANCE_KIT_PACE_H
#define CONFORMANCE_KIT_PACE_H

#include "conformance/case.h"

#define MILLISECONDS(count) ((uint64_t)(count)*1000000)

typedef struct pace {
  uint64_t allowed_ns, began, step_began, processor_began;
  uint64_t units, step_units;
  double quickest; /* nanoseconds for a unit */
} pace;

/* What all threads of this process have used, which a busy machine does not add to. */
uint64_t processor_ns(void);

pace pace_of(uint64_t allowed_ns);

/* Ends the step before, and says whether there is time for one of that much work. There is for the first. */
bool pace_allows(pace *self, uint64_t units);

/* Whether the runner found its commands or its copies slow enough for cases to be scaled down. */
bool device_is_slow(void);

/* The next of 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17 and so on, which ends with `most`. After that it gives 0. */
uint64_t next_near_power(uint64_t after, uint64_t most);
#define FOR_NEAR_POWERS(each, most) \
  for (uint64_t each = next_near_power(0, most); (each) != 0; (each) = next_near_power(each, most))

#endif
