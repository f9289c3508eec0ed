/* A heap's figures, and resetting them (M12). */
#include "memory/heap.h"

static weir_memory_stats stats_of(const heap *self) {
  uint64_t unused = load_relaxed(&self->unused);
  return (weir_memory_stats){
      .in_use = self->in_use,
      .pending = self->pending,
      .cached = unused - self->pending,
      .peak_in_use = self->shown_peak_in_use,
      .peak_reserved = self->shown_peak_reserved,
      .driver_allocs = self->driver_allocs,
      .driver_frees = self->driver_frees,
      .cap = load_relaxed(&self->cap),
      .limit = self->limit,
      .total_allocated = self->total_allocated,
      .total_released = self->total_allocated - self->in_use,
      .total_reserved = self->total_reserved,
      .total_returned = self->total_reserved - self->in_use - unused,
  };
}

weir_memory_stats heap_stats(heap *self) {
  lock_take(&self->lock);
  weir_memory_stats stats = stats_of(self);
  lock_drop(&self->lock);
  return stats;
}

weir_memory_stats heap_stats_since_reset(heap *self) {
  lock_take(&self->lock);
  weir_memory_stats stats = stats_of(self);
  stats.driver_allocs -= self->at_reset.driver_allocs;
  stats.driver_frees -= self->at_reset.driver_frees;
  stats.total_allocated -= self->at_reset.total_allocated;
  stats.total_released -= self->at_reset.total_released;
  stats.total_reserved -= self->at_reset.total_reserved;
  stats.total_returned -= self->at_reset.total_returned;
  lock_drop(&self->lock);
  return stats;
}

void heap_reset_stats(heap *self, uint64_t flags) {
  lock_take(&self->lock);
  if (flags & WEIR_RESET_TOTALS) self->at_reset = stats_of(self);
  if (flags & WEIR_RESET_PEAKS) {
    self->shown_peak_in_use = self->in_use;
    self->shown_peak_reserved = self->in_use + load_relaxed(&self->unused);
  }
  lock_drop(&self->lock);
}
