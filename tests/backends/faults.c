/* Every call that a plugin makes of its driver fails in turn. */
#include <stdio.h>

#include "backends/backend.h"

enum { WORDS = 1024, BYTES = WORDS * sizeof(uint32_t) };

#define STEP(call)                          \
  do {                                      \
    weir_status status_ = (call);           \
    if (status_ != WEIR_OK) return status_; \
  } while (0)

typedef struct tour {
  const char *selectors[2], *kernels;
  weir_device devices[2];
  weir_stream streams[3];
  weir_buffer near, far, pinned, wrapped;
  weir_event times[2];
  uint32_t input[WORDS], output[WORDS], own[WORDS];
} tour;

static weir_status set_up(tour *self) {
  weir_stream_desc urgent = {.size = sizeof urgent, .priority = WEIR_PRIORITY_HIGH};
  for (int i = 0; i < 2; i++) STEP(weir_device_select(self->selectors[i], &self->devices[i]));
  for (int i = 0; i < 3; i++) STEP(weir_stream_create(self->devices[i == 2], i ? NULL : &urgent, &self->streams[i]));
  for (int i = 0; i < 2; i++) STEP(weir_event_create(WEIR_EVENT_TIMING, &self->times[i]));
  STEP(weir_buffer_alloc(self->devices[0], WEIR_MEMORY_DEVICE, BYTES, &self->near));
  STEP(weir_buffer_alloc(self->devices[1], WEIR_MEMORY_UNIFIED, BYTES, &self->far));
  STEP(weir_buffer_alloc(self->devices[1], WEIR_MEMORY_PINNED, BYTES, &self->pinned));
  return weir_buffer_wrap(self->devices[1], WEIR_MEMORY_PINNED, self->own, BYTES, NULL, NULL, &self->wrapped);
}

static weir_status compute(tour *self) {
  weir_module module;
  weir_kernel iota;
  uint32_t count = 16, base = 100;
  weir_grid grid = weir_grid_1d(count, 16);
  weir_arg args[] = {weir_arg_buffer(self->near, WEIR_WRITE), weir_arg_value(&count, 4), weir_arg_value(&base, 4)};
  STEP(weir_module_load_file(self->devices[0], self->kernels, &module));
  STEP(weir_module_kernel(module, "iota", &iota));
  STEP(weir_event_record(self->times[0], self->streams[0]));
  STEP(weir_upload(self->streams[0], self->near, 0, self->input, BYTES));
  STEP(weir_launch(self->streams[0], iota, &grid, args, 3));
  STEP(weir_event_record(self->times[1], self->streams[0]));
  STEP(weir_stream_wait_event(self->streams[1], self->times[1]));
  for (size_t size = 1; size <= 8; size *= 2)
    STEP(weir_fill(self->streams[1], self->near, 64 * size, 32, "abcdefgh", size));
  return weir_module_release(module);
}

static weir_status collect(tour *self) {
  weir_buffer across;
  weir_stream wrapper;
  void *native = NULL;
  int64_t elapsed = 0;
  STEP(weir_buffer_alloc(self->devices[1], WEIR_MEMORY_DEVICE, BYTES, &across));
  STEP(weir_stream_wait_stream(self->streams[2], self->streams[1]));
  STEP(weir_copy(self->streams[2], across, 0, self->near, 0, BYTES));
  STEP(weir_copy(self->streams[2], self->pinned, 0, across, 0, BYTES));
  STEP(weir_copy(self->streams[2], self->far, 0, self->pinned, 0, BYTES));
  STEP(weir_copy(self->streams[2], self->wrapped, 0, self->far, 0, BYTES));
  STEP(weir_download(self->streams[2], self->output, self->far, 0, BYTES));
  STEP(weir_stream_sync(self->streams[2], PATIENCE));
  STEP(weir_event_elapsed(self->times[0], self->times[1], &elapsed));
  STEP(weir_stream_native(self->streams[0], &native));
  STEP(weir_stream_wrap(self->devices[0], native, NULL, &wrapper));
  STEP(weir_stream_sync(wrapper, PATIENCE));
  return weir_stream_destroy(wrapper);
}

static void expect_right_results(const tour *self) {
  uint32_t expected[WORDS];
  memcpy(expected, self->input, BYTES);
  for (uint32_t i = 0; i < 16; i++) expected[i] = 100 + i;
  for (size_t size = 1; size <= 8; size *= 2) {
    for (size_t at = 0; at < 32; at += size) memcpy((char *)expected + 64 * size + at, "abcdefgh", size);
  }
  EXPECT(!memcmp(expected, self->output, BYTES) && !memcmp(expected, self->own, BYTES), "the results are wrong");
}

/* Calls that give something back, or whose failure has a fallback or a second try, as memory does (M7) and a wait,
 * which can poll. Setting the device comes before and after each. Two threads may ask about one event, and the first
 * answer counts; gpu_markers.c fails that call with one thread. */
