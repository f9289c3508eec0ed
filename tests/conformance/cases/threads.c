/* Calls from many threads. */
#include <sched.h>

#include "conformance/kit/kit.h"

static weir_status same_bytes(const void *expected, const void *seen, size_t size) {
  return memcmp(expected, seen, size) == 0 ? WEIR_OK
                                           : weir_fail(WEIR_FAILED, "a thread read back other bytes than it wrote");
}

/* Allocates, uploads, copies, fills, downloads and releases, all with data that depends on `seed`. */
static weir_status round_trip(weir_device device, weir_stream stream, uint64_t seed) {
  uint8_t sent[16 * 1024], seen[sizeof sent];
  size_t size = 64 + seed * 7919 % (sizeof sent - 64);
  weir_buffer first, second;
  scramble(sent, size, seed);
  TRY(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &first));
  TRY(weir_buffer_alloc_on(stream, seed % 4 ? WEIR_MEMORY_DEVICE : WEIR_MEMORY_PINNED, size, &second));
  TRY(weir_upload(stream, first, 0, sent, size));
  TRY(weir_copy(stream, second, 0, first, 0, size));
  TRY(weir_buffer_release(first));
  TRY(weir_fill(stream, second, 16, 32, &seed, 8));
  TRY(weir_download(stream, seen, second, 0, size));
  TRY(weir_buffer_release(second));
  TRY(weir_stream_sync(stream, WEIR_FOREVER));
  for (size_t offset = 16; offset < 48; offset += 8) memcpy(sent + offset, &seed, 8);
  return same_bytes(sent, seen, size);
}

static weir_status round_trips_on_own_stream(size_t index, void *devices) {
  weir_device device = ((weir_device *)devices)[index % 2];
  weir_stream stream;
  TRY(weir_stream_create(device, NULL, &stream));
  for (size_t round = 0; round < 100; round++) TRY(round_trip(device, stream, target.seed + round * CREW + index));
  return weir_stream_destroy(stream);
}

CASE(H1, threads_work_on_streams_of_their_own, PLUGIN, .checks = "P1, P10",
     .entries = "alloc, free, copy, fill, queue_create, queue_destroy, marker_record, marker_query") {
  OK(run_crew(round_trips_on_own_stream, (weir_device[]){target.device, target.device}));
}

CASE(H1, threads_work_on_two_devices, PLUGIN, .checks = "P1, P10",
     .entries = "alloc, free, copy, fill, queue_create, queue_destroy, marker_record, marker_query",
     .needs_peer = true) {
  OK(run_crew(round_trips_on_own_stream, (weir_device[]){target.device, target.peer}));
}

static weir_status round_trips_on_shared_stream(size_t index, void *stream) {
  for (size_t round = 0; round < 100; round++) {
    TRY(round_trip(target.device, *(weir_stream *)stream, target.seed + round * CREW + index));
  }
  return WEIR_OK;
}

CASE(H1, threads_work_on_one_stream, PLUGIN, .checks = "P1, P10",
     .entries = "alloc, free, copy, fill, marker_record, marker_query") {
  SCOPED_STREAM stream = new_stream();
  OK(run_crew(round_trips_on_shared_stream, &stream));
}

static weir_status select_and_work(size_t index, void *devices) {
  weir_device *device = (weir_device *)devices + index;
  weir_stream stream;
  TRY(weir_device_select(target.selector, device));
  TRY(weir_stream_create(*device, NULL, &stream));
  TRY(round_trip(*device, stream, index));
  return weir_stream_destroy(stream);
}

CASE(H1, threads_race_to_open_the_device, PLUGIN, .checks = "P9, P10", .entries = "device_count, device_open") {
  weir_device devices[CREW];
  OK(weir_shutdown(WEIR_FOREVER));
  OK(run_crew(select_and_work, devices));
  reselect_device();
  for (size_t i = 0; i < CREW; i++) EXPECT_EQUAL(target.device.id, devices[i].id);
}

