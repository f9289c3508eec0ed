/* Host functions in streams. Those of a lost device are never called. */
#include "drivers/engine/work.h"

typedef struct callback {
  work base;
  host_call call;
} callback;

_Thread_local bool in_host_call;

/* HIP runs them all on one thread and CUDA may, so one that blocks holds up those of every other stream. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static bool run_callback(work *command) {
  const callback *self = (callback *)command;
  pthread_mutex_lock(&turn);
  in_host_call = true;
  self->call.invoke(&self->call);
  in_host_call = false;
  pthread_mutex_unlock(&turn);
  return true;
}

int host_call_submit(stream *on, host_call call) {
  TRY(device_status(on->base.device));
  if (!call.function) return INVALID_VALUE;
  callback *self = work_new(sizeof *self, run_callback);
  self->call = call;
  stream_submit(on, &self->base, NULL);
  return SUCCESS;
}
