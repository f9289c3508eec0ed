/* A Weir plugin of the queued tier. Each stream is a queue of the driver, and the entries only add work to it. The core
 * checks every argument, runs all host code, and never asks a queue to wait for a marker that is not recorded yet.
 * The first part simulates a driver with two devices and a thread for each queue. Replace it with yours, and run
 * `make conform` after each step. weir/plugin.h describes every entry. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <weir/plugin.h>

static const weir_host *host;

/* ---- The simulated driver ---- */

typedef struct sim_device {
  _Atomic weir_fault next_fault;
  bool lost; /* for the rest of the process */
} sim_device;
static sim_device sim_devices[2];

typedef struct sim_marker {
  bool complete;
  int64_t time;
  weir_status outcome;
} sim_marker;

typedef struct sim_work {
  enum { COPY, FILL, SIGNAL, WAIT } kind;
  char *dst;
  const char *src;
  size_t size;
  char pattern[64];
  sim_marker *marker;
  weir_status outcome;
  struct sim_work *next;
} sim_work;

typedef struct sim_queue {
  sim_device *device;
  weir_status outcome; /* of the work since the last marker */
  pthread_t thread;
  pthread_cond_t changed;
  sim_work *first, *last;
  bool running, closing;
} sim_queue;

/* Guards every queue and marker. Copies and fills run without it, so queues are truly concurrent. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t marker_completed = PTHREAD_COND_INITIALIZER;

static uint64_t memory_size(void) { return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE); }

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void sim_fill(const sim_work *work) {
  size_t done = 0;
  for (; work->size - done >= sizeof work->pattern; done += sizeof work->pattern)
    memcpy(work->dst + done, work->pattern, sizeof work->pattern);
  memcpy(work->dst + done, work->pattern, work->size - done);
}

/* Called and returns with the lock. */
static void sim_run(const sim_work *work) {
  if (work->kind == SIGNAL) {
    *work->marker = (sim_marker){.complete = true, .time = now(), .outcome = work->outcome};
    pthread_cond_broadcast(&marker_completed);
  } else if (work->kind == WAIT) {
    while (!work->marker->complete) pthread_cond_wait(&marker_completed, &lock);
  } else {
    pthread_mutex_unlock(&lock);
    if (work->kind == COPY) memcpy(work->dst, work->src, work->size);
    if (work->kind == FILL) sim_fill(work);
    pthread_mutex_lock(&lock);
  }
}

/* Work that fails does nothing. Its queue goes on, and keeps the failure for the next marker. Called with the lock. */
static void sim_pass_on_failure(sim_queue *queue, sim_work *work) {
  if (work->outcome == WEIR_DEVICE_LOST) queue->device->lost = true;
  if (queue->device->lost) work->outcome = WEIR_DEVICE_LOST;
  if (work->outcome != WEIR_OK) work->size = 0, queue->outcome = work->outcome;
  if (work->kind == SIGNAL) work->outcome = queue->outcome, queue->outcome = WEIR_OK;
}

static void *sim_serve(void *arg) {
  sim_queue *queue = arg;
  pthread_mutex_lock(&lock);
  for (;;) {
    while (!queue->first && !queue->closing) pthread_cond_wait(&queue->changed, &lock);
    sim_work *work = queue->first;
    if (!work) break;
    queue->first = work->next;
    queue->running = true;
    sim_pass_on_failure(queue, work);
    sim_run(work);
    queue->running = false;
    free(work);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static weir_status sim_submit(sim_queue *queue, sim_work work) {
  sim_work *added = malloc(sizeof *added);
  if (!added) return host->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for more work");
  *added = work;
  pthread_mutex_lock(&lock);
  if (queue->device->next_fault && (work.kind == COPY || work.kind == FILL)) {
    added->outcome = queue->device->next_fault == WEIR_FAULT_DEVICE ? WEIR_DEVICE_LOST : WEIR_FAILED;
    queue->device->next_fault = 0;
  }
  if (work.kind == SIGNAL) work.marker->complete = false;
  *(queue->first ? &queue->last->next : &queue->first) = added;
  queue->last = added;
  pthread_cond_signal(&queue->changed);
  pthread_mutex_unlock(&lock);
  return WEIR_OK;
}

/* ---- Devices and memory ---- */

/* Start the driver here. If it is not installed, return host->fail(WEIR_UNAVAILABLE, "what to install"). */
static weir_status device_count(uint32_t *out_count) {
  *out_count = 2;
  return WEIR_OK;
}

/* Declare only what works: the suite tests each capability. */
static weir_status device_describe(weir_plugin_device *device, weir_device_info *info) {
  (void)snprintf(info->name, sizeof info->name, "Simulated device %u", device->index);
  info->kind = WEIR_DEVICE_OTHER; /* `auto` takes a GPU or ACCELERATOR before the cpu */
  info->capabilities = WEIR_CAP_ADDRESSES | WEIR_CAP_PINNED_MEMORY | WEIR_CAP_PEER_COPY;
  info->memory_total = memory_size();
  return WEIR_OK;
}

/* `memory` says whether device or pinned memory is wanted. Here they are the same. */
static weir_status memory_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                                void **out_address) {
  (void)device, (void)memory;
  if (size > memory_size() || posix_memalign(out_handle, 256, size) != 0)
    return host->fail(WEIR_OUT_OF_MEMORY, "the device has no room for %zu bytes", size);
  *out_address = *out_handle;
  return WEIR_OK;
}

static weir_status memory_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  (void)device, (void)memory, (void)size;
  free(handle);
  return WEIR_OK;
}

