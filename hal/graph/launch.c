/* Queueing the launch of a graph: finding it an instance, and marking its uses (G4). */
#include <stdlib.h>

#include "alloc/release_wait.h"
#include "capture/temporary.h"
#include "graph/observation.h"
#include "graph/run.h"
#include "sched/host_code.h"
#include "submit/submit.h"

/* How many instances are looked at for one that is idle, so that the cost does not grow with the streams. */
enum { MOST_LOOKS = MOST_LAUNCHES };

typedef struct launch_details {
  weir_graph handle;
  instance *fresh; /* made for this launch, until the graph has it */
  graph *lacking;  /* referenced, if the launch must be tried again with a fresh instance */
  graph_record record;
} launch_details;

static bool is_with(const instance *self, const stream *on) { return self->last_launch.timeline == &on->timeline; }

/* An instance that is looked at and passed over goes to the back, so that held streams do not hide the idle ones. */
static instance *find_instance(graph *self, stream *on, const use *by_stream) {
  if (LIKELY(by_stream->instance && is_with(by_stream->instance, on))) return by_stream->instance;
  for (int look = 0; look < MOST_LOOKS && self->instances.first; look++) {
    instance *each = CONTAINER_OF(self->instances.first, instance, link);
    list_append(&self->instances, list_pop(&self->instances));
    if (point_passed(each->last_launch)) return each;
  }
  return NULL;
}

/* A buffer that has been released needs no use, since the graph alone keeps it. */
static weir_status find_uses(graph *self, stream *on) {
  for (binding *each = self->launch_uses; each; each = each->next_used) {
    each->use = NULL;
    if (load_relaxed(&each->kept->slot.id) != each->id) continue;
    weir_status status = stream_use(on, &buffer_table, KIND_BUFFER, each->id, &each->use);
    if (UNLIKELY(status != WEIR_OK) && status != WEIR_STALE_HANDLE) return status;
  }
  return WEIR_OK;
}

static void mark_uses(const graph *self, stream *on) {
  use_site at = stream_site(on, stream_next_count(on));
  for (const binding *each = self->launch_uses; each; each = each->next_used) {
    if (each->use)
      stream_mark_use(on, each->use, at, each->written.end ? WEIR_WRITE : WEIR_READ, each->written, WRITE_DECLARED);
  }
}

/* All that can refuse the launch. Joining its successions comes last, since that cannot be undone. */
static weir_status gather(graph *self, stream *on, graph_record *into) {
  if (UNLIKELY(self->checked_version != self->version)) TRY(instance_check_updates(into->instance));
  TRY(find_uses(self, on));
  TRY(submit_reserve(on, sizeof *into));
  if (UNLIKELY(into->instance->version != self->version) && !(into->changes = instance_make_patch(into->instance)))
    return error_no_memory("the updates");
  weir_status status = UNLIKELY(self->body.successions.count)
                           ? submit_join(on, self->body.successions.items, self->body.successions.count, &into->order)
                           : WEIR_OK;
  if (UNLIKELY(status != WEIR_OK)) free(into->changes);
  return status;
}

static void commit(graph *self, stream *on, use *by_stream, const request *asked, const graph_record *queued) {
  instance *launched = by_stream->instance = queued->instance;
  uint64_t count = stream_next_count(on);
  bool is_new_to_stream = !is_with(launched, on);
  if (UNLIKELY(!launched->last_launch.timeline || launched->version != self->version)) {
    if (launched->last_launch.timeline) list_remove(&self->launched, &launched->launched_link);
    list_append(&self->launched, &launched->launched_link);
  }
  if (UNLIKELY(is_new_to_stream)) {
    timeline_release(launched->last_launch.timeline);
    launched->last_launch.timeline = timeline_retain(&on->timeline);
  }
  launched->last_launch.count = count;
  launched->version = self->version;
  store_relaxed(&by_stream->last_use, count);
  if (self->plan.runs_host_code) submit_after_host(on);
  if (UNLIKELY(self->plan.communicates)) submit_communicates(on);
  /* A kernel may write the host's memory by a pointer (M2). */
  if (on->native) store_relaxed(&on->last_host_write, count);
  mark_uses(self, on);
  if (observing()) note_launch(on, launched, is_new_to_stream, asked->site);
}

/* An update's overlaps are checked against an instance, and a graph always has one. */
static weir_status record_in(capture *into, stream *on, graph *self) {
  TRY(instance_check_updates(CONTAINER_OF(self->instances.first, instance, link)));
  weir_status status = capture_nest(into, on, &self->body);
  return status == WEIR_OK ? WEIR_OK : graph_error(self, status);
}

