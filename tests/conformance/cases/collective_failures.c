/* N6: timeouts, aborts, and operations that are skipped. Every rank ends with a communicator that has failed, or else
 * it would wait in MPI_Finalize for those that have. */
#include "conformance/kit/drill.h"
#include "conformance/kit/graphs.h"

static const drill sum = {.kind = ALL_REDUCE, .type = WEIR_INT32, .reduction = WEIR_SUM, .count = 1001};

static void discard(drill *self) { drill_release(self), drill_forget(self); }

/* A later operation fails a stream that was sound, and moves nothing. */
static void expect_failed_for_good(weir_comm comm, weir_status cause) {
  SCOPED_STREAM later = new_stream();
  SCOPED_STREAM reader = new_stream();
  EXPECT_STATUS(cause, comm_info(comm).status);
  drill refused = drill_loaded(reader, comm, sum);
  FINISH(reader);
  drill_call(&refused, later, comm);
  EXPECT_FAILURE(cause, later);
  drill_fetch(&refused, reader);
  FINISH(reader);
  expect_bytes(refused.regions[0].before, refused.regions[0].after, refused.regions[0].size,
               "a dst on a communicator that had failed");
  discard(&refused);
}

/* The same timeout bounds its making and its first collective, which a busy machine or a real network may not manage.
 * So it grows until all ranks are through. */
static weir_comm impatient_comm(uint64_t *out_timeout) {
  for (*out_timeout = 150000000;; *out_timeout *= 3) {
    SCOPED_COMM parent = team_join();
    weir_comm comm = {0};
    weir_comm_desc desc = {.size = sizeof desc, .name = "hasty", .engine = team.engine, .timeout_ns = *out_timeout};
    SCOPED_STREAM trying = new_stream();
    team_meet();
    weir_status status = weir_comm_split(parent, 0, 0, &desc, &comm);
    if (team_all(status == WEIR_OK)) {
      OK(weir_barrier(trying, comm));
      status = weir_stream_sync(trying, WEIR_FOREVER);
    }
    if (team_all(status == WEIR_OK)) return comm;
    if (*out_timeout > UINT64_C(30000000000)) OK(status);
    OK(weir_comm_abort(comm.id ? comm : parent));
    OK(weir_comm_destroy(comm));
  }
}

CASE(N6, a_timeout_names_the_operation_and_fails_the_communicator, ENGINE_CHECKS(2), .breaks_mpi = true) {
  uint64_t timeout = 0;
  SCOPED_STREAM stream = new_stream();
  SCOPED_COMM comm = impatient_comm(&timeout);
  drill lonely = drill_loaded(stream, comm, sum);
  int32_t absent = team.ranks - 1;
  /* Time behind a hold does not count. */
  SCOPED_EVENT hold = hold_stream(stream);
  if (team.rank != absent) drill_call(&lonely, stream, comm);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(stream, timeout / 2));
  team_meet();
  uint64_t began = now_ns();
  LET_GO(hold);
  weir_status status = weir_stream_sync(stream, WEIR_FOREVER);
  uint64_t waited = now_ns() - began;
  char message[MESSAGE_ROOM], rank[24];
  (void)snprintf(message, sizeof message, "%s", weir_last_error());
  (void)snprintf(rank, sizeof rank, "rank %d", team.rank);
  /* Once one rank has given up, its engine may tell the others. */
  EXPECT(!team_all(status != WEIR_TIMED_OUT), "expected a rank to time out, saw %s here (%s)", weir_status_name(status),
         message);
  if (team.rank != absent)
    EXPECT(status == WEIR_TIMED_OUT || status == WEIR_FAILED, "expected a timeout, saw %s", weir_status_name(status));
  if (status == WEIR_TIMED_OUT) {
    EXPECT(waited >= timeout, "expected a timeout after %zu ms, saw it after %zu", (size_t)(timeout / 1000000),
           (size_t)(waited / 1000000));
    EXPECT_CONTAINS(message, "all-reduce");
    EXPECT_CONTAINS(message, "collective 2");
    EXPECT_CONTAINS(message, "hasty");
    EXPECT_CONTAINS(message, rank);
  }
  if (team.rank == absent) OK(weir_comm_abort(comm));
  expect_failed_for_good(comm, team.rank == absent ? WEIR_CANCELLED : status);
  discard(&lonely);

  /* Making one times out likewise. Rank 0 waits alone, so that no engine can tell it of another's failure. */
  weir_comm_id id;
  weir_comm never = {0};
  weir_comm_desc desc = {.size = sizeof desc, .engine = team.engine, .timeout_ns = 10 * A_MOMENT_NS};
  team_step("making a communicator that the other ranks stay away from");
  OK(team_id(&id));
  if (team.rank == 0)
    EXPECT_STATUS(WEIR_TIMED_OUT, weir_comm_from_id(target.device, &id, 0, team.ranks, &desc, &never));
  team_meet();
}

