/* The actions that the storm's threads choose from at random. */
#include "stress/storm.h"
#include "system/harness/process.h"
#include "system/harness/work.h"

#define PEEK(type, place) ((type){atomic_load_explicit(&(place), memory_order_relaxed)})
#define SWAP(type, place, handle) ((type){atomic_exchange_explicit(&(place), (handle).id, memory_order_relaxed)})
#define ANY(kind) PEEK(weir_##kind, stage.kind##s[pick(self, PLACES)])
#define SHARE(kind, handle) SWAP(weir_##kind, stage.kind##s[pick(self, PLACES)], handle)

/* The failures that the actors bring upon one another. Any other, a timeout too, fails the test. */
static bool went(weir_status status) {
  const char *why = weir_last_error();
  EXPECT(status == WEIR_OK || status == WEIR_STALE_HANDLE || status == WEIR_CANCELLED ||
             status == WEIR_LIMIT_EXCEEDED || (status == WEIR_FAILED && strstr(why, "on purpose")) ||
             (status == WEIR_INVALID_ARGUMENT && strstr(why, "handle is zero")),
         "%s: %.1500s", weir_status_name(status), why);
  return status == WEIR_OK;
}

static bool polled(weir_status status) { return status == WEIR_NOT_READY || went(status); }

static weir_status host_function(void *arg) {
  ticket *own = arg;
  atomic_fetch_add_explicit(&own->calls, 1, memory_order_relaxed);
  return own->fails ? weir_fail(WEIR_FAILED, "on purpose") : WEIR_OK;
}

static void callback(weir_status status, void *arg) {
  ticket *own = arg;
  if (went(status)) EXPECT_EQUAL(own->sent, own->received);
  atomic_fetch_add_explicit(&own->callbacks, 1, memory_order_relaxed);
}

static bool promise(actor *self, weir_status status) { return self->ticket->promised = went(status); }

/* ---- Streams and memory ---- */

static bool allocate(actor *self, lane *own) {
  OK(weir_buffer_release(own->buffer));
  size_t size = (size_t)1024 << pick(self, 10);
  weir_memory memory = pick(self, 4) ? WEIR_MEMORY_DEVICE : WEIR_MEMORY_PINNED;
  if (!went(pick(self, 2) ? weir_buffer_alloc(own->device, memory, size, &own->buffer)
                          : weir_buffer_alloc_on(own->stream, memory, size, &own->buffer))) {
    return false;
  }
  (void)SHARE(buffer, own->buffer);
  return true;
}

static bool renew(actor *self, lane *own) {
  OK(weir_stream_destroy(own->stream));
  OK(weir_device_select(stage.selectors[own - self->lanes], &own->device));
  weir_stream_desc desc = {.size = sizeof desc,
                           .name = "storm",
                           .priority = (int)pick(self, 3) - 1,
                           .role = (int)pick(self, 4),
                           .max_pending = pick(self, 4) ? 0 : 8};
  if (!went(weir_stream_create(own->device, &desc, &own->stream))) return false;
  (void)SHARE(stream, own->stream);
  return allocate(self, own);
}

/* Most often one that still works, or the storm would be little more than refusals. */
static lane *own_lane(actor *self, unsigned index) {
  lane *own = &self->lanes[index];
  weir_stream_info info = {.size = sizeof info};
  if ((!went(weir_stream_get_info(own->stream, &info)) || info.status != WEIR_OK) && pick(self, 4)) renew(self, own);
  return own;
}

static lane *any_lane(actor *self) { return own_lane(self, pick(self, LANES)); }
static bool new_lane(actor *self) { return renew(self, &self->lanes[pick(self, LANES)]); }
static bool reallocate(actor *self) { return allocate(self, any_lane(self)); }

static bool expose(actor *self) {
  void *native = NULL;
  weir_status status = weir_stream_native(ANY(stream), &native);
  return status == WEIR_UNSUPPORTED || went(status);
}

