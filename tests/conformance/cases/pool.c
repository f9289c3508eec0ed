/* The stream-ordered pool: who may have released memory, and when. */
#include "conformance/kit/kit.h"

#define BLOCK pool_block()

static uint64_t driver_allocs(void) { return memory_stats(WEIR_MEMORY_DEVICE).driver_allocs; }

static bool same_memory(weir_buffer_info a, weir_buffer_info b) {
  return a.native == b.native && a.native_offset == b.native_offset;
}

/* Fills a block on the stream, and releases it. */
static weir_buffer_info use_and_release(weir_stream stream) {
  weir_buffer used = buffer_on(stream, BLOCK);
  weir_buffer_info where = buffer_info(used);
  OK(weir_fill(stream, used, 0, BLOCK, "a", 1));
  OK(weir_buffer_release(used));
  return where;
}

static void expect_filled(weir_stream stream, weir_buffer buffer, char with) {
  SCOPED_BYTES *expected = zeroed_bytes(BLOCK);
  memset(expected, with, BLOCK);
  expect_contents(stream, buffer, 0, expected, BLOCK, "reused memory");
}

CASE(M5, stream_has_its_own_memory_again_at_once, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  weir_buffer_info first = use_and_release(stream);
  SCOPED_BUFFER again = buffer_on(stream, BLOCK);
  EXPECT(same_memory(first, buffer_info(again)), "expected the memory that the stream released, saw other memory");
  OK(weir_fill(stream, again, 0, BLOCK, "b", 1));
  LET_GO(hold);
  expect_filled(stream, again, 'b');
  EXPECT_EQUAL(1, driver_allocs());
}

CASE(M5, plain_allocation_never_gets_pending_memory, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  weir_buffer_info first = use_and_release(stream);
  SCOPED_BUFFER other = new_buffer(BLOCK);
  EXPECT(!same_memory(first, buffer_info(other)), "expected fresh memory, saw what a held stream has yet to fill");
  LET_GO(hold);
  FINISH(stream);
  SCOPED_BUFFER later = new_buffer(BLOCK);
  EXPECT(same_memory(first, buffer_info(later)), "expected the memory that was passed, saw other memory");
}

CASE(M4, producer_does_not_get_memory_that_a_held_stream_uses, CORE) {
  SCOPED_STREAM producer = new_stream(), consumer = new_stream();
  weir_buffer used = buffer_on(producer, BLOCK);
  weir_buffer_info first = buffer_info(used);
  SCOPED_EVENT hold = hold_stream(consumer);
  OK(weir_fill(consumer, used, 0, BLOCK, "a", 1));
  OK(weir_buffer_release(used));
  SCOPED_BUFFER next = buffer_on(producer, BLOCK);
  EXPECT(!same_memory(first, buffer_info(next)), "expected fresh memory, saw what a held stream has yet to fill");
  FINISH(producer);
  LET_GO(hold);
}

CASE(M5, steady_loop_makes_no_driver_allocation, CORE) {
  SCOPED_STREAM stream = new_stream();
  uint64_t after_first = 0;
  for (int round = 0; round < 200; round++) {
    weir_buffer buffers[4];
    for (size_t i = 0; i < COUNT(buffers); i++) {
      OK(weir_buffer_alloc_on(stream, i % 2 ? WEIR_MEMORY_PINNED : WEIR_MEMORY_DEVICE, 1000 << 3 * i, &buffers[i]));
      OK(weir_fill(stream, buffers[i], 0, 8, "a", 1));
    }
    for (size_t i = 0; i < COUNT(buffers); i++) OK(weir_buffer_release(buffers[i]));
    if (round % 7 == 0) FINISH(stream);
    if (round == 0) after_first = driver_allocs() + memory_stats(WEIR_MEMORY_PINNED).driver_allocs;
  }
  EXPECT_EQUAL(after_first, driver_allocs() + memory_stats(WEIR_MEMORY_PINNED).driver_allocs);
}

