/* The race checker on programs with many streams and slices: what it finds, and how its work grows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "observe/check.h"
#include "observe/finding.h"
#include "support/random.h"
#include "support/test.h"

enum { MOST_LANES = 3002, BUFFER = 1, HOST = 0 };

/* What the core tells the checker of a stream. */
static observed_point lanes[MOST_LANES];
static int lane_count, findings;
static uint64_t space;

static void start_checker(void) {
  char path[64];
  findings = memfd_create("findings", 0);
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", findings);
  setenv("WEIR_CHECK", "1", 1);
  setenv("WEIR_CHECK_FILE", path, 1);
  EXPECT_EQUAL(WEIR_OK, observe_start());
}

/* Since the last time that this was asked. */
static bool has_found(void) {
  static off_t before;
  struct stat file;
  EXPECT_EQUAL(0, fstat(findings, &file));
  bool grown = file.st_size > before;
  before = file.st_size;
  findings_after_fork(); /* so that the same pair is reported again */
  return grown;
}

static int new_lane(const char *description) {
  lanes[lane_count] = (observed_point){observe_line(0, description), !description};
  return lane_count++;
}

static void end_lanes(void) {
  for (int i = 0; i < lane_count; i++) observe_line_ended(lanes[i].line);
  observe_ended_seen();
  while (lane_count) observe_line_release(lanes[--lane_count].line);
  EXPECT_EQUAL(0, ticks_alive());
}

static void queue(int on, observed_operation next) {
  lanes[on].count += !next.has_no_count;
  next.at = lanes[on];
  next.kind = "test";
  observe_queued(&next);
}

static observed_access bytes_at(uint64_t start, uint64_t size, bool writes) {
  return (observed_access){.space = space, .start = start, .size = size, .rows = rows_of_span(size), .writes = writes};
}

static void touch(int on, uint64_t start, uint64_t size, bool writes) {
  observed_access bytes = bytes_at(start, size, writes);
  queue(on, (observed_operation){.accesses = &bytes, .access_count = 1});
}

static void wait_for(int on, observed_point source) { queue(on, (observed_operation){.source = source}); }

static void wait_for_bytes(int on, uint64_t start, uint64_t size, bool writes) {
  observed_access bytes = bytes_at(start, size, writes);
  queue(on, (observed_operation){.awaited = &bytes});
}

/* ---- Shapes of programs. Each begins with the streams HUB and OTHER, and writes byte 0. ---- */

enum { HUB, OTHER };

static void slices_passed_on(int size) {
  for (int i = 0; i < size; i++) {
    touch(HUB, i, 1, true);
    wait_for_bytes(OTHER, 0, size, false);
    touch(OTHER, i, 1, false);
  }
}

/* The host's memory is one space, so this buffer is only a part of its space. */
static void slices_of_wrapped_memory(int size) {
  space = HOST;
  int bystander = new_lane("");
  for (int i = 0; i < size; i++) touch(bystander, size + i, 1, true);
  slices_passed_on(size);
}

static void growing_prefix_read_one_step_behind(int size) {
  for (int i = 0; i < size; i++) {
    wait_for(OTHER, lanes[HUB]);
    touch(HUB, i, 1, true);
    if (i) touch(OTHER, 0, i, false);
  }
}

static void readers_of_slices(int size) {
  for (int i = 0; i < size; i++) touch(HUB, i, 1, true);
  for (int i = 0; i < size; i++) {
    int reader = new_lane("");
    wait_for_bytes(reader, 0, size, false);
    touch(reader, 0, size, false);
  }
}

static void readers_and_then_slices(int size) {
  readers_of_slices(size);
  for (int i = 0; i < size; i++) {
    wait_for_bytes(OTHER, 0, size, true);
    touch(OTHER, i, 1, true);
  }
}