CASE(H1, long_transfers_on_several_streams_do_not_mix, PLUGIN, .checks = "P1, P3, P4, P10", .entries = "copy, fill") {
  /* Long enough to be running together, which shows a staging area that streams share. */
  enum { ROUNDS = 4 };
  size_t part = fitting_mebibyte(2, 4) / 2;
  SCOPED_MIRROR first = new_mirror(CREW * part), second = new_mirror(first.size);
  SCOPED_BYTES *seen = zeroed_bytes(first.size);
  for (int round = 0; round < ROUNDS; round++) {
    SCOPED_EVENT start = held_event();
    for (size_t offset = 0; offset < first.size; offset += part) {
      SCOPED_STREAM stream = new_stream();
      OK(weir_stream_wait_event(stream, start));
      mirror_upload(stream, &first, offset, part);
      mirror_fill(stream, &first, offset + 8, part / 2, 8);
      mirror_copy(stream, &second, offset, &first, offset, part);
      OK(weir_download(stream, seen + offset, second.buffer, offset, part));
    }
    LET_GO(start);
    OK(weir_device_sync(target.device, WEIR_FOREVER));
    expect_bytes(second.model, seen, first.size, "transfers that ran side by side");
  }
}

CASE(H1, streams_write_neighbouring_bytes, PLUGIN, .checks = "P3, P4", .entries = "copy, fill") {
  /* A plugin that rewrites whole words to store a byte undoes another stream's write. */
  SCOPED_MIRROR data = new_mirror(4 * KIB);
  SCOPED_EVENT start = held_event();
  for (size_t lane = 0; lane < CREW; lane++) {
    SCOPED_STREAM stream = new_stream();
    OK(weir_stream_wait_event(stream, start));
    for (size_t offset = lane; offset < data.size; offset += CREW) {
      if (lane % 2) mirror_upload(stream, &data, offset, 1);
      if (lane % 2 == 0) mirror_fill(stream, &data, offset, 1, 1);
    }
  }
  LET_GO(start);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  SCOPED_STREAM reader = new_stream();
  mirror_check(reader, &data);
}

typedef struct relay {
  int step;
  weir_stream stream;
  weir_buffer buffer;
  weir_event event;
  char seen[8];
} relay;

static weir_status take_next_step(void *arg) {
  relay *self = arg;
  switch (self->step++) {
    case 0:
      return weir_stream_create(target.device, NULL, &self->stream);
    case 1:
      return weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, 8, &self->buffer);
    case 2:
      return weir_event_create(WEIR_EVENT_TIMING, &self->event);
    case 3:
      return weir_upload(self->stream, self->buffer, 0, "current", 8);
    case 4:
      return weir_fill(self->stream, self->buffer, 0, 2, "to", 2);
    case 5:
      return weir_download(self->stream, self->seen, self->buffer, 0, 8);
    case 6:
      return weir_event_record(self->event, self->stream);
    case 7:
      return weir_event_sync(self->event, WEIR_FOREVER);
    case 8:
      return weir_event_destroy(self->event);
    case 9:
      return weir_buffer_release(self->buffer);
    case 10:
      return weir_stream_destroy(self->stream);
    default:
      return weir_device_trim(target.device);
  }
}

CASE(H1, every_call_may_come_from_a_new_thread, PLUGIN, .checks = "P10",
     .entries = "alloc, free, copy, fill, queue_create, queue_destroy, marker_record, marker_query") {
  relay self = {0};
  while (self.step < 12) OK(run_on_new_thread(take_next_step, &self));
  expect_bytes("torrent", self.seen, 8, "work that was queued by a new thread for each call");
}

enum { TURNS = 500 };

typedef struct tally {
  weir_stream stream;
  weir_event event;
  size_t total, next[CREW], out_of_turn; /* plain, as the stream runs one host function at a time */
  struct turn {
    struct tally *tally;
    size_t thread, number;
  } turns[CREW][TURNS];
} tally;

