/* Probes what an allocation costs the host, and compares the gauges of a device over windows of cycles. */
#include "conformance/kit/accounts.h"

#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/pace.h"
#include "conformance/kit/sparse.h"

/* A cache or a list of late frees drifts too, but comes to an end. */
enum { LEAST_WINDOWS = 5, MOST_WINDOWS = 12 };

const char *const gauge_names[GAUGES] = {"memory_free", "the largest allocation that succeeds"};

bool allocations_are_untouched(rig *on) {
  /* Past the size up to which malloc serves from its heap. */
  enum { PAGE = 4096, SIZE = 40 << 20 };
  static span_list before;
  static unsigned char resident[2 * SIZE / PAGE];
  block probe;
  if (UNDER_SANITIZER || fitting_bytes(SIZE, 2) < SIZE) return false;
  list_mappings(&before);
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, SIZE, &probe));
  span mapped = new_mapping(&before, SIZE);
  bool untouched = mapped.size && mincore(mapped.start, mapped.size, resident) == 0;
  size_t touched = 0;
  for (size_t i = 0; untouched && i < mapped.size / (size_t)sysconf(_SC_PAGESIZE); i++) touched += resident[i] & 1;
  OK(block_free(probe));
  return untouched && touched * (size_t)sysconf(_SC_PAGESIZE) <= SIZE / 8;
}

static bool can_allocate(rig *on, uint64_t size) {
  block asked;
  weir_status status = block_alloc(on, WEIR_MEMORY_DEVICE, size, &asked);
  if (is_no_room(status)) return false;
  OK(status);
  OK(block_free(asked));
  return true;
}

static uint64_t find_ceiling(accounts *self) {
  rig *on = self->on;
  uint64_t low = 0, high = on->info.memory_total;
  if (on->info.max_allocation_bytes && on->info.max_allocation_bytes < high) high = on->info.max_allocation_bytes;
  if (self->ceiling && can_allocate(on, self->ceiling)) {
    low = self->ceiling;
    if (low == high || !can_allocate(on, low + 1)) high = low;
  }
  while (low < high) {
    uint64_t middle = high - (high - low) / 2;
    if (can_allocate(on, middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return self->ceiling = low;
}

int64_t read_gauge(accounts *self, gauge which) {
  weir_device_info now;
  if (!self->has[which]) return 0;
  if (which == CEILING) return (int64_t)find_ceiling(self);
  OK(rig_describe(&self->on->device, &now));
  EXPECT(!now.memory_total || now.memory_free <= now.memory_total,
         "expected memory_free to stay within memory_total, which is %llu, saw %llu",
         (unsigned long long)now.memory_total, (unsigned long long)now.memory_free);
  return (int64_t)now.memory_free;
}

accounts accounts_of(rig *on) {
  accounts self = {.on = on, .has = {true, on->info.memory_total && allocations_are_untouched(on)}};
  /* A sanitizer keeps what is freed, which the host's own figure shows. */
  self.has[FREE_BYTES] = read_gauge(&self, FREE_BYTES) && !(UNDER_SANITIZER && on->info.kind != WEIR_DEVICE_GPU);
  /* One that follows the host's free memory is slow to find each time, and says nothing more. */
  int64_t ceiling = read_gauge(&self, CEILING);
  if (self.has[FREE_BYTES] && ceiling != read_gauge(&self, CEILING)) self.has[CEILING] = false;
  return self;
}

static bool is_in_step(int64_t step, int64_t last) {
  return step && (!last || ((double)step / (double)last >= 1.5 && (double)step / (double)last <= 2.5));
}

/* Takes one window, and leaves set the steps of the gauges that are still in step. */
static void take_window(accounts *self, size_t cycles, void (*cycle)(void *arg), void *arg, int64_t steps[GAUGES]) {
  int64_t before[GAUGES] = {0}, after[GAUGES] = {0};
  bool is_first = cycles == 1;
  for (gauge g = 0; g < GAUGES; g++) before[g] = is_first || steps[g] ? read_gauge(self, g) : 0;
  uint64_t start = now_ns();
  for (size_t i = 0; i < cycles; i++) cycle(arg);
  uint64_t taken = now_ns() - start;
  for (gauge g = 0; g < GAUGES; g++) {
    if (!is_first && !steps[g]) continue;
    after[g] = read_gauge(self, g);
    steps[g] = is_in_step(after[g] - before[g], steps[g]) ? after[g] - before[g] : 0;
  }
  if (is_first || (!steps[FREE_BYTES] && !steps[CEILING])) return;
  let_time_pass(taken);
  for (gauge g = 0; g < GAUGES; g++) {
    if (steps[g] && llabs(read_gauge(self, g) - after[g]) > llabs(steps[g]) / 8) steps[g] = 0;
  }
}

void expect_no_drift(accounts *self, const char *what, void (*cycle)(void *arg), void *arg) {
  int64_t steps[GAUGES] = {0};
  size_t cycles = 0;
  if (!self->has[FREE_BYTES] && !self->has[CEILING]) return;
  cycle(arg);
  pace time = pace_of(MILLISECONDS(2000));
  for (size_t window = 0; window < MOST_WINDOWS; window++) {
    if (!pace_allows(&time, (size_t)1 << window) && window >= LEAST_WINDOWS) break;
    cycles = (size_t)1 << window;
    take_window(self, cycles, cycle, arg, steps);
    if (!steps[FREE_BYTES] && !steps[CEILING]) return;
    /* The next window would run into an end of the account. */
    gauge moving = steps[FREE_BYTES] ? FREE_BYTES : CEILING;
    int64_t next = read_gauge(self, moving) + 3 * steps[moving], total = (int64_t)self->on->info.memory_total;
    if (window + 1 >= LEAST_WINDOWS && (next < 0 || (total && next > total))) break;
  }
  gauge moving = steps[FREE_BYTES] ? FREE_BYTES : CEILING;
  FAIL("expected %s to leave the accounts of device %u as they were, saw %s %s steadily, by %lld bytes in the last %zu",
       what, self->on->device.index, gauge_names[moving], steps[moving] < 0 ? "fall" : "rise", llabs(steps[moving]),
       cycles);
}
