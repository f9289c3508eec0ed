/* The memory and threads of a copy of the library whose calls to libc were renamed to supply_*. */
#ifndef STRESS_STARVED_SUPPLY_H
#define STRESS_STARVED_SUPPLY_H

#include <stdbool.h>

/* Refuses the requests from number `first` to `last`, counting from 1 and from now. Zeros refuse none. */
void supply_cut(long first, long last);

bool supply_has_refused(void);

/* Blocks that are not freed, and threads that are not joined. */
long supply_outstanding(void);

#endif
