/* Device state. Its lock is never held while a driver is called, so each step finds the state by its handle again. */
#ifndef RUNTIME_STATE_H
#define RUNTIME_STATE_H

#include <weir/state.h>
#include <weir/stream.h>

#include "api/stream_outcome.h"
#include "base/slots.h"
#include "base/tree.h"
#include "runtime/sleepers.h"

enum { EXECUTE_STREAM = WEIR_STATE_STREAM_PEER + 1, STREAM_KINDS };

typedef struct stream_set {
  weir_stream *streams;
  uint32_t count, next;
} stream_set;

/* A stream or event that the state lends out. */
typedef struct loan {
  tree_node by_id; /* while it is lent */
  list_link link, idle_link;
  uint64_t id;
  weir_stream parent; /* of a substream; after its join, until it is lent again */
  bool is_substream;
} loan;

typedef struct lender {
  tree lent;
  list all, idle; /* `idle` is oldest first */
  uint64_t idle_count;
} lender;

typedef struct state {
  slot slot;
  weir_device device;
  weir_state_desc desc;
  stream_set sets[STREAM_KINDS];
  lender streams, events;
  uint32_t permits_out, permits_held; /* held: not yet given to a stream */
  list permit_sleepers;
  unseen_failures retired; /* of lent streams since destroyed, for the next sync */
  uint64_t random;
} state;

extern slot_table state_table;

static inline weir_status state_lock(weir_state handle, state **out) { return SLOT_LOCK(&state_table, handle, out); }

static inline weir_status state_unlock(state *self, weir_status status) {
  lock_drop(&self->slot.lock);
  return status;
}

#endif
