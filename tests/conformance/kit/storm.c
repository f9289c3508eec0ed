/* A timer for each thread that is to be signalled, and a thread that passes a storm on to all the others. */
#include "conformance/kit/storm.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "conformance/kit/kit.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* One that arrives late is ignored by default, and debuggers pass it on. */
#define STORM_SIGNAL SIGURG

enum { PERIOD_NS = 150000, ROUND_NS = 400000 };
enum { STUMBLES = 4, STUMBLE_NS = 10000, LONGEST_STRIDE_NS = 16000 };

/* A long storm has lulls, in which a driver that starts a sleep over at each signal gets on. */
enum { LONG_STORM_NS = 1000000000, ROUNDS_BETWEEN_LULLS = 24, LULL_NS = 40000000 };

static _Thread_local timer_t own_timer;
static _Thread_local volatile sig_atomic_t stumbles_left, stride_ns;

static struct {
  timer_t timer;
  bool everywhere;
  atomic_bool over;
  background_call sender;
} storm;

static void set_timer(timer_t timer, long first_ns, long period_ns) {
  (void)timer_settime(timer, 0, &(struct itimerspec){{.tv_nsec = period_ns}, {.tv_nsec = first_ns}}, NULL);
}

static void take_signal(int number) {
  (void)number;
  if (!stumbles_left) return;
  int kept = errno;
  nanosleep(&(struct timespec){.tv_nsec = STUMBLE_NS}, NULL);
  stumbles_left = stumbles_left - 1;
  if (stumbles_left) set_timer(own_timer, stride_ns, 0);
  errno = kept;
}

/* The handler stays, since it does no more than the default. */
static void create_own_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = STORM_SIGNAL};
  event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
  EXPECT_EQUAL(0, sigaction(STORM_SIGNAL, &(struct sigaction){.sa_handler = take_signal}, NULL));
  EXPECT_EQUAL(0, timer_create(CLOCK_MONOTONIC, &event, &own_timer));
}

void stumbles_begin(void) { create_own_timer(); }

void stumble_soon(uint64_t random) {
  stride_ns = (sig_atomic_t)(LONGEST_STRIDE_NS / 4 + random % LONGEST_STRIDE_NS);
  stumbles_left = STUMBLES;
  set_timer(own_timer, stride_ns, 0);
}

void stumble_no_more(void) {
  stumbles_left = 0;
  set_timer(own_timer, 0, 0);
}

void stumbles_end(void) { timer_delete(own_timer); }

static void signal_every_thread(void) {
  DIR *threads = opendir("/proc/self/task");
  if (!threads) return;
  for (const struct dirent *each; (each = readdir(threads));) {
    long id = strtol(each->d_name, NULL, 10);
    if (id > 0) (void)syscall(SYS_tgkill, getpid(), id, STORM_SIGNAL);
  }
  closedir(threads);
}

static weir_status pass_it_on(void *unused) {
  (void)unused;
  uint64_t began = now_ns();
  for (unsigned round = 1; !storm.over; round++) {
    signal_every_thread();
    let_time_pass(ROUND_NS);
    if (round % ROUNDS_BETWEEN_LULLS || now_ns() - began < LONG_STORM_NS) continue;
    set_timer(storm.timer, LULL_NS, PERIOD_NS);
    let_time_pass(LULL_NS);
  }
  return WEIR_OK;
}

void storm_begin(bool everywhere) {
  create_own_timer();
  storm.timer = own_timer;
  storm.everywhere = everywhere;
  storm.over = false;
  if (everywhere) background_start(&storm.sender, pass_it_on, NULL);
  set_timer(own_timer, PERIOD_NS, PERIOD_NS);
}

void storm_end(void) {
  storm.over = true;
  if (storm.everywhere) OK(background_join(&storm.sender));
  timer_delete(own_timer);
}
