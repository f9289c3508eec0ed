/* Tests the handle tables: generations, limits, per-thread caches and fork. */
#include "base/slots.h"

#include "support/test.h"

typedef struct thing {
  slot slot;
} thing;

static slot_table things = SLOT_TABLE(thing, KIND_EVENT, 3 * SLOTS_PER_CHUNK, RANK_NONE);

static uint64_t make(void) {
  slot *taken = NULL;
  OK(SLOT_TAKE(&things, &taken));
  return slot_publish(&things, taken);
}

static void end(uint64_t id) {
  slot *found = slot_peek(&things, id);
  EXPECT(found, "a live handle was not found");
  store_relaxed(&found->id, 0);
  slot_give_back(&things, found);
}

TEST(H2_a_slot_retires_before_its_generations_repeat) {
  uint64_t first = make();
  slot *worn = slot_peek(&things, first);
  end(first);
  worn->generation = UINT32_MAX - 1;
  uint64_t last = make();
  EXPECT(slot_peek(&things, last) == worn, "the slot was not reused");
  end(last);
  for (int round = 0; round < 3; round++) {
    uint64_t later = make();
    EXPECT(slot_peek(&things, later) != worn, "a slot with no generation left was reused");
    EXPECT(!slot_peek(&things, first) && !slot_peek(&things, last), "a stale handle came back to life");
    end(later);
  }
  EXPECT_STATUS(WEIR_STALE_HANDLE, slot_error(&things, first));
}

TEST(H2_creation_is_refused_at_the_limit_until_a_slot_is_free) {
  uint64_t id = 0;
  slot *taken = NULL;
  for (uint32_t i = 0; i < things.limit; i++) id = make();
  EXPECT_EQUAL(things.limit, slot_count_published(&things));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, SLOT_TAKE(&things, &taken));
  EXPECT_MESSAGE("3072 things");
  end(id);
  EXPECT(make() != id, "a reused slot has its old handle");
}

static void *make_and_end_some(void *unused) {
  uint64_t ids[MOST_CACHED_SLOTS];
  for (size_t i = 0; i < COUNT_OF(ids); i++) ids[i] = make();
  for (size_t i = 0; i < COUNT_OF(ids); i++) end(ids[i]);
  return unused;
}

TEST(H2_slots_that_threads_keep_do_not_move_the_limit) {
  pthread_t other;
  slot *taken = NULL;
  EXPECT_EQUAL(0, pthread_create(&other, NULL, make_and_end_some, NULL));
  pthread_join(other, NULL);
  make_and_end_some(NULL);
  for (uint32_t i = 0; i < things.limit; i++) make();
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, SLOT_TAKE(&things, &taken));
}

TEST(R5_an_inherited_slot_is_recognised_without_its_lock) {
  uint64_t inherited = make();
  end(make());
  EXPECT(slot_lock(&things, inherited), "a live handle was not found");
  things.lock.taken = true; /* by a thread that the child does not have */
  slot_table_after_fork(&things);
  EXPECT(!slot_lock(&things, inherited), "an inherited handle was found");
  EXPECT_STATUS(WEIR_FORKED, slot_error(&things, inherited));
  EXPECT(slot_peek(&things, make()), "a new handle was not found");
  EXPECT_EQUAL(1, slot_count_published(&things));
}
