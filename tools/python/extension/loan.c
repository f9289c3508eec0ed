/* Keeps Python's objects alive while queued work needs them.
 *
 * A stream's callback would not do: a capture refuses one, it waits behind the program's own callbacks, and it counts
 * as having seen a failure (F5). So each loan has an empty wrapped buffer as a token. The work is declared to use that,
 * and Weir says when the use has passed, or the graph that recorded it is gone. */
#include <stdatomic.h>

#include "native.h"

static uint64_t serials;
static _Atomic(loan *) returned;

loan *loan_new(PyObject *object, int flags) {
  loan *self = calloc(1, sizeof *self);
  if (!self) return (loan *)PyErr_NoMemory();
  if (flags != -1 && PyObject_GetBuffer(object, &self->view, flags) < 0) {
    free(self);
    return NULL;
  }
  self->object = Py_XNewRef(object);
  return self;
}

static void unlist(loan *self) {
  if (!self->stream) return;
  *(self->older ? &self->older->newer : &self->stream->loans.oldest) = self->newer;
  *(self->newer ? &self->newer->older : &self->stream->loans.newest) = self->older;
  self->stream = NULL;
}

/* Letting go can run any Python code, during which another thread may free the loan. So it works from a copy. */
static void let_go(loan *self) {
  unlist(self);
  loan was = *self;
  self->view.obj = self->object = NULL;
  self->packed = NULL;
  free(was.packed);
  PyBuffer_Release(&was.view);
  Py_XDECREF(was.object);
}

void loan_free(loan *self) {
  let_go(self);
  free(self);
}

static void free_returned(void *unused) {
  (void)unused;
  for (loan *each = atomic_exchange(&returned, NULL), *next = NULL; each; each = next) {
    next = each->next_returned;
    loan_free(each);
  }
}

/* Only the first to find the list empty waits for the GIL, and it then frees all that have come since. */
void loan_return(weir_status status, void *self) {
  (void)status;
  loan *first = atomic_load(&returned);
  do ((loan *)self)->next_returned = first;
  while (!atomic_compare_exchange_weak(&returned, &first, self));
  if (!first) run_in_python(free_returned, NULL);
}

void loans_after_fork(void) { atomic_store(&returned, NULL); }

bool loan_begin(loan *self, handle *stream) {
  weir_stream on = {stream->id};
  weir_stream_info info = {.size = sizeof info};
  weir_status status = QUICK(weir_stream_get_info(on, &info));
  self->recorded = info.capturing;
  if (status == WEIR_OK)
    status = QUICK(weir_buffer_wrap(info.device, WEIR_MEMORY_PINNED, NULL, 0, loan_return, self, &self->token));
  if (status == WEIR_OK) status = QUICK(weir_buffer_use_until_release(self->token, on));
  if (status == WEIR_OK) return true;
  raise_status(status);
  if (self->token.id) {
    (void)QUICK(weir_buffer_release(self->token));
  } else {
    loan_free(self);
  }
  return false;
}

static void list_last(loan *self, handle *stream) {
  self->stream = stream;
  self->serial = ++serials;
  self->older = stream->loans.newest;
  *(self->older ? &self->older->newer : &stream->loans.oldest) = self;
  stream->loans.newest = self;
}

/* A call that fails may still have queued its work (X5), or a part of it, so the loan goes on in any case. */
PyObject *loan_end(loan *self, handle *stream, weir_status queued) {
  PyObject *result = none_or_raise(queued);
  if (!self->recorded) list_last(self, stream);
  (void)QUICK(weir_buffer_release(self->token));
  return result;
}

uint64_t loans_so_far(void) { return serials; }

void loans_settle(handle *stream, uint64_t so_far) {
  while (stream->loans.oldest && stream->loans.oldest->serial <= so_far) let_go(stream->loans.oldest);
}

void loans_forget(handle *stream) {
  while (stream->loans.oldest) unlist(stream->loans.oldest);
}
