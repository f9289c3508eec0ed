/* Each line's vector clock, as it was at each of its latest counts. */
#include <stdlib.h>

#include "observe/check.h"

/* A point older than a line's epochs gets the oldest clock, which knows too much. */
enum { MOST_EPOCHS = 4096, MOST_TICKS = 1024, MOST_TICKS_IN_ALL = 1 << 20 };

static uint64_t ticks_in_all;

void clocks_after_fork(void) { ticks_in_all = 0; }

line *line_retain(line *self) {
  self->refs++;
  return self;
}

/* Its clocks are gone by then, so this never leads further. */
void line_release(line *self) {
  if (--self->refs) return;
  free(self->description);
  free(self);
}

static void clock_release(vector_clock *self) {
  if (!self || --self->refs) return;
  for (uint32_t i = 0; i < self->size; i++) line_release(self->ticks[i].line);
  ticks_in_all -= self->size + 1;
  free(self);
}

static epoch *epoch_of(const line *of, uint32_t index) {
  return &of->epochs[(of->first_epoch + index) & (of->epoch_capacity - 1)];
}

static void drop_oldest_epoch(line *of) {
  clock_release(epoch_of(of, 0)->clock);
  of->first_epoch++;
  if (--of->epoch_count) epoch_of(of, 0)->from = 0;
}

void line_drop_user(line *of) {
  if (--of->clock_users) {
    line_release(of);
    return;
  }
  while (of->epoch_count) drop_oldest_epoch(of);
  free(of->epochs);
  of->epochs = NULL;
  of->epoch_capacity = 0;
  line_release(of);
}

vector_clock *clock_at(const line *of, uint64_t count) {
  uint32_t low = 0;
  uint32_t high = of->epoch_count;
  if (high && epoch_of(of, high - 1)->from <= count) low = high;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    *(epoch_of(of, middle)->from <= count ? &low : &high) = middle + (epoch_of(of, middle)->from <= count);
  }
  return low ? epoch_of(of, low - 1)->clock : NULL;
}

bool clock_covers(const vector_clock *self, tick at) {
  for (uint32_t i = 0; self && i < self->size; i++) {
    if (self->ticks[i].line == at.line) return self->ticks[i].count >= at.count;
  }
  return false;
}

static bool make_room(line *of) {
  while (of->epoch_count > 1 && (of->epoch_count >= MOST_EPOCHS || ticks_in_all > MOST_TICKS_IN_ALL))
    drop_oldest_epoch(of);
  if (of->epoch_count < of->epoch_capacity) return true;
  uint32_t capacity = MAX(2 * of->epoch_capacity, 2);
  epoch *grown = calloc(capacity, sizeof *grown);
  for (uint32_t i = 0; grown && i < of->epoch_count; i++) grown[i] = *epoch_of(of, i);
  if (!grown) return false;
  free(of->epochs);
  of->epochs = grown;
  of->first_epoch = 0;
  of->epoch_capacity = capacity;
  return true;
}

/* A tick that stands for no remembered access is left out. Past the limit, its accesses are forgotten instead. */
static void add_tick(vector_clock *to, const line *owner, tick added) {
  if (added.line == owner || !shadow_remembers(added)) return;
  if (to->size == MOST_TICKS) shadow_retire(added, 0, false);
  if (to->size < MOST_TICKS) to->ticks[to->size++] = (tick){line_retain(added.line), added.count};
}

static uint32_t size_of(const vector_clock *self) { return self ? self->size : 0; }

static void merge(vector_clock *to, const line *owner, const tick *lists[3], uint32_t sizes[3]) {
  for (;;) {
    tick least = {0};
    for (int i = 0; i < 3; i++) {
      if (sizes[i] && (!least.line || (uintptr_t)lists[i]->line < (uintptr_t)least.line)) least = *lists[i];
    }
    if (!least.line) return;
    for (int i = 0; i < 3; i++) {
      if (!sizes[i] || lists[i]->line != least.line) continue;
      least.count = MAX(least.count, lists[i]->count);
      lists[i]++;
      sizes[i]--;
    }
    add_tick(to, owner, least);
  }
}

void clock_join(line *of, uint64_t count, tick source, uint64_t host_time) {
  const vector_clock *own = clock_at(of, UINT64_MAX);
  const vector_clock *other = source.line ? clock_at(source.line, source.count) : NULL;
  bool adds_source = source.line && shadow_remembers(source);
  host_time = MAX(host_time, other ? other->host_time : 0);
  if (!adds_source && !size_of(other) && host_time <= (own ? own->host_time : 0)) return;

  uint32_t sizes[3] = {size_of(own), size_of(other), adds_source};
  vector_clock *joined = malloc(sizeof *joined + MIN(sizes[0] + sizes[1] + 1, MOST_TICKS) * sizeof(tick));
  if (joined) {
    *joined = (vector_clock){.refs = 1, .host_time = MAX(host_time, own ? own->host_time : 0)};
    merge(joined, of, (const tick *[]){own ? own->ticks : NULL, other ? other->ticks : NULL, &source}, sizes);
    ticks_in_all += joined->size + 1;
  }
  if (!joined || !make_room(of)) {
    clock_release(joined);
    check_give_up();
    return;
  }
  *epoch_of(of, of->epoch_count++) = (epoch){count, joined};
}