CASE(P1, parts_of_one_allocation_are_buffers_of_their_own, PLUGIN, .entries = "alloc, copy, fill",
     .needs = WEIR_CAP_SUBALLOCATION, .pooled = true) {
  size_t part = 2 * fitting_mebibyte(8, 8);
  SCOPED_STREAM stream = new_stream();
  OK(weir_buffer_release(new_buffer(4 * part)));
  mirror parts[4];
  for (size_t i = 0; i < COUNT(parts); i++) parts[i] = new_mirror(part - 1 - i);
  for (size_t i = 0; i < COUNT(parts); i++) mirror_fill(stream, &parts[i], 8, part / 32, 1U << i);
  mirror_copy(stream, &parts[3], 5, &parts[1], 3, part / 2);
  for (size_t i = 0; i < COUNT(parts); i++) mirror_check(stream, &parts[i]);
  for (size_t i = 0; i < COUNT(parts); i++) drop_mirror(&parts[(i * 3 + 1) % 4]);
  SCOPED_BUFFER whole = new_buffer(4 * part);
  /* The pool keeps small buffers apart from large ones. */
  if (part >= MIB / 2) EXPECT_EQUAL(1, driver_allocs());
}

/* Allocates a block while anything that is pending is over the cap. */
static weir_status allocate_when_short(weir_stream taker, weir_memory memory, weir_buffer *out_buffer) {
  TRY(weir_device_set_memory_cap(target.device, memory, 0));
  TRY(weir_buffer_alloc_on(taker, memory, BLOCK, out_buffer));
  return weir_device_set_memory_cap(target.device, memory, GIB);
}

static weir_buffer buffer_when_short(weir_stream taker, weir_memory memory) {
  weir_buffer made;
  OK(allocate_when_short(taker, memory, &made));
  return made;
}

/* Whether `taker` got the memory that `busy` was still filling. Either way it must then hold what `taker` wrote. */
static bool takes_pending_memory(weir_stream busy, weir_stream taker, bool is_short, bool expected) {
  int taken = 0;
  for (trial t = trial_begin(); trial_next(&t);) {
    OK(weir_device_trim(target.device));
    weir_buffer used = buffer_of(target.device, WEIR_MEMORY_PINNED, BLOCK), next = {0};
    weir_buffer_info first = buffer_info(used);
    trial_occupy(&t, busy);
    OK(weir_copy(busy, used, 0, t.source.buffer, 0, t.source.size));
    OK(weir_buffer_release(used));
    /* Going to the driver instead may take until the work is done. */
    if (!expected) trial_confirm(&t);
    if (is_short) next = buffer_when_short(taker, WEIR_MEMORY_PINNED);
    if (!is_short) OK(weir_buffer_alloc_on(taker, WEIR_MEMORY_PINNED, BLOCK, &next));
    bool pending = expected ? trial_confirm(&t) : weir_stream_query(busy) == WEIR_NOT_READY;
    taken += pending && buffer_info(next).address == first.address;
    OK(weir_fill(taker, next, 0, BLOCK, "b", 1));
    FINISH(taker);
    FINISH(busy);
    expect_filled(taker, next, 'b');
    drop_buffer(&next);
  }
  return taken > 0;
}

CASE(F7, recovery_waits_for_memory_whose_wait_was_cancelled, CORE) {
  need_whole_blocks();
  SCOPED_STREAM busy = new_stream(), taker = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    OK(weir_device_trim(target.device));
    weir_buffer used = buffer_of(target.device, WEIR_MEMORY_PINNED, BLOCK);
    trial_occupy(&t, busy);
    OK(weir_fill(busy, used, 0, BLOCK, "a", 1));
    OK(weir_buffer_release(used));
    SCOPED_BUFFER next = buffer_when_short(taker, WEIR_MEMORY_PINNED);
    OK(weir_stream_cancel(taker));
    trial_confirm(&t);
    EXPECT_STATUS(WEIR_CANCELLED, weir_stream_recover(taker, WEIR_FOREVER));
    memset(address_of(next), 'b', BLOCK);
    FINISH(busy);
    expect_filled(taker, next, 'b');
  }
}

