/* Lazy values (X7). */
#include <inttypes.h>

#include "runtime/executor.h"

/* Tells an operation's id from whatever a later version may put in that field. */
#define HAS_ID (UINT64_C(1) << 63)

static weir_status set(weir_lazy *value, weir_executor producer, uint64_t id) {
  executor *self = NULL;
  if (!value) return error_null("value");
  TRY(executor_lock(producer, &self));
  bool known = id && id <= self->last_id;
  executor_unlock(self, WEIR_OK);
  if (!known) return error_set(WEIR_INVALID_ARGUMENT, "the executor has had no operation with the id %" PRIu64, id);
  *value = (weir_lazy){producer, id | HAS_ID};
  return WEIR_OK;
}

weir_status weir_lazy_set(weir_lazy *value, weir_executor executor, uint64_t id) {
  return API(set(value, executor, id));
}

/* With the lock, in a launch: whether operation `id` is queued behind it. All that follow a pushed one are newer. */
static bool comes_later(executor *self, uint64_t id) {
  stage_catch_up(self, LAUNCH, false);
  const batch *in_order[] = {&self->stages[LAUNCH].taken, &self->stages[LAUNCH].waiting, &self->stages[PREPARE].taken,
                             &self->stages[PREPARE].waiting};
  for (size_t i = 0; i < COUNT_OF(in_order); i++) {
    const operation *each = in_order[i]->first;
    for (uint64_t at = 0; at < in_order[i]->count; each = ++at < in_order[i]->count ? each->next : NULL) {
      if (each->id == id) return i || at;
      if (each->id > id && (each->pushed || !self->overtaken)) return false;
    }
  }
  return false;
}

/* Fails if operation `id`, or with 0 the newest, was lost or cannot have run yet. */
static weir_status check_produced(weir_executor handle, uint64_t id, bool in_launch) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  if (!id) id = self->last_id;
  bool lost = losses_contain(&self->losses, id);
  bool too_soon = in_launch && comes_later(self, id);
  executor_unlock(self, WEIR_OK);
  if (too_soon)
    return error_set(WEIR_WOULD_DEADLOCK, "the value's operation, %" PRIu64 ", is launched after this one", id);
  return lost ? error_set(WEIR_CANCELLED, "the value was never produced: operation %" PRIu64 " failed or was dropped",
                          id)
              : WEIR_OK;
}

static weir_status force(weir_lazy *value, uint64_t timeout) {
  if (!value) return error_null("value");
  if (value->reserved && !(value->reserved & HAS_ID))
    return error_set(WEIR_UNSUPPORTED, "the value sets a reserved field, which is newer than this library");
  weir_executor handle = {__atomic_load_n(&value->executor.id, __ATOMIC_ACQUIRE)};
  if (!handle.id) return WEIR_OK;
  uint64_t id = value->reserved & ~HAS_ID;
  const executor *self = slot_peek(&executor_table, handle.id);
  int inside = self ? executor_stage_of_thread(self) : STAGES;
  if (inside == PREPARE) TRY(executor_wait_for_launches(handle, timeout));
  if (inside != STAGES) return id ? check_produced(handle, id, inside == LAUNCH) : WEIR_OK;
  TRY(executor_wait_all(handle, timeout));
  TRY(check_produced(handle, id, false));
  __atomic_store_n(&value->executor.id, 0, __ATOMIC_RELEASE);
  return WEIR_OK;
}

weir_status weir_lazy_force(weir_lazy *value, uint64_t timeout_ns) { return API(force(value, timeout_ns)); }
