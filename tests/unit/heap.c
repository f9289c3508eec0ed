/* The heap alone, with no device, against a model that knows which stream has yet to pass each piece of memory. */
#include "memory/heap.h"

#include "support/random.h"
#include "support/test.h"

enum { STREAMS = 3, MOST_LIVE = 48, MOST_SEGMENTS = 4096, UNIT = 64 << 10, MOST_UNITS = 64 };

static heap books;
static timeline lines[STREAMS];
static arena arenas[STREAMS];
static uint64_t counts[STREAMS];

/* For each unit of a segment: whether a buffer has it, and each stream's last use. */
static struct modelled_segment {
  segment segment;
  bool live[MOST_UNITS];
  uint64_t last_uses[MOST_UNITS][STREAMS];
} * segments;
static size_t segment_count;
static uint64_t reserved;

static void begin(bool splits) {
  static const timeline_type type = {0};
  static struct modelled_segment storage[MOST_SEGMENTS];
  segments = storage;
  heap_init(&books, true, splits, UINT64_MAX);
  for (int i = 0; i < STREAMS; i++) {
    timeline_init(&lines[i], &type, NULL);
    arenas[i] = (arena){.heap = &books, .timeline = &lines[i]};
  }
}

static chunk *grow(size_t size) {
  EXPECT(segment_count < MOST_SEGMENTS && heap_admit(&books, size), "the heap keeps growing");
  segment *added = &segments[segment_count++].segment;
  *added = heap_plan_segment(&books, size, false);
  reserved += added->size;
  return heap_take_new(&books, size, added);
}

static chunk *take_joined(size_t size, int by, bool may_wait) {
  EXPECT(heap_admit(&books, size), "there is no limit");
  chunk *taken = heap_take_pending(&books, size, &(taker){.timeline = &lines[by], .may_wait = may_wait});
  if (!taken) heap_withdraw(&books, size);
  return taken;
}

static void give_back_after(chunk *used, size_t size, int by, dependencies behind) {
  EXPECT(heap_add_pending_use(&arenas[by], used, ++counts[by], behind, false), "the use was refused");
  heap_give_back(&books, used, size);
}

/* Every use by another stream has passed, or is among those that the taker is told to wait for. */
static void note_taken(const chunk *taken, size_t size, int by) {
  struct modelled_segment *in = (struct modelled_segment *)taken->segment;
  point waits[MOST_REUSE_WAITS];
  uint64_t ordered[STREAMS];
  for (int i = 0; i < STREAMS; i++) ordered[i] = i == by ? UINT64_MAX : lines[i].reached;
  for (size_t i = heap_foreign_pending_uses(&books, taken, &lines[by], waits); i--; timeline_release(waits[i].timeline))
    ordered[waits[i].timeline - lines] = MAX(ordered[waits[i].timeline - lines], waits[i].count);
  EXPECT(taken->size >= size && taken->offset + size <= in->segment.size, "the chunk is too small");
  for (size_t unit = taken->offset / UNIT; unit < (taken->offset + size) / UNIT; unit++) {
    EXPECT(!in->live[unit], "two buffers share memory");
    in->live[unit] = true;
    for (int i = 0; i < STREAMS; i++) {
      EXPECT(in->last_uses[unit][i] <= ordered[i], "stream %d is given memory that stream %d has yet to pass", by, i);
      in->last_uses[unit][i] = 0;
    }
  }
}

typedef struct live_buffer {
  chunk *chunk;
  size_t size;
  int by;
} live_buffer;

static void release(live_buffer *self, int also_used_by) {
  struct modelled_segment *in = (struct modelled_segment *)self->chunk->segment;
  size_t first = self->chunk->offset / UNIT;
  EXPECT(heap_add_pending_use(&arenas[also_used_by], self->chunk, ++counts[also_used_by], (dependencies){0}, false),
         "the use was refused");
  give_back_after(self->chunk, self->size, self->by, (dependencies){0});
  for (size_t unit = first; unit < first + self->size / UNIT; unit++) {
    in->live[unit] = false;
    in->last_uses[unit][also_used_by] = counts[also_used_by];
    in->last_uses[unit][self->by] = counts[self->by];
  }
  self->chunk = NULL;
}

