/* A storm of signals, such as a profiler or a language's runtime raises. Its handler has no SA_RESTART. */
#ifndef CONFORMANCE_KIT_STORM_H
#define CONFORMANCE_KIT_STORM_H

#include <stdbool.h>

/* They go to the calling thread. With `everywhere` they also go to each other thread that does not block them. */
void storm_begin(bool everywhere);
void storm_end(void);

#endif