static void writers_and_then_readers(int size) {
  for (int i = 0; i < size; i++) touch(new_lane(""), i, 1, true);
  for (int i = 0; i < size; i++) {
    wait_for_bytes(2 + i, 0, size, false);
    touch(2 + i, 0, size, false);
  }
}

static void writers_in_turn(int size) {
  for (int i = 0; i < size; i++) {
    int writer = new_lane("");
    wait_for_bytes(writer, 0, size, true);
    touch(writer, i, 1, true);
  }
}

static void rounds_of_fork_and_join(int size) {
  for (int i = 0; i < size; i++) new_lane("");
  for (int round = 0; round < 4; round++) {
    touch(HUB, size + round, 1, true);
    for (int i = 0; i < size; i++) {
      wait_for(2 + i, lanes[HUB]);
      touch(2 + i, round % 2 ? 0 : i, round % 2 ? size : 1, round % 2 == 0);
    }
    for (int i = 0; i < size; i++) wait_for(HUB, lanes[2 + i]);
  }
}

static void rounds_of_a_ring(int size) {
  for (int i = 0; i < size; i++) new_lane("");
  for (int i = 0; i < 3 * size; i++) {
    wait_for(2 + i % size, lanes[2 + (i + size - 1) % size]);
    touch(2 + i % size, i, 1, true);
  }
}

static void synced_one_by_one(int size) {
  writers_in_turn(size);
  for (int i = 0; i < size; i++) observe_seen(lanes[2 + i]);
  touch(HUB, 0, 1, true);
}

static void consumers_behind_holds(int size) {
  for (int i = 0; i < size / 2; i++) {
    wait_for(HUB, lanes[new_lane(NULL)]);
    touch(HUB, i, 1, true);
    int consumer = new_lane("");
    wait_for(consumer, lanes[HUB]);
    touch(consumer, i, 1, false);
  }
  for (int i = 0; i < size / 2; i++) observe_line_ended(lanes[2 + 2 * i].line);
}

static void (*const shapes[])(int size) = {
    slices_passed_on,  slices_of_wrapped_memory, growing_prefix_read_one_step_behind,
    readers_of_slices, readers_and_then_slices,  writers_and_then_readers,
    writers_in_turn,   rounds_of_fork_and_join,  rounds_of_a_ring,
    synced_one_by_one, consumers_behind_holds};

static uint64_t steps_for(void (*shape)(int size), int size) {
  uint64_t before = check_steps;
  space = BUFFER;
  new_lane("hub");
  new_lane("other");
  shape(size);
  uint64_t steps = check_steps - before;
  EXPECT(!has_found(), "the program is ordered, yet has a finding");
  touch(new_lane("late"), 0, 1, false);
  EXPECT(has_found(), "the write of the first byte was forgotten");
  end_lanes();
  return steps;
}

/* Trees and sets are deeper when they are larger, which is why it is not ten times exactly. */
TEST_ROWS(checker_takes_about_ten_times_the_steps_for_ten_times_the_program, sizeof shapes / sizeof *shapes) {
  start_checker();
  uint64_t small = steps_for(shapes[row], 250), large = steps_for(shapes[row], 2500);
  EXPECT(large > 5 * small && large < 20 * small, "%llu steps became %llu", (unsigned long long)small,
         (unsigned long long)large);
}

TEST(allocation_is_seen_through_a_second_wait_for_the_same_count) {
  start_checker();
  space = BUFFER;
  int first = new_lane(""), relay = new_lane(""), last = new_lane("");
  observed_access allocated = bytes_at(1, 1, true);
  touch(first, 0, 1, true);
  for (int turn = 0; turn < 2; turn++) {
    if (turn) queue(first, (observed_operation){.has_no_count = true, .accesses = &allocated, .access_count = 1});
    wait_for(relay, lanes[first]);
    observe_seen(lanes[relay]);
  }
  touch(last, 0, 2, true);
  EXPECT(!has_found(), "the host has seen both writes pass");
  end_lanes();
}

