/* A tour of the API that puts up with a lack of memory, and with nothing else. */
#ifndef STRESS_STARVED_TOUR_H
#define STRESS_STARVED_TOUR_H

#include <stdbool.h>

/* False if it had to stop on the way. */
bool tour(const char *backend);

/* Releases what a tour left, shuts down, and expects each callback that Weir took to have run once. */
void tour_end(void);

#endif