/* Lets programs hand over memory that they have from the driver already. */
static weir_status memory_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size,
                               void **out_handle) {
  (void)device, (void)memory, (void)size;
  *out_handle = address;
  return WEIR_OK;
}

/* ---- Work. What an argument points to is gone after the call, except the memory to be copied. ---- */

static weir_status copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                        size_t size) {
  (void)device;
  return sim_submit(queue, (sim_work){.kind = COPY, .dst = dst->address, .src = src->address, .size = size});
}

static weir_status fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size,
                        const void *pattern, size_t pattern_size) {
  (void)device;
  sim_work work = {.kind = FILL, .dst = dst->address, .size = size};
  for (size_t i = 0; i < sizeof work.pattern; i += pattern_size) memcpy(work.pattern + i, pattern, pattern_size);
  return sim_submit(queue, work);
}

/* ---- Queues and markers ---- */

static weir_status queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  (void)priority;
  sim_queue *queue = calloc(1, sizeof *queue);
  if (!queue) return host->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for a queue");
  queue->device = &sim_devices[device->index];
  pthread_cond_init(&queue->changed, NULL);
  int error = pthread_create(&queue->thread, NULL, sim_serve, queue);
  if (error) {
    free(queue);
    return host->fail(WEIR_OUT_OF_MEMORY, "pthread_create returned %d", error);
  }
  *out_queue = queue;
  return WEIR_OK;
}

static weir_status queue_destroy(weir_plugin_device *device, void *handle) {
  (void)device;
  sim_queue *queue = handle;
  pthread_mutex_lock(&lock);
  queue->closing = true;
  pthread_cond_signal(&queue->changed);
  pthread_mutex_unlock(&lock);
  pthread_join(queue->thread, NULL);
  pthread_cond_destroy(&queue->changed);
  free(queue);
  return WEIR_OK;
}

/* `*marker` is NULL, or an old one to use again. If your driver collects work until a flush, flush here. */
static weir_status marker_record(weir_plugin_device *device, void *queue, uint64_t flags, void **marker) {
  (void)device, (void)flags;
  if (!*marker) *marker = calloc(1, sizeof(sim_marker));
  if (!*marker) return host->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for a marker");
  return sim_submit(queue, (sim_work){.kind = SIGNAL, .marker = *marker});
}

/* Work that fails on the device is reported here, once it has stopped, and each time that the marker is asked. */
static weir_status marker_query(weir_plugin_device *device, void *marker) {
  pthread_mutex_lock(&lock);
  bool complete = ((sim_marker *)marker)->complete;
  weir_status outcome = complete ? ((sim_marker *)marker)->outcome : WEIR_OK;
  pthread_mutex_unlock(&lock);
  if (outcome != WEIR_OK) return host->fail(outcome, "the driver reported a fault on device %u", device->index);
  return complete ? WEIR_OK : WEIR_NOT_READY;
}

static weir_status marker_destroy(weir_plugin_device *device, void *marker) {
  (void)device;
  free(marker);
  return WEIR_OK;
}

/* `owner` is the device that the marker was recorded on. */
static weir_status queue_wait(weir_plugin_device *device, void *queue, weir_plugin_device *owner, void *marker) {
  (void)device, (void)owner;
  return sim_submit(queue, (sim_work){.kind = WAIT, .marker = marker});
}

static weir_status marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  (void)device;
  *out_ns = ((sim_marker *)end)->time - ((sim_marker *)start)->time;
  return WEIR_OK;
}

static weir_status queue_query(weir_plugin_device *device, void *handle) {
  (void)device;
  sim_queue *queue = handle;
  pthread_mutex_lock(&lock);
  bool idle = !queue->first && !queue->running;
  pthread_mutex_unlock(&lock);
  return idle ? WEIR_OK : WEIR_NOT_READY;
}

/* The suite's fault hook. Give the driver work that truly fails, such as a copy to an address that is not mapped. */
static weir_status fail_next(weir_plugin_device *device, weir_fault fault) {
  if (fault != WEIR_FAULT_OPERATION && fault != WEIR_FAULT_DEVICE)
    return host->fail(WEIR_UNSUPPORTED, "the driver cannot provoke fault %u", fault);
  sim_devices[device->index].next_fault = fault;
  return WEIR_OK;
}

static weir_status device_extensions(weir_plugin_device *device, const weir_extension *const **out_list) {
  static const weir_fault_extension faults = {{.name = WEIR_FAULT_EXTENSION, .version = 1}, fail_next};
  static const weir_extension *const list[] = {&faults.header, NULL};
  (void)device;
  *out_list = list;
  return WEIR_OK;
}

static const weir_plugin table = {
    WEIR_PLUGIN_HEADER("example"),
    /* Leave out QUEUES_HOST_COPIES if your driver blocks on memory that is not pinned, as most do. */
    .flags = WEIR_PLUGIN_CONCURRENT | WEIR_PLUGIN_PEER_WAIT | WEIR_PLUGIN_QUEUES_HOST_COPIES,
    .device_count = device_count,
    .device_describe = device_describe,
    .alloc = memory_alloc,
    .free = memory_free,
    .copy = copy,
    .wrap = memory_wrap,
    .fill = fill,
    .queue_create = queue_create,
    .queue_destroy = queue_destroy,
    .marker_record = marker_record,
    .marker_query = marker_query,
    .marker_destroy = marker_destroy,
    .queue_wait = queue_wait,
    .marker_elapsed = marker_elapsed,
    .queue_query = queue_query,
    .device_extensions = device_extensions,
};

const weir_plugin *weir_plugin_entry(const weir_host *services) {
  host = services;
  return &table;
}
