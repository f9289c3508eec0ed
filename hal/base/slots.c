#include "base/slots.h"

#include <inttypes.h>
#include <stdlib.h>

/* Processors fetch cache lines in pairs. */
enum { CHUNK_ALIGNMENT = 2 * CACHE_LINE };

static weir_status classify(slot_table *table, uint64_t id) {
  uint32_t index = (uint32_t)id & ((1U << SLOT_INDEX_BITS) - 1);
  bool issued = slot_is_of_kind(id, table->kind) && id >> 32 && index && index < load_acquire(&table->end);
  if (!issued) return WEIR_INVALID_ARGUMENT;
  return index < table->first ? WEIR_FORKED : WEIR_STALE_HANDLE;
}

weir_status slot_explain(slot_table *table, uint64_t id) {
  weir_status status = classify(table, id);
  if (id == 0) return error_set(status, "the %s handle is zero", table->noun);
  const char *why = status == WEIR_FORKED         ? "belongs to the parent of this forked process"
                    : status == WEIR_STALE_HANDLE ? "has been released"
                                                  : "is not a handle of that kind";
  return error_set(status, "the %s 0x%" PRIx64 " %s", table->noun, id, why);
}

weir_status slot_error_in_release(slot_table *table, uint64_t id) {
  return id && classify(table, id) == WEIR_INVALID_ARGUMENT ? slot_error(table, id) : WEIR_OK;
}

static weir_status grow(slot_table *table, slot **out_slot) {
  uint32_t index = load_relaxed(&table->end);
  if (index / SLOTS_PER_CHUNK >= SLOT_CHUNKS) {
    return error_set(WEIR_LIMIT_EXCEEDED, "this process and its ancestors have used up the %s handles", table->noun);
  }
  char **chunk = &table->chunks[index / SLOTS_PER_CHUNK];
  if (!*chunk) {
    /* calloc, unlike aligned_alloc and memset, leaves the pages untouched until their slots are used. */
    char *memory = calloc(1, SLOTS_PER_CHUNK * table->slot_size + CHUNK_ALIGNMENT);
    if (!memory) return error_no_memory("more handles");
    *chunk = memory + (-(uintptr_t)memory & (CHUNK_ALIGNMENT - 1));
  }
  *out_slot = slot_at(table, index);
  (*out_slot)->index = index;
  store_release(&table->end, index + 1);
  return WEIR_OK;
}

weir_status slot_take(slot_table *table, slot **out_slot) {
  weir_status status = WEIR_OK;
  lock_take(&table->lock);
  if (UNLIKELY(table->taken >= table->limit)) {
    status = error_set(WEIR_LIMIT_EXCEEDED, "the limit of %" PRIu32 " %ss is reached", table->limit, table->noun);
  } else if (table->first_free) {
    *out_slot = slot_at(table, table->first_free);
    table->first_free = (*out_slot)->next_free;
  } else {
    status = grow(table, out_slot);
  }
  table->taken += status == WEIR_OK;
  lock_drop(&table->lock);
  return status;
}

void slot_give_back(slot_table *table, slot *taken) {
  lock_take(&table->lock);
  table->taken--;
  /* A slot that has run out of generations retires, or its first handle would come back to life (H2). */
  if (LIKELY(taken->generation != UINT32_MAX)) {
    taken->next_free = table->first_free;
    table->first_free = taken->index;
  }
  lock_drop(&table->lock);
}

uint64_t slot_count_published(slot_table *table) {
  uint64_t count = 0;
  SLOT_EACH (index, table) count += load_relaxed(&slot_at(table, index)->id) != 0;
  return count;
}

void slot_table_after_fork(slot_table *table) {
  table->first = load_relaxed(&table->end);
  table->first_free = table->taken = 0;
  lock_drop(&table->lock);
}
