/* P9: whatever is taken is given back, and a device can be opened again. The core ignores the status of a release. */
#include "conformance/kit/leaks.h"
#include "conformance/kit/race.h"

/* What one cycle holds. */
typedef struct holding {
  rig *on;
  weir_memory kind;
  size_t size;
  block memory;
  lane queue, other;
  weir_priority priority;
  uint64_t flags;
  void *handle;
  const uint8_t *image;
  sheet *src, *dst;
} holding;

static void allocate(void *arg) {
  holding *self = arg;
  OK(block_alloc(self->on, self->kind, self->size, &self->memory));
  /* For drivers that allocate on first use. */
  OK(lane_write(self->on->side, self->memory.place, "x", 1));
}

static void free_memory(void *arg) { OK(block_free(((holding *)arg)->memory)); }

static void cycle_memory(rig *on) {
  const size_t sizes[] = {1, 4000, 300 * KIB, fitting_bytes(5 * MIB, 1)};
  weir_memory kinds[3];
  for (size_t i = 0, count = rig_memory_kinds(on, kinds); i < count * COUNT(sizes); i++) {
    holding held = {.on = on, .kind = kinds[i % count], .size = sizes[i / count]};
    char what[64];
    (void)snprintf(what, sizeof what, "%zu bytes of %s memory", held.size, memory_name(held.kind));
    expect_no_leak((cycle){what, held.size > MIB ? 16 : 64, allocate, free_memory, &held});
  }
}

CASE(P9, free_gives_back_every_kind_and_size, PLUGIN, .entries = "alloc, free") { on_each_device(cycle_memory); }

static void fail_to_allocate(void *on) {
  block none;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, block_alloc(on, WEIR_MEMORY_DEVICE, (size_t)1 << 60, &none));
}

static void cycle_failures(rig *on) {
  expect_no_leak((cycle){"what a failed allocation took", 256, fail_to_allocate, NULL, on});
}

CASE(P9, failed_allocation_keeps_nothing, PLUGIN, .checks = "P8", .entries = "alloc") {
  on_target_device(cycle_failures);
}

static void work_every_way(void *arg) {
  static uint8_t host[SHEET_SIZE];
  holding *self = arg;
  lane queue = self->on->side;
  OK(lane_write(queue, self->src->block.place, host, SHEET_SIZE));
  OK(lane_read(queue, host + 1, place_in(self->src->block, 3), 1001));
  sheet_copy(queue, self->dst, self->src, 0, SHEET_SIZE);
  for (size_t width = 1; width <= 8 && target.plugin.fill; width *= 2) {
    weir_status status = ENTRY(fill, queue.device, queue.queue, &self->dst->block.place, 1000, &self->flags, width);
    if (status != WEIR_UNSUPPORTED) OK(status);
  }
  OK(lane_finish(queue));
}

static void cycle_work(rig *on) {
  sheet src = new_sheet(on, WEIR_MEMORY_DEVICE), dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  holding held = {.on = on, .src = &src, .dst = &dst};
  expect_no_leak((cycle){"what copies, fills and their markers took", 256, work_every_way, NULL, &held});
  drop_sheet(&src);
  drop_sheet(&dst);
}

CASE(P9, finished_work_keeps_nothing, PLUGIN, .entries = "copy, fill, marker_record, marker_destroy") {
  on_target_device(cycle_work);
}

static void create_queue(void *arg) {
  holding *self = arg;
  OK(lane_open(self->on, self->priority, &self->queue));
  if (self->flags) OK(lane_write(self->queue, self->dst->block.place, self->dst->model, SHEET_SIZE));
}

static void destroy_queue(void *arg) {
  const holding *self = arg;
  OK(ENTRY(queue_destroy, &self->on->device, self->queue.queue));
}

static void cycle_queues(rig *on) {
  sheet dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  for (int i = 0; i < 6; i++) {
    holding held = {.on = on, .priority = i / 2 - 1, .flags = i % 2, .dst = &dst};
    expect_no_leak(
        (cycle){i % 2 ? "a queue that had work" : "an unused queue", 32, create_queue, destroy_queue, &held});
  }
  drop_sheet(&dst);
}

