/* Checking, queueing and running a kernel launch. */
#include <inttypes.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/sized.h"
#include "device/driver.h"
#include "device/side_queue.h"
#include "ops/signature.h"
#include "resource/module.h"
#include "submit/argument.h"
#include "submit/guard.h"
#include "submit/observation.h"
#include "submit/straight.h"
#include "submit/submit.h"

typedef struct queued_arg {
  const allocation *memory; /* NULL for a value, whose offset is from the start of the command, and if absent */
  size_t offset, length;
} queued_arg;

typedef struct launch_command {
  sized_command header;
  const kernel *kernel;
  weir_grid grid;
  size_t arg_count;
  queued_arg args[]; /* and then the values */
} launch_command;

_Static_assert(sizeof(launch_command) + WEIR_MAX_ARGS * (sizeof(queued_arg) + sizeof(uint64_t)) + WEIR_MAX_VALUE_BYTES +
                       (WEIR_MAX_ARGS + 1) * (size_t)GUARD_ROOM_EACH <=
                   LARGEST_COMMAND,
               "the largest launch fits in a block");

HOT_INLINE weir_plugin_arg buffer_arg(const allocation *memory, size_t offset, size_t length) {
  return (weir_plugin_arg){.length = length,
                           .place = memory->segment.size ? place_plus(memory->place, offset) : (weir_place){0}};
}

HOT_INLINE weir_status call_driver(device *owner, void *native, const kernel *launched, const weir_grid *grid,
                                   const weir_plugin_arg *args, size_t count) {
  weir_plugin_launch launch = {sizeof launch, launched->native, grid, args, count, NULL};
  weir_status status = DRIVER(owner, launch, native, &launch);
  return LIKELY(status == WEIR_OK) ? WEIR_OK : error_prefix(status, "kernel %.256s", launched->name);
}

HOT_INLINE void read_args(const launch_command *self, weir_plugin_arg *out_args) {
  for (size_t i = 0; i < self->arg_count; i++) {
    const queued_arg *arg = &self->args[i];
    out_args[i] = arg->memory ? buffer_arg(arg->memory, arg->offset, arg->length)
                              : (weir_plugin_arg){.value = arg->length ? (const char *)self + arg->offset : NULL,
                                                  .length = arg->length};
  }
}

HOT_INLINE weir_status launch_queued(device *owner, void *native, const launch_command *self) {
  weir_plugin_arg args[WEIR_MAX_ARGS];
  read_args(self, args);
  return call_driver(owner, native, self->kernel, &self->grid, args, self->arg_count);
}

HOT_INLINE void begin_kernel(worker *runner, const device *target) {
  float_mode_reset();
  /* The driver of another kind of device may spin while it waits. */
  store_relaxed(&runner->in_kernel, target->info.kind == WEIR_DEVICE_CPU);
}

HOT_INLINE void end_kernel(worker *runner) { store_relaxed(&runner->in_kernel, false); }

static weir_status run_launch(queue *owner, command *header, worker *runner) {
  device *target = stream_of_queue(owner)->device;
  begin_kernel(runner, target);
  weir_status status = launch_queued(target, NULL, (launch_command *)header);
  end_kernel(runner);
  return status;
}

static weir_status submit_launch(queue *owner, command *header, worker *runner) {
  (void)runner;
  native_queue *native = native_of_queue(owner);
  TRY(native_begin_work(native, "launch"));
  return launch_queued(native->device, native->handle, (launch_command *)header);
}

static const command_type launch_type = {.name = "launch", .run = run_launch, .submit = submit_launch};

/* ---- Under the checker ---- */

static weir_status launch_and_wait(queue *owner, command *header, int64_t *out_stray_offset) {
  const launch_command *self = (launch_command *)header;
  device *on = stream_of_queue(owner)->device;
  weir_plugin_arg args[WEIR_MAX_ARGS];
  read_args(self, args);
  weir_plugin_launch launch = {sizeof launch, self->kernel->native, &self->grid,
                               args,          self->arg_count,      out_stray_offset};
  worker *runner = worker_of_thread();
  begin_kernel(runner, on);
  weir_status status = device_is_queued(on) ? side_queue_launch(on, &launch) : DRIVER(on, launch, NULL, &launch);
  end_kernel(runner);
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "kernel %.256s", self->kernel->name);
}

static weir_status run_guarded(queue *owner, command *header, worker *runner) {
  const launch_command *self = (launch_command *)header;
  return guard_run(owner, header, runner,
                   &(guarded_work){launch_type.name, self->kernel->name, launch_and_wait, self->grid.shared_bytes});
}

/* With no `submit`, it holds a native queue back as a host function does. */
static const command_type guarded_launch_type = {.name = "launch", .run = run_guarded};

