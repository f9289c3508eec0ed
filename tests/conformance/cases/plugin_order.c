/* P5 to P7 for each kind of work: it keeps its place in a queue, a wait holds it back, and a marker covers it. */
#include "conformance/kit/bench.h"
#include "conformance/kit/kit.h"

/* Small work may take a short cut round the queue, and large work an engine of its own. */
#define LARGE (2 * fitting_mebibyte(2, 8) + 64)

/* Each size has a range of its own, so that one attempt tries them all. */
static size_t start_of(size_t i) { return i * 8 * KIB; }
#define ROOM (LARGE + 16 * KIB)

/* The work is confirmed pending after it was added, so an entry that waits for the queue fails too. */
static void follow_busy_work(unsigned set, bool through_a_wait) {
  const size_t sizes[] = {8, 4 * KIB, LARGE};
  SCOPED_BENCH on = new_bench(ROOM, set);
  SCOPED_STREAM first = new_stream(), other = new_stream();
  weir_stream second = through_a_wait ? other : first;
  for (work_kind kind = next_kind(set, 0); kind < WORK_KINDS; kind = next_kind(set, kind + 1)) {
    for (trial t = trial_begin(); trial_next(&t);) {
      trial_occupy(&t, first);
      bench_refresh(&on, first, 0, ROOM);
      if (through_a_wait) OK(weir_stream_wait_stream(second, first));
      for (size_t i = 0; i < COUNT(sizes); i++) bench_work(&on, second, kind, start_of(i), sizes[i]);
      trial_confirm(&t);
      FINISH(first);
      FINISH(second);
      bench_check(&on, kind, 0, ROOM, through_a_wait ? "behind a wait for a busy queue" : "behind a busy queue");
    }
  }
}

CASE(P5, device_copies_follow_busy_work, PLUGIN, .entries = "copy") { follow_busy_work(WORK_ON_DEVICE, false); }
CASE(P5, fills_follow_busy_work, PLUGIN, .entries = "fill") { follow_busy_work(WORK_FILLS, false); }
CASE(P5, host_copies_follow_busy_work, PLUGIN, .checks = "P1", .entries = "copy") {
  follow_busy_work(WORK_WITH_HOST, false);
}
CASE(P5, peer_copies_follow_busy_work, PLUGIN, .entries = "copy", .needs_peer = true) {
  follow_busy_work(WORK_WITH_PEER, false);
}
CASE(P5, launches_follow_busy_work, PLUGIN, .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  follow_busy_work(WORK_LAUNCHES, false);
}

CASE(P7, wait_holds_back_device_copies, PLUGIN, .entries = "queue_wait, copy", .needs = WEIR_CAP_NATIVE_QUEUES) {
  follow_busy_work(WORK_ON_DEVICE, true);
}
CASE(P7, wait_holds_back_fills, PLUGIN, .entries = "queue_wait, fill", .needs = WEIR_CAP_NATIVE_QUEUES) {
  follow_busy_work(WORK_FILLS, true);
}
CASE(P7, wait_holds_back_host_copies, PLUGIN, .checks = "P1", .entries = "queue_wait, copy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  follow_busy_work(WORK_WITH_HOST, true);
}
CASE(P7, wait_holds_back_peer_copies, PLUGIN, .entries = "queue_wait, copy", .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_peer = true) {
  follow_busy_work(WORK_WITH_PEER, true);
}
CASE(P7, wait_holds_back_launches, PLUGIN, .entries = "queue_wait, launch",
     .needs = WEIR_CAP_NATIVE_QUEUES | WEIR_CAP_KERNELS) {
  follow_busy_work(WORK_LAUNCHES, true);
}

/* A long operation may run in either direction, or in parts side by side. */
enum { SPOT = 64, SPOTS = 3 };
#define LONG (4 * fitting_mebibyte(4, 16))

static size_t spot(size_t i) { return i < SPOTS - 1 ? (LONG >> i) - SPOT : 0; }

static void finish_long_work(unsigned set) {
  SCOPED_BENCH on = new_bench(LONG, set);
  SCOPED_STREAM stream = new_stream();
  for (work_kind kind = next_kind(set, 0); kind < WORK_KINDS; kind = next_kind(set, kind + 1)) {
    /* Later work changes what it reads, or writes over what it wrote. */
    SCOPED_EVENT modelled = hold_stream(stream);
    bench_work(&on, stream, kind, 0, LONG);
    for (size_t i = 0; i < SPOTS; i++) bench_refresh(&on, stream, spot(i), SPOT);
    /* Working out the model takes as long as the work, so the plugin gets them all at once afterwards. */
    LET_GO(modelled);
    FINISH(stream);
    bench_check(&on, kind, 0, LONG, "that small copies followed");
    for (size_t round = 0; round < 3; round++) {
      bench_refresh(&on, stream, 0, LONG);
      bench_work_and_sync(&on, stream, kind, LONG);
      for (size_t i = 0; i < SPOTS; i++) bench_check(&on, kind, spot(i), SPOT, "that was just reported done");
    }
  }
}

CASE(P5, long_device_copies_end_in_their_turn, PLUGIN, .checks = "P6", .entries = "copy, marker_record, marker_query") {
  finish_long_work(WORK_ON_DEVICE);
}
CASE(P5, long_fills_end_in_their_turn, PLUGIN, .checks = "P6", .entries = "fill, marker_record, marker_query") {
  finish_long_work(WORK_FILLS);
}
CASE(P5, long_host_copies_end_in_their_turn, PLUGIN, .checks = "P6", .entries = "copy, marker_record, marker_query") {
  finish_long_work(WORK_WITH_HOST);
}
CASE(P5, long_peer_copies_end_in_their_turn, PLUGIN, .checks = "P6", .entries = "copy, marker_record, marker_query",
     .needs_peer = true) {
  finish_long_work(WORK_WITH_PEER);
}
CASE(P5, long_launches_end_in_their_turn, PLUGIN, .checks = "P6", .entries = "launch, marker_record, marker_query",
     .needs = WEIR_CAP_KERNELS) {
  finish_long_work(WORK_LAUNCHES);
}

