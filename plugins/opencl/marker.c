/* A marker is a marker command in its queue's history. */
#include <string.h>

#include "opencl.h"

weir_status opencl_marker_record(weir_plugin_device *device, void *queue, uint64_t flags, void **marker) {
  (void)flags;
  opencl_queue *self = queue;
  opencl_command *made = NULL;
  cl_event event = NULL;
  weir_status status = opencl_accepted(self, driver.marker(self->native, 0, NULL, &event), marker_symbol);
  if (status == WEIR_OK) status = history_add(self, event, marker_symbol, &made);
  if (status != WEIR_OK) {
    (void)driver.finish(self->native); /* nothing else could tell when the work has stopped */
    return status;
  }
  if (*marker) (void)opencl_marker_destroy(device, *marker);
  *marker = made;
  return WEIR_OK;
}

weir_status opencl_marker_destroy(weir_plugin_device *device, void *marker) {
  (void)device;
  opencl_command *self = marker;
  history_release(self->marker_of, self);
  return WEIR_OK;
}

static weir_status report(opencl_failure failure) {
  /* Among the codes of calls this is CL_DEVICE_NOT_FOUND, but PoCL ends a command with it whatever went wrong. */
  enum { CL_FAILED = -1 };
  weir_status status = failure.lost                                        ? WEIR_DEVICE_LOST
                       : opencl_status(failure.code) == WEIR_OUT_OF_MEMORY ? WEIR_OUT_OF_MEMORY
                                                                           : WEIR_FAILED;
  /* A wait that fails with one of these has only followed the work that it waited for. */
  bool followed = failure.code == CL_FAILED || failure.code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  if (status == WEIR_FAILED && followed && strcmp(failure.call, barrier_symbol) == 0) status = WEIR_CANCELLED;
  const char *name = failure.accepted && failure.code == CL_FAILED ? "CL_FAILED" : opencl_code_name(failure.code);
  if (!failure.accepted) return host->fail(status, "%s returned %s (%d)", failure.call, name, failure.code);
  return host->fail(status, "the command of %s ended with %s (%d)", failure.call, name, failure.code);
}

weir_status opencl_marker_query(weir_plugin_device *device, void *marker) {
  (void)device;
  const opencl_command *self = marker;
  pthread_mutex_lock(&self->marker_of->lock);
  bool over = history_is_over(self);
  pthread_mutex_unlock(&self->marker_of->lock);
  return !over ? WEIR_NOT_READY : self->failure.code ? report(self->failure) : WEIR_OK;
}

static weir_status ask_state(const opencl_command *command, cl_int *out_state) {
  return CALL(event_info, command->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof *out_state, out_state, NULL);
}

/* With the lock of the marker's queue. A marker that ended out of turn does not stand for the commands before it. */
static weir_status wait_for_stragglers(const opencl_queue *waiter, const opencl_command *marker) {
  if (history_is_over(marker)) return WEIR_OK;
  for (const opencl_command *each = marker->marker_of->oldest; each != marker; each = each->next) {
    cl_int state = CL_COMPLETE;
    TRY(ask_state(each, &state));
    if (state > CL_COMPLETE) TRY(CALL(barrier, waiter->native, 1, &each->event, NULL));
  }
  return WEIR_OK;
}

/* An event that has failed is never waited for, since a driver would then drop the later work, or hang. */
weir_status opencl_queue_wait(weir_plugin_device *device, void *queue, weir_plugin_device *owner, void *marker) {
  (void)owner;
  if (!opencl_of(device)->has_safe_waits) return WEIR_UNSUPPORTED;
  opencl_queue *self = queue;
  const opencl_command *awaited = marker;
  cl_int state = CL_COMPLETE;
  TRY(ask_state(awaited, &state));
  if (state >= CL_COMPLETE) TRY(ENQUEUE(self, barrier, 1, &awaited->event));
  if (state > CL_COMPLETE) return WEIR_OK;
  pthread_mutex_lock(&awaited->marker_of->lock);
  weir_status status = wait_for_stragglers(self, awaited);
  pthread_mutex_unlock(&awaited->marker_of->lock);
  return status;
}

weir_status opencl_marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  (void)device;
  const opencl_command *first = start;
  const opencl_command *last = end;
  cl_ulong from = 0;
  cl_ulong to = 0;
  TRY(CALL(event_time, first->event, CL_PROFILING_COMMAND_END, sizeof from, &from, NULL));
  TRY(CALL(event_time, last->event, CL_PROFILING_COMMAND_END, sizeof to, &to, NULL));
  *out_ns = (int64_t)(to - from);
  return WEIR_OK;
}