TEST_ROWS(M4_heap_hands_out_no_memory_that_another_stream_may_still_use, 8) {
  uint64_t seed = (uint64_t)row, in_use = 0, peak = 0;
  live_buffer live[MOST_LIVE] = {0};
  int joined = 0;
  begin(row % 4);
  for (int step = 0; step < 5000; step++) {
    live_buffer *each = &live[random_next(&seed) % MOST_LIVE];
    int by = (int)(random_next(&seed) % STREAMS);
    if (each->chunk) {
      in_use -= each->size;
      release(each, random_next(&seed) % 3 ? each->by : by);
    } else {
      size_t size = UNIT * (1 + random_next(&seed) % 12);
      chunk *taken = heap_take(&books, size, &arenas[by]);
      if (!taken && (taken = take_joined(size, by, random_next(&seed) % 2))) joined++;
      *each = (live_buffer){taken ? taken : grow(size), size, by};
      note_taken(each->chunk, size, by);
      in_use += size;
      peak = MAX(peak, in_use);
    }
    if (random_next(&seed) % 40 == 0) timeline_advance(&lines[by], counts[by], NULL);
    if (random_next(&seed) % 20 == 0) heap_sweep(&books, false, NULL);
    weir_memory_stats stats = heap_stats(&books);
    EXPECT_EQUAL(in_use, stats.in_use);
    EXPECT_EQUAL(peak, stats.peak_in_use);
    EXPECT_EQUAL(reserved, stats.in_use + stats.pending + stats.cached);
  }
  EXPECT(joined > 0, "no pending memory was reused");

  for (live_buffer *each = live; each < live + MOST_LIVE; each++) {
    if (each->chunk) release(each, each->by);
  }
  for (int i = 0; i < STREAMS; i++) arena_close(&arenas[i]);
  while (heap_evict(&books)) segment_count--;
  EXPECT_EQUAL(0, segment_count);
  EXPECT(!books.in_use && !books.pending && !books.unused && !books.arena_count, "the heap is not empty");
}

TEST_ROWS(M6_heap_offers_no_wait_for_memory_behind_the_host_or_communication, 3) {
  begin(false);
  give_back_after(grow(UNIT), UNIT, 0, (dependencies){.host = row == 1, .communication = row == 2});
  EXPECT(!heap_take(&books, UNIT, &arenas[1]) && !take_joined(UNIT, 1, false), "it took another stream's memory");
  EXPECT_EQUAL(row == 0, take_joined(UNIT, 1, true) != NULL);
}

TEST(M9_heap_counts_allocations_under_way_against_its_limit) {
  begin(true);
  heap_set_limit(&books, 1000);
  EXPECT(heap_admit(&books, 600) && !heap_admit(&books, 401) && !heap_admit(&books, SIZE_MAX), "the limit was passed");
  heap_withdraw(&books, 600);
  EXPECT(heap_admit(&books, 1000), "what was withdrawn still counts");
}

TEST(M7_buffer_caches_count_against_the_cap_and_never_raise_the_peak) {
  begin(true);
  grow(UNIT);
  books.cap = heap_stats(&books).cached + UNIT;
  EXPECT(heap_set_aside(&arenas[0], UNIT) && !heap_set_aside(&arenas[1], 1), "the cap was passed");
  EXPECT(!heap_take(&books, UNIT, NULL), "the peak rose before the caches were flushed");
  heap_end_set_aside(&arenas[0]);
  heap_begin_search(&books);
  EXPECT(!heap_set_aside(&arenas[0], UNIT), "a cache began during a search");
  heap_end_search(&books);
  EXPECT(heap_take(&books, UNIT, NULL), "the free memory was not found");
}

/* No stream can reuse what two have used, and the segment has room for 8,192 such buffers before a search sweeps. */
TEST(M4_heap_keeps_few_records_of_uses_that_have_passed) {
  enum { SIZE = 256 };
  begin(true);
  heap_give_back(&books, grow(SIZE), SIZE);
  for (int step = 0; step < 5000; step++) {
    chunk *used = heap_take(&books, SIZE, &arenas[0]);
    EXPECT(heap_add_pending_use(&arenas[1], used, ++counts[1], (dependencies){0}, false), "the use was refused");
    give_back_after(used, SIZE, 0, (dependencies){0});
    for (int i = 0; i < 2; i++) lines[i].reached = counts[i];
    EXPECT(heap_stats(&books).pending / SIZE < 500, "at step %d, the records have piled up", step);
  }
}
