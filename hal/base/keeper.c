/* Starts the keeper thread when the last known thread of the program ends, and has its polling loop. */
#include "base/keeper.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/census.h"
#include "base/clock.h"
#include "base/life.h"
#include "base/signals.h"
#include "base/thread.h"

/* Nothing announces the end of a thread that never called the library, so the keeper polls. */
#define FIRST_NAP MILLISECOND
#define LONGEST_NAP SECOND

static pthread_key_t watch_key;
static atomic_bool has_key;
static bool (*_Atomic work_is_idle)(uint64_t *out_serial);

static struct keeper {
  pthread_mutex_t mutex;
  uint32_t watched;
  bool started;
  park_word dismissed;
  thread thread;
} keeper = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void look_for_listener(pid_t id, void *out_found) {
  census_entry each;
  if (*(bool *)out_found || id == keeper.thread.id || !census_read(id, &each)) return;
  *(bool *)out_found = each.state != 'Z' && !signals_shut_out(each.blocked);
}

static bool main_thread_has_ended(census_entry *out_main) {
  return census_read(getpid(), out_main) && out_main->state == 'Z';
}

/* True if the main thread has ended and no other accepts signals. One that does keeps control of them. */
static bool nobody_takes_signals(void) {
  census_entry main_thread;
  bool found = false;
  return main_thread_has_ended(&main_thread) && census_each(look_for_listener, &found) && !found;
}

/* True if no thread of the program and no work is left. Each can create the other, so work is checked twice. */
static bool nothing_is_left(void) {
  bool (*is_idle)(uint64_t *) = atomic_load(&work_is_idle);
  uint64_t before = 0;
  uint64_t after = 0;
  census_entry main_thread;
  if (is_idle && !is_idle(&before)) return false;
  uint32_t own = threads_running();
  if (!main_thread_has_ended(&main_thread) || main_thread.threads != own + 1 || threads_running() != own) return false;
  return !is_idle || (is_idle(&after) && after == before);
}

static void keep(void *unused) {
  (void)unused;
  for (uint64_t nap = FIRST_NAP; !park_while(&keeper.dismissed, 0, clock_after(nap)); nap = MIN(2 * nap, LONGEST_NAP)) {
    if (life_is_exiting()) return;
    signals_block(nobody_takes_signals() ? signals_of_program() : signals_asynchronous());
    if (!nothing_is_left()) continue;
    /* Exit as libc does after the last thread. An exit handler may shut Weir down, and must not join this thread. */
    pthread_mutex_lock(&keeper.mutex);
    keeper.started = false;
    pthread_mutex_unlock(&keeper.mutex);
    exit(EXIT_SUCCESS);
  }
}

/* With the mutex. */
static void dismiss(void) {
  if (!keeper.started) return;
  park_set(&keeper.dismissed, 1);
  thread_join(&keeper.thread);
  keeper.started = false;
}

static void on_end_of_watched_thread(void *unused) {
  (void)unused;
  pthread_mutex_lock(&keeper.mutex);
  if (--keeper.watched == 0 && threads_running() && !life_is_exiting()) {
    signals_learn_from_caller();
    store_relaxed(&keeper.dismissed, 0);
    keeper.started = thread_start("weir-keeper", keep, NULL, &keeper.thread) == WEIR_OK;
  }
  pthread_mutex_unlock(&keeper.mutex);
}

void keeper_watch_caller(void) {
  if (!has_key || thread_is_of_library() || pthread_getspecific(watch_key)) return;
  if (pthread_setspecific(watch_key, &keeper) != 0) return;
  pthread_mutex_lock(&keeper.mutex);
  keeper.watched++;
  dismiss();
  pthread_mutex_unlock(&keeper.mutex);
}

__attribute__((constructor(101))) static void watch_loading_thread(void) {
  has_key = pthread_key_create(&watch_key, on_end_of_watched_thread) == 0;
  keeper_watch_caller();
}

/* The static library may be part of a shared object that is unloaded. */
__attribute__((destructor(101))) static void watch_no_more(void) {
  if (atomic_exchange(&has_key, false)) pthread_key_delete(watch_key);
}

void keeper_ask(bool (*is_idle)(uint64_t *out_serial)) { atomic_store(&work_is_idle, is_idle); }

void keeper_stop_if_alone(void) {
  pthread_mutex_lock(&keeper.mutex);
  if (threads_running() <= 1) dismiss();
  pthread_mutex_unlock(&keeper.mutex);
}

void keeper_after_fork(void) {
  keeper = (struct keeper){.mutex = PTHREAD_MUTEX_INITIALIZER};
  keeper.watched = has_key && pthread_getspecific(watch_key);
  keeper_watch_caller();
}
