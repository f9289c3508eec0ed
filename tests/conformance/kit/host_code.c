/* Gates, which block host code until they are opened, and witnesses, which record its calls. */
#include "conformance/kit/host_code.h"

#include <stdio.h>

void semaphore_wait(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0) continue;
}

void gate_init(gate *self) {
  *self = (gate){.status = WEIR_OK};
  sem_init(&self->reached, 0, 0);
  sem_init(&self->opened, 0, 0);
}

weir_status gate_host_fn(void *self) {
  gate *door = self;
  sem_post(&door->reached);
  semaphore_wait(&door->opened);
  weir_status status = door->status;
  door->passed = true;
  return status;
}

void gate_callback(weir_status status, void *self) {
  (void)status;
  gate_host_fn(self);
}

void gate_await(gate *self) { semaphore_wait(&self->reached); }

void gate_open(gate *self) { sem_post(&self->opened); }

void gate_fail(gate *self, weir_status status) {
  self->status = status;
  gate_open(self);
}

void gate_stream(gate *self, weir_stream stream) {
  gate_init(self);
  OK(weir_stream_call(stream, gate_host_fn, self));
  gate_await(self);
}

void gate_callbacks(gate *self, weir_stream stream) {
  gate_init(self);
  OK(weir_stream_notify(stream, gate_callback, self));
  gate_await(self);
}

void witness_init(witness *self) {
  *self = (witness){.status = WEIR_OK};
  sem_init(&self->ran, 0, 0);
}

weir_status witness_host_fn(void *self) {
  witness_callback(WEIR_OK, self);
  return WEIR_OK;
}

void witness_callback(weir_status status, void *self) {
  /* Relaxed, so that a race detector sees only the order that Weir provides. */
  static atomic_uint_fast64_t turns;
  witness *notes = self;
  notes->turn = atomic_fetch_add_explicit(&turns, 1, memory_order_relaxed) + 1;
  notes->thread = pthread_self();
  notes->status = status;
  (void)snprintf(notes->message, sizeof notes->message, "%s", weir_last_error());
  notes->runs++;
  sem_post(&notes->ran);
}

void witness_await(witness *self) { semaphore_wait(&self->ran); }

void witness_call(witness *self, weir_stream stream) {
  witness_init(self);
  OK(weir_stream_call(stream, witness_host_fn, self));
}

void witness_notify(witness *self, weir_stream stream) {
  witness_init(self);
  OK(weir_stream_notify(stream, witness_callback, self));
}

void witness_event(witness *self, weir_event event) {
  witness_init(self);
  OK(weir_event_notify(event, witness_callback, self));
}

weir_buffer witness_wrap(witness *self, void *address, size_t size) {
  weir_buffer buffer;
  witness_init(self);
  OK(weir_buffer_wrap(target.device, WEIR_MEMORY_PINNED, address, size, witness_callback, self, &buffer));
  return buffer;
}

weir_status witness_status(const witness *self) {
  return self->status == WEIR_OK ? WEIR_OK : weir_fail(self->status, self->message);
}

weir_status do_nothing(void *unused) {
  (void)unused;
  return WEIR_OK;
}

void ignore_status(weir_status status, void *unused) {
  (void)status;
  (void)unused;
}

weir_status count_call(void *counter) {
  atomic_fetch_add((atomic_int *)counter, 1);
  return WEIR_OK;
}

void count_callback(weir_status status, void *counter) {
  (void)status;
  count_call(counter);
}

weir_status fail_with(void *cause) {
  const failure *planned = cause;
  return weir_fail(planned->status, planned->message);
}

void break_stream(weir_stream stream) {
  static failure broken = {BROKEN, BROKEN_MESSAGE};
  OK(weir_stream_call(stream, fail_with, &broken));
}

typedef struct visit {
  weir_host_fn fn;
  void *arg;
  witness outcome;
} visit;

static weir_status visit_host_fn(void *arg) {
  visit *self = arg;
  witness_callback(self->fn(self->arg), &self->outcome);
  return WEIR_OK;
}

static void visit_callback(weir_status status, void *arg) {
  (void)status;
  visit_host_fn(arg);
}

weir_status run_as_host_function(weir_stream stream, weir_host_fn fn, void *arg) {
  visit self = {.fn = fn, .arg = arg};
  witness_init(&self.outcome);
  OK(weir_stream_call(stream, visit_host_fn, &self));
  witness_await(&self.outcome);
  return witness_status(&self.outcome);
}

weir_status run_as_callback(weir_stream stream, weir_host_fn fn, void *arg) {
  visit self = {.fn = fn, .arg = arg};
  witness_init(&self.outcome);
  OK(weir_stream_notify(stream, visit_callback, &self));
  witness_await(&self.outcome);
  return witness_status(&self.outcome);
}

weir_status require_status(weir_status expected, weir_status seen, const char *what) {
  if (seen == expected) return WEIR_OK;
  char message[MESSAGE_ROOM];
  (void)snprintf(message, sizeof message, "expected %s from %s, saw %s (%.1000s)", weir_status_name(expected), what,
                 weir_status_name(seen), seen == WEIR_OK ? "no error" : weir_last_error());
  return weir_fail(WEIR_FAILED, message);
}
