/* Tests the interval tree's searches and its depth. */
#include "base/tree.h"

#include <stdbool.h>

#include "base/compiler.h"
#include "support/random.h"
#include "support/test.h"

static int depth(const tree_node *node) {
  if (!node) return 0;
  int left = depth(node->left);
  int right = depth(node->right);
  return 1 + MAX(left, right);
}

TEST_ROWS(tree_agrees_with_a_linear_search, 4) {
  enum { NODES = 200, SPAN = 1000 };
  static tree_node nodes[NODES];
  bool present[NODES] = {0};
  tree set = {0};
  uint64_t seed = (uint64_t)row;
  for (int round = 0; round < 20000; round++) {
    size_t changed = random_next(&seed) % NODES;
    if (present[changed]) {
      tree_remove(&set, &nodes[changed]);
    } else {
      nodes[changed].start = random_next(&seed) % SPAN;
      nodes[changed].end = nodes[changed].start + random_next(&seed) % (round % 16 ? 8 : 300);
      tree_insert(&set, &nodes[changed]);
    }
    present[changed] = !present[changed];

    uint64_t position = random_next(&seed) % SPAN;
    long long lowest = -1;
    long long latest = -1;
    for (size_t i = 0; i < NODES; i++) {
      long long start = (long long)nodes[i].start;
      if (present[i] && (lowest < 0 || start < lowest)) lowest = start;
      if (present[i] && nodes[i].start <= position && position < nodes[i].end) latest = MAX(latest, start);
    }
    const tree_node *found = tree_find(&set, position);
    EXPECT_EQUAL(lowest, tree_first(&set) ? (long long)tree_first(&set)->start : -1);
    EXPECT_EQUAL(latest, found ? (long long)found->start : -1);
    EXPECT(!found || position < found->end, "the range found ends before the position");

    uint64_t end = position + 1 + random_next(&seed) % 20;
    int overlaps = 0;
    for (size_t i = 0; i < NODES; i++) overlaps += present[i] && nodes[i].start < end && position < nodes[i].end;
    for (tree_place place = {0}; (found = tree_next_overlap(&set, position, end, place)); overlaps--) {
      EXPECT(found->start < end && position < found->end, "the range found lies outside");
      place = tree_place_of(found);
    }
    EXPECT_EQUAL(0, overlaps);
  }
}

/* Keys that rise, fall or repeat, in nodes at regular addresses: what waiters and buffers look like. */
TEST_ROWS(tree_stays_shallow, 3) {
  enum { NODES = 100000 };
  static tree_node nodes[NODES];
  tree set = {0};
  for (size_t i = 0; i < NODES; i++) {
    nodes[i].start = row == 0 ? i : row == 1 ? NODES - i : 7;
    tree_insert(&set, &nodes[i]);
  }
  EXPECT(depth(set.root) < 80, "%d nodes are %d deep", NODES, depth(set.root));
}