CASE(P5, upload_is_over_once_it_is_reported_done, PLUGIN, .checks = "P6", .entries = "copy, marker_query") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(LONG);
  SCOPED_BYTES *host = zeroed_bytes(LONG), *marks = zeroed_bytes((size_t)SPOTS * SPOT);
  for (int round = 0; round < 8; round++) {
    randomize(marks, (size_t)SPOTS * SPOT);
    for (size_t i = 0; i < SPOTS; i++) memcpy(host + spot(i), marks + i * SPOT, SPOT);
    OK(weir_upload(stream, buffer, 0, host, LONG));
    FINISH(stream);
    for (size_t i = 0; i < SPOTS; i++) memset(host + spot(i), 0, SPOT);
    for (size_t i = 0; i < SPOTS; i++) {
      expect_contents(stream, buffer, spot(i), marks + i * SPOT, SPOT, "an upload whose source changed after the sync");
    }
  }
}

/* The core's own fill waits for the queue each time, so it would neither test the plugin nor be quick. */
static void put_word(weir_stream stream, mirror *cell, size_t size, size_t width) {
  if (target.plugin.fill) mirror_fill(stream, cell, 0, size, width);
  if (!target.plugin.fill) mirror_copy(stream, cell, 0, cell, 16 + random_below(cell->size - 24), size);
}

/* Any two neighbours that swap, and any one that is lost or runs again later, leave a wrong word in `log`. */
static void queue_chain(weir_stream stream, mirror *cell, mirror *log, size_t first, size_t count) {
  for (size_t i = first; i < first + count; i++) {
    put_word(stream, cell, 8, 4);
    if (i % 3 == 0) put_word(stream, cell, 4, 2);
    if (i % 5 == 0) mirror_copy(stream, cell, 8, cell, 0, 8);
    mirror_copy(stream, log, i * 8, cell, i % 5 ? 0 : 8, 8);
  }
}

/* A driver may block once its queue is deep, so only the first links are confirmed to be behind the busy work. */
static void run_chain(weir_priority priority, size_t links) {
  enum { CONFIRMED = 100 };
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.priority = priority});
  SCOPED_MIRROR log = new_mirror(links * 8);
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    queue_chain(stream, &t.middle, &log, 0, CONFIRMED);
    bool busy = trial_confirm(&t);
    if (busy) queue_chain(stream, &t.middle, &log, CONFIRMED, links - CONFIRMED);
    expect_contents(stream, log.buffer, 0, log.model, log.size, "the results of a chain of fills and copies");
  }
}

CASE(P5, chain_keeps_its_order_at_every_priority, PLUGIN, .entries = "queue_create, copy, fill") {
  for (weir_priority priority = WEIR_PRIORITY_LOW; priority <= WEIR_PRIORITY_HIGH; priority++)
    run_chain(priority, 100 + fitting_repeats(900, 24));
}

CASE(P5, deep_backlog_loses_nothing, PLUGIN, .entries = "copy, fill") {
  /* More operations than a counter of 16 bits holds, and with busy work between them so that a ring fills up. */
  enum { PARTS = 4 };
  size_t links = fitting_repeats(7000, 10), half = fitting_traffic(2 * fitting_mebibyte(4, 5), (size_t)PARTS * 96);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR cell = new_mirror(4 * KIB), log = new_mirror(PARTS * links * 8);
  SCOPED_BUFFER busy_work = new_buffer(2 * half);
  for (size_t part = 0; part < PARTS; part++) {
    for (int i = 0; i < 96; i++) OK(weir_copy(stream, busy_work, 0, busy_work, half, half));
    queue_chain(stream, &cell, &log, part * links, links);
  }
  expect_contents(stream, log.buffer, 0, log.model, log.size, "the results of a deep backlog of fills and copies");
}

CASE(P5, many_pending_uploads_each_keep_their_data, PLUGIN, .checks = "P3", .entries = "copy") {
  /* Enough to go round a ring of staging buffers while the queue is still busy. */
  enum { PARTS = 200 };
  size_t part = fitting_mebibyte(4, 8) / 64;
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(PARTS * part);
  SCOPED_BYTES *seen = zeroed_bytes(dst.size);
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (size_t i = 0; i < PARTS; i++) mirror_upload(stream, &dst, i * part, part);
    trial_confirm(&t);
    for (size_t i = 0; i < PARTS; i++) OK(weir_download(stream, seen + i * part, dst.buffer, i * part, part));
    FINISH(stream);
    expect_bytes(dst.model, seen, dst.size, "uploads and downloads that were pending together");
  }
}

CASE(P5, repeating_an_operation_repeats_its_effect, PLUGIN, .entries = "copy, fill") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (size_t i = 0; i < 8; i++) {
      OK(weir_fill(stream, t.middle.buffer, 0, 256, "same", 4));
      for (size_t at = 0; at < 256; at += 4) memcpy(t.middle.model + at, "same", 4);
      mirror_copy(stream, &t.result, i * 256, &t.middle, 0, 256);
      mirror_copy(stream, &t.middle, 0, &t.source, 0, 256);
    }
    for (size_t i = 8; i < 16; i++) {
      mirror_fill(stream, &t.source, 0, 256, 8);
      mirror_copy(stream, &t.middle, 0, &t.source, 0, 256);
    }
    trial_confirm(&t);
    mirror_check(stream, &t.result);
    mirror_check(stream, &t.middle);
  }
}
