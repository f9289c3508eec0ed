/* Starts the library's threads with their stack, signal mask and cores, and counts those that run. */
#include "base/thread.h"

#include <link.h>
#include <sys/resource.h>

#include "base/cancel.h"
#include "base/census.h"
#include "base/clock.h"
#include "base/cpus.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/signals.h"

/* LEAST_STACK is for the program's code, and OWN_STACK for the frames of the library and the plugin below it. */
#define LEAST_STACK ((size_t)8 << 20)
#define OWN_STACK ((size_t)256 << 10)

/* As wide as the gap below the main thread's stack, so that a large frame faults and does not land in a neighbour. */
#define STACK_GUARD ((size_t)1 << 20)

static _Thread_local thread *this_thread;
static _Atomic uint32_t running;
static size_t thread_local_bytes;

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *unused) {
  (void)size, (void)unused;
  for (size_t i = 0; i < object->dlpi_phnum; i++) {
    if (object->dlpi_phdr[i].p_type == PT_TLS) thread_local_bytes += object->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

/* glibc takes the thread-local variables of all that was loaded at the start out of each thread's stack. */
__attribute__((constructor(101))) static void measure_thread_locals(void) { dl_iterate_phdr(add_thread_locals, NULL); }

static size_t stack_size(size_t usable) { return round_up(usable + OWN_STACK + thread_local_bytes, (size_t)64 << 10); }

static size_t stack_limit(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < SIZE_MAX / 2 ? limit.rlim_cur : 0;
}

static void *thread_main(void *arg) {
  thread *self = arg;
  this_thread = self;
  self->id = census_own_id();
  pthread_getcpuclockid(pthread_self(), &self->cpu_clock);
  pthread_setname_np(pthread_self(), self->name);
  float_mode_reset();
  park_while(&self->placed, 0, NEVER);
  UNCANCELLED(self->run(self->arg));
  if (this_thread) atomic_fetch_sub(&running, 1);
  this_thread = NULL;
  return NULL;
}

static int create(thread *self, size_t usable_stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_size(usable_stack));
  pthread_attr_setguardsize(&attributes, STACK_GUARD);
  signal_mask previous = signals_block(signals_asynchronous());
  int failure = pthread_create(&self->handle, &attributes, thread_main, self);
  signals_block(previous);
  pthread_attr_destroy(&attributes);
  return failure;
}

static weir_status start(thread *self) {
  size_t limit = stack_limit();
  int failure = create(self, MAX(limit, LEAST_STACK));
  /* A limit that stands for "no limit" may be more than the machine has. */
  if (failure && limit > LEAST_STACK) failure = create(self, LEAST_STACK);
  if (failure) return error_set(WEIR_OUT_OF_MEMORY, "cannot start the thread %s: %s", self->name, strerror(failure));
  atomic_fetch_add(&running, 1);
  return WEIR_OK;
}

weir_status thread_start(const char *name, void (*run)(void *arg), void *arg, thread *out_thread) {
  cpu_mask cores;
  cpu_mask own = {0};
  cpus_of_process(&cores);
  sched_getaffinity(0, sizeof own, own.sets);
  bool placed = CPU_EQUAL_S(sizeof own, own.sets, cores.sets);
  *out_thread = (thread){.name = name, .run = run, .arg = arg, .placed = placed};
  TRY(start(out_thread));
  /* Both threads set the name, so that neither the caller nor `run` can see the new thread under the program's. */
  pthread_setname_np(out_thread->handle, name);
  if (placed) return WEIR_OK;
  /* musl has no attribute for this. If it is refused, the thread still works on the caller's cores. */
  pthread_setaffinity_np(out_thread->handle, sizeof cores, cores.sets);
  park_set(&out_thread->placed, 1);
  return WEIR_OK;
}

weir_status thread_start_beside(const char *name, void (*run)(void *arg), void *arg, thread *out_thread) {
  *out_thread = (thread){.name = name, .run = run, .arg = arg, .placed = 1};
  return start(out_thread);
}

void thread_join(thread *started) { UNCANCELLED(pthread_join(started->handle, NULL)); }

bool thread_try_join(thread *started) { return UNCANCELLED(pthread_tryjoin_np(started->handle, NULL)) == 0; }

/* This uses thread ids, since a pthread_t is unsafe to use once its thread has been joined. */
void thread_share_cores(const thread *self, const thread *model) {
  cpu_mask cores;
  while (!model->id) park_for(100 * MICROSECOND); /* it has yet to run */
  if (sched_getaffinity(model->id, sizeof cores, cores.sets) == 0)
    sched_setaffinity(self->id, sizeof cores, cores.sets);
}

bool thread_is_of_library(void) { return this_thread; }

void thread_set_held_up(bool held_up) {
  if (this_thread) store_relaxed(&this_thread->held_up, held_up);
}

uint32_t threads_running(void) { return atomic_load(&running); }

void threads_after_fork(void) {
  /* A fork from host code keeps its mask, which is the program's or one that it chose for the child. */
  signal_mask before = this_thread ? signals_block(signals_of_program()) : 0;
  if (this_thread && before != signals_asynchronous()) signals_block(before);
  this_thread = NULL;
  store_relaxed(&running, 0);
}
