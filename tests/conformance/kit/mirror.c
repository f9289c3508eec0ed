/* Applies each operation to a buffer and to its model, and compares the two. */
#include "conformance/kit/mirror.h"

#include <stdio.h>
#include <stdlib.h>

#include "conformance/kit/data.h"
#include "conformance/kit/objects.h"

/* Uploads start anywhere in this many spare bytes, so that their data and their alignment vary. */
enum { NOISE_SLACK = 4096 };

void drop_mirror(mirror *self) {
  OK(weir_buffer_release(self->buffer));
  free(self->model);
  free(self->noise);
  *self = (mirror){0};
}

mirror new_mirror(size_t size) { return mirror_of(new_buffer(size)); }

mirror mirror_in(weir_device device, weir_memory memory, size_t size) {
  return mirror_of(buffer_of(device, memory_or_plain(device, memory), size));
}

mirror mirror_of(weir_buffer buffer) {
  weir_buffer_info info = buffer_info(buffer);
  mirror self = {.buffer = buffer, .size = info.length, .memory = info.memory};
  self.model = random_bytes(self.size);
  self.noise = random_bytes(self.size + NOISE_SLACK);
  (void)snprintf(self.latest, sizeof self.latest, "%s memory after its first upload", memory_name(self.memory));
  SCOPED_STREAM stream = stream_on(info.device);
  OK(weir_upload(stream, buffer, 0, self.model, self.size));
  FINISH(stream);
  return self;
}

void mirror_upload(weir_stream stream, mirror *dst, size_t offset, size_t size) {
  const uint8_t *src = dst->noise + random_below(dst->size - size + NOISE_SLACK);
  OK(weir_upload(stream, dst->buffer, offset, src, size));
  memcpy(dst->model + offset, src, size);
  (void)snprintf(dst->latest, sizeof dst->latest, "%s memory after an upload of %zu bytes to offset %zu",
                 memory_name(dst->memory), size, offset);
}

void mirror_fill(weir_stream stream, mirror *dst, size_t offset, size_t size, size_t pattern_size) {
  uint8_t pattern[LONGEST_PATTERN];
  random_pattern(pattern);
  OK(weir_fill(stream, dst->buffer, offset, size, pattern, pattern_size));
  uint8_t *range = dst->model + offset;
  if (size) memcpy(range, pattern, pattern_size);
  for (size_t done = pattern_size; done < size; done *= 2) {
    memcpy(range + done, range, done < size - done ? done : size - done);
  }
  (void)snprintf(dst->latest, sizeof dst->latest, "%s memory after a fill of %zu bytes at offset %zu, %zu wide",
                 memory_name(dst->memory), size, offset, pattern_size);
}

void mirror_copy(weir_stream stream, mirror *dst, size_t dst_offset, const mirror *src, size_t src_offset,
                 size_t size) {
  OK(weir_copy(stream, dst->buffer, dst_offset, src->buffer, src_offset, size));
  memcpy(dst->model + dst_offset, src->model + src_offset, size);
  (void)snprintf(dst->latest, sizeof dst->latest,
                 "%s memory after a copy of %zu bytes to offset %zu from %s offset %zu", memory_name(dst->memory), size,
                 dst_offset, memory_name(src->memory), src_offset);
}

void mirror_copy_all(weir_stream stream, mirror *dst, const mirror *src) {
  mirror_copy(stream, dst, 0, src, 0, src->size);
}

void mirror_check(weir_stream stream, const mirror *self) {
  expect_contents(stream, self->buffer, 0, self->model, self->size, self->latest);
}

void mirror_check_in_place(const mirror *self) {
  expect_bytes(self->model, address_of(self->buffer), self->size, self->latest);
}