/* The program may add work of its own to an exposed stream, so the launch goes to that queue as it would unchecked. */
COLD static const command_type *note_launch(stream *on, launch_command *queued, const weir_arg *args, use *const *uses,
                                            const void *site) {
  size_t count = queued->arg_count;
  note_arguments(on, (observed_operation){.kind = "launch", .name = queued->kernel->name, .site = site}, args, count,
                 uses);
  if (!observers.check) return &launch_type;
  bool exposed = on->native && load_relaxed(&on->native->exposed);
  for (size_t i = 0; i < count; i++) {
    if (uses[i] && (exposed || buffer_of_use(uses[i])->wrapped)) observe_unguarded();
  }
  guard_write(&queued->header, site, args, count, uses, false);
  return exposed ? &launch_type : &guarded_launch_type;
}

/* ---- The call ---- */

static weir_status read_grid(const weir_grid *given, weir_grid *out_grid) {
  TRY(sized_read("grid", given, out_grid, sizeof *out_grid));
  /* Seldom written, since a narrow store would stall the wide copy into the command. */
#pragma GCC unroll 3
  for (int axis = 0; axis < 3; axis++) {
    if (LIKELY(out_grid->group_size[axis])) continue;
    /* An initialiser that stops short would otherwise run nothing, and say nothing. */
    if (axis == 2 && !out_grid->groups[2] && out_grid->groups[0])
      return error_set(WEIR_INVALID_ARGUMENT, "the grid leaves z unset; give each unused dimension 1 in `groups`");
    out_grid->group_size[axis] = 1;
  }
  return UNLIKELY(out_grid->flags) ? check_flags(out_grid->flags, 0) : WEIR_OK;
}

static weir_status check_limit(const char *what, uint64_t value, uint64_t limit) {
  if (LIKELY(value <= limit)) return WEIR_OK;
  return error_set(WEIR_LIMIT_EXCEEDED, "the grid's %s is %" PRIu64 ", and the device's limit is %" PRIu64, what, value,
                   limit);
}

COLD static weir_status explain_grid(const weir_grid *grid, const weir_device_info *limits) {
  static const char *const groups[] = {"groups[0]", "groups[1]", "groups[2]"};
  static const char *const sizes[] = {"group_size[0]", "group_size[1]", "group_size[2]"};
  uint64_t items = 1;
  for (int axis = 0; axis < 3; axis++) {
    TRY(check_limit(groups[axis], grid->groups[axis], limits->max_groups[axis]));
    TRY(check_limit(sizes[axis], grid->group_size[axis], limits->max_group_size[axis]));
    if (__builtin_mul_overflow(items, grid->group_size[axis], &items)) items = UINT64_MAX;
  }
  TRY(check_limit("number of items in a group", items, limits->max_group_items));
  return check_limit("shared_bytes", grid->shared_bytes, limits->max_shared_bytes);
}

HOT_INLINE weir_status check_grid(const weir_grid *grid, const weir_device_info *limits) {
  uint64_t items = (uint64_t)grid->group_size[0] * grid->group_size[1];
  bool beyond = __builtin_mul_overflow(items, grid->group_size[2], &items) | (items > limits->max_group_items) |
                (grid->shared_bytes > limits->max_shared_bytes);
#pragma GCC unroll 3
  for (int axis = 0; axis < 3; axis++)
    beyond |= (grid->groups[axis] > limits->max_groups[axis]) | (grid->group_size[axis] > limits->max_group_size[axis]);
  return UNLIKELY(beyond) ? explain_grid(grid, limits) : WEIR_OK;
}

/* With the stream's lock. The module's use keeps the kernel's slot from being reused, so the second look is final. */
static weir_status use_kernel(stream *on, weir_kernel handle, const kernel **out_kernel, use **out_use) {
  kernel *found = (kernel *)(void *)slot_peek(&kernel_table, handle.id);
  weir_status status =
      found ? use_get(stream_as_user(on), &module_table, load_relaxed(&found->module_id), out_use) : WEIR_STALE_HANDLE;
  if (status == WEIR_OUT_OF_MEMORY) return status;
  if (status != WEIR_OK || load_acquire(&found->slot.id) != handle.id) return slot_error(&kernel_table, handle.id);
  *out_kernel = found;
  if ((*out_use)->resource->device == on->device) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "kernel %.256s was loaded on another device than the stream's", found->name);
}

HOT_INLINE weir_status check_fit(const kernel *launched, const weir_grid *grid, const weir_arg *args, size_t count) {
  if (launched->signature) return signature_check(launched->signature, grid, args, count);
  for (size_t i = 0; i < count; i++) {
    if (!argument_is_absent(&args[i])) continue;
    return error_set(WEIR_INVALID_ARGUMENT, "argument %zu: it has no buffer and no value", i);
  }
  return WEIR_OK;
}

