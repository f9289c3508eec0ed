/* A state's life, its own streams, and syncing them all. */
#include "runtime/state.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>
#include <weir/task.h>

#include "base/cancel.h"
#include "base/sized.h"

enum { DEFAULT_SET_SIZE = 4, DEFAULT_IN_FLIGHT = 32 };

slot_table state_table = SLOT_TABLE(state, KIND_STATE, WEIR_MAX_STATES, RANK_NONE);

static weir_status read_desc(const weir_state_desc *given, weir_state_desc *out_desc) {
  *out_desc = (weir_state_desc){0};
  if (given) TRY(sized_read("desc", given, out_desc, sizeof *out_desc));
  TRY(check_flags(out_desc->flags, WEIR_STATE_FRESH_EVENTS));
  if (out_desc->allocation_model < 0 || out_desc->allocation_model > WEIR_ALLOCATION_ASYNCHRONOUS) {
    return error_set(WEIR_INVALID_ARGUMENT, "%" PRId32 " is not an allocation model", out_desc->allocation_model);
  }
  if (MAX(out_desc->download_streams, out_desc->peer_streams) > WEIR_MAX_STATE_STREAMS) {
    return error_set(WEIR_LIMIT_EXCEEDED, "a set may have at most %d streams", WEIR_MAX_STATE_STREAMS);
  }
  if (!out_desc->download_streams) out_desc->download_streams = DEFAULT_SET_SIZE;
  if (!out_desc->peer_streams) out_desc->peer_streams = DEFAULT_SET_SIZE;
  if (!out_desc->max_in_flight) out_desc->max_in_flight = DEFAULT_IN_FLIGHT;
  if (!out_desc->seed && UNCANCELLED(getrandom(&out_desc->seed, sizeof out_desc->seed, GRND_NONBLOCK)) < 0)
    out_desc->seed = clock_now();
  return WEIR_OK;
}

/* A transfer that waited for the compute stream in order to reuse its memory would not overlap it. */
static weir_status make_set(weir_device device, int kind, uint32_t count, stream_set *out_set) {
  static const char *const names[STREAM_KINDS] = {"compute", "upload", "download", "peer", "execute"};
  bool transfers = kind != WEIR_STATE_STREAM_COMPUTE && kind != EXECUTE_STREAM;
  weir_stream_desc desc = {.size = sizeof desc,
                           .name = names[kind],
                           .role = transfers                ? WEIR_ROLE_TRANSFER
                                   : kind == EXECUTE_STREAM ? WEIR_ROLE_CONTROL
                                                            : WEIR_ROLE_COMPUTE,
                           .flags = transfers ? WEIR_STREAM_NO_REUSE_WAITS : 0};
  out_set->streams = calloc(count, sizeof(weir_stream));
  if (!out_set->streams) return error_no_memory("the streams");
  for (; out_set->count < count; out_set->count++)
    TRY(weir_stream_create(device, &desc, &out_set->streams[out_set->count]));
  return WEIR_OK;
}

/* Destroys all that the state has. Its handle is already stale. */
static void dismantle(state *self) {
  for (stream_set *set = self->sets; set < self->sets + STREAM_KINDS; set++) {
    while (set->count) (void)weir_stream_destroy(set->streams[--set->count]);
    free(set->streams);
  }
  for (int events = 0; events < 2; events++) {
    for (list_link *link = NULL; (link = list_pop(events ? &self->events.all : &self->streams.all));) {
      loan *each = CONTAINER_OF(link, loan, link);
      (void)(events ? weir_event_destroy((weir_event){each->id}) : weir_stream_destroy((weir_stream){each->id}));
      free(each);
    }
  }
  unseen_clear(&self->retired);
  slot_give_back(&state_table, &self->slot);
}

static weir_status create(weir_device device, const weir_state_desc *given, weir_state *out_state) {
  weir_state_desc desc;
  state *self = NULL;
  TRY(clear_output(out_state));
  TRY(read_desc(given, &desc));
  TRY(SLOT_TAKE(&state_table, &self));
  self->device = device;
  self->desc = desc;
  self->random = desc.seed;
  self->permits_out = self->permits_held = 0;
  self->streams = self->events = (lender){0};
  self->retired = (unseen_failures){0};
  const uint32_t counts[STREAM_KINDS] = {1, 1, desc.download_streams, desc.peer_streams, 1};
  weir_status status = WEIR_OK;
  for (int kind = 0; kind < STREAM_KINDS; kind++) {
    self->sets[kind] = (stream_set){0};
    if (status == WEIR_OK) status = make_set(device, kind, counts[kind], &self->sets[kind]);
  }
  if (status == WEIR_OK) out_state->id = slot_publish(&state_table, &self->slot);
  if (status != WEIR_OK) dismantle(self);
  return status;
}

weir_status weir_state_create(weir_device device, const weir_state_desc *desc, weir_state *out_state) {
  return API(create(device, desc, out_state));
}

