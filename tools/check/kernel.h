/* Checking one kernel. */
#ifndef CHECK_KERNEL_H
#define CHECK_KERNEL_H

#include "tree.h"

/* Refuses what is wrong with it, and prints its lines of the report. */
void kernel_check(function *kernel);

#endif