static uint32_t *new_word(actor *self) {
  self->ticket->sent = (uint32_t)random_next(&self->random) | 1;
  return &self->ticket->sent;
}

static bool read_back(actor *self, const lane *own, size_t offset) {
  return went(weir_download(own->stream, &self->ticket->received, own->buffer, offset, 4)) &&
         promise(self, weir_stream_notify(own->stream, callback, self->ticket));
}

static bool fill_and_copy(actor *self) {
  lane *own = any_lane(self);
  return went(weir_fill(own->stream, own->buffer, 0, 512, new_word(self), 4)) &&
         went(weir_copy(own->stream, own->buffer, 512, own->buffer, 0, 512)) && read_back(self, own, 1020);
}

/* Only the release keeps the source from being reused under the copy (M4). */
static bool copy_across(actor *self) {
  unsigned index = pick(self, LANES);
  lane *from = own_lane(self, index), *to = own_lane(self, !index);
  bool copied = went(weir_upload(from->stream, from->buffer, 0, new_word(self), 4)) &&
                went(pick(self, 2) ? weir_stream_wait_stream(to->stream, from->stream)
                                   : weir_stream_wait_buffer(to->stream, from->buffer, WEIR_READ)) &&
                went(weir_copy(to->stream, to->buffer, 0, from->buffer, 0, 4));
  allocate(self, from);
  return copied && read_back(self, to, 0);
}

/* Only the upload's use of the staging buffer keeps other threads from getting its memory and writing there (M2). */
static bool stage_by_address(actor *self) {
  lane *own = any_lane(self);
  weir_buffer staging;
  void *address = NULL;
  if (!went(weir_buffer_alloc(own->device, WEIR_MEMORY_PINNED, 4, &staging))) return false;
  /* Another thread's shutdown may free the buffer at any time, so a stream writes it in the program's stead. */
  bool staged = went(weir_fill(own->stream, staging, 0, 4, new_word(self), 4)) &&
                went(weir_buffer_address(staging, &address)) &&
                went(weir_upload(own->stream, own->buffer, 0, address, 4));
  OK(weir_buffer_release(staging));
  return staged && read_back(self, own, 0);
}

static bool set_cap(actor *self) {
  uint64_t cap = pick(self, 4) ? (uint64_t)pick(self, 4) << 19 : UINT64_MAX;
  return went(weir_device_set_memory_cap(any_lane(self)->device, (weir_memory)pick(self, 2), cap));
}

/* One thread at a time loads the module, since a driver may compile it. */
static bool find_kernel(weir_device device, weir_kernel *out_kernel) {
  if (went(weir_module_kernel(PEEK(weir_module, stage.module), "iota", out_kernel))) return true;
  if (atomic_exchange_explicit(&stage.loading, true, memory_order_relaxed)) return false;
  weir_module module;
  if (went(weir_module_load_file(device, stage.kernels, &module))) {
    OK(weir_module_release(SWAP(weir_module, stage.module, module)));
  }
  atomic_store_explicit(&stage.loading, false, memory_order_relaxed);
  return went(weir_module_kernel(module, "iota", out_kernel));
}

static bool launch(actor *self) {
  if (!stage.kernels) return true;
  lane *own = own_lane(self, 0);
  weir_kernel kernel;
  weir_buffer_info info = {.size = sizeof info};
  uint32_t count = 256;
  weir_grid grid = weir_grid_1d(count, 64);
  weir_arg args[] = {weir_arg_buffer(own->buffer, WEIR_WRITE), weir_arg_value(&count, 4),
                     weir_arg_value(new_word(self), 4)};
  return went(weir_buffer_get_info(own->buffer, &info)) && info.memory == WEIR_MEMORY_DEVICE &&
         find_kernel(own->device, &kernel) && went(weir_launch(own->stream, kernel, &grid, args, COUNT_OF(args))) &&
         read_back(self, own, 0);
}

