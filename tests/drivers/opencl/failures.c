/* Commands that are accepted and then fail or stand still, and the commands that fail with them. */
#include <stdlib.h>
#include <string.h>

#include "layer.h"

enum { MOST_PAUSED = 4 };

static const char *doomed_call, *paused_call;
static cl_int doomed_code;
static cl_event pauses[MOST_PAUSED];
static int pause_count;

/* Tests make few commands fail, so these are kept until the process ends. */
static struct doom {
  cl_event cause; /* the driver's event of the command that is to fail */
  cl_int code;
  struct doom *next;
} * dooms;

void standin_fail_command(const char *exported_name, int code) {
  lock();
  doomed_call = exported_name;
  doomed_code = code;
  unlock();
}

void standin_pause_command(const char *exported_name) {
  lock();
  paused_call = exported_name;
  unlock();
}

void standin_resume(void) {
  lock();
  if (!pause_count) fatal("no command is paused");
  cl_event pause = pauses[--pause_count];
  unlock();
  real.clSetUserEventStatus(pause, CL_COMPLETE);
  real.clReleaseEvent(pause);
}

/* True once, in the call that `*chosen` names. */
static bool is_chosen(const char **chosen) {
  if (!*chosen || strcmp(*chosen, current_call()) != 0) return false;
  *chosen = NULL;
  return true;
}

void pause_if_chosen(const object *queue) {
  if (!is_chosen(&paused_call)) return;
  if (pause_count == MOST_PAUSED) fatal("too many commands are paused");
  cl_event *pause = &pauses[pause_count++];
  *pause = real.clCreateUserEvent(queue->context->native, NULL);
  real.clEnqueueBarrierWithWaitList(queue->native, 1, pause, NULL);
}

static bool has_struck(const struct doom *doom) {
  cl_int status = CL_QUEUED;
  if (doom) real.clGetEventInfo(doom->cause, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
  return status <= CL_COMPLETE;
}

cl_int failure_of_event(const object *event) {
  const struct doom *doom = event->event.doom;
  if (!has_struck(doom)) return CL_SUCCESS;
  return doom->cause == event->native ? doom->code : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

const struct doom *doom_of(const command *added) {
  object *queue = added->queue;
  if (has_struck(queue->queue.doom)) queue->queue.doom = NULL;
  if (added->awaited_doom) queue->queue.doom = added->awaited_doom;
  if (is_chosen(&doomed_call)) {
    struct doom *doom = resize(NULL, sizeof *doom);
    *doom = (struct doom){added->done, doomed_code, dooms};
    real.clRetainEvent(added->done);
    queue->queue.doom = dooms = doom;
  }
  return queue->queue.doom;
}
