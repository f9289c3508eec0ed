/* Finds leaks by repeating a cycle. Drivers fill caches and keep threads, but that growth ends; a leak's does not. */
#ifndef CONFORMANCE_KIT_LEAKS_H
#define CONFORMANCE_KIT_LEAKS_H

#include "conformance/case.h"

typedef struct cycle {
  const char *what; /* completes "expected ... to be given back" */
  size_t repeats;   /* before the first measurement; twice as many before each later one */
  void (*take)(void *arg);
  void (*give_back)(void *arg); /* may be NULL */
  void *arg;
} cycle;

/* Fails if the heap, the address space, the threads or the open files grow between every two of several measurements.
 * Where one `take` holds much memory, a small part of that may be lost. */
void expect_no_leak(cycle repeated);

/* Whether the modules are shared objects, and this C library never unloads one. */
bool modules_stay_loaded(void);

#endif
