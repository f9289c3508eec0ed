/* F3 to F7 for work that fails on the device itself: what a program sees of it through streams and events. */
#include <weir/extension.h>

#include "conformance/kit/fault.h"
#include "conformance/kit/kit.h"
#include "conformance/kit/scale.h"

#define ENTRIES "copy, fill, launch, marker_record, marker_query, queue_wait"

enum { SIZE = 4096 };

typedef enum kind { COPY, FILL, LONG_FILL, UPLOAD, DOWNLOAD, ROWS, ROWS_FILLED, STAGED, LAUNCH, KINDS } kind;

typedef struct program {
  fault_source source;
  const weir_fault_extension *hook;
  weir_plugin_device *hooked;
  weir_device peer;
  weir_module module;
  weir_buffer busy, spoiled;
  size_t busy_size;
  uint8_t host[SIZE];
} program;

#define EXPECT_FAULT(self, call) expect_fault((self)->source, call, #call)

static void expect_fault(fault_source source, weir_status seen, const char *call) {
  EXPECT(fault_explains(source, seen), "expected %s from %s after a fault on the device, saw %s (%.1000s)",
         fault_status_name(source), call, weir_status_name(seen), seen == WEIR_OK ? "no error" : weir_last_error());
  EXPECT(*weir_last_error(), "expected a message from %s, saw none", call);
}

/* A device may be lost while the calls that follow the fault are still being made. */
#define QUEUED(self, call)                                                               \
  do {                                                                                   \
    weir_status queued_ = (call);                                                        \
    if (queued_ != WEIR_DEVICE_LOST || !fault_loses_device((self)->source)) OK(queued_); \
  } while (0)

static void program_begin(program *self, fault_source source) {
  need_fault(source);
  *self = (program){.source = source, .peer = optional_peer()};
  self->busy_size = fitting_traffic(fitting_bytes(2 * MIB, 4), 64);
  self->busy = new_buffer(2 * self->busy_size);
  self->spoiled = new_buffer(2 * (size_t)SIZE);
  if (device_has(WEIR_CAP_KERNELS) && target.module[0]) self->module = test_module();
  if (source != KERNEL_FAULTS)
    OK(weir_device_get_extension(target.device, WEIR_FAULT_EXTENSION, 1, (const void **)&self->hook, &self->hooked));
}

static void program_end(const program *self) {
  drop_module(&self->module);
  drop_buffer(&self->busy);
  drop_buffer(&self->spoiled);
}

static void occupy(const program *self, weir_stream stream) {
  for (int i = 0; i < 4; i++)
    QUEUED(self, weir_copy(stream, self->busy, 0, self->busy, self->busy_size, self->busy_size));
}

static void launch(const program *self, weir_stream stream) {
  uint64_t distance = FAR_AWAY;
  uint32_t one = 1;
  weir_grid grid = weir_grid_1d(1, 1);
  weir_kernel kernel;
  weir_arg args[] = {weir_arg_buffer(self->spoiled, WEIR_WRITE), weir_arg_value(&one, sizeof one),
                     weir_arg_value(&one, sizeof one)};
  if (self->source == KERNEL_FAULTS && weir_module_kernel(self->module, "fault", &kernel) == WEIR_OK) {
    args[1] = weir_arg_value(&distance, sizeof distance);
    OK(weir_launch(stream, kernel, &grid, args, 2));
    return;
  }
  SCOPED_BUFFER empty = new_buffer(0);
  if (self->source == KERNEL_FAULTS) args[0] = weir_arg_buffer(empty, WEIR_WRITE);
  OK(weir_launch(stream, kernel_of(self->module, "iota"), &grid, args, COUNT(args)));
}

static weir_status arm(void *arg) {
  const program *self = arg;
  return self->hook->fail_next(self->hooked, fault_of(self->source));
}

