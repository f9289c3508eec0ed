/* Intercepts a module's exit handlers, so that its kernels stop before the first destructor runs. */
#include "statics.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "cpu.h"
#include "objects.h"

/* From the C++ ABI. Finalizing an owner runs its handlers, and takes them off the list. */
int __cxa_atexit(void (*destroy)(void *arg), void *arg, void *owner);
void __cxa_finalize(void *owner);

/* How long exit waits for running kernels, in all. One that never returns must not keep the process alive. */
enum { MOST_MILLISECONDS = 5000 };

struct statics {
  object_list objects;
  atomic_int users; /* launches, and the closing of the library */
  atomic_bool stopped;
  struct statics *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static statics *watched;

/* The module whose kernel this thread is in, since a kernel may itself call exit; and the one that it is closing. */
static _Thread_local const statics *launching, *closing;

static bool enter(statics *self) {
  self->users++;
  if (!self->stopped) return true;
  self->users--;
  return false;
}

static bool links(const statics *self, const void *address) {
  for (size_t i = 0; i < self->objects.count; i++) {
    if (object_holds(&self->objects.all[i], address)) return true;
  }
  return false;
}

/* Stops each module that `owner` is, or is an address in. True once none of them is in use. */
static bool try_to_stop(const void *owner) {
  bool idle = true;
  pthread_mutex_lock(&lock);
  for (statics *each = watched; each; each = each->next) {
    if (each != owner && !links(each, owner)) continue;
    each->stopped = true;
    idle &= each->users <= (each == launching);
  }
  pthread_mutex_unlock(&lock);
  return idle;
}

/* A module keeps all that it links loaded. So unless the module is being closed, only exit runs their destructors. */
static bool stop(const void *owner) {
  static atomic_int waited;
  int cancel_state = 0;
  bool idle = true;
  if (closing) return true;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  while (!(idle = try_to_stop(owner)) && waited++ < MOST_MILLISECONDS) {
    struct timespec left = {.tv_nsec = 1000000};
    while (nanosleep(&left, &left) != 0) continue;
  }
  pthread_setcancelstate(cancel_state, NULL);
  return idle;
}

static void stop_module(void *self) { (void)stop(self); }

typedef struct destructor {
  void (*with_arg)(void *arg);
  void (*without_arg)(void);
  void *arg;
  const void *owner;
} destructor;

static void stop_and_destroy(void *arg) {
  destructor self = *(destructor *)arg;
  free(arg);
  if (!stop(self.owner)) return;
  /* Exit took this handler off the list, so a thread that was closing the module did not run it, and has unmapped it.
   */
  Dl_info found;
  if (!closing && self.owner && !dladdr(self.owner, &found)) return;
  if (self.with_arg) self.with_arg(self.arg);
  if (self.without_arg) self.without_arg();
}

static int register_destructor(destructor wanted, void *owner) {
  destructor *kept = malloc(sizeof *kept);
  if (!kept) return -1;
  *kept = wanted;
  /* ThreadSanitizer drops the argument of a handler that has no owner. */
  int failure = __cxa_atexit(stop_and_destroy, kept, owner ? owner : (void *)&lock);
  if (failure) free(kept);
  return failure;
}

static int in_place_of_cxa_atexit(void (*destroy)(void *arg), void *arg, void *owner) {
  return register_destructor((destructor){.with_arg = destroy, .arg = arg, .owner = owner}, owner);
}

/* For musl and sanitizers. With glibc alone, an object has an atexit of its own, which calls __cxa_atexit. */
static int in_place_of_atexit(void (*destroy)(void)) {
  return register_destructor((destructor){.without_arg = destroy, .owner = __extension__(void *) destroy}, NULL);
}

/* With the lock. A module may link the library, whose own exit handler is none of the module's. */
static bool redirect_destructors(const object_list *objects) {
  bool any = objects->count && object_has_finalizer(&objects->all[0]);
  for (const object *each = objects->all; each < objects->all + objects->count; each++) {
    if (object_holds(each, host)) continue;
    any |= object_redirect(each, "__cxa_atexit", (void (*)(void))in_place_of_cxa_atexit);
    any |= object_redirect(each, "atexit", (void (*)(void))in_place_of_atexit);
  }
  return any;
}

static void forget(statics *self) {
  pthread_mutex_lock(&lock);
  statics **place = &watched;
  while (*place && *place != self) place = &(*place)->next;
  if (*place) *place = self->next;
  pthread_mutex_unlock(&lock);
  free(self->objects.all);
  free(self);
}

weir_status statics_watch(void *library, statics **out_statics) {
  *out_statics = NULL;
  statics *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
  pthread_mutex_lock(&lock);
  bool complete = objects_of(library, &self->objects);
  bool needed = complete && redirect_destructors(&self->objects);
  if (needed && __cxa_atexit(stop_module, self, self) == 0) {
    self->next = watched;
    watched = *out_statics = self;
  }
  pthread_mutex_unlock(&lock);
  if (*out_statics) return WEIR_OK;
  free(self->objects.all);
  free(self);
  return complete && !needed ? WEIR_OK : host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
}

weir_status statics_launch(statics *self, const weir_plugin_launch *launch) {
  if (!enter(self)) return host->fail(WEIR_CANCELLED, "the process is exiting");
  launching = self;
  weir_status status = cpu_launch(launch, &self->stopped);
  launching = NULL;
  self->users--;
  return status;
}

/* The handler goes last, so that an exit on another thread meets it and waits before it can run code that is unmapped.
 */
void statics_close(statics *self, void *library) {
  if (!enter(self)) return;
  closing = self;
  host->library_close(library);
  pthread_mutex_lock(&lock); /* or a child may inherit the C library's lock of the exit handlers */
  __cxa_finalize(self);
  pthread_mutex_unlock(&lock);
  closing = NULL;
  forget(self);
}

/* A child would inherit the lock of the loader's list of objects, if a thread were going through that. */
static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

/* The threads that were in the parent's kernels are gone. */
static void after_fork_in_child(void) {
  for (statics *each = watched; each; each = each->next) each->users = each == launching;
  pthread_mutex_unlock(&lock);
}

static void register_for_forks(void) { pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child); }

/* Not in a constructor: a fork waits for dlopen, and some C libraries make pthread_atfork wait for the fork. */
void statics_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_for_forks);
}
