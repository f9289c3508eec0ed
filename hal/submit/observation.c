#include "submit/observation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <weir/buffer.h>
#include <weir/registry.h>

#include "device/route.h"
#include "submit/argument.h"

/* Memory that Weir allocated goes by its buffer, under any name: the pool orders one buffer after the next. */
observed_access access_of(const buffer *used, uint64_t id, size_t offset, size_t size, bool writes) {
  observed_access bytes = {
      .space = id, .start = offset, .size = size, .buffer = id, .offset = offset, .writes = writes};
  if (used && !used->wrapped) return bytes;
  bytes.start = offset + (used ? (uintptr_t)used->own.place.address : 0);
  bytes.space = buffer_owning(&bytes.start);
  return bytes;
}

observed_point note_origin(void) {
  const worker *self = worker_of_thread();
  if (!self || !self->current->is_stream_work) return (observed_point){0};
  queue *work = CONTAINER_OF(self->current, queue, job);
  return (observed_point){stream_of_queue(work)->timeline.observer, load_relaxed(&work->progress->reached) + 1};
}

void note_operation(stream *on, observed_operation queued) {
  queued.at = (observed_point){on->timeline.observer, stream_end(on).count + !queued.has_no_count};
  queued.origin = note_origin();
  observe_queued(&queued);
}

void note_arguments(stream *on, observed_operation queued, const weir_arg *args, size_t count, use *const *uses) {
  observed_access accesses[WEIR_MAX_ARGS];
  queued.accesses = accesses;
  for (size_t i = 0; i < count; i++) {
    const buffer *used = uses[i] ? buffer_of_use(uses[i]) : NULL;
    size_t size = used ? argument_length(&args[i], used) : 0;
    if (size)
      accesses[queued.access_count++] =
          access_of(used, args[i].buffer.id, args[i].offset, size, args[i].access != WEIR_READ);
  }
  note_operation(on, queued);
}

void note_declared_use(stream *on, const use *held, weir_access access) {
  const buffer *used = buffer_of_use(held);
  observed_access bytes = access_of(used, used->last_id, 0, used->size, access != WEIR_READ);
  bytes.declared = true;
  observe_queued(&(observed_operation){
      .at = point_observed(stream_end(on)), .has_no_count = true, .accesses = &bytes, .access_count = used->size > 0});
}

void note_memory(device *owner, weir_memory memory) {
  char name[64];
  if (!observers.trace) return;
  weir_memory_stats stats = heap_stats(&owner->heaps[memory]);
  (void)snprintf(name, sizeof name, "%s:%" PRIu32 " %s memory", owner->backend->name, owner->info.index,
                 memory_name(memory));
  observe_memory(name, stats.in_use, stats.in_use + stats.pending + stats.cached);
}

void note_exit(void) {
  char buffer[MESSAGE_SIZE];
  text objects = text_in(buffer, sizeof buffer);
  weir_registry_counts alive = {.size = sizeof alive};
  (void)weir_registry_get_counts(&alive);
  const uint64_t counts[] = {alive.streams, alive.events, alive.buffers, alive.modules};
  static const char *const nouns[] = {"stream", "event", "buffer", "module"};
  for (size_t i = 0; i < COUNT_OF(counts); i++) {
    if (counts[i])
      text_add(&objects, "%s%" PRIu64 " %s%s", buffer[0] ? ", " : "", counts[i], nouns[i], counts[i] > 1 ? "s" : "");
  }
  if (buffer[0]) observe_alive_at_exit(buffer);
  observe_exit();
}

/* Of a huge buffer only the two ends, which would otherwise all be touched. A failure shows in the program's next call.
 */
void poison(const buffer *idle, unsigned char with) {
  enum { MOST_BYTES = 64 << 20 };
  fill_pattern pattern = {.size = 1};
  thread_error before;
  size_t head = MIN(idle->size, MOST_BYTES);
  size_t tail = MIN(idle->size - head, MOST_BYTES);
  memset(pattern.bytes, with, sizeof pattern.bytes);
  error_copy(&before, error_of_thread());
  if (head) (void)route_fill((endpoint){.memory = idle->memory, .offset = idle->offset}, head, &pattern);
  if (tail)
    (void)route_fill((endpoint){.memory = idle->memory, .offset = idle->offset + idle->size - tail}, tail, &pattern);
  error_copy(error_of_thread(), &before);
}
