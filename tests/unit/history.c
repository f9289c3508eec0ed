/* What a wait for a buffer has to walk stays small, however many streams have used the buffer. */
#include <weir/weir.h>

#include "resource/buffer.h"
#include "stream/stream.h"
#include "support/test.h"

enum { STREAMS = 2000, FEW = 70 };

/* How many points the stream's next wait would have, and how many uses it would find writing. */
static size_t cost_of_waiting(weir_stream handle, weir_buffer shared, weir_access access, bool with_list) {
  stream *waiting = NULL;
  buffer *used = NULL;
  OK(stream_acquire(handle, &waiting));
  const use *own = use_find(&waiting->uses, shared.id);
  buffer_wait wait = {&waiting->timeline, access, STREAMS, own ? own->latest_wait : 0, 0};
  OK(buffer_lock(shared, &used));
  prerequisites *awaited = history_collect(&used->resource.history, &wait);
  size_t cost = awaited->count + (with_list ? list_length(&used->resource.history.active[USE_WRITING]) : 0);
  lock_drop(&used->resource.slot.lock);
  prerequisites_free(awaited);
  stream_release(waiting);
  return cost;
}

enum {
  READERS,
  FINISHED_WRITERS,
  FAILED_WRITERS,
  WRITERS,
  WRITERS_THAT_READ,
  READERS_AND_A_WRITER,
  WRITERS_AND_A_READER,
  SHAPES
};

static weir_status refuse(void *unused) { return (void)unused, WEIR_FAILED; }

TEST_ROWS(history_of_a_buffer_keeps_few_uses_active, SHAPES) {
  weir_device cpu;
  weir_stream first;
  weir_buffer shared;
  weir_event hold;
  OK(weir_device_select("cpu", &cpu));
  OK(weir_stream_create(cpu, NULL, &first));
  OK(weir_buffer_alloc(cpu, WEIR_MEMORY_DEVICE, STREAMS, &shared));
  OK(weir_event_create(0, &hold));
  bool held = row != FINISHED_WRITERS && row != FAILED_WRITERS, writes = row != READERS && row != READERS_AND_A_WRITER;
  weir_access access = row == FINISHED_WRITERS || row == WRITERS ? WEIR_WRITE : WEIR_READ;
  if (held) OK(weir_event_hold(hold));
  OK(weir_stream_wait_event(first, hold));
  OK(weir_fill(first, shared, 0, STREAMS, "x", 1));
  for (size_t i = 0; i < STREAMS; i++) {
    weir_stream next;
    OK(weir_stream_create(cpu, NULL, &next));
    OK(row == WRITERS_AND_A_READER ? weir_stream_wait_event(next, hold)
                                   : weir_stream_wait_buffer(next, shared, access));
    if (row == FAILED_WRITERS) OK(weir_stream_call(next, refuse, NULL));
    OK(writes ? weir_fill(next, shared, i, 1, "y", 1) : weir_buffer_use(shared, next, WEIR_READ));
    if (!held) (void)weir_stream_sync(next, WEIR_FOREVER);
    if (row >= READERS_AND_A_WRITER) OK(weir_stream_wait_buffer(first, shared, writes ? WEIR_READ : WEIR_WRITE));
    if (row == READERS_AND_A_WRITER) OK(weir_fill(first, shared, i, 1, "z", 1));
  }
  size_t cost =
      cost_of_waiting(first, shared, row == READERS_AND_A_WRITER ? WEIR_WRITE : access, row != WRITERS_AND_A_READER);
  EXPECT(cost <= 3 * FEW, "a wait would cost %zu steps", cost);
  OK(weir_shutdown(WEIR_FOREVER));
}
