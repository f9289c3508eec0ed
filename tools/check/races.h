/* Finding, in a trial, two items that touch one address with no barrier between, where one of them writes. */
#ifndef CHECK_RACES_H
#define CHECK_RACES_H

#include "run.h"

typedef enum use { READS, WRITES, IS_ATOMIC } use;

typedef struct race {
  const node *first, *second; /* NULL if there is none */
  bool first_writes, second_writes, is_outside_loops;
  const char *memory;
} race;

typedef struct races {
  void *addresses; /* a tsearch tree */
  uint64_t barriers;
  bool lost_scratch; /* some store to scratch memory was not recorded */
  race any;

  /* A read of scratch memory that only another item has written. With a smaller group it would read what nobody has, so
   * the kernel is wrong whatever size it was written for. */
  race unfilled;

  /* A read of a private variable that no item has set. */
  const node *unset_at;
  const char *unset_name;
} races;

/* These do nothing in a proof. */
void races_note(run *self, const node *at, value address, use how, value stored);
void races_note_private(run *self, const node *read, const object *of);
uint64_t races_item(const run *self);

void races_free(races *self);

#endif