static bool may_go_unreported(const char *call) {
  static const char *const parts[] = {"Free",
                                      "Destroy",
                                      "Release",
                                      "Unload",
                                      "Unregister",
                                      "Pop",
                                      "SetDevice",
                                      "hipGetDevice",
                                      "CtxGetCurrent",
                                      "CtxPushCurrent",
                                      "HostRegister",
                                      "PointerGetAttribute",
                                      "GetDevicePointer",
                                      "CanAccessPeer",
                                      "EnablePeerAccess",
                                      "GetParamInfo",
                                      "StreamQuery",
                                      "StreamCreate",
                                      "CreateCommandQueue",
                                      "Alloc",
                                      "Malloc",
                                      "CreateBuffer",
                                      "GetAddressRange",
                                      "EventQuery",
                                      "LastError",
                                      "CtxGetFlags",
                                      "GetDeviceFlags",
                                      "SetEventCallback"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) {
    if (strstr(call, parts[i])) return true;
  }
  return false;
}

/* False if the tour makes fewer calls than that. */
static bool fail_one_call(const driver *stand_in, tour *self, uint64_t number) {
  char message[4096];
  memset(self->output, 0, BYTES);
  memset(self->own, 0, BYTES);
  stand_in->fail_call(stand_in->calls() + number);
  weir_status status = set_up(self);
  if (status == WEIR_OK) status = compute(self);
  if (status == WEIR_OK) status = collect(self);
  bool failed_early = stand_in->failed_call();
  (void)snprintf(message, sizeof message, "%s", weir_last_error());
  EXPECT(weir_shutdown(PATIENCE) != WEIR_NOT_READY, "call %d hung: %s", (int)number, weir_last_error());

  const char *call = stand_in->failed_call();
  EXPECT(stand_in->live_objects() == 0, "%d objects leaked when %s failed", (int)stand_in->live_objects(), call);
  if (status == WEIR_OK) {
    expect_right_results(self);
    EXPECT(!failed_early || may_go_unreported(call), "the failure of %s was swallowed", call);
  } else {
    EXPECT(call, "no call was made to fail, yet: %s", message);
    char base_name[64];
    (void)snprintf(base_name, sizeof base_name, "%.*s", (int)strcspn(call, "_"), call);
    EXPECT_CONTAINS(message, base_name);
    EXPECT_CONTAINS(message, stand_in->failed_error());
  }
  return call;
}

/* The stand-ins for CUDA and HIP come first, and have a fixed amount of memory. */
TEST_ROWS(M7_full_device_is_reported_in_the_drivers_words, GPU_DRIVERS) {
  driver stand_in = use_driver(row);
  weir_device device = select_device(stand_in.backend);
  weir_device_info info = {.size = sizeof info};
  weir_buffer first, second;
  OK(weir_device_get_info(device, &info));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, info.memory_total / 4 * 3, &first));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, info.memory_total / 2, &second));
  EXPECT_MESSAGE(row < 2 ? "cuMemAlloc" : "hipMalloc");
  EXPECT_MESSAGE(row < 2 ? "CUDA_ERROR_OUT_OF_MEMORY" : "hipErrorOutOfMemory");
}

TEST_ROWS(F1_each_driver_call_fails_in_turn_with_its_name_and_no_leak, DRIVERS) {
  static tour self;
  setenv("POCL_DEVICES", "pthread pthread", 1);
  driver stand_in = use_driver(row);
  self.selectors[0] = text("%s:0", stand_in.backend);
  self.selectors[1] = text("%s:1", stand_in.backend);
  self.kernels = test_kernels();
  for (uint32_t i = 0; i < WORDS; i++) self.input[i] = i * 2654435761U;
  uint64_t number = 1;
  while (fail_one_call(&stand_in, &self, number)) number++;
  EXPECT(number > 100, "the tour made only %d calls", (int)number);
}

TEST_ROWS(F6_lost_device_fails_its_work_and_the_other_goes_on, DRIVERS) {
  setenv("POCL_DEVICES", "pthread pthread", 1);
  driver stand_in = use_driver(row);
  weir_device device = select_device(stand_in.backend);
  weir_device other = select_device(text("%s:1", stand_in.backend));
  weir_stream busy = new_stream(device), held = new_stream(device), peer = new_stream(other);
  weir_buffer buffer = new_buffer(device, 16 * MIB);
  weir_buffer far = new_buffer(other, 8);
  hold_stream(held);
  for (int i = 0; i < 20; i++) OK(weir_fill(busy, buffer, 0, 16 * MIB, "x", 1));
  stand_in.lose_device(0);
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(busy, PATIENCE));
  EXPECT_MESSAGE(row == OPENCL ? "CL_" : row >= HIP_5 ? "hipErrorIllegalAddress" : "CUDA_ERROR_ILLEGAL_ADDRESS");
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(held, PATIENCE));
  OK(weir_copy(peer, far, 0, buffer, 0, 8));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(peer, PATIENCE));
  if (row != HIP_7) expect_works(other); /* which gives one fault for every device of the process */
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(0, stand_in.live_objects());
}
