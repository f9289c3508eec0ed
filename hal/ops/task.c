/* Host functions and tasks (C1, C5). */
#include <string.h>
#include <weir/task.h>

#include "base/sized.h"
#include "device/driver.h"
#include "ops/callback.h"
#include "sched/host_code.h"
#include "submit/argument.h"
#include "submit/guard.h"
#include "submit/observation.h"
#include "submit/submit.h"

typedef struct call_command {
  command header;
  weir_host_fn fn;
  void *arg;
} call_command;

COLD static weir_status run_call_guarded(call_command *self, worker *runner) {
  host_code_enter(runner);
  weir_status status = self->fn(self->arg);
  host_code_leave(runner);
  return status == WEIR_OK ? WEIR_OK : error_adopt(status);
}

static weir_status run_call(queue *owner, command *header, worker *runner) {
  (void)owner;
  call_command *self = (call_command *)header;
  if (!host_code_is_admitted(runner)) return run_call_guarded(self, runner);
  weir_status status = self->fn(self->arg);
  return LIKELY(status == WEIR_OK) ? WEIR_OK : error_adopt(status);
}

static const command_type call_type = {
    .name = "host function", .run = run_call, .runs_host_code = true, .size = sizeof(call_command)};

COLD static void note_call(stream *on) {
  if (observers.trace || note_origin().line) note_operation(on, (observed_operation){.kind = call_type.name});
}

HOT_INLINE weir_status call(weir_stream handle, weir_host_fn fn, void *arg) {
  stream *self = NULL;
  if (UNLIKELY(!fn)) return error_null("fn");
  host_code_announce();
  TRY(enqueue_begin(handle, &self));
  call_command *queued = queue_reserve(&self->work, sizeof *queued);
  if (UNLIKELY(!queued)) return enqueue_no_memory(self);
  queued->fn = fn;
  queued->arg = arg;
  enqueue_unsure(self);
  if (observing()) note_call(self);
  return enqueue_commit(self, &call_type, sizeof *queued);
}

weir_status weir_stream_call(weir_stream stream, weir_host_fn fn, void *arg) { return API(call(stream, fn, arg)); }

typedef struct task_command {
  sized_command header;
  union {
    weir_host_fn host_fn;
    weir_native_fn native_fn;
  };
  void *arg;
  char name[];
} task_command;

static weir_status task_outcome(const task_command *self, weir_status status) {
  if (LIKELY(status == WEIR_OK)) return WEIR_OK;
  char buffer[MESSAGE_SIZE / 2];
  text name = text_in(buffer, sizeof buffer);
  text_add_quoted(&name, self->name);
  return self->name[0] ? error_prefix(error_adopt(status), "%s", buffer) : error_adopt(status);
}

static weir_status run_task(queue *owner, command *header, worker *runner) {
  (void)owner;
  task_command *self = (task_command *)header;
  bool guarded = host_code_begin(runner);
  weir_status status = self->host_fn(self->arg);
  if (guarded) host_code_leave(runner);
  return task_outcome(self, status);
}

static const command_type task_type = {.name = "task", .run = run_task, .runs_host_code = true};

static weir_status call_task(queue *owner, command *header, int64_t *out_stray_offset) {
  (void)out_stray_offset;
  return run_task(owner, header, worker_of_thread());
}

static weir_status run_guarded_task(queue *owner, command *header, worker *runner) {
  return guard_run(owner, header, runner,
                   &(guarded_work){task_type.name, ((task_command *)header)->name, call_task, 0});
}

static const command_type guarded_task_type = {.name = "task", .run = run_guarded_task, .runs_host_code = true};

static const command_type native_task_type;

