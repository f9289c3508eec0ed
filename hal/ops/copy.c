/* Checking and queueing copies and fills. */
#include <string.h>
#include <weir/transfer.h>

#include "device/driver.h"
#include "device/route.h"
#include "resource/buffer.h"
#include "submit/host_range.h"
#include "submit/observation.h"
#include "submit/straight.h"
#include "submit/submit.h"

typedef struct copy_command {
  command header;
  endpoint dst, src;
  size_t size;
} copy_command;

COLD static weir_status copy_failed(endpoint dst, endpoint src, size_t size, weir_status status) {
  return error_prefix(status, "%zu bytes from %s 0x%zx to %s 0x%zx", size, src.memory ? "offset" : "address",
                      src.offset, dst.memory ? "offset" : "address", dst.offset);
}

HOT_INLINE weir_status copy_outcome(const copy_command *self, weir_status status) {
  return LIKELY(status == WEIR_OK) ? WEIR_OK : copy_failed(self->dst, self->src, self->size, status);
}

static weir_status run_copy(queue *owner, command *header, worker *runner) {
  (void)runner;
  copy_command *self = (copy_command *)header;
  return copy_outcome(self, route_copy(stream_of_queue(owner)->device, self->dst, self->src, self->size));
}

static weir_status submit_copy(queue *owner, command *header, worker *runner);

#define COPY_TYPE(label) \
  { .name = (label), .run = run_copy, .submit = submit_copy, .size = sizeof(copy_command) }
static const command_type upload_type = COPY_TYPE("upload");
static const command_type download_type = COPY_TYPE("download");
static const command_type copy_type = COPY_TYPE("copy");

HOT_INLINE bool is_own_memory(endpoint end, const device *of) {
  return end.memory && end.memory->place.device == &of->port.plugin && end.memory->place.memory == WEIR_MEMORY_DEVICE;
}

static weir_status submit_copy(queue *owner, command *header, worker *runner) {
  copy_command *self = (copy_command *)header;
  native_queue *native = native_of_queue(owner);
  const command_type *type = !self->src.memory ? &upload_type : self->dst.memory ? &copy_type : &download_type;
  weir_place to;
  weir_place from;
  if (!route_queues_copy(native->device, self->dst, self->src, &to, &from)) {
    return native_run_on_host(owner, type, header, runner);
  }
  TRY(native_begin_work(native, type->name));
  return copy_outcome(self, DRIVER(native->device, copy, native->handle, &to, &from, self->size));
}

/* Between two ranges of the device's own memory. Drops the stream's lock. */
HOT_INLINE weir_status copy_straight(stream *on, endpoint dst, endpoint src, size_t size) {
  weir_place to = place_plus(dst.memory->place, dst.offset);
  weir_place from = place_plus(src.memory->place, src.offset);
  weir_status status = DRIVER_EVEN_IF_LOST(on->device, copy, on->native->handle, &to, &from, size);
  return stream_went_straight(on, copy_type.name,
                              LIKELY(status == WEIR_OK) ? WEIR_OK : copy_failed(dst, src, size, status));
}

HOT_INLINE bool within(uintptr_t a, uintptr_t b, size_t size) { return (a > b ? a - b : b - a) < size; }

/* The address space of an end: NULL for the host's, else its device. */
HOT_INLINE const device *space_of(endpoint end) {
  return !end.memory || end.memory->host_access ? NULL : end.memory->device;
}

HOT_INLINE uintptr_t address_of(endpoint end) {
  if (!end.memory) return (uintptr_t)end.address;
  return end.memory->place.address ? (uintptr_t)end.memory->place.address + end.offset : 0;
}

/* Through wrapping or weir_buffer_address, the same bytes can have two names. */
HOT_INLINE bool overlap(endpoint dst, endpoint src, size_t size) {
  if (dst.memory == src.memory) return within(dst.offset, src.offset, size);
  uintptr_t to = address_of(dst);
  uintptr_t from = address_of(src);
  return UNLIKELY(within(to, from, size)) && to && from && space_of(dst) == space_of(src);
}

/* One end as the caller gave it: a buffer and an offset, or with no buffer an address. */
typedef struct given_end {
  const char *name;
  const weir_buffer *buffer;
  size_t offset;
  const void *address;
} given_end;

