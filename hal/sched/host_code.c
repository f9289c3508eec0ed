/* Gives a worker the program's signal mask for host code, and decides when to take it away again. */
#include "sched/host_code.h"

#include "base/float_mode.h"
#include "base/keeper.h"
#include "base/signals.h"
#include "sched/pool_state.h"

enum {
  SINGLE_CALLS = 4, /* after a sleep */
  FAST_CALLS = 255, /* between looks at the clock, if that many take under a millisecond */
  BRIEF_RESTS = 4,
};

#define BRIEF_REST (5 * MILLISECOND)
#define DOZE (5 * MILLISECOND)
#define TIDY_INTERVAL (10 * MILLISECOND)

struct host_code_demand host_code_demand;

static void ask_for_masks(int32_t count) {
  if (load_relaxed(&host_code_demand.masks) < count) store_relaxed(&host_code_demand.masks, count);
}

static void meet_caller(void) {
  if (thread_is_of_library()) return;
  signals_learn_from_caller();
  keeper_watch_caller();
}

void host_code_learn_mask(void) {
  store_relaxed(&host_code_demand.masks, load_relaxed(&host_code_demand.masks) - 1);
  meet_caller();
}

void host_code_start(void) {
  meet_caller();
  ask_for_masks(SINGLE_CALLS);
}

static void close_mask(worker *self) {
  signals_block(signals_asynchronous());
  self->host.open = false;
  self->host.credit = 0;
  ask_for_masks(SINGLE_CALLS);
}

void host_code_enter(worker *self) {
  uint64_t now = clock_now();
  if (!self->host.calls) self->host.tidied_at = now;
  if (now - self->host.tidied_at >= TIDY_INTERVAL) {
    self->host.tidied_at = now;
    worker_restore_cores(self);
    ask_for_masks(1);
  }
  signals_learn_from_main_thread(now);
  signal_mask wanted = signals_of_program();
  if (!self->host.open || self->host.mask != wanted) signals_block(wanted);
  float_mode_reset();

  self->host.calls += self->host.calls <= SINGLE_CALLS;
  self->host.credit = now - self->host.entered_at < MILLISECOND && self->host.open ? FAST_CALLS : 0;
  self->host.entered_at = now;
  self->host.mask = wanted;
  self->host.open = true;
}

void host_code_leave(worker *self) {
  if (self->host.calls <= SINGLE_CALLS && !worker_halted(self)) close_mask(self);
}

void host_code_after_full_turn(worker *self) {
  bool unused = self->host.credit == self->host.credit_at_turn && self->host.entered_at == self->host.entered_at_turn;
  if (unused) host_code_finish(self);
  self->host.credit_at_turn = self->host.credit;
  self->host.entered_at_turn = self->host.entered_at;
}

/* With one core a worker sleeps between round trips. So after a few short sleeps it keeps the mask for DOZE. */
void host_code_rest(worker *self) {
  if (!self->host.calls) return;
  uint64_t now = clock_now();
  self->host.brief_rests = now - self->host.rested_at < BRIEF_REST ? MIN(self->host.brief_rests + 1, BRIEF_RESTS) : 0;
  self->host.rested_at = now;
  if (self->host.brief_rests < BRIEF_RESTS || !park_while(&self->awake, 0, now + DOZE)) host_code_finish(self);
}

void host_code_finish(worker *self) {
  if (self->host.open) close_mask(self);
  if (self->host.calls) worker_restore_cores(self);
  self->host.calls = 0;
}
