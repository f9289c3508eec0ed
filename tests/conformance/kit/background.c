/* Starts and joins a case's helper threads, and has the blocking calls that they often run. */
#include "conformance/kit/background.h"

#include "conformance/kit/process.h"

static _Thread_local background_call *running;

static void *background_main(void *arg) {
  background_call *self = running = arg;
  witness_callback(self->fn(self->arg), &self->outcome);
  sem_post(&self->blocked_or_done);
  return NULL;
}

static void start_with(const pthread_attr_t *attributes, background_call *self, weir_host_fn fn, void *arg) {
  *self = (background_call){.fn = fn, .arg = arg};
  sem_init(&self->blocked_or_done, 0, 0);
  witness_init(&self->outcome);
  EXPECT_EQUAL(0, pthread_create(&self->thread, attributes, background_main, self));
}

void background_start(background_call *self, weir_host_fn fn, void *arg) { start_with(NULL, self, fn, arg); }

weir_status background_join(background_call *self) {
  EXPECT_EQUAL(0, pthread_join(self->thread, NULL));
  return witness_status(&self->outcome);
}

static void *note_blocked(void *unused) {
  (void)unused;
  if (running) {
    running->blocked = true;
    sem_post(&running->blocked_or_done);
  }
  return NULL;
}

static void note_nothing(void *token, void *unused) {
  (void)token;
  (void)unused;
}

bool background_start_and_block(background_call *self, weir_host_fn fn, void *arg) {
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), note_blocked, note_nothing, NULL, NULL}));
  background_start(self, fn, arg);
  semaphore_wait(&self->blocked_or_done);
  OK(weir_wait_hooks_set(NULL));
  return self->blocked;
}

weir_status run_on_new_thread(weir_host_fn fn, void *arg) {
  background_call self;
  background_start(&self, fn, arg);
  return background_join(&self);
}

weir_status run_on_small_stack(weir_host_fn fn, void *arg) {
  background_call self;
  pthread_attr_t small;
  pthread_attr_init(&small);
  if (!UNDER_SANITIZER) pthread_attr_setstacksize(&small, (size_t)256 << 10);
  start_with(&small, &self, fn, arg);
  pthread_attr_destroy(&small);
  return background_join(&self);
}

typedef struct crew_member {
  weir_status (*fn)(size_t index, void *arg);
  size_t index;
  void *arg;
  pthread_barrier_t *start;
} crew_member;

static weir_status crew_main(void *arg) {
  crew_member *member = arg;
  pthread_barrier_wait(member->start);
  return member->fn(member->index, member->arg);
}

weir_status run_crew(weir_status (*fn)(size_t index, void *arg), void *arg) {
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, CREW);
  crew_member members[CREW];
  background_call calls[CREW];
  for (size_t i = 0; i < CREW; i++) {
    members[i] = (crew_member){fn, i, arg, &start};
    background_start(&calls[i], crew_main, &members[i]);
  }
  for (size_t i = 0; i < CREW; i++) background_join(&calls[i]);
  pthread_barrier_destroy(&start);
  for (size_t i = 0; i < CREW; i++) TRY(witness_status(&calls[i].outcome));
  return WEIR_OK;
}

weir_status sync_stream(void *stream) { return weir_stream_sync(*(weir_stream *)stream, WEIR_FOREVER); }

weir_status flush_stream(void *stream) { return weir_stream_flush(*(weir_stream *)stream, WEIR_FOREVER); }

weir_status sync_event(void *event) { return weir_event_sync(*(weir_event *)event, WEIR_FOREVER); }

weir_status sync_device(void *device) { return weir_device_sync(*(weir_device *)device, WEIR_FOREVER); }

weir_status release_all(void *unused) {
  (void)unused;
  return weir_registry_release_all(WEIR_FOREVER);
}
