/* Each line's vector clock, as it was at each of its latest counts. */
#include <stdlib.h>
#include <string.h>

#include "observe/check.h"
#include "observe/finding.h"

/* A point older than a line's epochs gets the oldest clock kept. That may hide a race, but invents none. */
enum { MOST_EPOCHS = 4096, MOST_PARTS_IN_ALL = 1 << 20, LEAST_BETWEEN_SWEEPS = 1024 };

static list with_epochs;
static uint64_t lines_made, epochs_in_all, next_sweep;

void clocks_after_fork(void) {
  with_epochs = (list){0};
  epochs_in_all = 0;
  ticks_after_fork();
}

line *line_create(const char *description) {
  line *made = malloc(sizeof *made);
  if (made) *made = (line){.refs = 1, .clock_users = 1, .number = ++lines_made, .description = strdup(description)};
  if (made && made->description) return made;
  free(made);
  check_give_up();
  return NULL;
}

line *line_retain(line *self) {
  self->refs++;
  return self;
}

/* A line has no clocks left at its last reference, so freeing it releases no other line. */
void line_release(line *self) {
  if (--self->refs) return;
  free(self->description);
  free(self);
}

static epoch *epoch_of(const line *of, uint32_t index) {
  return &of->epochs[(of->first_epoch + index) & (of->epoch_capacity - 1)];
}

static void drop_oldest_epoch(line *of) {
  ticks_release(epoch_of(of, 0)->clock.ticks);
  of->first_epoch++;
  epochs_in_all--;
  if (--of->epoch_count) of->forgot_before = epoch_of(of, 0)->from;
}

line *line_add_user(line *of) {
  of->clock_users++;
  return line_retain(of);
}

void line_drop_user(line *of) {
  if (!--of->clock_users && of->epochs) {
    while (of->epoch_count) drop_oldest_epoch(of);
    list_remove(&with_epochs, &of->epochs_link);
    free(of->epochs);
    of->epochs = NULL;
    of->epoch_capacity = 0;
  }
  line_release(of);
}

vector_clock clock_at_least(tick at) {
  const line *of = at.line;
  uint64_t count = MAX(at.count, of->forgot_before);
  uint32_t low = 0;
  uint32_t high = of->epoch_count;
  if (high && epoch_of(of, high - 1)->from <= count) low = high;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    *(epoch_of(of, middle)->from <= count ? &low : &high) = middle + (epoch_of(of, middle)->from <= count);
  }
  return low ? epoch_of(of, low - 1)->clock : (vector_clock){0};
}

vector_clock clock_at(tick at) {
  if (at.count < at.line->forgot_before) findings_note_forgetting();
  return clock_at_least(at);
}

static bool make_room(line *of) {
  while (of->epoch_count > 1 && (of->epoch_count >= MOST_EPOCHS || ticks_alive() > MOST_PARTS_IN_ALL))
    drop_oldest_epoch(of);
  if (of->epoch_count < of->epoch_capacity) return true;
  uint32_t capacity = MAX(2 * of->epoch_capacity, 2);
  epoch *grown = calloc(capacity, sizeof *grown);
  for (uint32_t i = 0; grown && i < of->epoch_count; i++) grown[i] = *epoch_of(of, i);
  if (!grown) return false;
  if (!of->epochs) list_append(&with_epochs, &of->epochs_link);
  free(of->epochs);
  of->epochs = grown;
  of->first_epoch = 0;
  of->epoch_capacity = capacity;
  return true;
}

/* Drops ticks that stand for no remembered access. Sweeps are spaced by their own cost, to keep that amortised. */
static void sweep(void) {
  LIST_EACH (link, &with_epochs) {
    const line *each = CONTAINER_OF(link, line, epochs_link);
    for (uint32_t i = 0; i < each->epoch_count; i++) {
      tick_set **ticks = &epoch_of(each, i)->clock.ticks;
      *ticks = ticks_sweep(*ticks, shadow_remembers, ticks_ever_made());
    }
  }
  next_sweep = ticks_ever_made() + ticks_alive() + epochs_in_all + LEAST_BETWEEN_SWEEPS;
}

void clock_join(line *of, uint64_t count, tick source, uint64_t host_time) {
  if (ticks_ever_made() > next_sweep) sweep();
  epoch *last = of->epoch_count ? epoch_of(of, of->epoch_count - 1) : NULL;
  vector_clock own = last ? last->clock : (vector_clock){0};
  vector_clock other = source.line ? clock_at(source) : (vector_clock){0};
  /* A source that came after this line's last wait has a clock that includes the line's, so no union is needed. */
  bool knows_all = last && ticks_past(other.ticks, of) > last->from + 1;
  vector_clock joined = {knows_all ? ticks_retain(other.ticks) : ticks_union(own.ticks, other.ticks, of),
                         MAX(host_time, MAX(own.host_time, other.host_time))};
  if (source.line && shadow_remembers(source)) {
    tick_set *without = joined.ticks;
    joined.ticks = ticks_with(without, source, of);
    ticks_release(without);
  }
  if (joined.ticks == own.ticks && joined.host_time == own.host_time) {
    ticks_release(joined.ticks);
  } else if (last && last->from == count) {
    ticks_release(own.ticks);
    last->clock = joined;
  } else if (make_room(of)) {
    *epoch_of(of, of->epoch_count++) = (epoch){count, joined};
    epochs_in_all++;
  } else {
    ticks_release(joined.ticks);
    check_give_up();
  }
}