/* Always on a worker, so that the program's code runs with no lock held and cannot block the caller. */
static weir_status submit_native_task(queue *owner, command *header, worker *runner) {
  task_command *self = (task_command *)header;
  native_queue *native = native_of_queue(owner);
  device *current = native->device;
  uint64_t previous = 0;
  if (!runner) return WEIR_NOT_READY;
  native_mark(native);
  TRY(native_begin_work(native, native_task_type.name));
  if (current->driver->device_push) TRY(DRIVER(current, device_push, &previous));
  store_relaxed(&owner->running, &native_task_type);
  error_forget(runner->error);
  bool guarded = host_code_begin(runner);
  weir_status status = task_outcome(self, self->native_fn(native->exported, self->arg));
  if (guarded) host_code_leave(runner);
  if (worker_halted(runner)) return status;
  store_relaxed(&owner->running, NULL);
  if (current->driver->device_pop) DRIVER_RELEASE(current, device_pop, previous);
  return status;
}

static const command_type native_task_type = {
    .name = "native task", .submit = submit_native_task, .runs_host_code = true};

static weir_status check_native_task(const device *owner) {
  TRY(device_require(owner, WEIR_CAP_NATIVE_QUEUES, "native queues"));
  if (!(owner->driver->flags & WEIR_PLUGIN_ONE_THREAD)) return WEIR_OK;
  return device_error(owner, error_set(WEIR_UNSUPPORTED, "its driver may be called from one thread only"));
}

static weir_status read_task(const weir_task *given, weir_task *out_task, size_t *out_name_length) {
  TRY(sized_read("task", given, out_task, sizeof *out_task));
  if (!out_task->host_fn == !out_task->native_fn) {
    return error_set(WEIR_INVALID_ARGUMENT, "a task needs exactly one of host_fn and native_fn");
  }
  TRY(check_name(out_task->name, out_name_length));
  return arguments_check(out_task->buffers, out_task->buffer_count, NULL);
}

static weir_status submit(weir_stream handle, const weir_task *given, const void *site) {
  weir_task task;
  size_t name_length = 0;
  stream *self = NULL;
  use *uses[WEIR_MAX_ARGS];
  TRY(read_task(given, &task, &name_length));
  host_code_announce();
  TRY(enqueue_begin(handle, &self));
  weir_status status = task.native_fn ? check_native_task(self->device) : WEIR_OK;
  if (status == WEIR_OK) status = arguments_use(self, task.buffers, task.buffer_count, uses);
  if (status != WEIR_OK) return stream_unlock(self, status);

  size_t size = round_up(sizeof(task_command) + name_length + 1, sizeof(command));
  bool observed = observing();
  if (UNLIKELY(observed)) size += guard_room(task.buffer_count);
  task_command *queued = queue_reserve(&self->work, size);
  queue *callbacks = queued && task.cleanup ? callback_write(self, enqueue_count(self), task.cleanup, task.arg) : NULL;
  if (!queued || (task.cleanup && !callbacks)) return enqueue_no_memory(self);
  queued->header.size = size;
  if (task.host_fn) queued->host_fn = task.host_fn;
  if (task.native_fn) queued->native_fn = task.native_fn;
  queued->arg = task.arg;
  memcpy(queued->name, name_length ? task.name : "", name_length + 1);
  enqueue_unsure(self);
  arguments_mark(self, task.buffers, task.buffer_count, uses);
  const command_type *type = task.host_fn ? &task_type : &native_task_type;
  if (UNLIKELY(observed)) {
    note_arguments(self, (observed_operation){.kind = "task", .name = task.name, .site = site}, task.buffers,
                   task.buffer_count, uses);
    guard_write(&queued->header, site, task.buffers, task.buffer_count, uses, true);
    if (observers.check && task.host_fn) type = &guarded_task_type;
  }

  job *woken = callbacks ? queue_commit(callbacks, &callback_type, callback_type.size) : NULL;
  self->room -= callbacks != NULL;
  status = enqueue_commit_work(self, type, size, callbacks != NULL);
  if (woken) pool_submit(woken);
  return status;
}

weir_status weir_stream_submit(weir_stream stream, const weir_task *task) {
  return API(submit(stream, task, CALL_SITE));
}
