/* The steps of the tour: copies, wrapping, kernels and a bad image. */
#include "conformance/kit/tour.h"

#include "conformance/kit/rows.h"

enum { SIZE = 8192, STREAMS = 3, KINDS = 3, CREW_QUEUES = CREW * STREAMS };

typedef struct tour {
  weir_device device;
  weir_device_info info;
  weir_stream streams[STREAMS];
  weir_event start, end;
  weir_buffer buffers[KINDS], wrapper;
  weir_module module;
  uint8_t sent[SIZE], seen[SIZE];
} tour;

static weir_status begin(tour *self) {
  self->info.size = sizeof self->info;
  TRY(weir_device_get_info(self->device, &self->info));
  for (int i = 0; i < STREAMS; i++) {
    weir_stream_desc desc = {.size = sizeof desc, .priority = WEIR_PRIORITY_LOW + i};
    TRY(weir_stream_create(self->device, &desc, &self->streams[i]));
  }
  for (weir_memory kind = 0; kind < KINDS; kind++) {
    bool lacking = kind == WEIR_MEMORY_UNIFIED && !(self->info.capabilities & WEIR_CAP_UNIFIED_MEMORY);
    TRY(weir_buffer_alloc(self->device, lacking ? WEIR_MEMORY_DEVICE : kind, SIZE, &self->buffers[kind]));
  }
  TRY(weir_event_create(WEIR_EVENT_TIMING, &self->start));
  return weir_event_create(WEIR_EVENT_TIMING, &self->end);
}

/* After a failure too, since work may still be using the tour's own memory. */
static weir_status end(tour *self, weir_status status) {
  witness outcome;
  witness_init(&outcome);
  witness_callback(status, &outcome);
  for (int i = 0; i < STREAMS; i++) {
    (void)weir_stream_sync(self->streams[i], WEIR_FOREVER);
    TRY(weir_stream_destroy(self->streams[i]));
  }
  TRY(weir_buffer_release(self->wrapper));
  TRY(weir_device_trim(self->device));
  for (int i = 0; i < KINDS; i++) TRY(weir_buffer_release(self->buffers[i]));
  TRY(weir_module_release(self->module));
  TRY(weir_event_destroy(self->start));
  TRY(weir_event_destroy(self->end));
  return witness_status(&outcome);
}

static weir_status read_back(tour *self, weir_stream stream, weir_buffer buffer) {
  TRY(weir_download(stream, self->seen, buffer, 0, SIZE));
  TRY(weir_stream_sync(stream, WEIR_FOREVER));
  for (size_t i = 0; i < SIZE; i++) {
    if (self->sent[i] == self->seen[i]) continue;
    char message[128];
    (void)snprintf(message, sizeof message, "expected 0x%02x at byte %zu of a round trip on device %u, saw 0x%02x",
                   self->sent[i], i, self->info.index, self->seen[i]);
    return weir_fail(WEIR_FAILED, message);
  }
  return WEIR_OK;
}

/* The data passes through every kind of memory, on a stream of every priority. */
static weir_status relay(tour *self, uint64_t seed) {
  scramble(self->sent, SIZE, seed);
  TRY(weir_event_record(self->start, self->streams[0]));
  TRY(weir_upload(self->streams[0], self->buffers[0], 0, self->sent, SIZE));
  for (int i = 1; i < STREAMS; i++) {
    TRY(weir_stream_wait_stream(self->streams[i], self->streams[i - 1]));
    TRY(weir_copy(self->streams[i], self->buffers[i], 0, self->buffers[i - 1], 0, SIZE));
  }
  weir_stream last = self->streams[STREAMS - 1];
  TRY(weir_copy(last, self->buffers[0], 0, self->buffers[KINDS - 1], 0, SIZE));
  for (size_t width = 1; width <= 8; width *= 2) TRY(weir_fill(last, self->buffers[0], 64 * width, 40, &seed, width));
  const weir_extent block = {32, 3, 2};
  const weir_pitch pitch = {64, 256};
  TRY(weir_fill_strided(last, self->buffers[0], 1024, pitch, block, "a lock and weir", 16));
  TRY(weir_copy_strided(last, self->buffers[0], 2048, pitch, self->buffers[1], 0, pitch, block));
  TRY(weir_upload_staged(last, self->buffers[0], 4096, "staged", 6));
  TRY(weir_event_record(self->end, last));
  TRY(weir_event_sync(self->end, WEIR_FOREVER));
  TRY(weir_event_sync(self->start, WEIR_FOREVER));
  const layout filled = {.extent = block, .dst = {1024, pitch}}, copied = {block, {2048, pitch}, {0, pitch}};
  model_fill_rows(self->sent, filled, (const uint8_t *)"a lock and weir", 16);
  model_copy_rows(self->sent, self->sent, copied);
  memcpy(self->sent + 4096, "staged", 6);
  for (size_t width = 1; width <= 8; width *= 2) {
    for (size_t done = 0; done < 40; done += width) memcpy(self->sent + 64 * width + done, &seed, width);
  }
  int64_t ns;
  TRY(weir_event_elapsed(self->start, self->end, &ns));
  return read_back(self, last, self->buffers[0]);
}

