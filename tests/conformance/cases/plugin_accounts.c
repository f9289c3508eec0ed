/* P9 in the device's accounts of its memory: what is taken is given back, by failed calls too, to the account that it
 * came from. No memory is touched, and little of it is pinned or unified. */
#include "conformance/kit/accounts.h"
#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/storm.h"

/* Something is in use throughout, so that an account which is credited too much has room to rise. */
static block hold_some(rig *on) {
  block held;
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, fitting_bytes(48 * MIB, 8), &held));
  return held;
}

typedef struct outing {
  desk *at;
  const errand *what;
} outing;

static void run_once(void *arg) {
  const outing *self = arg;
  run_errand(self->at, self->what, self->what->costly ? 1 : 2, 1056, 0);
}

static void reopen_peer(void *here) {
  rig *peer = &((site *)here)->peer->on;
  OK(rig_open(peer, peer_index()));
  OK(block_free(hold_some(peer)));
  OK(rig_close(peer));
}

static void audit_errands_of(site *used, accounts *books, size_t book_count) {
  desk at;
  const errand *all[MOST_ERRANDS];
  desk_open(&at, used, (desk_plan){64 * KIB, 1});
  (void)snprintf(at.circumstance, sizeof at.circumstance, "when it is repeated");
  for (size_t i = 0, count = errands_for(&at, all); i < count; i++) {
    /* A kernel may keep memory for as long as its module. */
    if (all[i]->entry == offsetof(weir_plugin, module_kernel) && !all[i]->refused) continue;
    char what[128];
    (void)snprintf(what, sizeof what, "repeats of %s on device %u", all[i]->name, used->on.device.index);
    for (size_t k = 0; k < book_count && !(k && all[i]->costly); k++)
      expect_no_drift(&books[k], what, run_once, &(outing){&at, all[i]});
  }
  desk_close(&at);
}

static void audit_errands(site *here) {
  block held = hold_some(&here->on);
  accounts books[2] = {accounts_of(&here->on)};
  audit_errands_of(here, books, 1);
  if (here->peer) {
    block also = hold_some(&here->peer->on);
    books[1] = books[0];
    books[0] = accounts_of(&here->peer->on);
    audit_errands_of(here->peer, books, 2);
    OK(block_free(also));
    site_close(here->peer);
    expect_no_drift(&books[1], "opening and closing another device", reopen_peer, here);
  }
  OK(block_free(held));
}

CASE(P9, no_entry_makes_the_memory_accounts_drift, PLUGIN, .checks = "P8", .entries = "every entry", .alone = true) {
  on_site(audit_errands);
}

/* ---- Large sizes ---- */

typedef struct request {
  rig *on;
  weir_memory kind;
  size_t size;
  bool may_fail;
} request;

static void ask_and_give_back(void *arg) {
  const request *self = arg;
  block given;
  weir_status status = block_alloc(self->on, self->kind, self->size, &given);
  if (self->may_fail && is_no_room(status)) return;
  EXPECT(status == WEIR_OK, "expected %zu bytes of %s memory again after they were freed, saw %s (%.1000s)", self->size,
         memory_name(self->kind), weir_status_name(status), weir_last_error());
  OK(block_free(given));
}

/* Finding the ceiling takes allocations too, so a loss in each shows only where a cycle has many more. */
static void ask_often(void *asked) {
  for (size_t i = 0, count = fitting_repeats(256, 200); i < count; i++) ask_and_give_back(asked);
}

static void audit_request(accounts *books, request asked) {
  char what[128];
  (void)snprintf(what, sizeof what, "repeated requests for %zu bytes of %s memory", asked.size,
                 memory_name(asked.kind));
  bool is_cheap = asked.kind == WEIR_MEMORY_DEVICE && asked.size < 64 * KIB;
  expect_no_drift(books, what, is_cheap ? ask_often : ask_and_give_back, &asked);
}

/* With no gauge, a count that leaks shows once more than all the memory has passed through it. */
static void pass_it_all_through(rig *on, size_t size) {
  request asked = {on, WEIR_MEMORY_DEVICE, size, false};
  pace time = pace_of(MILLISECONDS(150));
  for (uint64_t passed = 0; passed / 4 <= on->info.memory_total && pace_allows(&time, 1); passed += size) {
    ask_and_give_back(&asked);
  }
}