HOT_INLINE span span_of(given_end given, size_t size) {
  uint64_t start = given.buffer ? given.offset : (uintptr_t)given.address;
  return (span){start, start + size};
}

HOT_INLINE weir_status resolve(stream *on, given_end given, size_t size, endpoint *out_end, use **out_use) {
  if (given.buffer) {
    weir_status status = buffer_use_range(stream_as_user(on), *given.buffer, given.offset, size, out_use);
    if (UNLIKELY(status != WEIR_OK)) return error_prefix(status, "%s", given.name);
    const buffer *used = buffer_of_use(*out_use);
    *out_end = (endpoint){.memory = used->memory, .offset = used->offset + given.offset};
    return WEIR_OK;
  }
  if (UNLIKELY(size && !given.address)) return error_null(given.name);
  if (UNLIKELY(size > UINTPTR_MAX - (uintptr_t)given.address)) {
    return error_set(WEIR_INVALID_ARGUMENT, "%s: %zu bytes at %p run past the end of the address space", given.name,
                     size, given.address);
  }
  *out_end = (endpoint){.address = (void *)given.address};
  return size ? host_range_use(on, span_of(given, size), out_use) : WEIR_OK;
}

HOT_INLINE void mark(stream *on, given_end given, size_t size, use *held, weir_access access) {
  if (!given.buffer) {
    if (held) host_range_mark(on, span_of(given, size), held, access);
  } else if (access == WEIR_READ) {
    stream_mark_read(on, held, enqueue_count(on));
  } else {
    stream_mark_write(on, held, enqueue_count(on), span_of(given, size), WRITE_EXACT);
  }
}

static observed_access access_at(given_end given, const use *held, size_t size, bool writes) {
  if (!given.buffer) return access_of(NULL, 0, (uintptr_t)given.address, size, writes);
  return access_of(buffer_of_use(held), given.buffer->id, given.offset, size, writes);
}

/* An empty operation is checked like any other, but queues nothing and so needs no room. */
HOT_INLINE weir_status begin(weir_stream handle, size_t size, stream **out_stream) {
  return LIKELY(size) ? enqueue_begin(handle, out_stream) : stream_lock(handle, out_stream);
}

HOT_INLINE weir_status queue_copy(const command_type *type, weir_stream handle, given_end given_dst,
                                  given_end given_src, size_t size, const void *site) {
  stream *on = NULL;
  endpoint dst;
  endpoint src;
  use *written = NULL;
  use *read = NULL;
  TRY(begin(handle, size, &on));
  weir_status status = resolve(on, given_dst, size, &dst, &written);
  if (LIKELY(status == WEIR_OK)) status = resolve(on, given_src, size, &src, &read);
  if (UNLIKELY(status != WEIR_OK || !size)) return stream_unlock(on, status);
  if (UNLIKELY(overlap(dst, src, size))) {
    return stream_unlock(on, error_set(WEIR_INVALID_ARGUMENT, "the %zu bytes of src and dst overlap", size));
  }
  bool straight = on->native && is_own_memory(dst, on->device) && is_own_memory(src, on->device) &&
                  stream_goes_straight(on, type->name);
  copy_command *queued = straight ? NULL : queue_reserve(&on->work, sizeof *queued);
  if (UNLIKELY(!straight && !queued)) return enqueue_no_memory(on);
  mark(on, given_src, size, read, WEIR_READ);
  mark(on, given_dst, size, written, WEIR_WRITE);
  if (straight) return copy_straight(on, dst, src, size);
  queued->dst = dst;
  queued->src = src;
  queued->size = size;
  if (observing()) {
    observed_access accesses[] = {access_at(given_src, read, size, false), access_at(given_dst, written, size, true)};
    note_operation(on, (observed_operation){.kind = type->name, .site = site, .accesses = accesses, .access_count = 2});
  }
  return enqueue_commit(on, type, sizeof *queued);
}

weir_status weir_upload(weir_stream stream, weir_buffer dst, size_t dst_offset, const void *src, size_t size) {
  return API(queue_copy(&upload_type, stream, (given_end){"dst", &dst, dst_offset, NULL},
                        (given_end){"src", NULL, 0, src}, size, CALL_SITE));
}

weir_status weir_download(weir_stream stream, void *dst, weir_buffer src, size_t src_offset, size_t size) {
  return API(queue_copy(&download_type, stream, (given_end){"dst", NULL, 0, dst},
                        (given_end){"src", &src, src_offset, NULL}, size, CALL_SITE));
}

