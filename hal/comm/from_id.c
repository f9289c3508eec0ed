/* Ids, and making a communicator from one (N1). */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/caller.h"
#include "comm/creation.h"
#include "comm/mpi_loader.h"
#include "comm/notes.h"
#include "comm/through_plugin.h"
#include "device/open.h"

/* It ends with the version of this layout. */
#define ID_MARK "WeirId1"

typedef struct id_contents {
  char mark[sizeof ID_MARK];
  uint64_t made_at, maker; /* these tell one id from another */
  int32_t mpi_size;        /* of the maker's MPI, if that was running */
  engine_id of_engine;
} id_contents;

_Static_assert(sizeof(id_contents) <= sizeof(weir_comm_id), "an id has room for its contents");

static weir_status fill_id(device *owner, id_contents *out) {
  const weir_comm_extension *table = NULL;
  const mpi_engine *engine = NULL;
  thread_error before = *error_of_thread();
  if (engine_find(owner, &table) == WEIR_OK) {
    out->mpi_size = mpi_running_size();
    (void)snprintf(out->of_engine.engine, sizeof out->of_engine.engine, "%s", table->engine);
    return engine_make_id(owner, table, out->of_engine.bytes);
  }
  thread_error why_none = *error_of_thread();
  weir_status status = mpi_load(&engine);
  if (status != WEIR_OK) return error_set(status, "%.1024s; and %.2048s", why_none.message, weir_last_error());
  error_restore(&before);
  return WEIR_OK;
}

static weir_status make_id(weir_device handle, weir_comm_id *out_id) {
  KEEP_CALLER_STATE();
  static _Atomic uint32_t made;
  device *owner = NULL;
  id_contents contents;
  TRY(clear_output(out_id));
  TRY(device_acquire(handle, &owner));
  memset(&contents, 0, sizeof contents);
  memcpy(contents.mark, ID_MARK, sizeof ID_MARK);
  contents.made_at = clock_read(CLOCK_REALTIME);
  contents.maker = (uint64_t)getpid() << 32 | atomic_fetch_add(&made, 1);
  weir_status status = fill_id(owner, &contents);
  device_release(owner);
  if (status == WEIR_OK) memcpy(out_id, &contents, sizeof contents);
  return status;
}

weir_status weir_comm_make_id(weir_device device, weir_comm_id *out_id) { return API(make_id(device, out_id)); }

static weir_status get_engine(weir_device handle, const char **out_name) {
  KEEP_CALLER_STATE();
  device *owner = NULL;
  const weir_comm_extension *table = NULL;
  TRY(clear_output(out_name));
  TRY(device_acquire(handle, &owner));
  weir_status status = engine_find(owner, &table);
  if (status == WEIR_OK) *out_name = table->engine;
  device_release(owner);
  return status;
}

weir_status weir_device_get_engine(weir_device device, const char **out_name) {
  return API(get_engine(device, out_name));
}

typedef struct claim_note {
  uint64_t made_at, maker;
  int32_t rank, process; /* the one that it claims, and the one that it has in MPI_COMM_WORLD */
} claim_note;

static int compare_claims(const void *a, const void *b) {
  const claim_note *both[] = {a, b};
  return both[0]->rank != both[1]->rank ? both[0]->rank - both[1]->rank : both[0]->process - both[1]->process;
}

static weir_status check_claims(creation *self, const id_contents *id, int32_t rank, bool *out_is_world) {
  communicator *made = self->waiting.comm;
  void *notes = NULL;
  TRY(notes_gather(&self->waiting, &(claim_note){id->made_at, id->maker, rank, made->rank}, sizeof(claim_note),
                   &notes));
  claim_note *all = notes;
  qsort(all, (size_t)made->ranks, sizeof *all, compare_claims);
  *out_is_world = true;
  for (const claim_note *each = all; each < all + made->ranks; each++) {
    if (each->made_at != all->made_at || each->maker != all->maker)
      return error_set(WEIR_INVALID_ARGUMENT, "ranks %" PRId32 " and %" PRId32 " give different ids", all->rank,
                       each->rank);
    if (each > all && each->rank == each[-1].rank)
      return error_set(WEIR_INVALID_ARGUMENT, "two processes say that they are rank %" PRId32, each->rank);
    *out_is_world &= each->rank == each->process;
  }
  return WEIR_OK;
}

static weir_status meet_through_mpi(creation *self, const id_contents *id, int32_t rank, int32_t ranks) {
  communicator *made = self->waiting.comm;
  bool is_world = false;
  TRY(creation_start_mpi(made, true));
  if (made->mpi->world_size() != ranks) {
    return error_set(WEIR_UNAVAILABLE,
                     "with no engine of a plugin's, the %" PRId32
                     " ranks of an id must be all the processes of an MPI "
                     "job, and this one has %" PRId32 "; start them with mpiexec, and split the communicator for fewer",
                     ranks, made->mpi->world_size());
  }
  TRY(creation_duplicate(self, NULL));
  TRY(check_claims(self, id, rank, &is_world));
  if (!is_world) {
    mpi_comm *in_order = NULL;
    TRY(creation_split_mpi(&self->waiting, 0, rank, &in_order));
    made->mpi->close(made->in_mpi, NULL, false);
    made->in_mpi = in_order;
    made->rank = rank;
  }
  return agree_through_mpi(&self->waiting, self->wanted, &id->of_engine);
}

static weir_status from_id(weir_device handle, const weir_comm_id *given, int32_t rank, int32_t ranks,
                           const weir_comm_desc *desc, weir_comm *out_comm) {
  KEEP_CALLER_STATE();
  creation self;
  id_contents id;
  TRY(clear_output(out_comm));
  if (!given) return error_null("id");
  memcpy(&id, given, sizeof id);
  if (memcmp(id.mark, ID_MARK, sizeof ID_MARK) != 0 || id.of_engine.engine[WEIR_MAX_ENGINE_NAME])
    return error_set(WEIR_INVALID_ARGUMENT, "the id is not one that weir_comm_make_id gave");
  if (rank < 0 || rank >= ranks)
    return error_set(WEIR_INVALID_ARGUMENT, "%" PRId32 " is not one of %" PRId32 " ranks", rank, ranks);
  TRY(creation_check_ranks(ranks));
  TRY(creation_begin_on(&self, handle, desc, out_comm));
  bool through_mpi = !id.of_engine.engine[0] || id.mpi_size == ranks || !strcmp(self.wanted, "mpi");
  return creation_end(&self,
                      through_mpi ? meet_through_mpi(&self, &id, rank, ranks)
                                  : creation_meet_through_engine(&self, &id.of_engine, rank, ranks),
                      out_comm);
}

weir_status weir_comm_from_id(weir_device device, const weir_comm_id *id, int32_t rank, int32_t ranks,
                              const weir_comm_desc *desc, weir_comm *out_comm) {
  return API(from_id(device, id, rank, ranks, desc, out_comm));
}
