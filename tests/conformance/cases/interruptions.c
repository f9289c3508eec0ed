/* The hook by which a host language ends a wait. */
#include "conformance/kit/kit.h"
#include "conformance/kit/scale.h"

typedef struct interrupter {
  int asks_left, befores, afters;
} interrupter;

static void *count_before(void *arg) { return ((interrupter *)arg)->befores++, arg; }
static void count_after(void *token, void *arg) { ((interrupter *)arg)->afters += token == arg; }

/* It calls Weir, as a signal's handler in the host language may. */
static int ask(void *token, void *arg) {
  interrupter *self = arg;
  (void)weir_stream_sync((weir_stream){0}, 0);
  return token == arg && --self->asks_left <= 0;
}

static void install(interrupter *self) {
  *self = (interrupter){.asks_left = 2};
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), count_before, count_after, self, ask}));
}

static void expect_interrupted(interrupter *self, weir_status seen, const char *call) {
  EXPECT(seen == WEIR_INTERRUPTED, "expected WEIR_INTERRUPTED from %s, saw %s", call, weir_status_name(seen));
  EXPECT_MESSAGE("interrupted");
  EXPECT_EQUAL(0, self->asks_left);
  EXPECT_EQUAL(self->befores, self->afters);
  OK(weir_wait_hooks_set(NULL));
}

#define EXPECT_INTERRUPTED(call)                      \
  do {                                                \
    interrupter interrupter_;                         \
    install(&interrupter_);                           \
    expect_interrupted(&interrupter_, (call), #call); \
  } while (0)

CASE(H8, hook_ends_a_sync_and_the_work_goes_on, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  witness told;
  mirror_fill(stream, &data, 0, KIB, 4);
  witness_notify(&told, stream);
  EXPECT_INTERRUPTED(weir_stream_sync(stream, WEIR_FOREVER));
  EXPECT_INTERRUPTED(weir_stream_flush(stream, WEIR_FOREVER));
  EXPECT_INTERRUPTED(weir_stream_sync_callbacks(stream, WEIR_FOREVER));
  EXPECT_INTERRUPTED(weir_event_sync(hold, WEIR_FOREVER));
  EXPECT_INTERRUPTED(weir_device_sync(target.device, WEIR_FOREVER));
  LET_GO(hold);
  mirror_check(stream, &data);
  EXPECT_CALLBACK(WEIR_OK, &told);
}

CASE(H8, hook_ends_a_wait_for_room_and_nothing_is_queued, CORE) {
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.max_pending = 1});
  SCOPED_MIRROR data = new_mirror(KIB);
  gate stuck;
  gate_stream(&stuck, stream);
  EXPECT_INTERRUPTED(weir_fill(stream, data.buffer, 0, KIB, "x", 1));
  gate_open(&stuck);
  mirror_check(stream, &data);
}

CASE(H8, hook_ends_a_wait_for_memory_and_nothing_is_taken, CORE) {
  need_whole_blocks();
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER used = new_buffer(pool_block()), refused = {1};
  gate stuck;
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, 0));
  gate_stream(&stuck, stream);
  OK(weir_fill(stream, used, 0, 8, "x", 1));
  OK(weir_buffer_release(used));
  EXPECT_INTERRUPTED(weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, pool_block(), &refused));
  EXPECT_EQUAL(0, refused.id);
  EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).in_use);
  gate_open(&stuck);
  FINISH(stream);
}

CASE(H8, hook_ends_a_release_all_which_can_be_called_again, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  gate_stream(&stuck, stream);
  EXPECT_INTERRUPTED(weir_registry_release_all(WEIR_FOREVER));
  gate_open(&stuck);
  OK(weir_registry_release_all(WEIR_FOREVER));
}

CASE(H8, timeout_still_passes_under_a_hook_that_says_no, CORE) {
  SCOPED_EVENT hold = held_event();
  interrupter patient;
  install(&patient);
  patient.asks_left = 1000;
  uint64_t start = now_ns();
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(hold, 10 * A_MOMENT_NS));
  EXPECT(now_ns() - start >= 10 * A_MOMENT_NS, "expected the whole timeout to pass");
  EXPECT_EQUAL(1, patient.befores);
  OK(weir_wait_hooks_set(NULL));
}
