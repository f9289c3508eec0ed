/* The odd device's queues and markers. An engine is a thread that runs the commands of one queue, or of all. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "odd.h"

typedef struct marker {
  bool complete;
  weir_status outcome;
  int64_t time;
} marker;

typedef struct command {
  struct queue *queue;
  work *work;
  marker *signalled, *awaited;
  weir_status outcome;
  struct command *next;
} command;

typedef struct engine {
  pthread_t thread;
  pthread_cond_t changed;
  command *first, *last; /* the first stays while it runs */
  size_t users;
} engine;

typedef struct queue {
  uint32_t device;
  engine *engine;
  uint64_t pending;
  weir_status outcome; /* of the work since the last marker */
} queue;

/* Guards everything but the work itself. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t command_done = PTHREAD_COND_INITIALIZER;

static struct {
  uint64_t queues;
  engine *latest; /* if it has one engine */
  weir_fault next_fault;
  bool lost;
} devices[MOST_DEVICES];

static int64_t read_clock(uint32_t device) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  int64_t ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec, tick = (int64_t)traits_of[device].tick_us * 1000;
  return tick ? ns - ns % tick : ns;
}

/* Called and returns with the lock. */
static void run(command *self) {
  queue *of = self->queue;
  if (self->outcome == WEIR_DEVICE_LOST) devices[of->device].lost = true;
  if (devices[of->device].lost) self->outcome = WEIR_DEVICE_LOST;
  if (self->work && self->outcome == WEIR_OK) {
    pthread_mutex_unlock(&lock);
    self->outcome = work_run(self->work);
    pthread_mutex_lock(&lock);
  } else {
    free(self->work);
  }
  if (self->outcome != WEIR_OK) of->outcome = self->outcome;
  while (self->awaited && !self->awaited->complete) pthread_cond_wait(&command_done, &lock);
  if (self->signalled) {
    *self->signalled = (marker){true, of->outcome, read_clock(of->device)};
    of->outcome = WEIR_OK;
  }
  bool was_full = of->pending-- == traits_of[of->device].depth;
  if (was_full || self->signalled) pthread_cond_broadcast(&command_done);
}

