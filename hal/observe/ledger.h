/* The remembered reads of one space, or its writes, filed so that finding those which an operation does not come after
 * takes few steps, however many it does come after. Under the checker's lock. */
#ifndef OBSERVE_LEDGER_H
#define OBSERVE_LEDGER_H

#include "observe/check.h"

typedef struct ledger {
  tree accesses;   /* by bytes */
  tree groups;     /* by line */
  list by_recency; /* the groups again */

  /* The last operation that came after every access, of which the newest then had this serial. */
  struct {
    tick at, own; /* the second is its own line's newest access, if any */
    uint64_t host_time, serial;
  } cleared;

  /* A line that waits for each access up to that serial and does nothing else, so that waiters share one clock. */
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

/* For an operation that its line has come to. */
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