/* Rank 0 aborts with one collective under way and one behind a hold. The others never start theirs. */
static void try_aborting(weir_comm comm) {
  SCOPED_STREAM running = new_stream();
  SCOPED_STREAM held = new_stream();
  SCOPED_STREAM finished = new_stream();
  drill_run(finished, comm, sum);
  drill stuck = drill_loaded(running, comm, sum);
  SCOPED_EVENT hold = hold_stream(held);
  if (team.rank != 0 || team.ranks == 1) OK(weir_stream_wait_event(running, hold));
  drill_call(&stuck, running, comm);
  OK(weir_barrier(held, comm));
  team_step("aborting a communicator");
  while (team.rank == 0 && team.ranks > 1 && comm_info(comm).collectives < 2) EXPECT_PENDING(running);
  EXPECT_PENDING(running);
  for (int turn = 0; turn < 2; turn++, team_meet()) {
    if (turn != (team.rank != 0)) continue;
    OK(weir_comm_abort(comm));
    EXPECT_FAILURE(WEIR_CANCELLED, running);
    EXPECT_FAILURE(WEIR_CANCELLED, held);
  }
  LET_GO(hold);
  FINISH(finished);
  expect_failed_for_good(comm, WEIR_CANCELLED);
  discard(&stuck);
}

/* The collective before the skipped one is still to run, and must. The one after it is queued already, on a sound
 * stream, and must not take its place. */
static void try_skipping(weir_comm comm, bool in_a_graph) {
  static failure cause = {BROKEN, BROKEN_MESSAGE};
  SCOPED_STREAM earlier = new_stream();
  SCOPED_STREAM broken = new_stream();
  SCOPED_STREAM sound = new_stream();
  SCOPED_EVENT hold = hold_stream(earlier);
  drill before = drill_loaded(earlier, comm, sum);
  drill_call(&before, earlier, comm);
  team_step("skipping a barrier%s", in_a_graph ? " in a graph" : "");
  if (in_a_graph) CAPTURE(broken);
  CALL(broken, fail_with, &cause);
  OK(weir_barrier(broken, comm));
  SCOPED_GRAPH graph = in_a_graph ? captured(broken) : (weir_graph){0};
  if (in_a_graph) LAUNCH(broken, graph);
  OK(weir_barrier(sound, comm));
  EXPECT_PENDING(earlier);
  LET_GO(hold);
  drill_end(&before, earlier);
  EXPECT_FAILURE(BROKEN, broken);
  EXPECT_FAILURE(WEIR_CANCELLED, sound);
  expect_failed_for_good(comm, WEIR_CANCELLED);
  EXPECT_EQUAL(1, comm_info(comm).collectives);
}

static void try_recovering(weir_comm comm) {
  SCOPED_STREAM stream = new_stream();
  team_step("recovering a stream that has skipped a barrier");
  break_stream(stream);
  OK(weir_barrier(stream, comm));
  EXPECT_STATUS(BROKEN, weir_stream_recover(stream, WEIR_FOREVER));
  OK(weir_barrier(stream, comm));
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_EQUAL(0, comm_info(comm).collectives);
}

static void try_cancelling(weir_comm comm) {
  SCOPED_STREAM cancelled = new_stream();
  SCOPED_STREAM sound = new_stream();
  SCOPED_EVENT hold = hold_stream(cancelled);
  team_step("cancelling a stream ahead of its barrier");
  OK(weir_barrier(cancelled, comm));
  OK(weir_barrier(sound, comm));
  OK(weir_stream_cancel(cancelled));
  EXPECT_FAILURE(WEIR_CANCELLED, cancelled);
  EXPECT_FAILURE(WEIR_CANCELLED, sound);
  LET_GO(hold);
  expect_failed_for_good(comm, WEIR_CANCELLED);
}

/* Only the abort, which is last, leaves anything behind in MPI. */
CASE(N6, a_skip_or_an_abort_fails_its_communicator_alone, ENGINE_CHECKS(1), .breaks_mpi = true) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_COMM bystander = team_join();
  weir_comm comms[5];
  for (size_t i = 0; i < COUNT(comms); i++) comms[i] = team_join();
  try_recovering(comms[4]);
  try_skipping(comms[0], false);
  try_skipping(comms[1], true);
  try_cancelling(comms[2]);
  drill_run(stream, bystander, sum);
  try_aborting(comms[3]);
  OK(comm_info(bystander).status);
  if (team.has_own_engine) drill_run(stream, bystander, sum);
  for (size_t i = 0; i < COUNT(comms); i++) OK(weir_comm_destroy(comms[i]));
}