static void *serve(void *arg) {
  engine *self = arg;
  pthread_mutex_lock(&lock);
  while (self->first || self->users) {
    command *next = self->first;
    if (!next) {
      pthread_cond_wait(&self->changed, &lock);
      continue;
    }
    run(next);
    self->first = next->next;
    free(next);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static bool is_done_at_once(const command *self) {
  uint64_t most = traits_of[self->queue->device].at_once;
  if (!most || self->queue->engine->first || self->queue->pending > 1 || self->awaited) return false;
  return !self->work || (self->work->kind != LAUNCH && self->work->size <= most);
}

static weir_status add(command fields) {
  queue *to = fields.queue;
  command *added = malloc(sizeof *added);
  if (!added) return free(fields.work), services->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for more work");
  *added = fields;
  uint64_t depth = traits_of[to->device].depth;
  pthread_mutex_lock(&lock);
  while (depth && to->pending >= depth) pthread_cond_wait(&command_done, &lock);
  to->pending++;
  weir_fault *fault = &devices[to->device].next_fault;
  if (added->work && *fault) added->outcome = *fault == WEIR_FAULT_DEVICE ? WEIR_DEVICE_LOST : WEIR_FAILED, *fault = 0;
  if (added->signalled) added->signalled->complete = false;
  if (is_done_at_once(added)) {
    run(added);
    free(added);
  } else {
    *(to->engine->first ? &to->engine->last->next : &to->engine->first) = added;
    to->engine->last = added;
    pthread_cond_signal(&to->engine->changed);
  }
  pthread_mutex_unlock(&lock);
  return WEIR_OK;
}

weir_status queue_add_work(void *to, work *added) { return add((command){.queue = to, .work = added}); }

/* Called with the lock. */
static engine *engine_for(uint32_t device) {
  if (traits_of[device].one_engine && devices[device].queues) return devices[device].latest;
  engine *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  pthread_cond_init(&self->changed, NULL);
  if (pthread_create(&self->thread, NULL, serve, self) == 0) return devices[device].latest = self;
  free(self);
  return NULL;
}

static weir_status queue_create(weir_plugin_device *device, weir_priority priority, void **out_queue) {
  (void)priority;
  uint64_t most = enter(device)->queues;
  queue *self = calloc(1, sizeof *self);
  pthread_mutex_lock(&lock);
  bool full = most && devices[device->index].queues == most;
  engine *runner = self && !full ? engine_for(device->index) : NULL;
  if (runner) runner->users++, devices[device->index].queues++;
  pthread_mutex_unlock(&lock);
  if (!runner) {
    free(self);
    return services->fail(full ? WEIR_LIMIT_EXCEEDED : WEIR_OUT_OF_MEMORY, "the device has no more queues");
  }
  *self = (queue){.device = device->index, .engine = runner};
  *out_queue = self;
  return WEIR_OK;
}

static weir_status queue_destroy(weir_plugin_device *device, void *handle) {
  enter(device);
  engine *runner = ((queue *)handle)->engine;
  pthread_mutex_lock(&lock);
  devices[device->index].queues--;
  bool last = --runner->users == 0;
  pthread_cond_signal(&runner->changed);
  pthread_mutex_unlock(&lock);
  if (last) {
    pthread_join(runner->thread, NULL);
    pthread_cond_destroy(&runner->changed);
    free(runner);
  }
  free(handle);
  return WEIR_OK;
}

static weir_status marker_record(weir_plugin_device *device, void *to, uint64_t flags, void **handle) {
  (void)flags;
  enter(device);
  if (!*handle) *handle = calloc(1, sizeof(marker));
  if (!*handle) return services->fail(WEIR_OUT_OF_MEMORY, "the driver has no room for a marker");
  return add((command){.queue = to, .signalled = *handle});
}

static weir_status marker_query(weir_plugin_device *device, void *handle) {
  enter(device);
  pthread_mutex_lock(&lock);
  marker seen = *(marker *)handle;
  pthread_mutex_unlock(&lock);
  if (!seen.complete) return WEIR_NOT_READY;
  return seen.outcome == WEIR_OK ? WEIR_OK : services->fail(seen.outcome, "work failed on the device");
}

static weir_status marker_destroy(weir_plugin_device *device, void *handle) {
  enter(device);
  free(handle);
  return WEIR_OK;
}

static weir_status queue_wait(weir_plugin_device *device, void *to, weir_plugin_device *owner, void *handle) {
  (void)owner;
  enter(device);
  return add((command){.queue = to, .awaited = handle});
}

static weir_status marker_elapsed(weir_plugin_device *device, void *start, void *end, int64_t *out_ns) {
  enter(device);
  *out_ns = ((marker *)end)->time - ((marker *)start)->time;
  return WEIR_OK;
}

static weir_status fail_next(weir_plugin_device *device, weir_fault fault) {
  if (fault != WEIR_FAULT_OPERATION && fault != WEIR_FAULT_DEVICE)
    return services->fail(WEIR_UNSUPPORTED, "the device has no fault %u", fault);
  pthread_mutex_lock(&lock);
  devices[device->index].next_fault = fault;
  pthread_mutex_unlock(&lock);
  return WEIR_OK;
}

/* In place of the cpu plugin's hook, which would fail the next work to run and not the next to be added. */
static weir_status device_extensions(weir_plugin_device *device, const weir_extension *const **out_list) {
  static const weir_fault_extension hook = {{.name = WEIR_FAULT_EXTENSION, .version = 1}, fail_next};
  static const weir_extension *const list[] = {&hook.header, NULL};
  (void)device;
  *out_list = list;
  return WEIR_OK;
}

void queues_offer(weir_plugin *table) {
  table->flags |= WEIR_PLUGIN_PEER_WAIT | WEIR_PLUGIN_QUEUES_HOST_COPIES;
  table->queue_create = queue_create;
  table->queue_destroy = queue_destroy;
  table->marker_record = marker_record;
  table->marker_query = marker_query;
  table->marker_destroy = marker_destroy;
  table->queue_wait = queue_wait;
  table->marker_elapsed = marker_elapsed;
  table->device_extensions = device_extensions;
}
