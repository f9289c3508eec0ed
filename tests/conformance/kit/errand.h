/* Functions run on threads of the case's own. Joining gives the status, and makes the message the joiner's. */
#ifndef CONFORMANCE_KIT_ERRAND_H
#define CONFORMANCE_KIT_ERRAND_H

#include "conformance/kit/host_code.h"

typedef struct errand {
  pthread_t thread;
  weir_host_fn fn;
  void *arg;
  sem_t blocked_or_done;
  atomic_bool blocked;
  witness outcome;
} errand;

void errand_start(errand *self, weir_host_fn fn, void *arg);
weir_status errand_join(errand *self);

/* Returns true once `fn` is waiting inside Weir, or false if it ended without waiting. Uses the wait hooks. */
bool errand_start_and_block(errand *self, weir_host_fn fn, void *arg);
#define EXPECT_BLOCKS(self, fn, arg)                                                          \
  EXPECT(errand_start_and_block(self, fn, arg), "expected %s to wait, saw it return %s", #fn, \
         weir_status_name(errand_join(self)))

weir_status run_on_new_thread(weir_host_fn fn, void *arg);

/* Runs `fn(index, arg)` on CREW threads that start together, and gives the first failure. */
enum { CREW = 4 };
weir_status run_crew(weir_status (*fn)(size_t index, void *arg), void *arg);

/* Errands that several cases need. Each waits for ever, on the handle that it is pointed to. */
weir_status sync_stream(void *stream);
weir_status flush_stream(void *stream);
weir_status sync_event(void *event);
weir_status sync_device(void *device);
weir_status release_all(void *unused);

#endif
