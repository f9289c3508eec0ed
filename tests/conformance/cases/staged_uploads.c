/* weir_upload_staged reads its source during the call, and writes in stream order (M10). */
#include "conformance/kit/kit.h"

/* The source is spoiled and freed as soon as the call returns. */
static void stage(weir_stream stream, mirror *dst, size_t offset, size_t size) {
  size_t lead = random_below(8);
  SCOPED_BYTES *src = random_bytes(lead + size);
  OK(weir_upload_staged(stream, dst->buffer, offset, src + lead, size));
  memcpy(dst->model + offset, src + lead, size);
  explicit_bzero(src, lead + size);
  (void)snprintf(dst->latest, sizeof dst->latest, "%s memory after a staged upload of %zu bytes to offset %zu",
                 memory_name(dst->memory), size, offset);
}

static void stage_each_size(weir_device owner) {
  static const size_t sizes[] = {1, 3, 8, 255, 4095, 4096, 4097, 65537};
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    SCOPED_MIRROR dst = mirror_in(owner, kinds[k], 70 * KIB);
    for (size_t i = 0; i < 2 * COUNT(sizes); i++) {
      SCOPED_EVENT hold = i % 2 ? hold_stream(stream) : (weir_event){0};
      stage(stream, &dst, i % 2 ? random_below(KIB) : dst.size - sizes[i / 2], sizes[i / 2]);
      if (hold.id) LET_GO(hold);
      mirror_check(stream, &dst);
    }
  }
}

#define BY_COPY PLUGIN, .checks = "P3", .entries = "alloc, copy"

CASE(M10, source_may_go_once_the_call_returns, BY_COPY) { stage_each_size(target.device); }
CASE(M10, stages_for_a_peer, BY_COPY, .needs_peer = true) { stage_each_size(target.peer); }
CASE(M10, stages_for_another_backend, BY_COPY) { stage_each_size(other_backend()); }

CASE(M10, large_uploads_are_staged_whole_behind_a_hold, BY_COPY) {
  size_t unit = fitting_mebibyte(20, 41);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(20 * unit);
  SCOPED_EVENT hold = hold_stream(stream);
  stage(stream, &dst, 3, 17 * unit + 4099);
  stage(stream, &dst, 16 * unit, 4 * unit);
  LET_GO(hold);
  mirror_check(stream, &dst);
}

CASE(M10, destination_is_written_in_stream_order, PLUGIN, .checks = "P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (size_t i = 0; i < 16; i++) {
      mirror_fill(stream, &t.middle, 0, 256, 8);
      stage(stream, &t.middle, i, 200);
      mirror_copy(stream, &t.result, i * 256, &t.middle, 0, 256);
    }
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

CASE(M10, thousands_keep_their_own_bytes, CORE) {
  enum { UPLOADS = 2000, CELL = 24 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror((size_t)UPLOADS * CELL);
  /* The first half all wait at once, and the second reuse what has passed. */
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t i = 0; i < UPLOADS; i++) {
    stage(stream, &dst, i * CELL, 1 + random_below(CELL));
    if (i == fitting_allocations(UPLOADS / 2)) LET_GO(hold);
  }
  mirror_check(stream, &dst);
}

CASE(M10, source_is_read_ahead_of_queued_writes_to_it, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, KIB), dst = new_mirror(KIB);
  memcpy(dst.model, pinned.model, KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  mirror_fill(stream, &pinned, 0, KIB, 8);
  OK(weir_upload_staged(stream, dst.buffer, 0, address_of(pinned.buffer), KIB));
  LET_GO(hold);
  expect_contents(stream, dst.buffer, 0, dst.model, KIB, "a staged upload from memory with a fill queued");
}

CASE(M10, source_is_not_a_use_of_its_buffer, CORE) {
  char host[] = "upstream";
  witness released;
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER dst = new_buffer(8), src = witness_wrap(&released, host, 8);
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_upload_staged(stream, dst, 0, host, 8));
  OK(weir_buffer_release(src));
  EXPECT_CALLBACK(WEIR_OK, &released);
  memset(host, '?', 8);
  LET_GO(hold);
  expect_contents(stream, dst, 0, "upstream", 8, "a staged upload whose source was released");
}

