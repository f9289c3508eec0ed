/* Queues each kind of read or write of the subject buffer, and checks the result. */
#include "conformance/kit/bench.h"

#include "conformance/kit/kit.h"

enum { ORIGIN_SLACK = 4096 };

static const char *const work_names[WORK_KINDS] = {"a copy into a buffer",
                                                   "a copy out of a buffer",
                                                   "a copy from pinned memory",
                                                   "a copy to pinned memory",
                                                   "an upload",
                                                   "a download",
                                                   "a copy from a peer",
                                                   "a copy to a peer",
                                                   "a fill 1 byte wide",
                                                   "a fill 2 bytes wide",
                                                   "a fill 4 bytes wide",
                                                   "a fill 8 bytes wide",
                                                   "a launch"};

work_kind next_kind(unsigned set, work_kind from) {
  while (from < WORK_KINDS && !(set >> from & 1)) from++;
  return from;
}

bench new_bench(size_t size, unsigned set) {
  bench self = {.subject = new_mirror(size), .origin = new_mirror(size + ORIGIN_SLACK), .reader = new_stream()};
  if (set & WORK_ON_DEVICE) self.device = new_mirror(size);
  if (set & WORK_ON_DEVICE) self.pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, size);
  if (set & WORK_WITH_PEER) self.far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, size);
  if (set & WORK_WITH_HOST) self.host = zeroed_bytes(size);
  if (set & WORK_WITH_HOST) self.host_model = zeroed_bytes(size);
  if (set & WORK_LAUNCHES) self.module = test_module();
  return self;
}

void drop_bench(bench *self) {
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  mirror *all[] = {&self->subject, &self->origin, &self->device, &self->pinned, &self->far};
  for (size_t i = 0; i < COUNT(all); i++) drop_mirror(all[i]);
  free(self->host);
  free(self->host_model);
  drop_module(&self->module);
  drop_stream(&self->reader);
}

void bench_refresh(bench *self, weir_stream stream, size_t offset, size_t size) {
  mirror_copy(stream, &self->subject, offset, &self->origin, offset + 8 * random_below(ORIGIN_SLACK / 8), size);
}

static mirror *other_end(bench *self, work_kind kind) {
  if (kind == WORK_COPY_IN || kind == WORK_COPY_OUT) return &self->device;
  return kind == WORK_FROM_PINNED || kind == WORK_TO_PINNED ? &self->pinned : &self->far;
}

static bool copies_out(work_kind kind) {
  return kind == WORK_COPY_OUT || kind == WORK_TO_PINNED || kind == WORK_TO_PEER;
}

void bench_work(bench *self, weir_stream stream, work_kind kind, size_t offset, size_t size) {
  if (kind == WORK_UPLOAD) {
    mirror_upload(stream, &self->subject, offset, size);
  } else if (kind == WORK_DOWNLOAD) {
    OK(weir_download(stream, self->host + offset, self->subject.buffer, offset, size));
    memcpy(self->host_model + offset, self->subject.model + offset, size);
  } else if (kind == WORK_LAUNCH) {
    mirror_mix(stream, self->module, &self->subject, offset / 4, &self->origin, 0, (uint32_t)(size / 4));
  } else if (WORK_FILLS >> kind & 1) {
    mirror_fill(stream, &self->subject, offset, size, (size_t)1 << (kind - WORK_FILL_1));
  } else if (copies_out(kind)) {
    mirror_copy(stream, other_end(self, kind), offset, &self->subject, offset, size);
  } else {
    mirror_copy(stream, &self->subject, offset, other_end(self, kind), offset, size);
  }
}

void bench_work_and_sync(bench *self, weir_stream stream, work_kind kind, size_t size) {
  SCOPED_EVENT hold = hold_stream(stream);
  bench_work(self, stream, kind, 0, size);
  LET_GO(hold);
  FINISH(stream);
}

void bench_check(bench *self, work_kind kind, size_t offset, size_t size, const char *when) {
  char what[200];
  (void)snprintf(what, sizeof what, "%zu bytes at offset %zu, written by %s %s", size, offset, work_names[kind], when);
  const mirror *written = copies_out(kind) ? other_end(self, kind) : &self->subject;
  if (kind == WORK_DOWNLOAD) {
    expect_bytes(self->host_model + offset, self->host + offset, size, what);
  } else if (kind == WORK_TO_PINNED) {
    expect_bytes(written->model + offset, (uint8_t *)address_of(written->buffer) + offset, size, what);
  } else {
    expect_contents(self->reader, written->buffer, offset, written->model + offset, size, what);
  }
}
