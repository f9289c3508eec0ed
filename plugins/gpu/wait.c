/* Waiting as the driver's own sync does. That spins, unless the program has set the device to yield or to sleep. */
#include <sched.h>

#include "gpu/gpu.h"

enum {
  QUERY_INTERVAL_NS = 1000, /* leaves the driver's locks free for the threads that are queueing work */
  SHORT_WAIT_NS = 10000,    /* ends sooner than a thread could sleep and wake */
  LONGEST_SPIN_NS = 1000000 /* after which the core looks whether the process is exiting */
};

unsigned gpu_read_schedule(gpu_device *self) {
  unsigned flags = 0;
  if (driver.schedule && ATTEMPT(schedule, &flags) != 0) flags = 0;
  bool sleeps = flags & VENDOR_SCHEDULE_SLEEP;
  if (self->waits_sleep != sleeps) self->waits_sleep = sleeps;
  return flags;
}

/* Gives the code of the last query. */
static int spin(gpu_event *event, uint64_t duration, bool yields) {
  int code = gpu_event_query(event);
  if (code != VENDOR_NOT_READY) return code;
  for (uint64_t start = driver_clock(), now = start; code == VENDOR_NOT_READY && now - start < duration;) {
    for (uint64_t next = driver_clock() + QUERY_INTERVAL_NS; (now = driver_clock()) < next;) {
      if (yields) sched_yield();
    }
    code = gpu_event_query(event);
  }
  return code;
}

static weir_status conclude(gpu_event *event, int code) {
  if (code == VENDOR_NOT_READY) return WEIR_NOT_READY;
  if (code) event->error = code;
  return WEIR_OK;
}

static weir_status wait_as_scheduled(gpu_device *self, gpu_event *event, uint64_t timeout_ns) {
  unsigned schedule = gpu_read_schedule(self);
  if (schedule & VENDOR_SCHEDULE_SLEEP) {
    if (!event->sleeps || timeout_ns != WEIR_FOREVER) return WEIR_UNSUPPORTED;
    return conclude(event, gpu_event_sync(event));
  }
  uint64_t duration = timeout_ns < LONGEST_SPIN_NS ? timeout_ns : LONGEST_SPIN_NS;
  return conclude(event, spin(event, duration, schedule & VENDOR_SCHEDULE_YIELD));
}

weir_status gpu_marker_wait_for(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  int code = spin(marker, timeout_ns < SHORT_WAIT_NS ? timeout_ns : SHORT_WAIT_NS, false);
  if (code != VENDOR_NOT_READY || timeout_ns <= SHORT_WAIT_NS) return conclude(marker, code);
  RETURN_ON_DEVICE(device, wait_as_scheduled(gpu_of(device), marker,
                                             timeout_ns == WEIR_FOREVER ? timeout_ns : timeout_ns - SHORT_WAIT_NS));
}

weir_status gpu_finish_event(gpu_device *self, vendor_event event) {
  gpu_event pending = {.handle = event, .outcome = VENDOR_NOT_READY};
  unsigned schedule = gpu_read_schedule(self);
  if (schedule & VENDOR_SCHEDULE_SLEEP) return CALL(event_sync, event);
  return driver_check(spin(&pending, WEIR_FOREVER, schedule & VENDOR_SCHEDULE_YIELD), event_query_symbol);
}
