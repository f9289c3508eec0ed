/* The race checker. It follows the order that the program asked for, not the one in which work happened to run.
 *
 * An access is remembered until the host has seen it pass, or a later one has taken its place. Each stream has a
 * vector clock of what it has waited for. A stream behind a hold is checked once the hold ends, since only then is it
 * known what came before the signal. Whatever is forgotten to bound the memory can hide a race, but never invent one.
 *
 * One lock guards all of it. */
#ifndef OBSERVE_CHECK_H
#define OBSERVE_CHECK_H

#include "base/list.h"
#include "base/tree.h"
#include "observe/observers.h"

typedef struct checked_line line;

typedef struct tick {
  line *line;
  uint64_t count;
} tick;

/* Never changed once made. NULL is the clock that knows nothing. */
typedef struct vector_clock {
  uint32_t refs, size;
  uint64_t host_time; /* what the host had seen by then is known too */
  tick ticks[];       /* by the address of the line */
} vector_clock;

typedef struct epoch {
  uint64_t from; /* count */
  vector_clock *clock;
} epoch;

struct checked_line {
  uint32_t refs;
  uint32_t clock_users; /* of those: the core, its accesses and deferred waits, but no other line's clock */
  bool held;            /* a hold that has not ended */
  char *description;
  epoch *epochs; /* a ring */
  uint32_t first_epoch, epoch_count, epoch_capacity;
  list accesses, retired; /* in order of count */
  list deferred;
  list blocked; /* lines whose first deferred step waits for this one */
  list_link blocked_link;
  list *blocked_in;
  list_link ended_link; /* of a stream that has ended unseen */
};

/* ---- clock.c ---- */

line *line_retain(line *self);
void line_release(line *self);
void line_drop_user(line *of);

void clocks_after_fork(void);

vector_clock *clock_at(const line *of, uint64_t count);

/* From `count` on, the line comes after `source`, and after what the host had seen by `host_time`. */
void clock_join(line *of, uint64_t count, tick source, uint64_t host_time);

bool clock_covers(const vector_clock *self, tick at);

/* ---- shadow.c ---- */

/* The call that made some accesses. */
typedef struct actor {
  tick at;
  const char *kind;
  const void *site;
  uint64_t host_time, serial;
  char name[48];
} actor;

/* Reports a race with any remembered access, and remembers this one. */
void shadow_access(const actor *by, const observed_access *bytes);

/* Visits the accesses that a wait for those bytes is for. */
void shadow_each_awaited(const observed_access *bytes, void (*visit)(tick at, void *arg), void *arg);

/* The host has seen the line pass `at`. With `keep`, a deferred step may yet be older than that. */
void shadow_retire(tick at, uint64_t host_time, bool keep);
void shadow_after_fork(void);
void shadow_drop_retired(void);
void shadow_forget(const observed_access *bytes);

/* Whether any access up to that count is remembered. */
bool shadow_remembers(tick at);

/* ---- check.c ---- */

/* Without memory the checker stops, since a lost wait would make it report races that are none. */
void check_give_up(void);

#endif
