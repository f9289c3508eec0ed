/* Checks copies, fills and launches against the device's limits, and does them at its speed. */
#include <stdlib.h>
#include <string.h>

#include "odd.h"

static uint64_t duration(const work *self) {
  const traits *is = &traits_of[self->device->index];
  uint64_t bandwidth = self->with_host && is->host_bandwidth ? is->host_bandwidth : is->bandwidth;
  return is->command_us * 1000 + (bandwidth ? (uint64_t)((double)self->size * 1e9 / (double)bandwidth) : 0);
}

weir_status work_run(work *self) {
  weir_plugin_launch launch = {sizeof launch, self->kernel, &self->grid, self->args, self->arg_count, NULL};
  weir_status status;
  pause_for(duration(self));
  if (self->kind == COPY) {
    status = cpu->copy(self->device, NULL, &self->dst, &self->src, self->size);
  } else if (self->kind == FILL) {
    status = cpu->fill(self->device, NULL, &self->dst, self->size, &self->pattern, self->pattern_size);
  } else {
    status = cpu->launch(self->device, NULL, &launch);
  }
  free(self);
  return status;
}

static work *new_work(work fields, size_t extra_bytes) {
  work *self = malloc(sizeof *self + extra_bytes);
  if (self) *self = fields;
  return self;
}

static weir_status start(void *queue, work *self) {
  if (!self) return services->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for more work");
  return queue ? queue_add_work(queue, self) : work_run(self);
}

/* A handle of the cpu plugin is the address. */
static weir_place addressed(weir_place place) {
  if (place.device) place.address = (char *)place.handle + place.offset;
  return place;
}

static bool reaches(const weir_plugin_device *device, const weir_place *place) {
  return !place->device || traits_of[place->device->index].island == traits_of[device->index].island;
}

weir_status odd_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                     size_t size) {
  enter(device);
  if (!reaches(device, dst) || !reaches(device, src))
    return services->fail(WEIR_INVALID_ARGUMENT, "device %u was given memory that it does not reach", device->index);
  work copy = {COPY, device, addressed(*dst), addressed(*src), size, .with_host = !dst->device || !src->device};
  return start(queue, new_work(copy, 0));
}

weir_status odd_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size, const void *pattern,
                     size_t pattern_size) {
  enter(device);
  work fill = {FILL, device, addressed(*dst), .size = size, .pattern_size = pattern_size};
  memcpy(&fill.pattern, pattern, pattern_size);
  return start(queue, new_work(fill, 0));
}

/* Returns the limit that the launch is past, or NULL. */
static const char *broken_limit(const traits *is, const weir_plugin_launch *launch) {
  uint64_t items = 1, value_bytes = 0;
  for (int axis = 0; axis < 3; axis++) {
    if (is->groups && launch->grid->groups[axis] > is->groups) return "groups";
    if (is->flat && axis && launch->grid->groups[axis] * launch->grid->group_size[axis] > 1) return "flat";
    items *= launch->grid->group_size[axis];
  }
  if (is->group_items && items > is->group_items) return "group_items";
  if (is->no_scratch && launch->grid->shared_bytes) return "no_scratch";
  for (const weir_plugin_arg *arg = launch->args; arg < launch->args + launch->arg_count; arg++) {
    value_bytes += arg->value ? arg->length : 8;
    if (is->range_alignment && arg->place.offset % is->range_alignment) return "range_alignment";
  }
  if (is->value_bytes && value_bytes > is->value_bytes) return "value_bytes";
  return is->no_kernels ? "no_kernels" : NULL;
}

static size_t value_room(const weir_plugin_arg *arg) { return arg->value ? (arg->length + 7) / 8 * 8 : 0; }

weir_status odd_launch(weir_plugin_device *device, void *queue, const weir_plugin_launch *launch) {
  const char *limit = broken_limit(enter(device), launch);
  if (limit) return services->fail(WEIR_FAILED, "the device was given a launch past its limit of %s", limit);
  size_t count = launch->arg_count, bytes = count * sizeof *launch->args;
  for (size_t i = 0; i < count; i++) bytes += value_room(&launch->args[i]);
  work *self =
      new_work((work){LAUNCH, device, .kernel = launch->kernel, .grid = *launch->grid, .arg_count = count}, bytes);
  char *values = self ? (char *)(self->args + count) : NULL;
  for (size_t i = 0; self && i < count; values += value_room(&launch->args[i++])) {
    weir_plugin_arg *arg = &self->args[i];
    *arg = launch->args[i];
    arg->place = addressed(arg->place);
    if (arg->value) arg->value = memcpy(values, arg->value, arg->length);
  }
  return start(queue, self);
}