/* No other stream may have work on its way to the device, which would take the fault. */
static void spoil(program *self, weir_stream stream, kind of) {
  static const uint8_t pattern[LONGEST_PATTERN] = {1, 2, 3};
  weir_buffer to = self->spoiled;
  weir_pitch pitch = {256, 1024};
  weir_extent extent = {64, 3, 2};
  if (self->hook && device_has(WEIR_CAP_NATIVE_QUEUES)) {
    OK(weir_stream_flush(stream, WEIR_FOREVER));
    OK(arm(self));
  } else if (self->hook) {
    OK(weir_stream_call(stream, arm, self));
  }
  if (!self->hook || (of == LAUNCH && self->module.id)) {
    launch(self, stream);
    return;
  }
  if (of == COPY || of == LAUNCH) OK(weir_copy(stream, to, 0, to, SIZE, SIZE));
  if (of == FILL || of == LONG_FILL) OK(weir_fill(stream, to, 0, SIZE, pattern, of == FILL ? 4 : sizeof pattern));
  if (of == UPLOAD) OK(weir_upload(stream, to, 0, self->host, SIZE));
  if (of == DOWNLOAD) OK(weir_download(stream, self->host, to, 0, SIZE));
  if (of == ROWS) OK(weir_copy_strided(stream, to, 0, pitch, to, SIZE, pitch, extent));
  if (of == ROWS_FILLED) OK(weir_fill_strided(stream, to, 0, pitch, extent, pattern, 2));
  if (of == STAGED) OK(weir_upload_staged(stream, to, 0, self->host, SIZE));
  /* Where the host can reach the memory, the core does itself what the plugin has no entry for. */
  if (device_has(WEIR_CAP_HOST_ACCESS)) QUEUED(self, weir_copy(stream, to, 0, to, SIZE, SIZE));
}

static void expect_work_on(weir_device device) {
  SCOPED_STREAM stream = stream_on(device);
  SCOPED_MIRROR memory = mirror_in(device, WEIR_MEMORY_DEVICE, SIZE);
  mirror_fill(stream, &memory, 0, SIZE / 2, 4);
  mirror_check(stream, &memory);
}

static void expect_refusals(const program *self, weir_stream old) {
  SCOPED_STREAM stream = {0};
  SCOPED_BUFFER buffer = {0};
  QUEUED(self, weir_fill(old, self->busy, 0, SIZE, "x", 1));
  EXPECT_FAULT(self, weir_stream_recover(old, WEIR_FOREVER));
  EXPECT_FAULT(self, weir_stream_sync(old, WEIR_FOREVER));
  EXPECT_FAULT(self, weir_stream_create(target.device, NULL, &stream));
  EXPECT_FAULT(self, weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, self->busy_size / 2, &buffer));
}

static void tell_everyone(program *self, uint64_t number) {
  bool loses = fault_loses_device(self->source);
  SCOPED_STREAM victim = named_stream("victim"), waiter = new_stream(), bystander = new_stream();
  SCOPED_STREAM far = stream_on(self->peer.id ? self->peer : target.device);
  SCOPED_EVENT before = new_event(), after = number % 2 ? timing_event() : new_event();
  SCOPED_BUFFER far_memory = buffer_of(self->peer.id ? self->peer : target.device, WEIR_MEMORY_DEVICE, SIZE);
  SCOPED_MIRROR aside = new_mirror(SIZE);
  witness on_stream, on_event, skipped;
  background_call sleeper;

  if (number / KINDS % 3 != 0) occupy(self, victim);
  OK(weir_event_record(before, victim));
  spoil(self, victim, (kind)(number % KINDS));
  if (number / KINDS % 3 != 2) occupy(self, victim);
  OK(weir_event_record(after, victim));
  OK(weir_stream_wait_event(waiter, after));
  OK(weir_stream_wait_event(far, after));
  witness_notify(&on_stream, victim);
  witness_event(&on_event, after);
  witness_call(&skipped, victim);
  background_start(&sleeper, sync_stream, &waiter);

  if (number % 4 < 2) EXPECT_FAULT(self, weir_event_sync(after, WEIR_FOREVER));
  EXPECT_FAULT(self, weir_stream_sync(victim, WEIR_FOREVER));
  if (!loses) EXPECT_MESSAGE("victim");
  /* A loss cancels the stream, which is one more operation and may come after what the sync waited for. */
  if (!loses) EXPECT_FAULT(self, weir_stream_query(victim));
  EXPECT_FAULT(self, weir_event_sync(after, WEIR_FOREVER));
  EXPECT_FAULT(self, background_join(&sleeper));
  QUEUED(self, weir_fill(far, far_memory, 0, SIZE, "x", 1));
  EXPECT_FAULT(self, weir_stream_sync(far, WEIR_FOREVER));
  witness_await(&on_stream);
  EXPECT_FAULT(self, witness_status(&on_stream));
  witness_await(&on_event);
  EXPECT_FAULT(self, witness_status(&on_event));
  EXPECT_EQUAL(0, skipped.runs);
  QUEUED(self, weir_event_query(before));
  EXPECT_FAULT(self, weir_device_sync(target.device, WEIR_FOREVER));

  if (loses) {
    expect_refusals(self, bystander);
  } else {
    mirror_upload(bystander, &aside, 0, SIZE);
    mirror_check(bystander, &aside);
  }
}

