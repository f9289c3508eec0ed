/* Tests that a timeline's waiters fire once, also when a watch races with an advance. */
#include "timeline/timeline.h"

#include <pthread.h>
#include <sched.h>

#include "support/random.h"
#include "support/test.h"

typedef struct counting_waiter {
  waiter waiter;
  _Atomic uint64_t fired;
} counting_waiter;

static const timeline_type plain_type;
static timeline line;

static void count_firing(waiter *fired, struct worker *runner) {
  (void)runner;
  atomic_fetch_add(&CONTAINER_OF(fired, counting_waiter, waiter)->fired, 1);
}

TEST(each_waiter_fires_once_when_its_count_is_reached) {
  enum { WAITERS = 500, COUNTS = 100 };
  static counting_waiter waiters[WAITERS];
  uint64_t counts[WAITERS];
  uint64_t seed = 1;
  timeline_init(&line, &plain_type, NULL);
  for (size_t i = 0; i < WAITERS; i++) {
    waiters[i].waiter.fire = count_firing;
    counts[i] = 1 + random_next(&seed) % COUNTS;
    EXPECT(timeline_watch((point){&line, counts[i]}, &waiters[i].waiter), "a point ahead was not watched");
  }
  for (size_t i = 0; i < WAITERS; i += 7) EXPECT(waiter_interrupt(&waiters[i].waiter), "a waiter was not taken off");
  for (uint64_t reached = 1; reached <= COUNTS; reached += 3) {
    timeline_advance(&line, reached, NULL);
    for (size_t i = 0; i < WAITERS; i++) EXPECT_EQUAL(i % 7 && counts[i] <= reached, waiters[i].fired);
  }
}

enum { RACES = 50000 };
static _Atomic uint64_t race_begun, race_run;

static void await_turn(_Atomic uint64_t *counter, uint64_t value) {
  for (int turn = 1; atomic_load(counter) < value; turn++) {
    if (turn % 256 == 0) sched_yield();
  }
}

static void *advance_each_race(void *unused) {
  for (uint64_t race = 1; race <= RACES; race++) {
    await_turn(&race_begun, race);
    timeline_advance(&line, race, NULL);
    atomic_store(&race_run, race);
  }
  return unused;
}

/* The start of the watch is swept across the moment of the advance. */
TEST(a_watch_that_races_the_advance_is_refused_or_fires) {
  static counting_waiter racer = {.waiter = {.fire = count_firing}};
  pthread_t advancer;
  uint64_t watched = 0;
  timeline_init(&line, &plain_type, NULL);
  EXPECT(pthread_create(&advancer, NULL, advance_each_race, NULL) == 0, "cannot start a thread");
  for (uint64_t race = 1; race <= RACES; race++) {
    atomic_store(&race_begun, race);
    for (volatile uint64_t delay = 0; delay < race % 128;) delay++;
    watched += timeline_watch((point){&line, race}, &racer.waiter);
    await_turn(&race_run, race);
    EXPECT_EQUAL(watched, racer.fired);
  }
  pthread_join(advancer, NULL);
}