static bool wrap(actor *self) {
  weir_buffer buffer;
  lane *own = any_lane(self);
  if (!promise(self, weir_buffer_wrap(own->device, WEIR_MEMORY_PINNED, &self->ticket->received, 4, callback,
                                      self->ticket, &buffer))) {
    return false;
  }
  bool used = went(weir_buffer_use(buffer, ANY(stream), WEIR_READ));
  OK(weir_buffer_release(buffer));
  return used;
}

static bool use_buffer(actor *self) { return went(weir_buffer_use(ANY(buffer), ANY(stream), WEIR_READ)); }
static bool use_lastingly(actor *self) {
  void *pointer = NULL;
  return went(weir_buffer_pointer(ANY(buffer), &pointer)) &&
         went(weir_buffer_use_until_release(ANY(buffer), ANY(stream)));
}

static bool trim(actor *self) { return went(weir_device_trim(any_lane(self)->device)); }

/* ---- Host code, events and waits ---- */

static bool submit(actor *self) {
  self->ticket->fails = !pick(self, 16);
  weir_task task = {.size = sizeof task, .host_fn = host_function, .cleanup = callback, .arg = self->ticket};
  return promise(self, weir_stream_submit(ANY(stream), &task));
}

static bool record(actor *self) {
  weir_event event = ANY(event);
  if (pick(self, 2)) {
    OK(weir_event_create(pick(self, 2) ? WEIR_EVENT_TIMING : 0, &event));
    OK(weir_event_destroy(SHARE(event, event)));
  }
  return went(weir_event_record(event, ANY(stream)));
}

void end_hold(actor *self) {
  if (!self->hold.id) return;
  weir_status status = weir_event_signal(self->hold, pick(self, 8) ? WEIR_OK : weir_fail(WEIR_FAILED, "on purpose"));
  if (status != WEIR_INVALID_ARGUMENT) went(status); /* another thread may have recorded it */
  self->hold.id = 0;
}

static bool hold(actor *self) {
  end_hold(self);
  OK(weir_event_create(0, &self->hold));
  bool held = went(weir_event_hold(self->hold));
  OK(weir_event_destroy(SHARE(event, self->hold)));
  return held && went(weir_stream_wait_event(ANY(stream), self->hold));
}

static bool call(actor *self) { return went(weir_stream_call(ANY(stream), host_function, self->ticket)); }
static bool notify(actor *self) { return promise(self, weir_event_notify(ANY(event), callback, self->ticket)); }
static bool wait_event(actor *self) { return went(weir_stream_wait_event(ANY(stream), ANY(event))); }
static bool query(actor *self) { return polled(weir_stream_sync(ANY(stream), pick(self, 2) * 20000)); }
static bool sync_stream(actor *self) { return went(weir_stream_sync(ANY(stream), PATIENCE)); }
/* Only a stream's owner knows that no round trip on it is half queued. */
static bool recover(actor *self) { return went(weir_stream_recover(self->lanes[pick(self, LANES)].stream, PATIENCE)); }
static bool sync_callbacks(actor *self) { return went(weir_stream_sync_callbacks(ANY(stream), PATIENCE)); }
static bool sync_event(actor *self) { return went(weir_event_sync(ANY(event), PATIENCE)); }
static bool sync_device(actor *self) { return went(weir_device_sync(any_lane(self)->device, PATIENCE)); }
static bool flush(actor *self) { return went(weir_stream_flush(ANY(stream), PATIENCE)); }

/* ---- Graphs ---- */

/* No other actor is given these streams, so nothing of theirs is recorded. */
static bool capture_branches(const lane *own, weir_stream *streams, uint32_t *word, weir_graph *out_graph) {
  weir_buffer temporary = {0};
  bool recorded = went(weir_stream_create(own->device, NULL, &streams[0])) &&
                  went(weir_stream_create(own->device, NULL, &streams[1])) &&
                  went(weir_capture_begin(streams[0], NULL)) && went(weir_stream_wait_stream(streams[1], streams[0])) &&
                  went(weir_buffer_alloc_on(streams[0], WEIR_MEMORY_DEVICE, 512, &temporary)) &&
                  went(weir_fill(streams[0], temporary, 0, 256, word, 4)) &&
                  went(weir_fill(streams[1], temporary, 256, 256, word, 4)) &&
                  went(weir_stream_wait_stream(streams[0], streams[1])) &&
                  went(own->buffer.id ? weir_copy(streams[0], own->buffer, 0, temporary, 0, 512)
                                      : weir_copy(streams[0], temporary, 0, temporary, 256, 256));
  OK(weir_buffer_release(temporary));
  return recorded && went(weir_capture_end(streams[0], out_graph));
}

