/* The contents of a vector clock: at most one tick, or count, for each line. Sets share their parts, so a copy is free
 * and a union costs only as much as the two differ. Under the checker's lock. */
#ifndef OBSERVE_TICKS_H
#define OBSERVE_TICKS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct checked_line line;

typedef struct tick {
  line *line;
  uint64_t count;
} tick;

/* NULL is the empty set. */
typedef struct tick_set tick_set;

tick_set *ticks_retain(tick_set *self);
void ticks_release(tick_set *self);

/* These two give a new reference. `self` is the latest clock of `owner`, or all of it and more, and the result takes
 * its place. Without memory they stop the checker. */
tick_set *ticks_with(tick_set *self, tick added, const line *owner);
tick_set *ticks_union(tick_set *self, tick_set *other, const line *owner);

/* The set's count for that line plus one, or 0 if it has none. */
uint64_t ticks_past(const tick_set *self, const line *of);

/* Whether `self` covers every tick of `other`. Also false once it has spent `*budget` steps. */
bool ticks_include(const tick_set *self, const tick_set *other, int64_t *budget);

/* Visits each tick, but none that an earlier call has visited through any set. */
void ticks_each_unvisited(tick_set *self, void (*visit)(tick at));

/* Takes a reference, and gives one to the set of the ticks that `matters` accepts. It changes shared parts in place, so
 * every set must go through it with the same `round`, which is new each time. */
tick_set *ticks_sweep(tick_set *self, bool (*matters)(tick at), uint64_t round);

/* These count the trie nodes of all sets together. */
uint64_t ticks_alive(void);
uint64_t ticks_ever_made(void);

void ticks_after_fork(void);

#endif