weir_status weir_copy(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_buffer src, size_t src_offset,
                      size_t size) {
  return API(queue_copy(&copy_type, stream, (given_end){"dst", &dst, dst_offset, NULL},
                        (given_end){"src", &src, src_offset, NULL}, size, CALL_SITE));
}

typedef struct fill_command {
  command header;
  endpoint dst;
  size_t size;
  fill_pattern pattern;
} fill_command;

static weir_status run_fill(queue *owner, command *header, worker *runner) {
  (void)owner, (void)runner;
  fill_command *self = (fill_command *)header;
  return route_fill(self->dst, self->size, &self->pattern);
}

static const command_type fill_type;

static weir_status submit_fill(queue *owner, command *header, worker *runner) {
  fill_command *self = (fill_command *)header;
  native_queue *native = native_of_queue(owner);
  weir_place place;
  if (route_filler(self->dst, &self->pattern, &place) == native->device) {
    TRY(native_begin_work(native, fill_type.name));
    weir_status status =
        DRIVER(native->device, fill, native->handle, &place, self->size, self->pattern.bytes, self->pattern.size);
    if (status != WEIR_UNSUPPORTED) return status;
  }
  return native_run_on_host(owner, &fill_type, header, runner);
}

static const command_type fill_type = {
    .name = "fill", .run = run_fill, .submit = submit_fill, .size = sizeof(fill_command)};

HOT_INLINE uint64_t repeated(const unsigned char *bytes, size_t size) {
  uint16_t two = 0;
  uint32_t four = 0;
  uint64_t eight = 0;
  if (size == 1) return *bytes * UINT64_C(0x0101010101010101);
  if (size == 2) return memcpy(&two, bytes, 2), two * UINT64_C(0x0001000100010001);
  if (size == 4) return memcpy(&four, bytes, 4), four * UINT64_C(0x0000000100000001);
  return memcpy(&eight, bytes, 8), eight;
}

HOT_INLINE weir_status read_pattern(const unsigned char *bytes, size_t pattern_size, size_t size,
                                    fill_pattern *out_pattern) {
  if (pattern_size != 1 && pattern_size != 2 && pattern_size != 4 && pattern_size != 8) {
    return error_set(WEIR_INVALID_ARGUMENT, "a pattern has 1, 2, 4 or 8 bytes, not %zu", pattern_size);
  }
  if (!bytes) return error_null("pattern");
  if (size & (pattern_size - 1)) {
    return error_set(WEIR_INVALID_ARGUMENT, "the size %zu is not a multiple of the pattern's %zu", size, pattern_size);
  }
  uint64_t word = repeated(bytes, pattern_size);
  memcpy(out_pattern->bytes, &word, sizeof word);
  out_pattern->size = pattern_size;
  return WEIR_OK;
}

HOT_INLINE weir_status queue_fill(weir_stream handle, given_end given_dst, size_t size, const void *bytes,
                                  size_t pattern_size, const void *site) {
  stream *on = NULL;
  fill_pattern pattern;
  endpoint dst;
  use *written = NULL;
  TRY(read_pattern(bytes, pattern_size, size, &pattern));
  TRY(begin(handle, size, &on));
  weir_status status = resolve(on, given_dst, size, &dst, &written);
  if (status != WEIR_OK || !size) return stream_unlock(on, status);
  fill_command *queued = queue_reserve(&on->work, sizeof *queued);
  if (!queued) return enqueue_no_memory(on);
  queued->dst = dst;
  queued->size = size;
  queued->pattern = pattern;
  mark(on, given_dst, size, written, WEIR_WRITE);
  if (observing()) {
    observed_access bytes_written = access_at(given_dst, written, size, true);
    note_operation(on,
                   (observed_operation){.kind = "fill", .site = site, .accesses = &bytes_written, .access_count = 1});
  }
  return enqueue_commit(on, &fill_type, sizeof *queued);
}

weir_status weir_fill(weir_stream stream, weir_buffer dst, size_t dst_offset, size_t size, const void *pattern,
                      size_t pattern_size) {
  return API(queue_fill(stream, (given_end){"dst", &dst, dst_offset, NULL}, size, pattern, pattern_size, CALL_SITE));
}