static void expect_nothing_staged(void) {
  OK(weir_device_trim(target.device));
  weir_memory_stats stats = memory_stats(WEIR_MEMORY_PINNED);
  EXPECT_EQUAL(0, stats.in_use);
  EXPECT_EQUAL(0, stats.pending);
}

CASE(M10, bytes_are_a_released_buffer_until_their_turn_however_that_ends, CORE) {
  enum { RUNS, FAILS, IS_CANCELLED, ENDINGS };
  static const weir_status outcomes[] = {[RUNS] = WEIR_OK, [FAILS] = BROKEN, [IS_CANCELLED] = WEIR_CANCELLED};
  SCOPED_STREAM reader = new_stream();
  for (int ending = 0; ending < ENDINGS; ending++) {
    SCOPED_STREAM stream = new_stream();
    SCOPED_MIRROR dst = new_mirror(MIB);
    SCOPED_EVENT hold = hold_stream(stream);
    OK(weir_upload_staged(stream, dst.buffer, 0, dst.noise, MIB));
    weir_memory_stats stats = memory_stats(WEIR_MEMORY_PINNED);
    EXPECT_EQUAL(0, stats.in_use);
    EXPECT(stats.pending >= MIB, "expected 1 MiB of pinned memory to be pending, saw %zu bytes", (size_t)stats.pending);
    OK(ending == IS_CANCELLED ? weir_stream_cancel(stream) : weir_event_signal(hold, outcomes[ending]));
    EXPECT_FAILURE(outcomes[ending], stream);
    expect_nothing_staged();
    expect_contents(reader, dst.buffer, 0, ending == RUNS ? dst.noise : dst.model, MIB,
                    "a staged upload's destination");
  }
}

CASE(M10, limit_on_pinned_memory_refuses_one_upload_and_not_their_sum, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(64 * KIB);
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_PINNED, 8 * KIB));
  SCOPED_EVENT hold = hold_stream(stream);
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_upload_staged(stream, dst.buffer, 40 * KIB, dst.noise, 8 * KIB + 1));
  EXPECT_MESSAGE("weir_upload_staged");
  for (size_t i = 0; i < 4; i++) stage(stream, &dst, i * 8 * KIB, 8 * KIB);
  LET_GO(hold);
  mirror_check(stream, &dst);
}

CASE(M10, cap_on_pinned_memory_does_not_deadlock_behind_a_hold, CORE) {
  size_t unit = fitting_mebibyte(3, 6);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(3 * unit);
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_PINNED, unit));
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t i = 0; i < 3; i++) stage(stream, &dst, i * unit, unit);
  LET_GO(hold);
  mirror_check(stream, &dst);
}

typedef struct staging {
  weir_stream stream;
  weir_buffer dst;
} staging;

static weir_status stage_from_the_stack(void *arg) {
  const staging *self = arg;
  char text[] = "upstream";
  weir_status status = weir_upload_staged(self->stream, self->dst, 0, text, 8);
  explicit_bzero(text, sizeof text);
  return status;
}

CASE(M10, host_function_stages_for_its_own_stream, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER dst = new_buffer(8);
  OK(run_as_host_function(stream, stage_from_the_stack, &(staging){stream, dst}));
  expect_contents(stream, dst, 0, "upstream", 8, "an upload that a host function staged");
}

CASE(M10, refused_upload_keeps_no_memory, ARGUMENT) {
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.max_pending = 4});
  SCOPED_MIRROR dst = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_upload_staged(stream, dst.buffer, 1, dst.noise, KIB));
  EXPECT_MESSAGE("weir_upload_staged");
  while (weir_stream_call(stream, do_nothing, NULL) == WEIR_OK) continue;
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_upload_staged(stream, dst.buffer, 0, dst.noise, KIB));
  expect_nothing_staged();
  LET_GO(hold);
  mirror_check(stream, &dst);
}

CASE(M10, source_that_leaves_its_buffer_is_refused, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER dst = new_buffer(64), pinned = buffer_of(target.device, WEIR_MEMORY_PINNED, 100);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_upload_staged(stream, dst, 0, (char *)address_of(pinned) + 90, 11));
}