CASE(M6, roles_decide_who_waits_for_whose_memory, CORE) {
  need_whole_blocks();
  static const struct {
    weir_role busy, taker;
    uint64_t flags;
    bool takes;
  } rows[] = {
      {WEIR_ROLE_COMPUTE, WEIR_ROLE_TRANSFER, 0, true},
      {WEIR_ROLE_TRANSFER, WEIR_ROLE_COMPUTE, 0, true},
      {WEIR_ROLE_CONTROL, WEIR_ROLE_CONTROL, 0, true},
      {WEIR_ROLE_COMPUTE, WEIR_ROLE_COMPUTE, WEIR_STREAM_NO_REUSE_WAITS, false},
      {WEIR_ROLE_COMMUNICATION, WEIR_ROLE_COMPUTE, 0, false},
      {WEIR_ROLE_COMPUTE, WEIR_ROLE_COMMUNICATION, 0, false},
      {WEIR_ROLE_CONTROL, WEIR_ROLE_COMPUTE, 0, false},
  };
  for (size_t i = 0; i < COUNT(rows); i++) {
    SCOPED_STREAM busy = described_stream((weir_stream_desc){.role = rows[i].busy});
    SCOPED_STREAM taker = described_stream((weir_stream_desc){.role = rows[i].taker, .flags = rows[i].flags});
    EXPECT(takes_pending_memory(busy, taker, true, rows[i].takes) == rows[i].takes,
           "expected role %d %s the memory of role %d", rows[i].taker, rows[i].takes ? "to take" : "not to take",
           rows[i].busy);
  }
}

CASE(M6, stream_waits_for_no_memory_while_there_is_plenty, CORE) {
  SCOPED_STREAM busy = new_stream(), taker = new_stream();
  EXPECT(!takes_pending_memory(busy, taker, false, false),
         "expected fresh memory, saw what a busy stream has yet to fill");
}

typedef struct request {
  weir_stream stream;
  weir_buffer buffer;
} request;

/* A host function never waits for a release, so this comes straight to the choice between reuse and fresh memory. */
static weir_status request_when_short(void *arg) {
  request *self = arg;
  return allocate_when_short(self->stream, WEIR_MEMORY_DEVICE, &self->buffer);
}

/* Allocates, works and syncs while something else is stuck. */
static void expect_undisturbed(weir_stream compute) {
  for (int round = 0; round < 4; round++) {
    SCOPED_BUFFER first = buffer_on(compute, BLOCK), second = new_buffer(BLOCK);
    OK(weir_fill(compute, first, 0, BLOCK, "b", 1));
    OK(weir_copy(compute, second, 0, first, 0, BLOCK));
    expect_filled(compute, second, 'b');
  }
}

CASE(M6, reuse_never_waits_for_a_hold_or_host_function_however_far, CORE) {
  for (int kind = 0; kind < 4; kind++) {
    SCOPED_STREAM stuck = new_stream(), relay = new_stream(), user = new_stream(), compute = new_stream();
    SCOPED_EVENT hold = kind % 2 ? new_event() : hold_stream(stuck);
    gate door;
    if (kind % 2) gate_stream(&door, stuck);
    OK(weir_stream_wait_stream(relay, stuck));
    OK(weir_stream_wait_stream(user, relay));
    OK(weir_device_trim(target.device));
    use_and_release(kind < 2 ? stuck : user);
    request tight = {.stream = compute};
    OK(run_as_host_function(compute, request_when_short, &tight));
    FINISH(compute);
    drop_buffer(&tight.buffer);
    expect_undisturbed(compute);
    if (kind % 2) gate_open(&door);
    if (kind % 2 == 0) LET_GO(hold);
    FINISH(user);
    FINISH(stuck);
  }
}

CASE(M6, stalled_communication_never_delays_compute, CORE) {
  SCOPED_STREAM compute = new_stream(),
                communication = described_stream((weir_stream_desc){.role = WEIR_ROLE_COMMUNICATION});
  gate door;
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, BLOCK));
  gate_stream(&door, communication);
  for (int round = 0; round < 4; round++) {
    weir_buffer gradient = buffer_on(compute, BLOCK);
    OK(weir_fill(compute, gradient, 0, BLOCK, "g", 1));
    OK(weir_stream_wait_buffer(communication, gradient, WEIR_READ));
    OK(weir_buffer_use(gradient, communication, WEIR_READ));
    OK(weir_buffer_release(gradient));
    expect_undisturbed(compute);
  }
  EXPECT_EQUAL(4 * BLOCK, memory_stats(WEIR_MEMORY_DEVICE).pending);
  gate_open(&door);
  FINISH(communication);
}

