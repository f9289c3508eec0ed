/* Copies of ordinary host memory. A driver blocks on those, and may wait for other streams meanwhile. So they go
 * through two pinned chunks: the host copies one while the device transfers the other, and other streams go on.
 * In the chunks, rows are packed. */
#include <stdlib.h>

#include "gpu/gpu.h"

#define CHUNK ((size_t)2 << 20)

typedef struct gpu_stage {
  char *chunks;
  vendor_event transferred[2];
  struct gpu_stage *next;
} gpu_stage;

static void destroy(gpu_stage *stage) {
  for (size_t i = 0; i < 2; i++) {
    if (stage->transferred[i]) ATTEMPT(event_destroy, stage->transferred[i]);
  }
  if (stage->chunks) ATTEMPT(pinned_free, stage->chunks);
  free(stage);
}

static weir_status equip(gpu_stage *stage) {
  void *chunks = NULL;
  TRY(CALL(pinned_alloc, &chunks, 2 * CHUNK, VENDOR_PINNED_FOR_ALL));
  stage->chunks = chunks;
  for (size_t i = 0; i < 2; i++) {
    vendor_event made = NULL;
    TRY(CALL(event_create, &made, VENDOR_EVENT_UNTIMED | VENDOR_EVENT_SLEEPS));
    stage->transferred[i] = made;
  }
  return WEIR_OK;
}

static weir_status borrow(gpu_device *self, gpu_stage **out_stage) {
  pthread_mutex_lock(&self->lock);
  *out_stage = self->stages;
  if (*out_stage) self->stages = (*out_stage)->next;
  pthread_mutex_unlock(&self->lock);
  if (*out_stage) return WEIR_OK;
  *out_stage = calloc(1, sizeof **out_stage);
  weir_status status = *out_stage ? equip(*out_stage) : WEIR_OUT_OF_MEMORY;
  if (!*out_stage) (void)host->fail(status, "no host memory for staging");
  if (*out_stage && status != WEIR_OK) destroy(*out_stage);
  return status;
}

typedef struct transfer {
  gpu_device *device;
  gpu_stage *stage;
  vendor_stream stream;
  const weir_place *dst, *src;
  const weir_plugin_rows *rows;
} transfer;

typedef enum direction { INTO_STAGE, OUT_OF_STAGE } direction;

/* Moves one chunk between the stage and an end. The host does that at once for its own end, and the device's is queued.
 */
static weir_status move(const transfer *job, size_t chunk, direction way) {
  const weir_place *end = way == INTO_STAGE ? job->src : job->dst;
  weir_pitch pitch = way == INTO_STAGE ? job->rows->src : job->rows->dst;
  weir_extent extent = job->rows->extent;
  size_t first = chunk * CHUNK;
  size_t size = rows_least(rows_bytes(extent) - first, CHUNK);
  vendor_context context = job->device->context;
  for (size_t done = 0; done < size;) {
    char *staged = job->stage->chunks + chunk % 2 * CHUNK + done;
    char *there = (char *)end->address + rows_offset(extent, pitch, first + done);
    weir_plugin_rows box = {sizeof box, rows_box(extent, first + done, size - done), pitch, pitch};
    *(way == INTO_STAGE ? &box.dst : &box.src) = rows_packed(extent);
    vendor_ends ends =
        way == INTO_STAGE
            ? (vendor_ends){staged, there, WEIR_MEMORY_PINNED, end->memory, context, context, job->stream}
            : (vendor_ends){there, staged, end->memory, WEIR_MEMORY_PINNED, context, context, job->stream};
    if (end->device) {
      TRY(box_copy_in_parts(gpu_copy_box, &ends, 0, 0, &box));
    } else {
      rows_copy_on_host(ends.dst, ends.src, &box);
    }
    done += rows_bytes(box.extent);
  }
  return end->device ? CALL(event_record, job->stage->transferred[chunk % 2], job->stream) : WEIR_OK;
}

static weir_status finish(const transfer *job, size_t chunk) {
  return gpu_finish_event(job->device, job->stage->transferred[chunk % 2]);
}

static weir_status upload(const transfer *job, size_t chunks) {
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    if (chunk >= 2) TRY(finish(job, chunk - 2));
    TRY(move(job, chunk, INTO_STAGE));
    TRY(move(job, chunk, OUT_OF_STAGE));
  }
  return finish(job, chunks - 1);
}

static weir_status download(const transfer *job, size_t chunks) {
  TRY(move(job, 0, INTO_STAGE));
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    if (chunk + 1 < chunks) TRY(move(job, chunk + 1, INTO_STAGE));
    TRY(finish(job, chunk));
    TRY(move(job, chunk, OUT_OF_STAGE));
  }
  return WEIR_OK;
}

weir_status gpu_copy_staged(gpu_device *self, vendor_stream stream, const weir_place *dst, const weir_place *src,
                            const weir_plugin_rows *rows) {
  transfer job = {self, NULL, stream, dst, src, rows};
  TRY(borrow(self, &job.stage));
  weir_status status = (src->device ? download : upload)(&job, (rows_bytes(rows->extent) - 1) / CHUNK + 1);
  if (status != WEIR_OK) ATTEMPT(stream_sync, stream); /* a chunk may still be on its way */
  pthread_mutex_lock(&self->lock);
  job.stage->next = self->stages;
  self->stages = job.stage;
  pthread_mutex_unlock(&self->lock);
  return status;
}

void gpu_free_stages(gpu_device *self) {
  for (gpu_stage *each = NULL; (each = self->stages); destroy(each)) self->stages = each->next;
}
