/* Waiting for a marker. Polling would see its end late, and take a core from a driver that runs on the CPU. */
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "opencl.h"

enum { SPIN_NS = 50000, SHORTEST_SLEEP_NS = 200000, LONGEST_SLEEP_NS = 10000000 };

/* False if the driver would not wait. */
static bool wait_in_driver(cl_event event) {
  cl_int code = driver.event_wait(1, &event);
  return code == CL_SUCCESS || code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

static weir_status wait_without_timeout(const opencl_command *self) {
  opencl_queue *queue = self->marker_of;
  /* Only after a failure is there more to wait for than the marker's own event. */
  for (bool waited = wait_in_driver(self->event); waited;) {
    pthread_mutex_lock(&queue->lock);
    cl_event pending = history_is_over(self) ? NULL : queue->probe ? queue->probe : queue->oldest->event;
    weir_status status = pending ? CALL(event_retain, pending) : WEIR_OK;
    pthread_mutex_unlock(&queue->lock);
    if (!pending || status != WEIR_OK) return status;
    waited = wait_in_driver(pending);
    (void)driver.event_release(pending);
  }
  return WEIR_UNSUPPORTED;
}

/* OpenCL has no wait with a timeout, so a thread sleeps on a counter that the event's callback raises. A callback may
 * come after its marker is gone, or never, so the counters are static, and markers share them. */
static _Atomic uint32_t *counter_of(const opencl_command *marker) {
  static _Atomic uint32_t counters[251];
  return &counters[(uintptr_t)marker % COUNT_OF(counters)];
}

static void CL_CALLBACK wake_sleepers(cl_event event, cl_int state, void *counter) {
  (void)event, (void)state;
  atomic_fetch_add((_Atomic uint32_t *)counter, 1);
  syscall(SYS_futex, counter, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static bool is_over(const opencl_command *marker) {
  pthread_mutex_lock(&marker->marker_of->lock);
  bool over = history_is_over(marker);
  pthread_mutex_unlock(&marker->marker_of->lock);
  return over;
}

/* A sleep and a callback would take longer than short work does. */
static bool ends_soon(const opencl_command *marker, uint64_t timeout_ns) {
  if (marker->awaited_since || timeout_ns < SPIN_NS || host->cpu_count() < 2) return false;
  for (uint64_t start = driver_clock(); driver_clock() - start < SPIN_NS; sched_yield()) {
    if (is_over(marker)) return true;
  }
  return false;
}

weir_status opencl_marker_wait_for(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  (void)device;
  opencl_command *self = marker;
  if (timeout_ns == WEIR_FOREVER) return wait_without_timeout(self);
  if (ends_soon(self, timeout_ns)) return WEIR_OK;
  _Atomic uint32_t *counter = counter_of(self);
  uint32_t before = *counter;
  uint64_t now = driver_clock();
  uint64_t since = 0;
  if (atomic_compare_exchange_strong(&self->awaited_since, &since, now)) {
    TRY(CALL(event_callback, self->event, CL_COMPLETE, wake_sleepers, (void *)counter));
  }
  if (is_over(self)) return WEIR_OK;
  /* Some drivers call back late, and PoCL 3.1 not at all after a failure. So the thread also wakes by
   * itself, after a quarter of the time that it has waited so far. */
  uint64_t sleep = SHORTEST_SLEEP_NS + (since && now > since ? (now - since) / 4 : 0);
  if (sleep > LONGEST_SLEEP_NS) sleep = LONGEST_SLEEP_NS;
  struct timespec duration = {.tv_nsec = (long)(sleep < timeout_ns ? sleep : timeout_ns)};
  syscall(SYS_futex, counter, FUTEX_WAIT_PRIVATE, before, &duration, NULL, 0);
  if (is_over(self)) return WEIR_OK;
  /* A callback may come just before its event shows as complete, and no other follows. */
  return *counter == before ? WEIR_NOT_READY : WEIR_UNSUPPORTED;
}
