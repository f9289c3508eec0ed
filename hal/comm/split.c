/* Splitting a communicator (N1). A plugin's engine needs no call for it, since each part joins by an id of its own. */
#include <inttypes.h>
#include <stdio.h>

#include "base/caller.h"
#include "comm/creation.h"
#include "comm/life.h"
#include "comm/mismatch.h"
#include "comm/notes.h"
#include "comm/through_plugin.h"

typedef struct split_note {
  int32_t color, key;
  weir_status room; /* OK unless this rank can have no more communicators */
} split_note;

/* Gives `made` its rank and ranks, and returns the parent's rank of its first. */
static int32_t place_in_part(communicator *made, const communicator *parent, const split_note *all) {
  const split_note *own = &all[parent->rank];
  const split_note *first = own;
  for (const split_note *each = all; own->color != WEIR_NO_COLOR && each < all + parent->ranks; each++) {
    if (each->color != own->color) continue;
    made->ranks++;
    made->rank += each->key < own->key || (each->key == own->key && each < own);
    if (each->key < first->key || (each->key == first->key && each < first)) first = each;
  }
  return (int32_t)(first - all);
}

/* A rank that has no room keeps its own message. */
static weir_status check_room_of_all(const communicator *parent, const split_note *all) {
  TRY(all[parent->rank].room);
  for (int32_t rank = 0; rank < parent->ranks; rank++) {
    if (all[rank].room != WEIR_OK)
      return error_set(all[rank].room, "rank %" PRId32 " can have no more communicators", rank);
  }
  return WEIR_OK;
}

/* All that a split does on the parent. After a refusal that all ranks share, they are still in step. */
static weir_status divide(patience *on_parent, communicator *made, split_note own, const void *site, engine_id *out_id,
                          bool *out_in_step) {
  communicator *parent = on_parent->comm;
  void *notes = NULL;
  TRY(patience_may_go_on(on_parent));
  if (parent->checks) TRY(mismatch_check_collective(on_parent, &(collective){0}, site));
  if (parent->mpi && own.color != WEIR_NO_COLOR) own.room = parent->mpi->check_room();
  TRY(notes_gather(on_parent, &own, sizeof own, &notes));
  weir_status room = check_room_of_all(parent, notes);
  if ((*out_in_step = room != WEIR_OK)) return room;
  int32_t first = place_in_part(made, parent, notes);
  made->mpi = parent->mpi;
  if (parent->mpi) return creation_split_mpi(on_parent, own.color, own.key, &made->in_mpi);
  (void)snprintf(out_id->engine, sizeof out_id->engine, "%s", parent->table->engine);
  if (made->ranks && !made->rank) TRY(engine_make_id(parent->resource.device, parent->table, out_id->bytes));
  TRY(notes_gather(on_parent, out_id, sizeof *out_id, &notes));
  *out_id = ((const engine_id *)notes)[first];
  return WEIR_OK;
}

static weir_status await_queued(creation *self, communicator *parent) {
  point last = succession_last(parent->order);
  weir_status status = WEIR_NOT_READY;
  /* A failure of the communicator announces itself to no timeline. */
  while (status == WEIR_NOT_READY && !load_acquire(&parent->failed))
    status = wait_at_most(&self->scope, last, LONGEST_SLICE);
  timeline_release(last.timeline);
  bool must_stop = status == WEIR_CANCELLED || status == WEIR_INTERRUPTED;
  return must_stop ? wait_explain(status, "the communicator's operations") : WEIR_OK;
}

static weir_status split_from(creation *self, communicator *parent, split_note own, const void *site) {
  communicator *made = self->waiting.comm;
  engine_id id = {0};
  bool in_step = false;
  TRY(await_queued(self, parent));
  /* Operations from before the break may still be running, and failing the parent would end them. */
  if (succession_is_broken(parent->order) && !load_acquire(&parent->failed))
    return error_set(WEIR_CANCELLED, "its parent %s has failed: " SKIPPED_OPERATION, comm_title(parent).data);
  pthread_mutex_lock(&parent->busy);
  weir_status status = divide(&(patience){.comm = parent, .scope = &self->scope}, made, own, site, &id, &in_step);
  if (status != WEIR_OK) {
    error_prefix(status, "its parent %s: a split on rank %" PRId32 " of %" PRId32, comm_title(parent).data,
                 parent->rank, parent->ranks);
    made->ranks = 0;
  }
  if (status != WEIR_OK && !in_step) {
    comm_fail(parent, status, weir_last_error());
    engine_leave(parent);
  }
  pthread_mutex_unlock(&parent->busy);
  if (!made->ranks) return status;
  if (made->mpi) return agree_through_mpi(&self->waiting, self->wanted, NULL);
  return creation_meet_through_engine(self, &id, made->rank, made->ranks);
}

static weir_status split(weir_comm handle, split_note own, const weir_comm_desc *desc, const void *site,
                         weir_comm *out_comm) {
  KEEP_CALLER_STATE();
  creation self;
  communicator *parent = NULL;
  TRY(clear_output(out_comm));
  if (own.color < WEIR_NO_COLOR)
    return error_set(WEIR_INVALID_ARGUMENT, "the color %" PRId32 " is negative", own.color);
  TRY(comm_acquire(handle, &parent));
  weir_status status =
      creation_begin(&self, parent->resource.device, parent->resource.device_id, desc, parent->timeout);
  if (status == WEIR_OK) status = creation_end(&self, split_from(&self, parent, own, site), out_comm);
  resource_let_go_here(&parent->resource);
  return status;
}

weir_status weir_comm_split(weir_comm parent, int32_t color, int32_t key, const weir_comm_desc *desc,
                            weir_comm *out_comm) {
  return API(split(parent, (split_note){color, key, WEIR_OK}, desc, CALL_SITE, out_comm));
}