static bool capture(const lane *own, uint32_t *word, weir_graph *out_graph) {
  weir_stream streams[2] = {0};
  bool captured = capture_branches(own, streams, word, out_graph);
  for (size_t i = 0; i < COUNT_OF(streams); i++) OK(weir_stream_destroy(streams[i]));
  return captured;
}

/* The second launch has a buffer that may be released already, and the first one that the graph has let go of. */
static bool replay(actor *self) {
  lane *own = any_lane(self);
  weir_graph graph = {0};
  weir_buffer recorded = own->buffer;
  bool launched = recorded.id && capture(own, new_word(self), &graph) && went(weir_graph_launch(own->stream, graph));
  if (launched && pick(self, 2)) {
    weir_status status = allocate(self, own) ? weir_graph_set_buffer(graph, recorded, own->buffer) : WEIR_STALE_HANDLE;
    launched = status != WEIR_INVALID_ARGUMENT && went(status) && went(weir_graph_launch(own->stream, graph));
  }
  OK(weir_graph_release(graph));
  return launched && read_back(self, own, 508);
}

/* It has only a temporary, so any streams may run it at once. */
static bool replay_shared(actor *self) {
  weir_graph graph;
  if (!pick(self, 8) && capture(&(lane){.device = own_lane(self, 0)->device}, &(uint32_t){1}, &graph))
    OK(weir_graph_release(SWAP(weir_graph, stage.graph, graph)));
  weir_status status = weir_graph_launch(ANY(stream), PEEK(weir_graph, stage.graph));
  return status != WEIR_INVALID_ARGUMENT && went(status);
}

/* ---- Device state and the executor ---- */

static bool new_state(actor *self) {
  weir_state state;
  weir_state_desc desc = {.size = sizeof desc,
                          .download_streams = 1,
                          .peer_streams = 1,
                          .max_in_flight = 2,
                          .allocation_model = (int)pick(self, 3)};
  if (!went(weir_state_create(any_lane(self)->device, &desc, &state))) return false;
  went(weir_state_destroy(SWAP(weir_state, stage.state, state), PATIENCE));
  return true;
}

static bool use_state(actor *self) {
  weir_state state = PEEK(weir_state, stage.state);
  weir_stream compute, substream;
  weir_buffer buffer;
  if (!went(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute))) return false;
  if (went(weir_state_acquire_permit(state, PATIENCE))) went(weir_state_release_permit(state, ANY(stream)));
  if (went(weir_state_alloc_buffer(state, compute, WEIR_MEMORY_DEVICE, 256, &buffer))) {
    went(weir_fill(compute, buffer, 0, 256, "x", 1));
    went(weir_state_release_buffer(state, buffer));
  }
  if (went(weir_state_begin_substream(state, compute, &substream))) went(weir_state_join_substream(state, substream));
  return promise(self, weir_state_execute(state, callback, self->ticket));
}

static bool new_executor(actor *self) {
  weir_executor executor;
  weir_executor_desc desc = {.size = sizeof desc, .capacity = 1 + pick(self, 8)};
  OK(weir_executor_create(&desc, &executor));
  went(weir_executor_set_synchronous(executor, !pick(self, 4)));
  weir_executor old = SWAP(weir_executor, stage.executor, executor);
  if (pick(self, 2)) went(weir_executor_join(old, PATIENCE));
  return went(weir_executor_destroy(old));
}