CASE(P9, destroy_gives_back_a_queue, PLUGIN, .entries = "queue_create, queue_destroy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  on_each_device(cycle_queues);
}

static void record(void *arg) {
  holding *self = arg;
  record_again(self->queue, self->flags, &self->handle);
  await_marker(self->on, self->handle);
  int64_t ns;
  if (self->flags) OK(ENTRY(marker_elapsed, &self->on->device, self->handle, self->handle, &ns));
}

static void record_and_wait(void *arg) {
  holding *self = arg;
  record_again(self->queue, self->flags, &self->handle);
  wait_for(self->other, self->on, self->handle);
  OK(lane_finish(self->other));
}

static void destroy_marker(void *arg) {
  holding *self = arg;
  drop_marker(self->on, self->handle);
  self->handle = NULL;
}

static void cycle_markers(rig *on) {
  SCOPED_LANE queue = new_lane(on), other = new_lane(on);
  for (uint64_t flags = 0; flags <= last_marker_flags(); flags++) {
    holding held = {.on = on, .queue = queue, .other = other, .flags = flags};
    expect_no_leak((cycle){"a marker", 256, record, destroy_marker, &held});
    if (fitting_queues(1))
      expect_no_leak((cycle){"a wait and its marker", 256, record_and_wait, destroy_marker, &held});
    expect_no_leak((cycle){"what a marker had before it was recorded again", 256, record, NULL, &held});
    destroy_marker(&held);
  }
}

CASE(P9, markers_and_waits_keep_nothing, PLUGIN, .entries = "marker_record, marker_destroy, queue_wait, marker_elapsed",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(cycle_markers);
}

static void wrap_memory(void *arg) {
  holding *self = arg;
  OK(ENTRY(wrap, &self->on->device, self->kind, self->memory.place.address, self->memory.size, &self->handle));
}

static void unwrap_memory(void *arg) {
  const holding *self = arg;
  if (target.plugin.unwrap) OK(ENTRY(unwrap, &self->on->device, self->kind, self->handle));
}

static void cycle_wrapped_memory(rig *on) {
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    if (!rig_wraps(on, kinds[k])) continue;
    holding held = {.on = on, .kind = kinds[k]};
    OK(block_alloc(on, held.kind, 64 * KIB, &held.memory));
    if (held.memory.place.address) expect_no_leak((cycle){"a wrapper", 256, wrap_memory, unwrap_memory, &held});
    free_memory(&held);
  }
}

CASE(P9, unwrap_gives_back_a_wrapper_of_memory, PLUGIN, .checks = "P13", .entries = "wrap, unwrap",
     .needs = WEIR_CAP_WRAP_MEMORY) {
  on_target_device(cycle_wrapped_memory);
}

static void wrap_queue(void *arg) {
  holding *self = arg;
  OK(ENTRY(queue_wrap, &self->on->device, self->handle, &self->queue.queue));
  OK(lane_finish(self->queue));
}

static void unwrap_queue(void *arg) {
  const holding *self = arg;
  OK(ENTRY(queue_unwrap, &self->on->device, self->queue.queue));
}

static void cycle_wrapped_queues(rig *on) {
  holding held = {.on = on, .queue = on->side};
  OK(ENTRY(queue_native, &on->device, on->side.queue, &held.handle));
  expect_no_leak((cycle){"the wrapper of a queue", 128, wrap_queue, unwrap_queue, &held});
}

CASE(P9, unwrap_gives_back_a_wrapper_of_a_queue, PLUGIN, .checks = "P13", .entries = "queue_wrap, queue_unwrap",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(queue_wrap);
  on_target_device(cycle_wrapped_queues);
}

static void load_module(void *arg) {
  holding *self = arg;
  void *kernel;
  OK(ENTRY(module_load, &self->on->device, self->image, self->size, &self->handle));
  OK(rig_kernel(self->on, self->handle, "iota", &kernel));
}

static void unload_module(void *arg) {
  const holding *self = arg;
  OK(ENTRY(module_unload, &self->on->device, self->handle));
}

