/* What a wait for a buffer has to walk stays small, however many streams have used the buffer. */
#include <weir/weir.h>

#include "core/buffer.h"
#include "support/test.h"

enum { STREAMS = 2000, FEW = 70 };

static size_t active_uses(weir_buffer handle, standing which) {
  buffer *used = NULL;
  OK(buffer_lock(handle, &used));
  size_t length = list_length(&used->resource.history.active[which]);
  lock_drop(&used->resource.slot.lock);
  return length;
}

enum { READERS, FINISHED_WRITERS, HELD_WRITERS, HELD_READERS_AND_A_WRITER, SHAPES };

TEST_ROWS(history_of_a_buffer_keeps_few_uses_active, SHAPES) {
  weir_device cpu;
  weir_stream first;
  weir_buffer shared;
  weir_event hold;
  OK(weir_device_select("cpu", &cpu));
  OK(weir_stream_create(cpu, NULL, &first));
  OK(weir_buffer_alloc(cpu, WEIR_MEMORY_DEVICE, STREAMS, &shared));
  OK(weir_event_create(0, &hold));
  if (row != FINISHED_WRITERS) OK(weir_event_hold(hold));
  OK(weir_stream_wait_event(first, hold));
  OK(weir_fill(first, shared, 0, STREAMS, "x", 1));
  for (size_t i = 0; i < STREAMS; i++) {
    bool writes = row == FINISHED_WRITERS || row == HELD_WRITERS;
    weir_stream next;
    OK(weir_stream_create(cpu, NULL, &next));
    OK(weir_stream_wait_buffer(next, shared, writes ? WEIR_WRITE : WEIR_READ));
    OK(writes ? weir_fill(next, shared, i, 1, "y", 1) : weir_buffer_use(shared, next, WEIR_READ));
    if (row == FINISHED_WRITERS) OK(weir_stream_sync(next, WEIR_FOREVER));
    if (row != HELD_READERS_AND_A_WRITER) continue;
    OK(weir_stream_wait_buffer(first, shared, WEIR_WRITE));
    OK(weir_fill(first, shared, i, 1, "z", 1));
  }
  size_t walked = active_uses(shared, USE_WRITING) + (row == READERS ? 0 : active_uses(shared, USE_READING));
  EXPECT(walked <= 2 * FEW, "a wait would walk %zu uses", walked);
  OK(weir_shutdown(WEIR_FOREVER));
}
