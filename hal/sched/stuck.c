/* Classifies the workers that stay in one turn, by their CPU clocks and their states in /proc. */
#include "sched/stuck.h"

#include "base/census.h"

/* How long every worker must stay in one command, on a core, before host code counts as spinning. */
#define MOST_PATIENCE SECOND

/* Code that returns this soon after its worker was replaced really was spinning, so the next gets less patience. */
#define PROMPT (20 * MILLISECOND)
#define LEAST_PATIENCE (2 * MILLISECOND)

/* Less time on a core than this shows nothing: a thread that is about to block takes some too. */
#define COMPUTING (TICK / 2)

/* Limits for one tick. Both lists rotate, so the other workers are examined in later ticks. */
enum { MOST_SUSPECTS = 128, MOST_RECHECKS = 16 };

typedef struct suspect {
  worker *worker; /* which only the monitor frees */
  uint64_t turns;
  worker_mark mark;
  bool computes;
} suspect;

static bool is_awaiting_peers(worker *each, bool any_stuck) {
  return !any_stuck && load_relaxed(&each->thread.held_up);
}

/* The CPU clock shows that a thread runs. If it stands still, the thread may yet be waiting for a core, which only its
 * state tells. */
static void examine(suspect *self, uint64_t now, bool any_stuck) {
  worker *each = self->worker;
  bool seen_before = self->mark != MARK_NONE;
  uint64_t cpu_time = clock_read(each->thread.cpu_clock);
  uint64_t used = seen_before && cpu_time > each->cpu_time ? cpu_time - each->cpu_time : 0;
  bool kept_busy = seen_before && 2 * used >= now - each->examined_at;
  each->cpu_time = cpu_time;
  each->examined_at = now;
  self->computes = used >= COMPUTING;

  census_entry entry = {.state = 'R'};
  if (self->mark == MARK_BLOCKED && !self->computes) return;
  bool awaits_peers = is_awaiting_peers(each, any_stuck);
  if (!kept_busy && !awaits_peers && !census_read(each->thread.id, &entry)) entry.state = used ? 'R' : 'D';
  /* A page fault may show as a wait for the disk, so that takes two looks. */
  bool asleep = entry.state == 'S' || (entry.state == 'D' && seen_before);
  self->mark = asleep && !is_awaiting_peers(each, any_stuck) ? MARK_BLOCKED : MARK_RUNNING;
  self->computes &= self->mark == MARK_RUNNING;
  /* Host code may have pinned the worker that this kernel is on. */
  if (!seen_before && load_relaxed(&each->in_kernel)) worker_restore_cores(each);
}

static suspect send_to_back(list *workers, worker *each) {
  list_remove(workers, &each->state_link);
  list_append(workers, &each->state_link);
  return (suspect){each, each->turns, each->mark, false};
}

static uint64_t patience(void) {
  uint64_t back_at = load_relaxed(&pool.standstill.spinner_back_at);
  bool was_right = back_at > pool.standstill.ended_at && back_at - pool.standstill.ended_at < PROMPT;
  return was_right ? MAX(pool.standstill.patience / 4, LEAST_PATIENCE) : MOST_PATIENCE;
}

/* Whether nothing has moved for long enough. CPU time must pass too, or a loaded machine would look like that. */
static bool has_stood_still(uint64_t now, uint32_t cores) {
  if (!pool.standstill.since) {
    pool.standstill.since = now;
    pool.standstill.cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
  }
  uint64_t enough = patience();
  return now - pool.standstill.since >= enough &&
         clock_read(CLOCK_PROCESS_CPUTIME_ID) - pool.standstill.cpu_time >= enough * cores;
}

static void give_up_on(worker *spinner, uint64_t now, uint64_t waited) {
  pool.standstill.patience = waited;
  pool.standstill.ended_at = now;
  worker_set_mark(spinner, MARK_SPINNING);
}

survey stuck_survey(uint64_t now) {
  suspect suspects[MOST_SUSPECTS + MOST_RECHECKS];
  size_t count = 0;
  survey found = {0};
  bool wanted = load_relaxed(&pool.ready_count);
  bool still = wanted && pool_busy_workers() >= load_relaxed(&pool.cpus);
  LIST_EACH (link, &pool.active) {
    worker *each = CONTAINER_OF(link, worker, state_link);
    bool stayed = !each->searching && each->turns == each->turns_at_tick;
    found.working |= each->busy_at_tick && !stayed;
    still &= stayed;
    each->turns_at_tick = each->turns;
    each->busy_at_tick = !each->searching;
    if (stayed && wanted && count < MOST_SUSPECTS) suspects[count++].worker = each;
  }
  for (size_t i = 0; i < count; i++) suspects[i] = send_to_back(&pool.active, suspects[i].worker);
  size_t active = count;
  for (uint32_t i = 0; wanted && i < MIN(pool.stuck, MOST_RECHECKS); i++) {
    suspects[count] = send_to_back(&pool.stuck_workers, CONTAINER_OF(pool.stuck_workers.first, worker, state_link));
    count += suspects[count].mark == MARK_BLOCKED;
  }
  if (!still) pool.standstill.since = 0;
  if (!count) return found;

  bool any_stuck = pool.stuck;
  uint32_t cores = MIN(pool_busy_workers(), load_relaxed(&pool.cores));
  pool_unlock(NULL);
  for (size_t i = 0; i < count; i++) examine(&suspects[i], now, any_stuck);
  bool standstill = still && has_stood_still(now, cores);
  uint64_t waited = patience();
  lock_take(&pool.lock);

  for (size_t i = 0; i < count; i++) {
    worker *each = suspects[i].worker;
    worker_mark mark = suspects[i].mark;
    if (each->turns != suspects[i].turns) continue;
    if (mark == MARK_RUNNING) worker_preempt(each);
    found.blocked += mark == MARK_BLOCKED && i < active;
    found.working |= suspects[i].computes;
    worker_set_mark(each, mark);
    if (mark == MARK_RUNNING && i < active && standstill && !load_relaxed(&each->in_kernel))
      give_up_on(each, now, waited);
  }
  if (standstill) pool.standstill.since = 0;
  return found;
}
