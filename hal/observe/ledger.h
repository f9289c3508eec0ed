/* The remembered reads, or writes, of one buffer or of host memory. They are indexed so that finding those which are
 * unordered with an operation takes few steps, however many are ordered. Under the checker's lock. */
#ifndef OBSERVE_LEDGER_H
#define OBSERVE_LEDGER_H

#include "observe/check.h"

typedef struct ledger {
  tree accesses;   /* by bytes */
  tree groups;     /* by line */
  list by_recency; /* the groups again */

  /* The last operation found to come after every access. `serial` is that of the newest access at the time. */
  struct {
    tick at, own; /* `own` is the newest access of that operation's line, if any */
    uint64_t host_time, serial;
  } cleared;

  /* A made-up line that waits for every access up to `summarised`, so that waits for the buffer share one clock. */
  tick summary;
  uint64_t summarised;
} ledger;

typedef struct access {
  tree_node in_ledger, in_group;
  list_link in_order;
  struct group *group;

  struct space *space;
  list_link in_line, by_age;
  uint64_t seen_at; /* the host's time, or 0 */
  actor by;
  observed_access bytes;
} access;

/* False without memory. */
bool ledger_add(ledger *self, access *added);
void ledger_remove(ledger *self, access *removed);

/* Whether `old` is ordered before `by`, which must be the operation that its line is being checked at. */
bool access_is_before(const access *old, const actor *by);

typedef enum next_visit { VISIT_NEXT, VISIT_NEXT_LINE, VISIT_NO_MORE } next_visit;
typedef next_visit access_visitor(access *found, void *arg);

/* Visits, perhaps more than once, the accesses to those bytes that are not before `by`. */
void ledger_each_unordered(ledger *self, const actor *by, const observed_access *bytes, access_visitor *visit,
                           void *arg);

/* Visits the accesses to those bytes until told to stop; with `like`, only those of its line. */
void ledger_each_overlap(const ledger *self, const access *like, const observed_access *bytes, access_visitor *visit,
                         void *arg);

/* A point that comes after every access and nothing else. It has no line unless all are within those bytes. */
tick ledger_summary(ledger *self, const observed_access *bytes);

#endif