static weir_status next_stream(weir_state handle, int kind, weir_stream *out_stream) {
  state *self = NULL;
  TRY(state_lock(handle, &self));
  stream_set *set = &self->sets[kind];
  *out_stream = set->streams[set->next];
  set->next = (set->next + 1) % set->count;
  return state_unlock(self, WEIR_OK);
}

static weir_status get_stream(weir_state handle, weir_state_stream_kind kind, weir_stream *out_stream) {
  TRY(clear_output(out_stream));
  if (kind < 0 || kind > WEIR_STATE_STREAM_PEER)
    return error_set(WEIR_INVALID_ARGUMENT, "%" PRId32 " is not a kind of stream", kind);
  return next_stream(handle, kind, out_stream);
}

weir_status weir_state_stream(weir_state state, weir_state_stream_kind kind, weir_stream *out_stream) {
  return API(get_stream(state, kind, out_stream));
}

/* The execute worker is the callback queue of a stream that is given no other work. */
static weir_status execute(weir_state handle, weir_callback callback, void *arg) {
  weir_stream worker;
  TRY(next_stream(handle, EXECUTE_STREAM, &worker));
  return weir_stream_notify(worker, callback, arg);
}

weir_status weir_state_execute(weir_state state, weir_callback callback, void *arg) {
  return API(execute(state, callback, arg));
}

/* ---- Syncing ---- */

typedef struct sync_run {
  uint64_t deadline;
  bool unfinished;
  thread_error first_failure;
} sync_run;

static void note_outcome(sync_run *run, weir_status status) {
  run->unfinished = call_failed(status);
  if (run->unfinished || (status != WEIR_OK && !run->first_failure.status))
    error_copy(&run->first_failure, error_of_thread());
}

static bool is_gone(weir_status status) { return status == WEIR_STALE_HANDLE && call_failed(status); }

static void sync_stream(sync_run *run, weir_stream stream) {
  if (run->unfinished) return;
  weir_status status = weir_stream_sync(stream, time_left(run->deadline));
  if (!is_gone(status)) {
    note_outcome(run, status);
    if (run->unfinished) return;
    status = weir_stream_sync_callbacks(stream, time_left(run->deadline));
  }
  note_outcome(run, is_gone(status) ? stream_sync_destroyed(stream, time_left(run->deadline)) : status);
}

static weir_status report_retired(weir_state handle) {
  state *self = NULL;
  error_summary failures;
  error_summary_begin(&failures);
  TRY(state_lock(handle, &self));
  error_summary_take(&failures, &self->retired);
  return state_unlock(self, error_summary_report(&failures));
}

/* The caller frees them. */
static weir_status list_streams(weir_state handle, weir_stream **out_streams, size_t *out_count) {
  state *self = NULL;
  TRY(state_lock(handle, &self));
  weir_stream *streams = *out_streams =
      calloc(list_length(&self->streams.all) + 2 * WEIR_MAX_STATE_STREAMS + 2, sizeof *streams);
  if (!streams) return state_unlock(self, error_no_memory("the list of streams"));
  for (int kind = 0; kind < EXECUTE_STREAM; kind++) {
    for (uint32_t i = 0; i < self->sets[kind].count; i++) streams[(*out_count)++] = self->sets[kind].streams[i];
  }
  LIST_EACH (link, &self->streams.all) streams[(*out_count)++].id = CONTAINER_OF(link, loan, link)->id;
  return state_unlock(self, WEIR_OK);
}

static weir_status sync_all(weir_state handle, uint64_t timeout, bool *out_finished) {
  sync_run run = {.deadline = clock_after(timeout)};
  weir_stream worker;
  weir_stream *streams = NULL;
  size_t count = 0;
  TRY(next_stream(handle, EXECUTE_STREAM, &worker));
  sync_stream(&run, worker);
  TRY(list_streams(handle, &streams, &count));
  for (size_t i = 0; i < count; i++) sync_stream(&run, streams[i]);
  free(streams);
  sync_stream(&run, worker); /* a callback may have given it more */
  *out_finished = !run.unfinished;
  if (!run.first_failure.status) return report_retired(handle);
  error_restore(&run.first_failure);
  return run.first_failure.status;
}

weir_status weir_state_sync(weir_state state, uint64_t timeout_ns) {
  bool finished = false;
  return API(sync_all(state, timeout_ns, &finished));
}

static weir_status destroy(weir_state handle, uint64_t timeout) {
  bool finished = false;
  weir_status status = sync_all(handle, timeout, &finished);
  state *self = slot_lock(&state_table, handle.id);
  if (!self) return slot_error_in_release(&state_table, handle.id);
  if (!finished) return state_unlock(self, status);
  store_relaxed(&self->slot.id, 0);
  sleepers_wake(&self->permit_sleepers, 0);
  lock_drop(&self->slot.lock);
  dismantle(self);
  return status;
}

weir_status weir_state_destroy(weir_state state, uint64_t timeout_ns) { return API(destroy(state, timeout_ns)); }

static void after_fork_in_child(void) { slot_table_after_fork(&state_table); }

__attribute__((constructor(102))) static void on_load(void) { pthread_atfork(NULL, NULL, after_fork_in_child); }