static void launch_kernel(void *arg) {
  const holding *self = arg;
  _Alignas(8) uint32_t count = 16;
  weir_grid grid = weir_grid_1d(count, 1);
  weir_plugin_arg args[] = {{.length = SHEET_SIZE, .place = self->dst->block.place},
                            {.value = &count, .length = sizeof count},
                            {.value = &count, .length = sizeof count}};
  weir_plugin_launch launch = {sizeof launch, self->handle, &grid, args, COUNT(args), NULL};
  OK(ENTRY(launch, &self->on->device, self->on->side.queue, &launch));
  OK(lane_finish(self->on->side));
}

static void cycle_modules(rig *on) {
  holding module = {.on = on};
  SCOPED_BYTES *image = read_test_module(&module.size);
  module.image = image;
  expect_no_leak((cycle){"a module", 4, load_module, unload_module, &module});
}

CASE(P9, modules_keep_nothing, PLUGIN, .entries = "module_load, module_unload", .needs = WEIR_CAP_KERNELS) {
  if (modules_stay_loaded()) case_skip("a C library whose dlclose unloads, as musl's does not");
  on_target_device(cycle_modules);
}

static void cycle_launches(rig *on) {
  sheet dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  holding module = {.on = on}, kernel = {.on = on, .dst = &dst};
  SCOPED_BYTES *image = read_test_module(&module.size);
  module.image = image;
  load_module(&module);
  OK(rig_kernel(on, module.handle, "iota", &kernel.handle));
  expect_no_leak((cycle){"what a launch took", 256, launch_kernel, NULL, &kernel});
  unload_module(&module);
  drop_sheet(&dst);
}

CASE(P9, launches_keep_nothing, PLUGIN, .entries = "module_kernel, launch", .needs = WEIR_CAP_KERNELS) {
  on_target_device(cycle_launches);
}

static void open_and_use(void *arg) {
  rig *on = arg;
  OK(rig_open(on, on->device.index));
  sheet src = new_sheet(on, WEIR_MEMORY_DEVICE), dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  sheet_copy(on->side, &dst, &src, 0, SHEET_SIZE);
  OK(lane_finish(on->side));
  sheet_check(&dst, 0, SHEET_SIZE, "a copy on a device that was opened again");
  drop_sheet(&src);
  drop_sheet(&dst);
}

static void close_device(void *on) { OK(rig_close(on)); }

CASE(P9, close_gives_back_what_open_took, PLUGIN, .entries = "device_open, device_close") {
  /* Few cycles, as a driver may take a second over each. */
  size_t count = direct_begin() > 1 ? 2 : 1;
  for (size_t i = 0; i < count; i++) {
    rig on = {.device.index = i ? peer_index() : target.info.index};
    expect_no_leak((cycle){"an open device", 2, open_and_use, close_device, &on});
  }
  direct_end();
}

static void count_and_describe(void *unused) {
  (void)unused;
  uint32_t count;
  weir_device_info info;
  OK(ENTRY(device_count, &count));
  OK(rig_describe(&(weir_plugin_device){.size = sizeof(weir_plugin_device), .index = target.info.index}, &info));
}

CASE(P9, counting_and_describing_keep_nothing, PLUGIN, .entries = "device_count, device_describe") {
  direct_begin();
  expect_no_leak((cycle){"what counting and describing took", 64, count_and_describe, NULL, NULL});
  direct_end();
}

static void reopen_beside(rig *reopened, rig *steady) {
  sheet kept = new_sheet(steady, WEIR_MEMORY_DEVICE);
  close_device(reopened);
  sheet meanwhile = new_sheet(steady, WEIR_MEMORY_DEVICE);
  open_and_use(reopened);
  sheet_check(&kept, 0, SHEET_SIZE, "memory after another device was closed and opened");
  sheet_check(&meanwhile, 0, SHEET_SIZE, "memory from while another device was closed");
  drop_sheet(&kept);
  drop_sheet(&meanwhile);
}

CASE(P9, one_device_reopens_while_another_works, PLUGIN, .checks = "P1", .entries = "device_open, device_close",
     .needs_peer = true) {
  on_both_devices(reopen_beside);
}