static bool push(actor *self) {
  weir_executor executor = PEEK(weir_executor, stage.executor);
  weir_operation operation = {.size = sizeof operation, .cleanup = callback, .arg = self->ticket};
  bool prepared = pick(self, 2);
  *(prepared ? &operation.prepare : &operation.launch) = host_function;
  self->ticket->fails = !pick(self, 32);
  uint64_t id = 0;
  went((prepared ? weir_executor_push : weir_executor_dispatch)(executor, &operation, &id));
  if (!pick(self, 8) && !went(weir_executor_wait_all(executor, PATIENCE))) went(weir_executor_reset(executor));
  return self->ticket->promised = id != 0;
}

/* ---- Ending what others are using ---- */

static void drop_line(const char *line, void *arg) { (void)line, (void)arg; }

static bool dump(actor *self) { return went(weir_registry_dump(drop_line, self)); }
static bool cancel(actor *self) { return went(weir_stream_cancel(ANY(stream))); }
static bool destroy_stream(actor *self) { return went(weir_stream_destroy(ANY(stream))); }
static bool destroy_event(actor *self) { return went(weir_event_destroy(ANY(event))); }
static bool release_buffer(actor *self) { return went(weir_buffer_release(ANY(buffer))); }

/* Either may report a failure that nobody saw, and is complete all the same. */
static bool tear_down(weir_status (*how)(uint64_t timeout)) {
  went(how(PATIENCE));
  return true;
}

static bool release_all(actor *self) { return (void)self, tear_down(weir_registry_release_all); }
static bool shut_down(actor *self) { return (void)self, tear_down(weir_shutdown); }

/* TSan starts no thread in such a child, and a sanitizer's allocator may be locked for good there. */
static void in_child(void) {
  weir_stream inherited = PEEK(weir_stream, stage.streams[0]);
  if (inherited.id) EXPECT_STATUS(WEIR_FORKED, weir_stream_query(inherited));
  OK(weir_stream_destroy(inherited));
  if (UNDER_ASAN + UNDER_TSAN == 0) expect_works(select_device("cpu"));
}

static bool fork_child(actor *self) {
  (void)self;
  expect_child_exits(in_child, 0);
  return true;
}

#define QUICK(run, weight) \
  { #run, run, weight, false }
#define BLOCKING(run, weight) \
  { #run, run, weight, true }

const action actions[] = {QUICK(new_lane, 40),
                          QUICK(reallocate, 80),
                          QUICK(fill_and_copy, 150),
                          QUICK(copy_across, 80),
                          QUICK(stage_by_address, 60),
                          QUICK(set_cap, 10),
                          QUICK(launch, 100),
                          QUICK(replay, 40),
                          QUICK(replay_shared, 60),
                          QUICK(wrap, 30),
                          QUICK(use_buffer, 30),
                          QUICK(use_lastingly, 30),
                          QUICK(trim, 5),
                          QUICK(submit, 80),
                          QUICK(call, 60),
                          QUICK(record, 100),
                          QUICK(hold, 40),
                          QUICK(notify, 60),
                          QUICK(wait_event, 80),
                          QUICK(query, 40),
                          BLOCKING(sync_stream, 30),
                          BLOCKING(recover, 40),
                          BLOCKING(sync_event, 20),
                          BLOCKING(sync_device, 10),
                          BLOCKING(sync_callbacks, 20),
                          BLOCKING(flush, 10),
                          QUICK(expose, 8),
                          BLOCKING(new_state, 10),
                          BLOCKING(use_state, 40),
                          QUICK(new_executor, 10),
                          QUICK(push, 80),
                          QUICK(dump, 5),
                          QUICK(cancel, 15),
                          QUICK(destroy_stream, 15),
                          QUICK(destroy_event, 15),
                          QUICK(release_buffer, 15),
                          BLOCKING(release_all, 2),
                          BLOCKING(shut_down, 1),
                          QUICK(fork_child, 1)};
const size_t action_count = COUNT_OF(actions);