/* The size that is no more than the device has, and more than it has left. It is granted only where that is free. */
static void ask_for_it_all(accounts *books, bool untouched) {
  rig *on = books->on;
  uint64_t total = on->info.memory_total, limit = on->info.max_allocation_bytes;
  bool is_refused = on->info.kind == WEIR_DEVICE_GPU && on->info.memory_free;
  if (!total || (limit && limit < total) || !(untouched || (is_refused && !UNDER_SANITIZER))) return;
  for (size_t extra = 0; extra <= !limit; extra++) {
    request asked = {on, WEIR_MEMORY_DEVICE, total + extra, true};
    for (int i = 0; i < 4; i++) ask_and_give_back(&asked);
    audit_request(books, asked);
  }
}

static void audit_large_requests(rig *on) {
  block held = hold_some(on);
  accounts books = accounts_of(on);
  bool untouched = allocations_are_untouched(on);
  uint64_t room = on->info.memory_free ? on->info.memory_free : on->info.memory_total;
  uint64_t most = untouched || on->info.kind == WEIR_DEVICE_GPU ? room / 4 : 64 * MIB;
  size_t largest = 0;
  pace time = pace_of(MILLISECONDS(200));
  for (size_t size = 4096 + 257; size <= most && size == fitting_bytes(size, 2); size = 4 * size - 3 * 257) {
    request asked = {on, WEIR_MEMORY_DEVICE, size, false};
    block first;
    if ((UNDER_SANITIZER && size > 128 * MIB) || !pace_allows(&time, 1 + size / MIB)) break;
    if (block_alloc(on, asked.kind, size, &first) != WEIR_OK) break;
    OK(block_free(first));
    audit_request(&books, asked);
    largest = size;
  }
  ask_for_it_all(&books, untouched);
  weir_memory kinds[3];
  for (size_t k = 1, count = rig_memory_kinds(on, kinds); k < count; k++) {
    audit_request(&books, (request){on, kinds[k], fitting_bytes(32 * KIB, 8) + 257, false});
  }
  if (largest) pass_it_all_through(on, largest);
  OK(block_free(held));
}

CASE(P9, large_and_refused_allocations_leave_the_accounts_alone, PLUGIN, .checks = "P8", .entries = "alloc, free",
     .alone = true) {
  on_each_device(audit_large_requests);
}

/* ---- From many threads ---- */

static weir_status allocate_for_a_while(size_t index, void *on) {
  block held[4];
  size_t count = fitting_allocations(CREW * COUNT(held)) / CREW;
  stumbles_begin();
  for (uint64_t end = now_ns() + MILLISECONDS(20), turn = 0; now_ns() < end; turn++) {
    if (turn % 256 == 0) stumble_soon(turn + index);
    for (size_t i = 0; i < count; i++) TRY(block_alloc(on, WEIR_MEMORY_DEVICE, 256 + 512 * (index + i), &held[i]));
    for (size_t i = 0; i < count; i++) TRY(block_free(held[i]));
  }
  stumbles_end();
  return WEIR_OK;
}

/* Lost updates go either way, so there is no drift to follow. But an account that moves by less than a page, and only
 * while these threads run, is a count of their bytes. */
static void audit_a_crowd(rig *on) {
  /* On a loaded machine the threads seldom run at once, and most rounds lose no update. */
  enum { QUIET_ROUNDS = 16, ROUNDS = 48, LEAST_MOVES = 3 };
  block held = hold_some(on);
  accounts books = accounts_of(on);
  gauge which = books.has[FREE_BYTES] ? FREE_BYTES : CEILING;
  OK(run_crew(allocate_for_a_while, on));
  for (size_t round = 0, moves = 0; round < (moves ? ROUNDS : QUIET_ROUNDS); round++) {
    int64_t before = read_gauge(&books, which);
    OK(run_crew(allocate_for_a_while, on));
    int64_t after = read_gauge(&books, which);
    if ((after - before) % 1024 == 0) continue;
    let_time_pass(MILLISECONDS(40));
    if (read_gauge(&books, which) != after) break;
    EXPECT(++moves < LEAST_MOVES,
           "expected threads that free all they allocate to leave the accounts as they were, saw %s move in %zu rounds "
           "of %zu, and by %lld bytes in the last",
           gauge_names[which], moves, round + 1, (long long)(after - before));
  }
  OK(block_free(held));
}

CASE(P9, threads_leave_the_memory_accounts_alone, PLUGIN, .checks = "P10", .entries = "alloc, free", .alone = true) {
  NEED_FLAG(WEIR_PLUGIN_CONCURRENT);
  need_any_thread();
  on_target_device(audit_a_crowd);
}
