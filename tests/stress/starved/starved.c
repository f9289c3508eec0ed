/* Refuses each request for memory or a thread in turn: that one alone, or all from that one on. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "stress/backends.h"
#include "stress/starved/supply.h"
#include "stress/starved/tour.h"
#include "system/harness/plugins.h"
#include "system/harness/process.h"

enum { ON_CPU, ON_QUEUED, ON_MINIMAL, OBSERVED, SETUPS };

/* Where the children leave their results. */
static struct findings {
  long outstanding;
  bool refused;
} * found;

static const char *backend;
static long first, last;

/* A fresh process for each turn, since much is allocated only at first use. */
static void take_turn(void) {
  supply_cut(first, last);
  bool whole = tour(backend);
  supply_cut(0, 0);
  tour_end();
  found->refused = supply_has_refused();
  EXPECT(whole || found->refused, "the tour stopped for no reason");
  EXPECT(tour(backend), "the library does not work after request %ld was refused", first);
  tour_end();
  found->outstanding = supply_outstanding();
}

TEST_ROWS(starved, 2 * SETUPS) {
  int setup = row / 2;
  bool lasting = row % 2;
  hide_real_backends();
  backend = backend_prepare(setup == ON_QUEUED ? QUEUED : CPU);
  /* With one worker, a wait for work that needs a second one never ends. */
  if (setup == ON_QUEUED && lasting) setenv("WEIR_CPU_THREADS", "1", 1);
  if (setup == OBSERVED) observers_prepare();
  if (setup == ON_MINIMAL) { /* with only the required entries, the core stages copies and fills in memory of its own */
    backend = "minimal";
    minimal_fixture(backend);
  }
  found = mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  EXPECT(found != MAP_FAILED, "cannot map memory");

  /* Handle tables and loaded plugins stay for good. */
  expect_child_exits(take_turn, 0);
  long permanent = found->outstanding;
  do {
    first++;
    last = lasting ? LONG_MAX : first;
    expect_child_exits(take_turn, 0);
    EXPECT(found->outstanding == permanent, "refusing request %ld leaves %ld blocks and threads, not %ld", first,
           found->outstanding, permanent);
  } while (found->refused);
  EXPECT(first > 1, "the library does not draw on the supply");
  printf("%s%s: refused each of %ld requests, %s\n", backend, setup == OBSERVED ? ", observed" : "", first - 1,
         lasting ? "and all after it" : "alone");
}
