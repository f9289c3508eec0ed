/* Deciding at its release whether a buffer is a temporary, and reusing those that have fixed addresses. */
#include "capture/temporary.h"

#include <stdlib.h>

/* So that spares which other branches still use cost each allocation little. */
enum { MOST_SPARES_TRIED = 256 };

spare *capture_take_spare(capture *self, uint32_t branch_index, weir_memory kind, size_t size) {
  const recording *body = &self->body;
  tree_place after = {0};
  for (int tried = 0; size && tried < MOST_SPARES_TRIED; tried++) {
    tree_node *found = tree_next_overlap(&self->idle_spares, size, UINT64_MAX, after);
    if (!found) break;
    spare *each = CONTAINER_OF(found, spare, by_size);
    after = tree_place_of(found);
    if (each->memory->kind != kind ||
        !position_follows(body, body->branches.items[branch_index].now, each->last_uses, body->branches.count))
      continue;
    tree_remove(&self->idle_spares, found);
    each->taken_at = body->branches.items[branch_index].now;
    /* A reference would not do, since the release of that buffer may have yet to look for bindings. */
    resource_bind(&each->memory->resource);
    return each;
  }
  return NULL;
}

static weir_status follow_spare(capture *self, stream *on, const buffer *used) {
  bool is_in_spare = used->spare && used->capture_id == load_relaxed(&on->capture_id);
  return is_in_spare ? recording_wait(&self->body, on->capture_branch, used->spare->taken_at) : WEIR_OK;
}

static weir_status follow_spares_of(capture *self, stream *on, const reference *given) {
  for (const use *each = given->use; each; each = given->kind == REFERS_TO_HOST ? each->next_of_copy : NULL)
    TRY(follow_spare(self, on, buffer_of_use(each)));
  return WEIR_OK;
}

static weir_status follow_request_spares(capture *self, stream *on, const request *asked) {
  for (size_t i = 0; i < asked->argument_count; i++) TRY(follow_spares_of(self, on, &asked->arguments[i]));
  TRY(follow_spares_of(self, on, &asked->dst));
  return follow_spares_of(self, on, &asked->src);
}

static weir_status follow_graph_spares(capture *self, stream *on, const recording *inner) {
  LIST_EACH (link, &inner->bindings) {
    const binding *each = CONTAINER_OF(link, binding, link);
    if (each->kept && !each->is_object) TRY(follow_spare(self, on, binding_buffer(each)));
  }
  return WEIR_OK;
}

/* Operations on one communicator keep the order of their calls, whatever their branches (N3). */
static weir_status follow_succession(recording *body, uint32_t branch_index, const succession *order) {
  const succession_use *joined = recording_find_succession(body, order);
  if (joined) return recording_wait(body, branch_index, joined->last_use);
  return ARRAY_RESERVE(&body->successions, 1) ? WEIR_OK : error_no_memory("the order of the launches");
}

weir_status capture_add(capture *self, stream *on, const operation_type *type, const request *asked,
                        void **out_record) {
  wait_mark before = recording_mark_waits(&self->body, on->capture_branch);
  weir_status status = follow_request_spares(self, on, asked);
  if (status == WEIR_OK && asked->order) status = follow_succession(&self->body, on->capture_branch, asked->order);
  if (status == WEIR_OK) status = recording_add(&self->body, on->capture_branch, type, asked, out_record);
  if (status == WEIR_OK && asked->order)
    recording_adopt_succession(&self->body, asked->order)->last_use = self->body.branches.items[on->capture_branch].now;
  if (status != WEIR_OK) recording_undo_waits(&self->body, before);
  return status;
}

weir_status capture_nest(capture *self, stream *on, recording *inner) {
  wait_mark before = recording_mark_waits(&self->body, on->capture_branch);
  weir_status status = follow_graph_spares(self, on, inner);
  if (status == WEIR_OK) status = recording_nest(&self->body, on->capture_branch, inner);
  if (status != WEIR_OK) recording_undo_waits(&self->body, before);
  return status;
}

/* Without memory for its record, the spare is merely not used again. */
static void shelve(capture *self, buffer *released, const binding *used) {
  uint32_t first[WEIR_MAX_GRAPH_BRANCHES];
  uint32_t last[WEIR_MAX_GRAPH_BRANCHES];
  spare *idle = released->spare;
  if (!idle) {
    if (!(idle = calloc(1, sizeof *idle))) return;
    idle->memory = released;
    idle->by_size = (tree_node){.start = released->size, .end = released->size + 1};
    list_append(&self->spares, &idle->link);
  }
  binding_find_uses(&self->body, used, first, last);
  for (size_t i = 0; i < self->body.branches.count; i++) idle->last_uses[i] = MAX(idle->last_uses[i], last[i]);
  tree_insert(&self->idle_spares, &idle->by_size);
}

/* Work that really runs, or another graph, may have given it contents that this graph relies on. A use that lasts until
 * the release is no node of the graph, so nothing tells when such a buffer's memory would be free. */
static bool is_used_elsewhere(const buffer *released) {
  LIST_EACH (link, &released->resource.uses) {
    const use *each = CONTAINER_OF(link, use, link);
    if (each->lasts || load_relaxed(&each->last_use) || load_relaxed(&each->last_write) != NO_WRITE) return true;
  }
  return load_relaxed(&released->resource.bindings) > 1;
}

void capture_note_release(buffer *released, uint64_t id) {
  capture *self = slot_lock(&capture_table, released->capture_id);
  if (!self) return;
  binding *used = recording_find_buffer(&self->body, id);
  if (!used && released->address_given) {
    /* A kernel may have the address in a value. Nothing tells when it is used, so its memory is not shared. */
    KEEP_ERROR();
    binding unseen = {.kept = &released->resource, .id = id};
    if (recording_bind_twin(&self->body, &unseen, &used) != WEIR_OK) self->spoiled = WEIR_OUT_OF_MEMORY;
    if (used) used->by_address = true;
    self->body.has_fixed_temporaries = true;
  }
  /* One that the graph never writes can only have been filled from outside, so it keeps its memory. */
  bool is_temporary = used && used->written.end && !is_used_elsewhere(released);
  bool moves = is_temporary && !used->by_address && !released->address_given;
  self->body.has_fixed_temporaries |= used && used->written.end && !moves;
  if (is_temporary) {
    used->is_temporary = true;
    used->kind = released->kind;
    used->size = released->size;
    tree_remove(&self->body.bindings_by_id, &used->by_id);
    if (!moves || released->spare) shelve(self, released, used);
    if (moves) used->kept = NULL;
  }
  lock_drop(&self->slot.lock);
  if (moves) resource_unbind(&released->resource);
}

bool capture_hides_buffer(weir_buffer handle) {
  buffer *self = slot_lock(&buffer_table, handle.id);
  if (!self) return false;
  bool hidden = self->capture_id && !self->address_given && slot_peek(&capture_table, self->capture_id);
  lock_drop(&self->resource.slot.lock);
  return hidden;
}
