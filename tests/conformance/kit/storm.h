/* Signals, such as a profiler or a language's runtime raises. Their handler has no SA_RESTART. */
#ifndef CONFORMANCE_KIT_STORM_H
#define CONFORMANCE_KIT_STORM_H

#include <stdbool.h>
#include <stdint.h>

/* They go to the calling thread. With `everywhere` they also go to each other thread that does not block them. */
void storm_begin(bool everywhere);
void storm_end(void);

/* Stops the calling thread for a moment, a few times and wherever it happens to be, within the next microseconds.
 * Other threads then run through the code that it is in the middle of, which loses a race on one core, or on a busy
 * machine, as well as on many idle ones. A thread ends its stumbles before it ends itself. */
void stumbles_begin(void);
void stumble_soon(uint64_t random);
void stumble_no_more(void);
void stumbles_end(void);

#endif
