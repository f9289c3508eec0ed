/* An event of the driver that may outlive the stream that it was recorded on (P6).
 *
 * Some HIP runtimes read that stream whenever they are asked about the event, even after it was destroyed. So there
 * each stream has a list of its events, and when Weir is done with the stream, they stop depending on it. */
#ifndef GPU_EVENT_H
#define GPU_EVENT_H

#include <stdatomic.h>

#include "vendor.h"

typedef struct gpu_event_list gpu_event_list;

typedef struct gpu_event {
  vendor_event handle;
  bool sleeps;       /* it was made with VENDOR_EVENT_SLEEPS */
  _Atomic int error; /* that a wait met, which has nobody to report to: every later query gives it */

  /* Only where the vendor's events need their stream. */
  gpu_event_list *list;
  struct gpu_event *earlier, *later;
  _Atomic int outcome;         /* VENDOR_NOT_READY, or the code of its last query if it ended before its stream did */
  _Atomic(vendor_event) proxy; /* answers for it if its stream ended first; `handle` still has its time */
  _Atomic unsigned askers;     /* threads that are in the driver with `handle` */
} gpu_event;

/* Gives NULL where no list is needed. */
weir_status gpu_event_list_create(gpu_event_list **out_list);

/* ---- With the device current ---- */

/* After this, the list's stream may be destroyed, though its work may still be pending. */
void gpu_event_list_close(gpu_event_list *list);

weir_status gpu_event_record(gpu_event *self, vendor_stream stream, gpu_event_list *list);
weir_status gpu_event_destroy(gpu_event *self);

/* These give the driver's code. The first needs no device to be current. */
int gpu_event_query(gpu_event *self);
int gpu_event_sync(gpu_event *self);
int gpu_event_hold_back(gpu_event *self, vendor_stream stream);

#endif