static weir_status prepare_locked(graph *self, stream *on, use *by_stream, request *asked, launch_details *details) {
  capture *into = UNLIKELY(load_relaxed(&on->capture_id)) ? capture_lock_of(on) : NULL;
  if ((asked->empty = into)) return capture_unlock(into, record_in(into, on, self));
  if (UNLIKELY(details->fresh)) list_prepend(&self->instances, &details->fresh->link);
  details->fresh = NULL;
  details->record.instance = find_instance(self, on, by_stream);
  if (UNLIKELY(asked->empty = !details->record.instance)) {
    ref_take(&self->resource.refs);
    details->lacking = self;
    return WEIR_OK;
  }
  TRY(gather(self, on, &details->record));
  commit(self, on, by_stream, asked, &details->record);
  return WEIR_OK;
}

static weir_status prepare_launch(stream *on, request *asked, void *details) {
  uint64_t id = ((launch_details *)details)->handle.id;
  use *by_stream = NULL;
  if (UNLIKELY(!slot_is_of_kind(id, KIND_GRAPH))) return slot_error(&graph_table, id);
  TRY(stream_use(on, &graph_table, KIND_GRAPH, id, &by_stream));
  graph *self = (graph *)(void *)by_stream->resource;
  if (UNLIKELY(self->resource.device != on->device))
    return graph_error(self, error_set(WEIR_INVALID_ARGUMENT, "it was captured on another device than the stream's"));
  lock_take(&self->resource.slot.lock);
  return graph_unlock(self, prepare_locked(self, on, by_stream, asked, details));
}

static inline void write_launch(stream *on, const request *asked, void *details, void *record) {
  (void)on, (void)asked;
  const graph_record *given = &((const launch_details *)details)->record;
  graph_record *self = record;
  self->instance = given->instance;
  self->changes = given->changes;
  self->order = given->order;
}

static const operation_type launch_type = {{.name = GRAPH_LAUNCH,
                                            .run = graph_run,
                                            .issue = graph_issue,
                                            .release = graph_release_record,
                                            .size = sizeof(graph_record)},
                                           .prepare = prepare_launch,
                                           .write = write_launch,
                                           .notes_itself = true,
                                           .handles_capture = true};

/* Of the instances that find_instance will look at next. */
static launches last_launches(graph *self) {
  launches found = {0};
  lock_take(&self->resource.slot.lock);
  for (list_link *link = self->instances.first; link && found.count < MOST_LAUNCHES; link = link->next) {
    found.points[found.count] = CONTAINER_OF(link, instance, link)->last_launch;
    timeline_retain(found.points[found.count++].timeline);
  }
  lock_drop(&self->resource.slot.lock);
  return found;
}

/* A native queue learns that work is done only when asked. So it is asked, or each stream would keep its instance. */
static bool has_idle_instance(graph *self) {
  launches last = last_launches(self);
  bool any_idle = launches_any_passed(&last);
  launches_clear(&last);
  return any_idle;
}

/* With no memory for another instance, it waits for one as an allocation waits for a release (M7). */
static weir_status add_instance_or_wait(graph *self, bool may_wait, instance **out_instance) {
  weir_status status = instance_create(self, out_instance);
  if (status != WEIR_OUT_OF_MEMORY) return status;
  thread_error refusal = *error_of_thread();
  release_wait wait = {.scope.timeout = WEIR_FOREVER};
  launches last = last_launches(self);
  heap *of = &self->resource.device->heaps[WEIR_MEMORY_DEVICE];
  while (may_wait && !launches_any_passed(&last)) may_wait = release_wait_for_launch(&wait, of, &last);
  release_wait_end(&wait);
  launches_clear(&last);
  if (wait.scope.interrupted) return wait_explain(WEIR_INTERRUPTED, "another stream has yet to finish a launch");
  error_restore(&refusal);
  return may_wait ? WEIR_OK
                  : error_prefix(status, "another stream has yet to finish a launch, so this one needs a copy");
}

/* Other streams may take each instance again before this one gets to it, and never stop, so the waits are counted. */
COLD static weir_status launch_with_more(weir_stream stream_handle, launch_details *details, const void *site) {
  enum { MOST_WAITS = 16 };
  weir_status status = WEIR_OK;
  for (int round = 0; status == WEIR_OK && details->lacking; round++) {
    graph *self = details->lacking;
    details->lacking = NULL;
    if (round || !has_idle_instance(self)) status = add_instance_or_wait(self, round < MOST_WAITS, &details->fresh);
    if (status == WEIR_OK) status = submit(stream_handle, &launch_type, &(request){.site = site}, details);
    if (details->fresh) instance_free(details->fresh);
    details->fresh = NULL;
    resource_let_go_here(&self->resource);
  }
  return status;
}

weir_status weir_graph_launch(weir_stream stream, weir_graph graph) {
  launch_details details = {.handle = graph};
  host_code_announce();
  weir_status status = SUBMIT(stream, &launch_type, &details, .site = CALL_SITE);
  return API(UNLIKELY(details.lacking) ? launch_with_more(stream, &details, CALL_SITE) : status);
}
