/* Keeps the first few unseen failures, and joins failures into one message. */
#include "timeline/error_summary.h"

#include <inttypes.h>

#include "base/error.h"

void unseen_add(unseen_failures *unseen, failure *cause) {
  uint32_t kept = 0;
  bool wanted = !load_relaxed(&cause->seen);
  for (uint32_t i = 0; i < unseen->count; i++) {
    wanted &= unseen->kept[i] != cause;
    if (load_relaxed(&unseen->kept[i]->seen)) {
      failure_release(unseen->kept[i]);
    } else {
      unseen->kept[kept++] = unseen->kept[i];
    }
  }
  unseen->count = kept;
  if (!wanted) return;
  if (kept < MOST_UNSEEN) {
    unseen->kept[unseen->count++] = failure_retain(cause);
  } else if (unseen->overflow++ == 0) {
    unseen->overflow_status = cause->status;
  }
}

void unseen_clear(unseen_failures *unseen) {
  while (unseen->count) failure_release(unseen->kept[--unseen->count]);
  *unseen = (unseen_failures){0};
}

void error_summary_begin(error_summary *self) {
  self->status = WEIR_OK;
  self->count = self->described = 0;
  self->first = NULL;
  self->message = text_in(self->buffer, sizeof self->buffer);
}

void error_summary_add(error_summary *self, failure *cause, bool unseen_only) {
  if (!cause || cause == self->first || (atomic_exchange(&cause->seen, true) && unseen_only)) return;
  if (self->count++ == 0) {
    self->status = cause->status;
    self->first = cause;
  }
  if (self->described == MOST_UNSEEN) return;
  text_add(&self->message, "%s%s", self->described++ ? "; also " : "", cause->message);
}

void error_summary_take(error_summary *self, unseen_failures *unseen) {
  for (uint32_t i = 0; i < unseen->count; i++) error_summary_add(self, unseen->kept[i], true);
  if (unseen->overflow && !self->count) self->status = unseen->overflow_status;
  self->count += unseen->overflow;
  unseen_clear(unseen);
}

weir_status error_summary_report(error_summary *self) {
  if (!self->count) return WEIR_OK;
  if (self->count == self->described) return error_set(self->status, "%s", self->buffer);
  return error_set(self->status, "%s%s%" PRIu64 " more streams failed", self->buffer, self->described ? "; " : "",
                   self->count - self->described);
}
