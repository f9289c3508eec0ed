/* Generates a wrapper for each entry of a plugin, and has the thread of a one-thread plugin. */
#include "loader/serialiser.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/keeper.h"
#include "base/life.h"
#include "loader/entries.h"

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
  turn *taken = life_is_exiting() ? NULL : self->turn; /* its holder may never return now */
  turn_take(taken, NEVER);
  weir_status status = life_check(); /* the wait for this turn may have lasted into the exit */
  if (status != WEIR_OK) error_of_thread()->from_plugin = true;
  if (status == WEIR_OK) {
    bool own_thread = self->plugin.flags & WEIR_PLUGIN_ONE_THREAD;
    status = own_thread ? call_on_own_thread(self, &request) : request.call(&self->plugin, request.arguments);
  }
  turn_drop(taken);
  return status;
}

/* clang-format off */
#define AS_FIELD(type, name) type name;
#define AS_PACKED(type, name) , packed->name

/* serialised_ENTRY packs its arguments and waits for its turn. Then unpack_ENTRY calls the plugin. */
#define DEFINE_SERIALISED(group, entry, n, ...) \
  typedef struct { weir_plugin_device *device; EACH_##n(AS_FIELD, __VA_ARGS__) } entry##_arguments; \
  static weir_status unpack_##entry(const weir_plugin *plugin, const void *arguments) { \
    const entry##_arguments *packed = arguments; \
    return plugin->entry(packed->device EACH_##n(AS_PACKED, __VA_ARGS__)); \
  } \
  static weir_status serialised_##entry(weir_plugin_device *device EACH_##n(AS_PARAMETER, __VA_ARGS__)) { \
    entry##_arguments packed = {device EACH_##n(AS_VALUE, __VA_ARGS__)}; \
    serialiser *through = CONTAINER_OF(device, serialised_device, plugin)->serialiser; \
    return pass(through, (serialiser_request){.call = unpack_##entry, .arguments = &packed}); \
  }
DEVICE_ENTRIES(DEFINE_SERIALISED)
/* clang-format on */

void serialiser_init(serialiser *self, const weir_plugin *plugin, turn *shared) {
  *self = (serialiser){.entries = *plugin, .plugin = *plugin};
  if ((plugin->flags & (WEIR_PLUGIN_CONCURRENT | WEIR_PLUGIN_ONE_THREAD)) == WEIR_PLUGIN_CONCURRENT) return;
  self->turn = shared;
#define WRAP_ENTRY(group, entry, ...) self->entries.entry = plugin->entry ? serialised_##entry : NULL;
  DEVICE_ENTRIES(WRAP_ENTRY)
}

static weir_status unpack_device_count(const weir_plugin *plugin, const void *arguments) {
  return plugin->device_count(*(uint32_t *const *)arguments);
}

weir_status serialiser_device_count(serialiser *self, uint32_t *out_count) {
  if (!self->turn) return self->plugin.device_count(out_count);
  return pass(self, (serialiser_request){.call = unpack_device_count, .arguments = &out_count});
}

void serialiser_stop(serialiser *self) {
  turn_take(self->turn, NEVER);
  if (self->has_thread) {
    self->request = NULL;
    park_set(&self->state, ASKED);
    thread_join(&self->thread);
    self->has_thread = false;
    keeper_stop_if_alone();
  }
  turn_drop(self->turn);
}

void serialiser_after_fork(serialiser *self) {
  if (self->turn) *self->turn = (turn){0};
  lock_reset(&self->line_lock);
  self->line = (list){0};
  self->has_sleeper = false;
  self->has_thread = false;
}
