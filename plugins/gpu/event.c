/* Records, queries and waits for driver events, and detaches them from a stream that is destroyed. */
#include "gpu/event.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

/* It lasts until it is closed and its last event has left. */
struct gpu_event_list {
  pthread_mutex_t lock;
  gpu_event ends; /* of the ring of events, which are in the order of their recording */
  bool closed;
  vendor_stream heir; /* has the proxies of the events that are pending when the list is closed */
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
  if (self->proxy) ATTEMPT(event_destroy, atomic_exchange(&self->proxy, NULL));
  unlock_or_free(list);
}

/* An event that completes when this one does, on a stream of Weir's own; or NULL. */
static vendor_event make_proxy(const gpu_event *self) {
  vendor_stream made = NULL;
  vendor_event proxy = NULL;
  if (!self->list->heir && ATTEMPT(stream_create, &made, VENDOR_STREAM_NON_BLOCKING, 0) == 0) self->list->heir = made;
  vendor_stream heir = self->list->heir;
  if (!heir || ATTEMPT(event_create, &proxy, VENDOR_EVENT_UNTIMED) != 0) return NULL;
  if (ATTEMPT(stream_wait, heir, self->handle, 0) == 0 && ATTEMPT(event_record, proxy, heir) == 0) return proxy;
  ATTEMPT(event_destroy, proxy);
  return NULL;
}

static void detach_from_stream(gpu_event *self) {
  if (gpu_event_query(self) == 0) {
    self->outcome = 0;
  } else {
    vendor_event proxy = make_proxy(self);
    self->proxy = proxy;
    if (!proxy) self->outcome = gpu_event_sync(self);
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
  leave(self);
  self->outcome = 0; /* it is complete or new, and stays so if the driver refuses */
  TRY(CALL(event_record, self->handle, stream));
  self->outcome = VENDOR_NOT_READY;
  join(self, list);
  return WEIR_OK;
}

weir_status gpu_event_destroy(gpu_event *self) {
  leave(self);
  return CALL(event_destroy, self->handle);
}

static bool is_detached(const gpu_event *self) { return self->proxy || self->outcome != VENDOR_NOT_READY; }

/* The event to ask the driver about; NULL if the outcome is known. */
static vendor_event begin_asking(gpu_event *self) {
  if (!VENDOR_EVENTS_NEED_THEIR_STREAM) return self->handle;
  if (is_detached(self)) return self->proxy;
  self->askers++;
  if (!is_detached(self)) return self->handle;
  self->askers--;
  return self->proxy;
}

static int end_asking(gpu_event *self, vendor_event asked, int code) {
  if (VENDOR_EVENTS_NEED_THEIR_STREAM && asked == self->handle) self->askers--;
  return code;
}

int gpu_event_query(gpu_event *self) {
  if (self->error) return self->error;
  vendor_event asked = begin_asking(self);
  return asked ? end_asking(self, asked, BESIDE_ANY_CAPTURE(ATTEMPT(event_query, asked))) : self->outcome;
}

int gpu_event_sync(gpu_event *self) {
  vendor_event asked = begin_asking(self);
  return asked ? end_asking(self, asked, BESIDE_ANY_CAPTURE(ATTEMPT(event_sync, asked))) : self->outcome;
}

int gpu_event_hold_back(gpu_event *self, vendor_stream stream) {
  vendor_event asked = begin_asking(self);
  return asked ? end_asking(self, asked, ATTEMPT(stream_wait, stream, asked, 0)) : 0;
}