static weir_status take_turn(void *arg) {
  const struct turn *turn = arg;
  turn->tally->out_of_turn += turn->tally->next[turn->thread]++ != turn->number;
  turn->tally->total++;
  return WEIR_OK;
}

static weir_status queue_turns(size_t index, void *arg) {
  tally *self = arg;
  for (size_t i = 0; i < TURNS; i++) {
    self->turns[index][i] = (struct turn){self, index, i};
    TRY(weir_stream_call(self->stream, take_turn, &self->turns[index][i]));
    if (i % 8 == 0) TRY(weir_event_record(self->event, self->stream));
    if (i % 16 == 0) TRY(weir_stream_wait_event(self->stream, self->event));
    if (i % 64 == 0) TRY(weir_event_sync(self->event, WEIR_FOREVER));
  }
  return WEIR_OK;
}

CASE(H1, shared_stream_and_event_keep_each_threads_order, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT event = new_event();
  static tally self;
  self = (tally){.stream = stream, .event = event};
  OK(run_crew(queue_turns, &self));
  FINISH(stream);
  EXPECT_EQUAL(CREW * TURNS, self.total);
  EXPECT_EQUAL(0, self.out_of_turn);
}

typedef struct crossing {
  weir_stream streams[2];
  weir_buffer buffers[2];
} crossing;

static weir_status wait_across(size_t index, void *arg) {
  const crossing *self = arg;
  weir_stream own = self->streams[index % 2];
  for (int round = 0; round < 300; round++) {
    TRY(weir_stream_wait_stream(own, self->streams[1 - index % 2]));
    TRY(weir_buffer_use(self->buffers[index % 2], own, WEIR_WRITE));
    TRY(weir_stream_wait_buffer(own, self->buffers[1 - index % 2], WEIR_WRITE));
    TRY(weir_stream_call(own, do_nothing, NULL));
  }
  return weir_stream_sync(own, WEIR_FOREVER);
}

CASE(H1, threads_make_two_streams_wait_for_each_other, CORE) {
  SCOPED_STREAM a = new_stream(), b = new_stream();
  SCOPED_BUFFER first = new_buffer(8), second = new_buffer(8);
  OK(run_crew(wait_across, &(crossing){{a, b}, {first, second}}));
}

typedef struct doomed {
  weir_stream stream, survivor;
  weir_event event;
  weir_buffer buffer;
  atomic_int uses, accepted, ran;
} doomed;

static weir_status use_once(doomed *self, size_t index) {
  if (index == 1) return weir_event_record(self->event, self->survivor);
  if (index == 2) return weir_fill(self->survivor, self->buffer, 0, 64, "x", 1);
  TRY(weir_stream_notify(self->stream, count_callback, &self->ran));
  self->accepted++;
  return WEIR_OK;
}

static weir_status use_or_release(size_t index, void *arg) {
  doomed *self = arg;
  if (index == 0) {
    while (self->uses < 20) sched_yield();
  } else {
    weir_status status = WEIR_OK;
    for (int i = 0; i < 300 && status == WEIR_OK; i++, self->uses++) status = use_once(self, index);
    if (status != WEIR_OK) REQUIRE(WEIR_STALE_HANDLE, status);
  }
  TRY(weir_stream_destroy(self->stream));
  TRY(weir_event_destroy(self->event));
  TRY(weir_buffer_release(self->buffer));
  if (index) REQUIRE(WEIR_STALE_HANDLE, use_once(self, index));
  return WEIR_OK;
}

CASE(H2, handles_are_released_while_other_threads_use_them, CORE) {
  for (int round = 0; round < 40; round++) {
    doomed self = {.stream = new_stream(), .survivor = new_stream(), .event = new_event(), .buffer = new_buffer(64)};
    OK(run_crew(use_or_release, &self));
    OK(weir_registry_release_all(WEIR_FOREVER));
    EXPECT_EQUAL(self.accepted, self.ran);
  }
}
