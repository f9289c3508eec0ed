#include "gpu/event.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* It lasts until it is closed and its last event has left. */
struct gpu_event_list {
  pthread_mutex_t lock;
  gpu_event ends; /* of the ring of events, which are in the order of their recording */
  bool closed;
  vendor_stream heir; /* takes over the events that are pending when the list is closed */
};

weir_status gpu_event_list_create(gpu_event_list **out_list) {
  *out_list = NULL;
  if (!VENDOR_EVENTS_NEED_THEIR_STREAM) return WEIR_OK;
  gpu_event_list *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no host memory for a queue");
  pthread_mutex_init(&self->lock, NULL);
  self->ends.earlier = self->ends.later = &self->ends;
  *out_list = self;
  return WEIR_OK;
}

static void unlock_or_free(gpu_event_list *list) {
  bool unused = list->closed && list->ends.later == &list->ends;
  pthread_mutex_unlock(&list->lock);
  if (!unused) return;
  if (list->heir) ATTEMPT(stream_destroy, list->heir);
  pthread_mutex_destroy(&list->lock);
  free(list);
}

static void join(gpu_event *self, gpu_event_list *list) {
  pthread_mutex_lock(&list->lock);
  self->list = list;
  self->earlier = list->ends.earlier;
  self->later = &list->ends;
  self->earlier->later = self->later->earlier = self;
  pthread_mutex_unlock(&list->lock);
}

static void leave(gpu_event *self) {
  gpu_event_list *list = self->list;
  if (!list) return;
  pthread_mutex_lock(&list->lock);
  self->earlier->later = self->later;
  self->later->earlier = self->earlier;
  self->list = NULL;
  unlock_or_free(list);
}

/* Records the event again on a stream of Weir's own, behind a wait for what it stood for. */
static bool pass_to_heir(gpu_event *self) {
  vendor_stream made = NULL;
  if (!self->list->heir && ATTEMPT(stream_create, &made, VENDOR_STREAM_NON_BLOCKING, 0) == 0) self->list->heir = made;
  vendor_stream heir = self->list->heir;
  return heir && ATTEMPT(stream_wait, heir, self->handle, 0) == 0 && ATTEMPT(event_record, self->handle, heir) == 0;
}

static void detach_from_stream(gpu_event *self) {
  int code = gpu_event_query(self);
  if (code == 0) {
    self->outcome = code;
  } else if (!pass_to_heir(self)) {
    self->outcome = gpu_event_sync(self);
  }
  while (self->askers) sched_yield(); /* one that came earlier may have the old stream in hand */
}

void gpu_event_list_close(gpu_event_list *list) {
  if (!list) return;
  pthread_mutex_lock(&list->lock);
  for (gpu_event *each = list->ends.later; each != &list->ends; each = each->later) detach_from_stream(each);
  list->closed = true;
  unlock_or_free(list);
}

weir_status gpu_event_record(gpu_event *self, vendor_stream stream, gpu_event_list *list) {
  if (self->error) self->error = 0;
  if (!VENDOR_EVENTS_NEED_THEIR_STREAM) return CALL(event_record, self->handle, stream);
  self->outcome = 0; /* it is complete or new, and stays so if the driver refuses */
  leave(self);
  TRY(CALL(event_record, self->handle, stream));
  self->outcome = VENDOR_NOT_READY;
  join(self, list);
  return WEIR_OK;
}

weir_status gpu_event_destroy(gpu_event *self) {
  leave(self);
  return CALL(event_destroy, self->handle);
}

/* False if the driver must not be asked, since the outcome is known. */
static bool begin_asking(gpu_event *self) {
  if (!VENDOR_EVENTS_NEED_THEIR_STREAM) return true;
  self->askers++;
  if (self->outcome == VENDOR_NOT_READY) return true;
  self->askers--;
  return false;
}

static int end_asking(gpu_event *self, int code) {
  if (VENDOR_EVENTS_NEED_THEIR_STREAM) self->askers--;
  return code;
}

int gpu_event_query(gpu_event *self) {
  if (self->error) return self->error;
  return begin_asking(self) ? end_asking(self, BESIDE_ANY_CAPTURE(ATTEMPT(event_query, self->handle))) : self->outcome;
}

int gpu_event_sync(gpu_event *self) {
  return begin_asking(self) ? end_asking(self, BESIDE_ANY_CAPTURE(ATTEMPT(event_sync, self->handle))) : self->outcome;
}

int gpu_event_hold_back(gpu_event *self, vendor_stream stream) {
  return begin_asking(self) ? end_asking(self, ATTEMPT(stream_wait, stream, self->handle, 0)) : 0;
}
