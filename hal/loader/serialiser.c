#include "loader/serialiser.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/keeper.h"
#include "base/life.h"

enum { ANSWERED, ASKED };

typedef struct serialiser_request {
  weir_status (*call)(const weir_plugin *plugin, const void *arguments);
  const void *arguments;
  thread_error *error; /* the caller's */
  weir_status status;
} serialiser_request;

static void serve(void *arg) {
  serialiser *self = arg;
  for (;;) {
    park_while(&self->state, ANSWERED, NEVER);
    serialiser_request *request = self->request;
    if (!request) return;
    error_forget(error_of_thread());
    float_mode_reset();
    request->status = request->call(&self->plugin, request->arguments);
    if (request->status != WEIR_OK && request->status != WEIR_NOT_READY) error_copy(request->error, error_of_thread());
    park_set(&self->state, ANSWERED);
  }
}

static weir_status call_on_own_thread(serialiser *self, serialiser_request *request) {
  if (!self->has_thread) {
    store_relaxed(&self->state, ANSWERED);
    keeper_watch_caller();
    TRY(thread_start("weir-driver", serve, self, &self->thread));
    self->has_thread = true;
  }
  request->error = error_of_thread();
  self->request = request;
  park_set(&self->state, ASKED);
  park_while(&self->state, ASKED, NEVER);
  return request->status;
}

static weir_status pass(serialiser *self, serialiser_request request) {
  pthread_mutex_lock(self->turn);
  weir_status status = life_check(); /* the wait for this turn may have lasted into the exit */
  if (status != WEIR_OK) error_of_thread()->from_plugin = true;
  if (status == WEIR_OK) {
    bool own_thread = self->plugin.flags & WEIR_PLUGIN_ONE_THREAD;
    status = own_thread ? call_on_own_thread(self, &request) : request.call(&self->plugin, request.arguments);
  }
  pthread_mutex_unlock(self->turn);
  return status;
}

/* The parameters of each entry after its device, as P(type, name). */
/* clang-format off */
#define PARAMETERS_device_describe(P) P(weir_device_info *, info)
#define PARAMETERS_alloc(P) P(weir_memory, memory) P(size_t, size) P(void **, out_handle) P(void **, out_address)
#define PARAMETERS_free(P) P(weir_memory, memory) P(void *, handle) P(size_t, size)
#define PARAMETERS_copy(P) P(void *, queue) P(const weir_place *, dst) P(const weir_place *, src) P(size_t, size)
#define PARAMETERS_device_open(P)
#define PARAMETERS_device_close(P)
#define PARAMETERS_device_push(P) P(uint64_t *, out_previous)
#define PARAMETERS_device_pop(P) P(uint64_t, previous)
#define PARAMETERS_wrap(P) P(weir_memory, memory) P(void *, address) P(size_t, size) P(void **, out_handle)
#define PARAMETERS_unwrap(P) P(weir_memory, memory) P(void *, handle)
#define PARAMETERS_fill(P) \
  P(void *, queue) P(const weir_place *, dst) P(size_t, size) P(const void *, pattern) P(size_t, pattern_size)
#define PARAMETERS_module_load(P) P(const void *, image) P(size_t, size) P(void **, out_module)
#define PARAMETERS_module_load_file(P) \
  P(const void *, image) P(size_t, size) P(const char *, path) P(void **, out_module)