static weir_status wrap_memory(tour *self) {
  const uint64_t needed = WEIR_CAP_WRAP_MEMORY | WEIR_CAP_ADDRESSES;
  if ((self->info.capabilities & needed) != needed) return WEIR_OK;
  void *address;
  TRY(weir_buffer_address(self->buffers[0], &address));
  TRY(weir_buffer_wrap(self->device, WEIR_MEMORY_DEVICE, address, SIZE, NULL, NULL, &self->wrapper));
  return read_back(self, self->streams[0], self->wrapper);
}

static weir_status wrap_queue(tour *self) {
  if (!(self->info.capabilities & WEIR_CAP_NATIVE_QUEUES)) return WEIR_OK;
  void *native;
  weir_stream wrapper;
  weir_status status = weir_stream_native(self->streams[1], &native);
  /* Other threads' tours may keep all the queues that can be kept (S13). */
  if (status == WEIR_LIMIT_EXCEEDED && fitting_queues(CREW_QUEUES) < CREW_QUEUES) return WEIR_OK;
  TRY(status);
  TRY(weir_stream_wrap(self->device, native, NULL, &wrapper));
  TRY(read_back(self, wrapper, self->buffers[0]));
  return weir_stream_destroy(wrapper);
}

static weir_status visit_device(tour *self, uint64_t seed) {
  weir_buffer none;
  TRY(begin(self));
  REQUIRE(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(self->device, WEIR_MEMORY_DEVICE, (size_t)1 << 60, &none));
  TRY(relay(self, seed));
  TRY(wrap_memory(self));
  TRY(wrap_queue(self));
  if (target.plugin.flags & WEIR_PLUGIN_ONE_THREAD) return WEIR_OK;
  TRY(weir_device_push(self->device));
  return weir_device_pop(self->device);
}

static weir_status visit_kernels(tour *self, uint64_t seed) {
  weir_kernel kernel;
  TRY(begin(self));
  TRY(weir_module_load_file(self->device, target.module, &self->module));
  REQUIRE(WEIR_NOT_FOUND, weir_module_kernel(self->module, "no_such_kernel", &kernel));
  TRY(weir_module_kernel(self->module, "iota", &kernel));
  uint32_t count = SIZE / sizeof count, word = (uint32_t)seed;
  if (count > self->info.max_groups[0]) count = self->info.max_groups[0];
  if (count < SIZE / sizeof count) TRY(weir_upload(self->streams[0], self->buffers[0], 0, self->seen, SIZE));
  weir_grid grid = weir_grid_1d(count, 1);
  weir_arg args[] = {weir_arg_buffer(self->buffers[0], WEIR_WRITE), weir_arg_value(&count, sizeof count),
                     weir_arg_value(&word, sizeof word)};
  TRY(weir_launch(self->streams[0], kernel, &grid, args, COUNT(args)));
  for (size_t i = 0; i < count; i++, word++) memcpy(self->sent + i * sizeof word, &word, sizeof word);
  return read_back(self, self->streams[0], self->buffers[0]);
}

weir_status tour_device(weir_device device, uint64_t seed) {
  tour self = {.device = device};
  return end(&self, visit_device(&self, seed));
}

weir_status tour_kernels(weir_device device, uint64_t seed) {
  tour self = {.device = device};
  return end(&self, visit_kernels(&self, seed));
}

weir_status tour_bad_image(weir_device device) {
  static const char prose[] = "This is no module, in any format.";
  weir_module none;
  REQUIRE(WEIR_INVALID_ARGUMENT, weir_module_load(device, prose, sizeof prose - 1, &none));
  return WEIR_OK;
}

static weir_status copy_every_way(weir_stream stream, weir_buffer buffer, uint8_t *host, size_t size) {
  uint8_t *sent = host + 1, *seen = host + size + 4;
  scramble(sent, size, size);
  TRY(weir_upload(stream, buffer, 1, sent, size));
  TRY(weir_copy(stream, buffer, size + 4, buffer, 1, size));
  TRY(weir_download(stream, seen, buffer, size + 4, size));
  TRY(weir_stream_sync(stream, WEIR_FOREVER));
  if (!memcmp(sent, seen, size)) return WEIR_OK;
  return weir_fail(WEIR_FAILED, "expected copies that report no error to move their bytes, saw other bytes");
}

weir_status tour_awkward_copies(weir_device device) {
  const size_t largest = 33 * fitting_mebibyte(67, 67) + 1;
  weir_stream stream = {0};
  weir_buffer buffer = {0};
  uint8_t *host = calloc(2, largest + 4);
  weir_status status = host ? weir_stream_create(device, NULL, &stream) : WEIR_OUT_OF_MEMORY;
  if (status == WEIR_OK) status = weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 2 * (largest + 4), &buffer);
  if (status == WEIR_OK) status = copy_every_way(stream, buffer, host, 1001);
  if (status == WEIR_OK) status = copy_every_way(stream, buffer, host, largest);
  (void)weir_buffer_release(buffer);
  (void)weir_stream_destroy(stream);
  free(host);
  return status;
}
