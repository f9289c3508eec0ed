/* Creates holds, signals or cancels each at most once, and finds the hold that blocks a timeline. */
#include "timeline/hold.h"

#include <inttypes.h>
#include <weir/event.h>

#include "base/error.h"
#include "base/slots.h"

enum { PENDING, SIGNALLED, CANCELLED };

typedef struct hold {
  slot slot;
  uint64_t event_id;
  atomic_int state;
  bool internal;
  timeline timeline;
} hold;

static slot_table holds = SLOT_TABLE(hold, KIND_INTERNAL, 2 * WEIR_MAX_EVENTS, RANK_NONE);

static hold *hold_of(timeline *line) { return CONTAINER_OF(line, hold, timeline); }

static void recycle(timeline *line) { slot_give_back(&holds, &hold_of(line)->slot); }

static void describe(timeline *line, text *out) {
  text_add(out, "the hold on event 0x%" PRIx64, hold_of(line)->event_id);
}

const timeline_type hold_type = {.recycle = recycle, .describe = describe};

weir_status hold_create(uint64_t event_id, bool internal, point *out_point) {
  hold *made = NULL;
  TRY(SLOT_TAKE(&holds, &made));
  made->event_id = event_id;
  made->internal = internal;
  store_relaxed(&made->state, PENDING);
  timeline_init(&made->timeline, &hold_type, NULL);
  if (observing()) made->timeline.observer = observe_line(0, NULL);
  *out_point = (point){&made->timeline, 1};
  return WEIR_OK;
}

/* Ends the hold if it is pending. Returns the state that it had before. */
static int end(timeline *line, int state, failure *cause) {
  int found = PENDING;
  if (!atomic_compare_exchange_strong(&hold_of(line)->state, &found, state)) return found;
  if (observing()) observe_line_ended(line->observer);
  if (cause) timeline_fail(line, 1, cause);
  timeline_advance(line, 1, NULL);
  return PENDING;
}

static bool is_pending(timeline *line) { return atomic_load(&hold_of(line)->state) == PENDING; }

bool hold_is_internal(timeline *line) { return hold_of(line)->internal; }

weir_status hold_signal(timeline *line, failure *cause) {
  int found = end(line, SIGNALLED, cause);
  if (found == PENDING) return WEIR_OK;
  return error_set(found == CANCELLED ? WEIR_CANCELLED : WEIR_INVALID_ARGUMENT,
                   "the hold on event 0x%" PRIx64 " has been %s", hold_of(line)->event_id,
                   found == CANCELLED ? "cancelled" : "signalled before");
}

void hold_cancel(timeline *line, const char *why, bool seen) {
  if (!is_pending(line)) return;
  failure *cause = failure_format(WEIR_CANCELLED, seen, "the hold on event 0x%" PRIx64 " was cancelled because %s",
                                  hold_of(line)->event_id, why);
  end(line, CANCELLED, cause);
  failure_release(cause);
}

timeline *hold_ahead_of(timeline *line) {
  timeline *root = timeline_is_hold(line) ? timeline_retain(line) : timeline_root_blocker(line);
  if (timeline_is_hold(root) && is_pending(root)) return root;
  timeline_release(root);
  return NULL;
}

bool timeline_is_behind_hold(timeline *line) {
  timeline *ahead = hold_ahead_of(line);
  timeline_release(ahead);
  return ahead != NULL;
}

void holds_after_fork(void) { slot_table_after_fork(&holds); }
