/* The queued template as a driver that starts nothing, not even a marker, until queue_flush. It has queue_create_for,
 * and refuses queue_create, which that takes the place of. */
#define weir_plugin_entry template_entry
#include "templates/queued.c"  // NOLINT(bugprone-suspicious-include)
#undef weir_plugin_entry

/* The template's entries add to the batch, which is a queue with no thread. */
typedef struct batching_queue {
  sim_queue batch;
  sim_queue *engine;
} batching_queue;

static weir_status create_for(weir_plugin_device *device, const weir_stream_desc *stream, void **out_queue) {
  if (!stream->name) return host->fail(WEIR_INVALID_ARGUMENT, "the stream's name is NULL");
  void *engine = NULL;
  batching_queue *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for a queue");
  weir_status status = queue_create(device, stream->priority, &engine);
  if (status != WEIR_OK || !engine) {
    free(self);
    return status;
  }
  self->engine = engine;
  self->batch.device = self->engine->device;
  pthread_cond_init(&self->batch.changed, NULL);
  *out_queue = self;
  return WEIR_OK;
}

static weir_status refuse_to_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  (void)device, (void)priority, (void)out_queue;
  return host->fail(WEIR_FAILED, "queue_create was called in place of queue_create_for");
}

static weir_status flush(weir_plugin_device *device, void *queue) {
  (void)device;
  batching_queue *self = queue;
  sim_queue *engine = self->engine;
  pthread_mutex_lock(&lock);
  if (self->batch.first) {
    *(engine->first ? &engine->last->next : &engine->first) = self->batch.first;
    engine->last = self->batch.last;
    self->batch.first = NULL;
    pthread_cond_signal(&engine->changed);
  }
  pthread_mutex_unlock(&lock);
  return WEIR_OK;
}

static weir_status query(weir_plugin_device *device, void *queue) {
  batching_queue *self = queue;
  return queue_query(device, &self->batch) == WEIR_OK ? queue_query(device, self->engine) : WEIR_NOT_READY;
}

static weir_status destroy(weir_plugin_device *device, void *queue) {
  batching_queue *self = queue;
  if (self->batch.first) return host->fail(WEIR_FAILED, "a queue was destroyed with work that was never flushed");
  weir_status status = queue_destroy(device, self->engine);
  pthread_cond_destroy(&self->batch.changed);
  free(self);
  return status;
}

WEIR_API const weir_plugin *weir_plugin_entry(const weir_host *services);

const weir_plugin *weir_plugin_entry(const weir_host *services) {
  static weir_plugin batching;
  batching = *template_entry(services);
  batching.queue_create = refuse_to_create;
  batching.queue_create_for = create_for;
  batching.queue_flush = flush;
  batching.queue_query = query;
  batching.queue_destroy = destroy;
  return &batching;
}