/* ---- Against plain vector clocks, and a list of every access ---- */

enum { STREAMS = 40, BYTES = 300, OPERATIONS = 2500 };

typedef struct plain_clock {
  uint64_t counts[STREAMS];
} plain_clock;

static struct past {
  int stream;
  plain_clock clock;
  observed_access bytes;
} history[OPERATIONS];

static plain_clock clocks[STREAMS], host;
static int history_length;

static void join(plain_clock *to, const plain_clock *from) {
  for (int i = 0; i < STREAMS; i++) to->counts[i] = MAX(to->counts[i], from->counts[i]);
}

static bool conflicts(const struct past *old, observed_access bytes) {
  return (old->bytes.writes || bytes.writes) && old->bytes.start < bytes.start + bytes.size &&
         bytes.start < old->bytes.start + old->bytes.size;
}

/* The oldest access that races with that one, and with `out_count` how many do. */
static const struct past *rival_of(int on, observed_access bytes, int *out_count) {
  const struct past *oldest = NULL;
  *out_count = 0;
  for (const struct past *old = history; old < history + history_length; old++) {
    uint64_t known = MAX(clocks[on].counts[old->stream], host.counts[old->stream]);
    if (old->stream == on || !conflicts(old, bytes) || known >= old->clock.counts[old->stream]) continue;
    if (!(*out_count)++) oldest = old;
  }
  return oldest;
}

static void order_after(int on, const struct past *rival, uint64_t way) {
  observed_point at = {lanes[rival->stream].line, rival->clock.counts[rival->stream]};
  if (way % 64 == 0) {
    observe_seen(at);
    join(&host, &rival->clock);
  } else if (way % 64 < 4) {
    wait_for_bytes(on, 0, BYTES, true);
    for (int i = 0; i < history_length; i++) join(&clocks[on], &history[i].clock);
  } else if (way % 2) {
    wait_for(on, at);
    join(&clocks[on], &rival->clock);
  } else {
    wait_for(on, lanes[rival->stream]);
    join(&clocks[on], &clocks[rival->stream]);
  }
}

/* Each program is ordered up to one access, which has a single rival among all that it touches. */
TEST_ROWS(checker_finds_the_one_rival_among_thousands_of_accesses, 2) {
  int races = 0;
  start_checker();
  space = BUFFER;
  for (uint64_t program = 0; program < 40; program++) {
    uint64_t seed = 2 * program + (uint64_t)row;
    int streams = 2 + (int)(random_next(&seed) % (STREAMS - 1)), length = 100 + (int)(random_next(&seed) % 1400);
    memset(clocks, 0, sizeof clocks);
    host = (plain_clock){0};
    for (int i = 0; i < streams; i++) new_lane("");
    int rivals = 0;
    for (history_length = 0; history_length < OPERATIONS && !rivals; history_length++) {
      int on = (int)(random_next(&seed) % streams);
      bool wide = random_next(&seed) % 8 == 0, last = history_length >= length && wide;
      uint64_t start = random_next(&seed) % BYTES, size = wide ? 1 + random_next(&seed) % (BYTES - start) : 1;
      observed_access bytes = bytes_at(start, size, random_next(&seed) % (wide && !last ? 32 : 2) == (uint64_t)row);
      for (const struct past *rival = NULL; (rival = rival_of(on, bytes, &rivals)) && (rivals > 1 || !last);)
        order_after(on, rival, random_next(&seed));
      touch(on, start, size, bytes.writes);
      clocks[on].counts[on] = lanes[on].count;
      history[history_length] = (struct past){on, clocks[on], bytes};
      EXPECT(has_found() == (rivals > 0), "access %d of program %d has %d rivals", history_length, (int)program,
             rivals);
    }
    races += rivals;
    end_lanes();
  }
  EXPECT(races > 30, "only %d programs had a race, which tests too little", races);
}
