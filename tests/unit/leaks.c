/* The conformance suite's leak check, on a made-up process with a made-up clock. */
#include <setjmp.h>

#define test_fail report_leak
#include "conformance/kit/leaks.c"  // NOLINT(bugprone-suspicious-include): its verdict must not end the test
#undef test_fail
#include "support/test.h"

_Noreturn void test_fail(const char *file, int line, const char *format, ...);

#define MICROSECOND UINT64_C(1000)
#define SECOND UINT64_C(1000000000)

typedef struct process {
  uint64_t cycle_ns;
  uint64_t delay_ns; /* what other programs add to seven cycles out of eight */
  size_t leak;       /* bytes in each cycle */
  size_t cache;      /* bytes that fill at 32 in each cycle */
  size_t fading;     /* bytes that fill ever more slowly, by a sixteenth of what is left */
} process;

static uint64_t clock_ns;
static size_t heap, cycles_run;
static jmp_buf verdict;

uint64_t now_ns(void) { return clock_ns; }
size_t heap_in_use(void) { return heap; }
size_t address_space_in_use(void) { return 0; }
size_t thread_count(void) { return 4; }
size_t open_file_count(void) { return 3; }

void report_leak(const char *file, int line, const char *format, ...) {
  (void)file, (void)line, (void)format;
  longjmp(verdict, 1);
}

static void run_cycle(void *arg) {
  process *self = arg;
  size_t cached = self->cache < 32 ? self->cache : 32, faded = self->fading / 16;
  self->cache -= cached;
  self->fading -= faded;
  heap += self->leak + cached + faded;
  clock_ns += self->cycle_ns + (++cycles_run % 8 ? self->delay_ns : 0);
}

static bool is_called_a_leak(process *made_up) {
  if (setjmp(verdict)) return true;
  expect_no_leak((cycle){"memory", 2, run_cycle, NULL, made_up});
  return false;
}

TEST_ROWS(cache_that_fills_is_no_leak_on_an_idle_or_busy_machine, 2) {
  process made_up = {.cycle_ns = 500 * MICROSECOND, .delay_ns = row ? 50000 * MICROSECOND : 0, .cache = 32000};
  EXPECT(!is_called_a_leak(&made_up), "a false alarm after %zu cycles", cycles_run);
}

TEST(cache_that_fills_ever_more_slowly_is_no_leak_where_cycles_are_slow) {
  process made_up = {.cycle_ns = SECOND / 8, .fading = 4000};
  EXPECT(!is_called_a_leak(&made_up), "a false alarm after %zu cycles", cycles_run);
}

TEST_ROWS(slight_leak_is_found_behind_a_cache_on_an_idle_or_busy_machine, 2) {
  process made_up = {
      .cycle_ns = 500 * MICROSECOND, .delay_ns = row ? 50000 * MICROSECOND : 0, .leak = 8, .cache = 32000};
  EXPECT(is_called_a_leak(&made_up), "the leak was missed");
  EXPECT(cycles_run <= 8192, "it took %zu cycles", cycles_run);
}

TEST_ROWS(verdict_takes_few_cycles_where_each_lasts_a_second, 2) {
  process made_up = {.cycle_ns = SECOND, .leak = row ? 8 : 0};
  EXPECT_EQUAL(row, is_called_a_leak(&made_up));
  EXPECT_EQUAL(row ? 32 : 4, cycles_run);
}