static void fault_and_go_on(fault_source source) {
  program self;
  program_begin(&self, source);
  bool loses = fault_loses_device(source);
  size_t count = loses ? 1 : fitting_repeats(source == KERNEL_FAULTS ? 3 : 3 * KINDS, 40);
  for (uint64_t i = 0; i < count; i++) tell_everyone(&self, (target.seed + i) * (KINDS + 1));
  if (!loses) expect_work_on(target.device);
  /* With some drivers a kernel's fault takes every device of the process. */
  if (self.peer.id && !(loses && source == KERNEL_FAULTS)) expect_work_on(self.peer);
  program_end(&self);
}

CASE(F4, work_that_fails_on_the_device_reaches_all_that_follow_it, PLUGIN, .checks = "P16", .entries = ENTRIES) {
  fault_and_go_on(HOOK_FAILS_WORK);
}

CASE(F4, faulting_kernel_reaches_all_that_follow_it, PLUGIN, .checks = "P16", .entries = ENTRIES,
     .needs = WEIR_CAP_KERNELS, .processes = 3) {
  fault_and_go_on(KERNEL_FAULTS);
}

CASE(F6, lost_device_fails_its_streams_and_no_other_device, PLUGIN, .checks = "P16", .entries = ENTRIES,
     .processes = KINDS) {
  fault_and_go_on(HOOK_LOSES_DEVICE);
}

CASE(F7, stream_is_recovered_from_work_that_failed_on_the_device, PLUGIN, .checks = "P16", .entries = ENTRIES) {
  program self;
  program_begin(&self, need_fault_that(FAULT_FAILS_WORK));
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR memory = new_mirror(SIZE);
  for (kind each = 0; each < KINDS; each++) {
    spoil(&self, stream, each);
    if (each % 2) occupy(&self, stream);
    EXPECT_FAULT(&self, weir_stream_recover(stream, WEIR_FOREVER));
    mirror_fill(stream, &memory, 0, SIZE / 2, 4);
    mirror_check(stream, &memory);
  }
  program_end(&self);
}

CASE(F5, work_that_fails_after_its_stream_is_destroyed_is_reported_once, PLUGIN, .checks = "P16", .entries = ENTRIES) {
  program self;
  program_begin(&self, need_fault_that(FAULT_FAILS_WORK));
  for (kind each = 0; each < KINDS; each++) {
    weir_stream stream = new_stream();
    occupy(&self, stream);
    spoil(&self, stream, each);
    if (each % 2) occupy(&self, stream);
    drop_stream(&stream);
    EXPECT_FAULT(&self, weir_device_sync(target.device, WEIR_FOREVER));
    OK(weir_device_sync(target.device, WEIR_FOREVER));
  }
  expect_work_on(target.device);
  program_end(&self);
}
