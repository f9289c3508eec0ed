/* The assertions about locks, and the turn of a plugin that takes one call at a time. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/park.h"
#include "base/turn.h"
#include "support/test.h"

enum { IN_ORDER, OUT_OF_ORDER, SAME_RANK, TWICE, NOT_HELD, SLEEPS_WITH_LOCK, MISTAKES };

TEST_ROWS(mistake_with_a_lock_aborts_a_build_with_assertions, MISTAKES) {
  spinlock stream = {.rank = RANK_STREAM}, other_stream = {.rank = RANK_STREAM}, heap = {.rank = RANK_RECORDS},
           plain = {0};
  int status = 0;
  pid_t child = fork();
  if (!child) {
    (void)signal(SIGABRT, SIG_DFL);
    close(STDERR_FILENO);
    lock_take(row == OUT_OF_ORDER ? &heap : row == TWICE ? &plain : &stream);
    if (row == IN_ORDER && lock_try(&other_stream)) lock_take(&heap);
    if (row == OUT_OF_ORDER) lock_take(&stream);
    if (row == SAME_RANK) lock_take(&other_stream);
    if (row == TWICE) lock_take(&plain);
    if (row == NOT_HELD) lock_drop(&heap);
    if (row == SLEEPS_WITH_LOCK) turn_take(&(turn){0}, NEVER);
    _exit(0);
  }
  EXPECT_EQUAL(child, waitpid(child, &status, 0));
  EXPECT_EQUAL(row == IN_ORDER ? 0 : SIGABRT, WTERMSIG(status));
}

static turn shared;
static int inside, served;

static void *try_briefly(void *timeout) { return turn_take(&shared, *(uint64_t *)timeout) ? &shared : NULL; }

static bool other_thread_gets_it(uint64_t timeout) {
  pthread_t other;
  void *got = NULL;
  EXPECT_EQUAL(0, pthread_create(&other, NULL, try_briefly, &timeout));
  pthread_join(other, &got);
  return got;
}

TEST(S12_turn_is_free_only_after_its_last_drop) {
  EXPECT(turn_take(&shared, 0) && turn_take(&shared, 0), "its holder cannot take it again");
  EXPECT(!other_thread_gets_it(0) && !other_thread_gets_it(MILLISECOND), "two threads have it");
  EXPECT(!other_thread_gets_it(3600 * SECOND), "after one has timed out, the next does not wait");
  turn_drop(&shared);
  EXPECT(!other_thread_gets_it(0), "two threads have it");
  turn_drop(&shared);
  EXPECT(other_thread_gets_it(0), "it is not free");
}

static void *wait_for_turn(void *unused) {
  turn_take(&shared, NEVER);
  EXPECT_EQUAL(0, inside);
  served++;
  turn_drop(&shared);
  return unused;
}

static size_t waiter_count(void) {
  lock_take(&shared.lock);
  size_t count = list_length(&shared.waiters);
  lock_drop(&shared.lock);
  return count;
}

/* The holder asks again before a sleeper can wake, and so would keep an unfair lock. */
TEST(S12_turn_goes_to_a_thread_that_has_waited_long) {
  pthread_t other;
  turn_take(&shared, NEVER);
  for (int round = 1; round <= 20; round++) {
    inside = 1;
    EXPECT_EQUAL(0, pthread_create(&other, NULL, wait_for_turn, NULL));
    while (!waiter_count()) park_for(100 * MICROSECOND);
    park_for(MILLISECOND);
    inside = 0;
    turn_drop(&shared);
    turn_take(&shared, NEVER);
    EXPECT_EQUAL(round, served);
    pthread_join(other, NULL);
  }
}
