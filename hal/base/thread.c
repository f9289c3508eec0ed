#include "base/thread.h"

#include <signal.h>

#include "base/cancel.h"
#include "base/error.h"

static void *thread_main(void *arg) {
  thread *self = arg;
  pthread_setname_np(pthread_self(), self->name);
  UNCANCELLED(self->run(self->arg));
  return NULL;
}

weir_status thread_start(const char *name, void (*run)(void *arg), void *arg, thread *out_thread) {
  /* A fault in a kernel or host function must still reach the program's handler. */
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);

  *out_thread = (thread){.name = name, .run = run, .arg = arg};
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int failure = pthread_create(&out_thread->handle, NULL, thread_main, out_thread);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (failure)
    return error_set(WEIR_OUT_OF_MEMORY, "cannot start the thread %s: %s", name, errno_describe(failure).words);
  /* Named from both sides: neither the caller nor the code that the thread runs sees it without its name. */
  pthread_setname_np(out_thread->handle, name);
  return WEIR_OK;
}

void thread_join(thread *started) { UNCANCELLED(pthread_join(started->handle, NULL)); }