static weir_status check_reachable(const stream *on, use *const *uses, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const buffer *each = uses[i] ? buffer_of_use(uses[i]) : NULL;
    if (each && each->resource.device != on->device) {
      return error_set(WEIR_INVALID_ARGUMENT, "argument %zu is a buffer of another device than the stream's", i);
    }
    if (each && each->size && !each->memory->place.device) {
      return error_set(WEIR_UNSUPPORTED, "argument %zu is host memory, which the kernels of this device cannot reach",
                       i);
    }
  }
  return WEIR_OK;
}

static void write_args(launch_command *queued, const weir_arg *args, use *const *uses) {
  size_t value_offset = sizeof *queued + queued->arg_count * sizeof(queued_arg);
  for (size_t i = 0; i < queued->arg_count; i++) {
    if (uses[i]) {
      buffer *used = buffer_of_use(uses[i]);
      queued->args[i] = (queued_arg){used->memory, used->offset + args[i].offset, argument_length(&args[i], used)};
    } else {
      queued->args[i] = (queued_arg){NULL, value_offset, args[i].length};
      if (args[i].value) memcpy((char *)queued + value_offset, args[i].value, args[i].length);
      value_offset += round_up(args[i].length, sizeof(uint64_t));
    }
  }
}

/* Drops the stream's lock. Values are copied only to align them. */
HOT_INLINE weir_status launch_straight(stream *on, const kernel *launched, const weir_grid *grid, const weir_arg *args,
                                       size_t count, use *const *uses) {
  weir_plugin_arg passed[WEIR_MAX_ARGS];
  uint64_t aligned[WEIR_MAX_VALUE_BYTES / sizeof(uint64_t) + WEIR_MAX_ARGS];
  uint64_t *spare = aligned;
  for (size_t i = 0; i < count; i++) {
    if (uses[i]) {
      const buffer *used = buffer_of_use(uses[i]);
      passed[i] = buffer_arg(used->memory, used->offset + args[i].offset, argument_length(&args[i], used));
    } else if (argument_is_absent(&args[i])) {
      passed[i] = (weir_plugin_arg){0};
    } else {
      passed[i] = (weir_plugin_arg){.value = memcpy(spare, args[i].value, args[i].length), .length = args[i].length};
      spare += round_up(args[i].length, sizeof *spare) / sizeof *spare;
    }
  }
  return stream_went_straight(on, launch_type.name,
                              call_driver(on->device, on->native->handle, launched, grid, passed, count));
}

HOT_INLINE weir_status launch(weir_stream handle, weir_kernel kernel_handle, const weir_grid *given,
                              const weir_arg *args, size_t count, const void *site) {
  weir_grid grid;
  size_t value_room = 0;
  stream *on = NULL;
  const kernel *launched = NULL;
  use *module_use = NULL;
  use *uses[WEIR_MAX_ARGS];
  TRY(read_grid(given, &grid));
  if (count) TRY(arguments_check(args, count, &value_room));
  bool empty = !grid.groups[0] || !grid.groups[1] || !grid.groups[2];
  TRY(empty ? stream_lock(handle, &on) : enqueue_begin(handle, &on));
  weir_status status = use_kernel(on, kernel_handle, &launched, &module_use);
  if (status == WEIR_OK) status = check_grid(&grid, &on->device->info);
  if (status == WEIR_OK && count) status = arguments_use(on, args, count, uses);
  if (status == WEIR_OK) status = check_reachable(on, uses, count);
  if (status == WEIR_OK) status = check_fit(launched, &grid, args, count);
  if (status == WEIR_OK && launched->signature && launched->signature->has_restrict)
    status = signature_check_overlaps(launched->signature, args, uses);
  if (status != WEIR_OK || empty) return stream_unlock(on, status);

  size_t size = sizeof(launch_command) + count * sizeof(queued_arg) + value_room;
  bool straight = stream_goes_straight(on, launch_type.name);
  bool observed = !straight && observing();
  if (UNLIKELY(observed)) size += guard_room(count);
  launch_command *queued = straight ? NULL : queue_reserve(&on->work, size);
  if (!straight && !queued) return enqueue_no_memory(on);
  stream_mark_read(on, module_use, enqueue_count(on));
  if (count) arguments_mark(on, args, count, uses);
  if (straight) return launch_straight(on, launched, &grid, args, count, uses);
  queued->header.size = size;
  queued->kernel = launched;
  queued->grid = grid;
  queued->arg_count = count;
  write_args(queued, args, uses);
  if (UNLIKELY(observed)) return enqueue_commit(on, note_launch(on, queued, args, uses, site), size);
  return enqueue_commit(on, &launch_type, size);
}

weir_status weir_launch(weir_stream stream, weir_kernel kernel, const weir_grid *grid, const weir_arg *args,
                        size_t arg_count) {
  return API(launch(stream, kernel, grid, args, arg_count, CALL_SITE));
}
