/* N1 and N5: making communicators, and agreeing on their engine. */
#include "conformance/kit/drill.h"

#define AN_HOUR_NS UINT64_C(3600000000000)

typedef struct choice {
  int32_t color, key;
} choice;

static choice choice_of(int round, int32_t rank) {
  switch (round) {
    case 0:
      return (choice){INT32_MAX, rank % 2 ? INT32_MIN + rank : INT32_MAX - rank}; /* a difference overflows */
    case 1:
      return (choice){rank % 2 * 7, 5};
    case 2:
      return (choice){rank == 0 ? WEIR_NO_COLOR : 0, -rank};
    default:
      return (choice){WEIR_NO_COLOR, 0};
  }
}

/* Only data shows that the engine has the same order of ranks as the library reports. */
static void try_part(weir_stream stream, weir_comm part, int round) {
  choice own = choice_of(round, team.rank);
  int32_t rank = 0, ranks = 0;
  for (int32_t other = 0; other < team.ranks; other++) {
    choice its = choice_of(round, other);
    ranks += its.color == own.color;
    rank += its.color == own.color && (its.key < own.key || (its.key == own.key && other < team.rank));
  }
  weir_comm_info info = comm_info(part);
  EXPECT_EQUAL(rank, info.rank);
  EXPECT_EQUAL(ranks, info.ranks);
  EXPECT_EQUAL(AN_HOUR_NS, info.timeout_ns);
  EXPECT(!team.has_own_engine || !strcmp(info.engine, team.engine), "expected the engine %s, saw %s", team.engine,
         info.engine);
  drill_run(stream, part, (drill){.kind = ALL_GATHER, .count = 101});
  drill_run(stream, part, (drill){.kind = REDUCE, .count = 101, .root = ranks - 1});
}

CASE(N1, a_split_orders_each_color_by_key, ENGINE_CHECKS(1)) {
  SCOPED_STREAM stream = new_stream();
  char name[] = "everyone";
  SCOPED_COMM parent = team_join_with((weir_comm_desc){.name = name, .timeout_ns = AN_HOUR_NS});
  name[0] = 'x';
  weir_comm_info info = comm_info(parent);
  EXPECT(!strcmp(info.name, "everyone"), "expected the name \"everyone\", saw \"%s\"", info.name);
  EXPECT_EQUAL(team.rank, info.rank);
  EXPECT_EQUAL(team.ranks, info.ranks);
  EXPECT_EQUAL(target.device.id, info.device.id);
  EXPECT_EQUAL(1, object_counts().comms);
  weir_comm parts[4];
  for (int round = 0; round < 4; round++) {
    drill queued = drill_loaded(stream, parent, (drill){.kind = ALL_TO_ALL, .count = 5001});
    drill_call(&queued, stream, parent);
    choice own = choice_of(round, team.rank);
    parts[round] = parent;
    team_step("splitting with the color %d and the key %d", own.color, own.key);
    OK(weir_comm_split(parent, own.color, own.key, NULL, &parts[round]));
    EXPECT_EQUAL(own.color != WEIR_NO_COLOR, parts[round].id != 0);
    drill_end(&queued, stream);
  }
  OK(weir_comm_destroy(parent));
  /* The ranks with no color draw less, so those rounds come last. */
  for (int round = 0; round < 4; round++) {
    if (parts[round].id) try_part(stream, parts[round], round), drop_comm(&parts[round]);
  }
}

CASE(N1, shutdown_destroys_a_communicator_after_its_work, ENGINE_CHECKS(1)) {
  weir_stream stream = new_stream();
  weir_comm comm = team_join();
  drill last = drill_loaded(stream, comm, (drill){.kind = BROADCAST, .count = 3001});
  drill_call(&last, stream, comm);
  drill_fetch(&last, stream);
  /* The root may be gone, with data yet to deliver, before the others have begun. */
  OK(weir_shutdown(WEIR_FOREVER));
  drill_judge(&last);
  drill_forget(&last);
  reselect_device();
  EXPECT_EQUAL(0, object_counts().comms);
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_comm_abort(comm));
}

CASE(N5, the_ranks_agree_on_an_engine_or_are_all_told, CORE, .ranks = 1) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_COMM insisted = team_join();
  weir_comm refused = {0};
  /* Only the last rank asks for it. */
  const char *own = NULL;
  weir_status asked = weir_device_get_engine(target.device, &own);
  EXPECT(asked == WEIR_OK || (asked == WEIR_UNAVAILABLE && !team.has_own_engine), "%s", weir_last_error());
  EXPECT(!team.has_own_engine || !strcmp(own, team.engine), "expected the device to have %s, saw %s", team.engine, own);
  weir_comm_desc odd = {.size = sizeof odd, .engine = team.rank == team.ranks - 1 ? "no-such-engine" : NULL};
  EXPECT_STATUS(WEIR_UNAVAILABLE, team_try_join(odd, &refused));
  EXPECT_MESSAGE("no-such-engine");
  EXPECT_STATUS(WEIR_UNAVAILABLE, weir_comm_split(insisted, 0, 0, &odd, &refused));
  EXPECT_MESSAGE("no-such-engine");
  EXPECT_EQUAL(0, refused.id);
  SCOPED_COMM chosen = {0};
  OK(team_try_join((weir_comm_desc){0}, &chosen));
  weir_comm_info info = comm_info(chosen);
  EXPECT(!strcmp(info.engine, team.engine), "expected the ranks to choose %s, saw %s", team.engine, info.engine);
  EXPECT_EQUAL(WEIR_COMM_DEFAULT_TIMEOUT, info.timeout_ns);
  drill_run(stream, chosen, (drill){.kind = ALL_REDUCE, .count = 9});
  drill_run(stream, insisted, (drill){.kind = ALL_REDUCE, .count = 9});
}
