/* Sets a thread's signal mask, and learns the program's from calling threads and from /proc. */
#include "base/signals.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic.h"
#include "base/census.h"
#include "base/clock.h"

#define BIT(number) ((signal_mask)1 << ((number)-1))
#define FRESH_FOR (10 * MILLISECOND)

static _Atomic signal_mask program_mask;
static _Atomic signal_mask passing_mask; /* what the main thread may be blocking only for a moment */
static _Atomic uint64_t learnt_at;

signal_mask signals_asynchronous(void) {
  /* The C library keeps the signals from 32 up to SIGRTMIN for itself. */
  signal_mask reserved = BIT(SIGRTMIN) - BIT(32);
  return ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGSYS) | BIT(SIGABRT) |
           BIT(SIGKILL) | BIT(SIGSTOP) | reserved);
}

/* A sigset_t begins with the kernel's own mask. */
static signal_mask exchange_mask(const sigset_t *next) {
  sigset_t previous;
  signal_mask bits = 0;
  pthread_sigmask(SIG_SETMASK, next, &previous);
  memcpy(&bits, &previous, sizeof bits);
  return bits;
}

signal_mask signals_block(signal_mask blocked) {
  sigset_t next;
  sigemptyset(&next);
  memcpy(&next, &blocked, sizeof blocked);
  return exchange_mask(&next);
}

signal_mask signals_of_program(void) {
  return (load_relaxed(&program_mask) | load_relaxed(&passing_mask)) & signals_asynchronous();
}

void signals_learn_from_caller(void) {
  store_relaxed(&program_mask, exchange_mask(NULL));
  store_relaxed(&passing_mask, 0);
  store_relaxed(&learnt_at, clock_now());
}

/* This never unblocks a signal, because a thread inside sigwait or ppoll shows the signals that it awaits as open. */
void signals_learn_from_main_thread(uint64_t now) {
  census_entry main_thread;
  if (now < load_relaxed(&learnt_at) + FRESH_FOR) return;
  store_relaxed(&learnt_at, now);
  if (!census_read(getpid(), &main_thread) || main_thread.state == 'Z') return;
  /* The C library blocks everything for a moment, its own signals too, while it starts a thread or a process. */
  if (main_thread.blocked & BIT(32)) return;
  /* Other libraries do too, but so may the program. Such a mask therefore counts only until the next reading. */
  bool may_pass = signals_shut_out(main_thread.blocked);
  store_relaxed(&passing_mask, may_pass ? main_thread.blocked : 0);
  if (!may_pass) atomic_fetch_or(&program_mask, main_thread.blocked);
}

/* Libraries differ over faults, profiling and real-time signals, so those are left out. */
bool signals_shut_out(signal_mask blocked) {
  const signal_mask telling = BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGURG) | BIT(SIGTTIN) | BIT(SIGWINCH);
  return (blocked & telling) == telling;
}
