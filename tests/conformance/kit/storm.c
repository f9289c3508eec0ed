/* A thread that sends the signals of a storm. */
#include "conformance/kit/storm.h"

#include <dirent.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "conformance/kit/kit.h"

/* One that arrives late is ignored by default, and debuggers pass it on. */
#define STORM_SIGNAL SIGURG

enum { TICK_NS = 80000, TICKS_BETWEEN_ROUNDS = 4 };

/* A long storm has lulls, in which a driver that starts a sleep over at each signal gets on. */
enum { LONG_STORM_NS = 1000000000, TICKS_BETWEEN_LULLS = 64, LULL_NS = 40000000 };

static struct {
  pthread_t victim;
  bool everywhere;
  atomic_bool over;
  atomic_uint taken;
  struct sigaction earlier;
  background_call sender;
} storm;

static _Thread_local bool is_victim;

static void take_signal(int number) {
  (void)number;
  if (is_victim) storm.taken++;
}

static void signal_every_thread(void) {
  DIR *threads = opendir("/proc/self/task");
  if (!threads) return;
  for (const struct dirent *each; (each = readdir(threads));) {
    long id = strtol(each->d_name, NULL, 10);
    if (id > 0) (void)syscall(SYS_tgkill, getpid(), id, STORM_SIGNAL);
  }
  closedir(threads);
}

static weir_status send_signals(void *unused) {
  (void)unused;
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, STORM_SIGNAL);
  pthread_sigmask(SIG_BLOCK, &own, NULL);
  uint64_t began = now_ns();
  for (unsigned tick = 0, answered = UINT32_MAX; !storm.over; tick++) {
    /* The victim has a tick to itself after each, however slow its handler is. */
    unsigned taken = storm.taken;
    let_time_pass(TICK_NS);
    if (storm.everywhere && tick % TICKS_BETWEEN_LULLS == 0 && now_ns() - began > LONG_STORM_NS) let_time_pass(LULL_NS);
    if (storm.everywhere && tick % TICKS_BETWEEN_ROUNDS == 0) signal_every_thread();
    if (taken != answered) pthread_kill(storm.victim, STORM_SIGNAL);
    answered = taken;
  }
  return WEIR_OK;
}

void storm_begin(bool everywhere) {
  storm.victim = pthread_self();
  storm.everywhere = everywhere;
  storm.over = false;
  is_victim = true;
  EXPECT_EQUAL(0, sigaction(STORM_SIGNAL, &(struct sigaction){.sa_handler = take_signal}, &storm.earlier));
  background_start(&storm.sender, send_signals, NULL);
}

void storm_end(void) {
  storm.over = true;
  OK(background_join(&storm.sender));
  EXPECT_EQUAL(0, sigaction(STORM_SIGNAL, &storm.earlier, NULL));
}