#define PARAMETERS_kernel_limits(P) P(void *, kernel) P(uint64_t *, most_items) P(uint32_t *, multiple)
#define PARAMETERS_module_unload(P) P(void *, module)
#define PARAMETERS_module_kernel(P) P(void *, module) P(const char *, name) P(void **, out_kernel)
#define PARAMETERS_launch(P) P(void *, queue) P(const weir_plugin_launch *, launch)
#define PARAMETERS_queue_create(P) P(weir_priority, priority) P(void **, out_queue)
#define PARAMETERS_queue_destroy(P) P(void *, queue)
#define PARAMETERS_marker_record(P) P(void *, queue) P(uint64_t, flags) P(void **, marker)
#define PARAMETERS_marker_query(P) P(void *, marker)
#define PARAMETERS_marker_destroy(P) P(void *, marker)
#define PARAMETERS_queue_wait(P) P(void *, queue) P(weir_plugin_device *, owner) P(void *, marker)
#define PARAMETERS_marker_elapsed(P) P(void *, start) P(void *, end) P(int64_t *, out_ns)
#define PARAMETERS_queue_wrap(P) P(void *, native) P(void **, out_queue)
#define PARAMETERS_queue_unwrap(P) P(void *, queue)
#define PARAMETERS_queue_native(P) P(void *, queue) P(void **, out_native)
#define PARAMETERS_marker_wait(P) P(void *, marker)
#define PARAMETERS_marker_wait_for(P) P(void *, marker) P(uint64_t, timeout_ns)
#define PARAMETERS_queue_query(P) P(void *, queue)

#define EACH_ENTRY(X) \
  X(device_describe) X(alloc) X(free) X(copy) X(device_open) X(device_close) X(device_push) X(device_pop) X(wrap) \
  X(unwrap) X(fill) X(module_load) X(module_unload) X(module_kernel) X(launch) X(queue_create) X(queue_destroy) \
  X(marker_record) X(marker_query) X(marker_destroy) X(queue_wait) X(marker_elapsed) X(queue_wrap) X(queue_unwrap) \
  X(queue_native) X(queue_query) X(marker_wait) X(marker_wait_for) X(module_load_file) X(kernel_limits)

#define AS_FIELD(type, name) type name;
#define AS_PARAMETER(type, name) , type name
#define AS_VALUE(type, name) , name
#define AS_PACKED(type, name) , packed->name

/* serialised_ENTRY packs its arguments and passes the serialiser; on the other side, unpack_ENTRY calls the plugin. */
#define DEFINE_SERIALISED(entry) \
  typedef struct { weir_plugin_device *device; PARAMETERS_##entry(AS_FIELD) } entry##_arguments; \
  static weir_status unpack_##entry(const weir_plugin *plugin, const void *arguments) { \
    const entry##_arguments *packed = arguments; \
    return plugin->entry(packed->device PARAMETERS_##entry(AS_PACKED)); \
  } \
  static weir_status serialised_##entry(weir_plugin_device *device PARAMETERS_##entry(AS_PARAMETER)) { \
    entry##_arguments packed = {device PARAMETERS_##entry(AS_VALUE)}; \
    serialiser *through = CONTAINER_OF(device, serialised_device, plugin)->serialiser; \
    return pass(through, (serialiser_request){.call = unpack_##entry, .arguments = &packed}); \
  }
EACH_ENTRY(DEFINE_SERIALISED)
/* clang-format on */

void serialiser_init(serialiser *self, const weir_plugin *plugin, pthread_mutex_t *turn) {
  *self = (serialiser){.entries = *plugin, .plugin = *plugin, .turn = turn};
  if (serialiser_is_direct(self)) return;
#define WRAP_ENTRY(entry) self->entries.entry = plugin->entry ? serialised_##entry : NULL;
  EACH_ENTRY(WRAP_ENTRY)
}

static weir_status unpack_device_count(const weir_plugin *plugin, const void *arguments) {
  return plugin->device_count(*(uint32_t *const *)arguments);
}

weir_status serialiser_device_count(serialiser *self, uint32_t *out_count) {
  if (serialiser_is_direct(self)) return self->plugin.device_count(out_count);
  return pass(self, (serialiser_request){.call = unpack_device_count, .arguments = &out_count});
}

void serialiser_stop(serialiser *self) {
  pthread_mutex_lock(self->turn);
  if (self->has_thread) {
    self->request = NULL;
    park_set(&self->state, ASKED);
    thread_join(&self->thread);
    self->has_thread = false;
    keeper_stop_if_alone();
  }
  pthread_mutex_unlock(self->turn);
}

void serialiser_after_fork(serialiser *self) {
  pthread_mutex_init(self->turn, NULL);
  self->has_thread = false;
}
