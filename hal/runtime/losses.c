/* Keeps the runs of lost ids sorted, merged and bounded in number. */
#include "runtime/losses.h"

#include <string.h>

#include "base/compiler.h"

static void join_with_next(losses *self, uint32_t index) {
  self->runs[index].last = MAX(self->runs[index].last, self->runs[index + 1].last);
  self->count--;
  memmove(&self->runs[index + 1], &self->runs[index + 2], (self->count - index - 1) * sizeof self->runs[0]);
}

static uint64_t gap_after(const losses *self, uint32_t index) {
  uint64_t next = self->runs[index + 1].first;
  return next > self->runs[index].last ? next - self->runs[index].last - 1 : 0;
}

void losses_add(losses *self, uint64_t first, uint64_t last) {
  uint32_t at = self->count = MIN(self->count, MOST_RUNS); /* a fork may have cut an addition short */
  for (; at && self->runs[at - 1].first > first; at--) self->runs[at] = self->runs[at - 1];
  self->runs[at].first = first;
  self->runs[at].last = last;
  self->count++;
  self->additions++;
  if (at && !gap_after(self, at - 1)) join_with_next(self, --at);
  while (at + 1 < self->count && !gap_after(self, at)) join_with_next(self, at);
  if (self->count <= MOST_RUNS) return;
  uint32_t closest = 0;
  for (uint32_t i = 1; i < MOST_RUNS / 2; i++) closest = gap_after(self, i) < gap_after(self, closest) ? i : closest;
  join_with_next(self, closest);
}

bool losses_contain(const losses *self, uint64_t id) {
  uint32_t after = self->count;
  while (after && self->runs[after - 1].first > id) after--;
  return after && id <= self->runs[after - 1].last;
}