CASE(M6, reuse_passes_on_no_failure, CORE) {
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM doomed = new_stream(), taker = new_stream();
    OK(weir_device_trim(target.device));
    OK(weir_buffer_release(new_buffer(BLOCK))); /* a call to the driver might wait for the work */
    trial_occupy(&t, doomed);
    use_and_release(doomed);
    SCOPED_BUFFER next = buffer_when_short(taker, WEIR_MEMORY_DEVICE);
    trial_confirm(&t);
    OK(weir_stream_cancel(doomed));
    OK(weir_fill(taker, next, 0, BLOCK, "b", 1));
    expect_filled(taker, next, 'b');
    EXPECT_FAILURE(WEIR_CANCELLED, doomed);
  }
}

CASE(M4, cancelled_taker_does_not_free_what_it_was_waiting_for, CORE) {
  SCOPED_STREAM busy = new_stream(), last = described_stream((weir_stream_desc){.flags = WEIR_STREAM_NO_REUSE_WAITS});
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM taker = new_stream();
    OK(weir_device_trim(target.device));
    OK(weir_buffer_release(new_buffer(BLOCK)));
    trial_occupy(&t, busy);
    weir_buffer_info first = use_and_release(busy);
    OK(weir_buffer_release(buffer_when_short(taker, WEIR_MEMORY_DEVICE)));
    OK(weir_stream_cancel(taker));
    trial_confirm(&t);
    (void)weir_stream_sync(taker, A_MOMENT_NS / 10);
    SCOPED_BUFFER next = buffer_on(last, BLOCK);
    EXPECT(!same_memory(first, buffer_info(next)) || weir_stream_query(busy) == WEIR_OK,
           "expected fresh memory, saw some in use");
  }
}

CASE(M7, cap_bounds_what_a_fast_producer_leaves_pending, CORE) {
  need_whole_blocks();
  SCOPED_STREAM stream = new_stream();
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, 3 * BLOCK));
  for (int round = 0; round < 60; round++) {
    weir_buffer each = new_buffer(BLOCK);
    for (int i = 0; i < 4; i++) OK(weir_fill(stream, each, 0, BLOCK, "a", 1));
    OK(weir_buffer_release(each));
  }
  weir_memory_stats stats = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(3 * BLOCK, stats.cap);
  EXPECT(stats.peak_reserved <= 4 * BLOCK, "expected the cap and one buffer at most, saw %ju bytes",
         (uintmax_t)stats.peak_reserved);
}

CASE(M7, lower_cap_and_trim_give_the_cache_back, CORE) {
  need_whole_blocks();
  weir_buffer buffers[4];
  for (size_t i = 0; i < COUNT(buffers); i++) buffers[i] = new_buffer(BLOCK);
  for (size_t i = 0; i < COUNT(buffers); i++) OK(weir_buffer_release(buffers[i]));
  EXPECT_EQUAL(4 * BLOCK, memory_stats(WEIR_MEMORY_DEVICE).cached);
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, BLOCK));
  EXPECT_EQUAL(BLOCK, memory_stats(WEIR_MEMORY_DEVICE).cached);
  OK(weir_device_trim(target.device));
  EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).cached);
  EXPECT_EQUAL(4, memory_stats(WEIR_MEMORY_DEVICE).driver_frees);
}

/* Each buffer is filled where it was allocated, and read late on another stream, while its memory is being reused. */
CASE(M4, reuse_under_random_traffic_never_shows_another_buffers_data, CORE) {
  enum { STREAMS = 3, ROUNDS = 600, PROBE = 8 };
  static uint64_t seen[ROUNDS][2];
  weir_stream streams[STREAMS];
  for (size_t i = 0; i < STREAMS; i++) streams[i] = new_stream();
  for (uint64_t round = 0; round < ROUNDS; round++) {
    weir_stream producer = streams[random_below(STREAMS)], consumer = streams[random_below(STREAMS)];
    if (round == ROUNDS / 2) OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, BLOCK));
    size_t size = PROBE * (1 + random_below(random_below(2) ? 100 : 100000));
    weir_buffer each = buffer_on(producer, size);
    OK(weir_fill(producer, each, 0, size, &round, PROBE));
    OK(weir_stream_wait_buffer(consumer, each, WEIR_READ));
    for (size_t end = 0; end < 2; end++)
      OK(weir_download(consumer, &seen[round][end], each, end * (size - PROBE), PROBE));
    OK(weir_buffer_release(each));
    if (random_below(50) == 0) FINISH(consumer);
  }
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  for (size_t i = 0; i < 2 * ROUNDS; i++) EXPECT_EQUAL(i / 2, seen[i / 2][i % 2]);
  for (size_t i = 0; i < STREAMS; i++) drop_stream(&streams[i]);
}

