/* Copies of ordinary host memory. A driver blocks on those, and may wait for other streams meanwhile. So they go
 * through two pinned chunks: the host copies one while the device transfers the other, and other streams go on. */
#include <stdlib.h>
#include <string.h>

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
  char *dst;
  const char *src;
  size_t size;
} transfer;

static size_t chunk_size(const transfer *job, size_t chunk) {
  return job->size - chunk * CHUNK < CHUNK ? job->size - chunk * CHUNK : CHUNK;
}

static char *staged(const transfer *job, size_t chunk) { return job->stage->chunks + chunk % 2 * CHUNK; }

static weir_status start(const transfer *job, size_t chunk, void *dst, const void *src) {
  TRY(vendor_copy(dst, src, chunk_size(job, chunk), job->stream));
  return CALL(event_record, job->stage->transferred[chunk % 2], job->stream);
}

static weir_status finish(const transfer *job, size_t chunk) {
  return gpu_finish_event(job->device, job->stage->transferred[chunk % 2]);
}

static weir_status upload(const transfer *job, size_t chunks) {
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    if (chunk >= 2) TRY(finish(job, chunk - 2));
    memcpy(staged(job, chunk), job->src + chunk * CHUNK, chunk_size(job, chunk));
    TRY(start(job, chunk, job->dst + chunk * CHUNK, staged(job, chunk)));
  }
  return finish(job, chunks - 1);
}

static weir_status download(const transfer *job, size_t chunks) {
  TRY(start(job, 0, staged(job, 0), job->src));
  for (size_t chunk = 0; chunk < chunks; chunk++) {
    if (chunk + 1 < chunks) TRY(start(job, chunk + 1, staged(job, chunk + 1), job->src + (chunk + 1) * CHUNK));
    TRY(finish(job, chunk));
    memcpy(job->dst + chunk * CHUNK, staged(job, chunk), chunk_size(job, chunk));
  }
  return WEIR_OK;
}

weir_status gpu_copy_staged(gpu_device *self, vendor_stream stream, const weir_place *dst, const weir_place *src,
                            size_t size) {
  transfer job = {self, NULL, stream, dst->address, src->address, size};
  TRY(borrow(self, &job.stage));
  weir_status status = (src->device ? download : upload)(&job, (size - 1) / CHUNK + 1);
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
