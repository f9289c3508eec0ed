/* Blocking a thread until a point passes. Every wait for queued work goes through here, and so through the hooks. */
#ifndef SCHED_WAIT_H
#define SCHED_WAIT_H

#include <weir/hooks.h>

#include "base/park.h"
#include "base/turn.h"
#include "timeline/timeline.h"

/* The waits of one public call, which share a timeout and one pair of hook calls. Set only `timeout`. */
typedef struct wait_scope {
  uint64_t timeout;
  bool begun;
  bool interrupted; /* the program's hook has said so, and the call must fail with INTERRUPTED (H8) */
  uint64_t deadline;
  uint64_t next_ask; /* when that hook is due */
  weir_wait_hooks hooks;
  void *token;
} wait_scope;

/* OK once the point has passed, failed or not. Otherwise NOT_READY, WOULD_DEADLOCK, CANCELLED or INTERRUPTED; see
 * wait_error. */
weir_status wait_for(wait_scope *scope, point at);

/* Like wait_for, but waits for at most `duration`. A duration of 0 stands for the scope's timeout. */
weir_status wait_at_most(wait_scope *scope, point at, uint64_t duration);

#define LONGEST_SLICE (20 * MILLISECOND)

/* The next slice, or after 0 the first, of a wait that wakes now and then to look for what nobody announces. */
static inline uint64_t wait_next_slice(uint64_t last) {
  return last ? MIN(2 * last, LONGEST_SLICE) : 200 * MICROSECOND;
}

/* Sleeps as a part of the wait, and so between its hooks. OK, or INTERRUPTED with no message. */
weir_status wait_nap(wait_scope *scope, uint64_t duration);

void wait_end(wait_scope *scope);

/* These set the message of a wait that ended with `status`. wait_error also says what is in the way of `line` (R1). */
COLD weir_status wait_error(weir_status status, timeline *line);
COLD weir_status wait_explain(weir_status status, const char *awaited);

/* A wait with no time to spare: true if it would return NOT_READY. It sets no message. */
bool wait_is_needed(point at);

/* One whole wait, with its message. */
weir_status wait_once(point at, uint64_t timeout);

/* turn_sleep, between the hooks. */
void wait_for_turn(turn *awaited);

/* Sleeps, between the hooks, until the word is no longer 1 or the process exits. Returns as wait_nap does. */
weir_status wait_while_set(park_word *word);

bool wait_would_deadlock(void);

struct job;

/* The job that this thread is running. One of the program's threads has a stand-in, which is only good to compare. */
const struct job *wait_job_of_thread(void);

/* Not zero if the code that the job runs is asleep in a wait, and different for each wait. `out_awaited`, if not NULL,
 * then gets the timeline, retained. The job is only compared. */
uint64_t wait_of_job(const struct job *asleep, timeline **out_awaited);

/* The hold that must be signalled before that code can go on, retained; or NULL. */
timeline *hold_ahead_of_job(const struct job *asleep);

/* Whether a callback or operation is waiting for a hold, with a timeout that passes before then. */
bool wait_for_hold_times_out_before(uint64_t time);

/* Ends every wait, now that the process is exiting. */
void waits_at_exit(void);
void waits_after_fork(void);

#endif