static void expect_gone(weir_buffer released, const void *address) {
  weir_buffer found;
  EXPECT_STATUS(WEIR_STALE_HANDLE,
                weir_buffer_get_info(released, &(weir_buffer_info){.size = sizeof(weir_buffer_info)}));
  if (address) EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(address, &found, NULL));
}

/* Few sizes, so that a stream often gets back what it has just released. */
CASE(M5, released_memory_counts_as_released_whoever_keeps_it, CORE) {
  enum { STREAMS = 3, PLACES = 40, ROUNDS = 3000 };
  weir_stream streams[STREAMS];
  weir_buffer buffers[PLACES] = {{0}};
  uint64_t in_use = 0, peak = 0;
  for (size_t i = 0; i < STREAMS; i++) streams[i] = new_stream();
  for (int round = 0; round < ROUNDS; round++) {
    weir_buffer *place = &buffers[random_below(fitting_allocations(PLACES))];
    weir_stream *stream = &streams[random_below(STREAMS)];
    if (place->id) {
      weir_buffer_info info = buffer_info(*place);
      OK(weir_buffer_release(*place));
      expect_gone(*place, info.address);
      in_use -= info.length;
      place->id = 0;
    } else {
      size_t size = 1000 * (1 + random_below(3));
      *place = buffer_on(*stream, size);
      in_use += size;
      peak = in_use > peak ? in_use : peak;
    }
    if (random_below(200) == 0) {
      drop_stream(stream);
      *stream = new_stream();
    }
    if (random_below(300) == 0) EXPECT_EQUAL(in_use, memory_stats(WEIR_MEMORY_DEVICE).in_use);
  }
  EXPECT_EQUAL(peak, memory_stats(WEIR_MEMORY_DEVICE).peak_in_use);
  for (size_t i = 0; i < PLACES; i++) drop_buffer(&buffers[i]);
  for (size_t i = 0; i < STREAMS; i++) drop_stream(&streams[i]);
}

CASE(H2, buffer_in_reused_memory_has_a_handle_of_its_own, CORE) {
  SCOPED_STREAM stream = new_stream();
  weir_buffer first = buffer_on(stream, BLOCK), found;
  OK(weir_buffer_release(first));
  SCOPED_BUFFER second = buffer_on(stream, BLOCK);
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_fill(stream, first, 0, 1, "a", 1));
  OK(weir_buffer_release(first));
  OK(weir_fill(stream, second, 0, BLOCK, "b", 1));
  expect_filled(stream, second, 'b');
  if (!buffer_info(second).address) return;
  OK(weir_buffer_find(buffer_info(second).address, &found, NULL));
  EXPECT_EQUAL(second.id, found.id);
}

CASE(M7, cap_holds_for_what_idle_streams_released, CORE) {
  weir_stream streams[4];
  weir_buffer buffers[COUNT(streams)];
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, BLOCK));
  for (size_t i = 0; i < COUNT(streams); i++) buffers[i] = buffer_on(streams[i] = new_stream(), BLOCK);
  for (size_t i = 0; i < COUNT(streams); i++) OK(weir_buffer_release(buffers[i]));
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  /* Another thread gives the memory to the driver, and no call but a trim waits for it. */
  weir_memory_stats stats = memory_stats(WEIR_MEMORY_DEVICE);
  for (uint64_t until = now_ns() + 5000000000; stats.cached + stats.pending > BLOCK && now_ns() < until; sched_yield())
    stats = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT(stats.cached + stats.pending <= BLOCK, "expected the cap at most, saw %ju bytes",
         (uintmax_t)(stats.cached + stats.pending));
  for (size_t i = 0; i < COUNT(streams); i++) drop_stream(&streams[i]);
}
