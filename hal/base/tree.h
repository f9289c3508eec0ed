/* An intrusive ordered set of ranges, which may repeat and overlap. Every call takes logarithmic time. */
#ifndef BASE_TREE_H
#define BASE_TREE_H

#include <stdint.h>

typedef struct tree_node {
  uint64_t start, end; /* set before insertion; `end` matters to tree_find only */
  uint64_t furthest_end;
  struct tree_node *left, *right;
} tree_node;

typedef struct tree {
  tree_node *root;
} tree;

void tree_insert(tree *set, tree_node *node);

/* `node` is in the set. */
void tree_remove(tree *set, tree_node *node);

/* The node with the lowest start, or NULL. */
static inline tree_node *tree_first(const tree *set) {
  tree_node *node = set->root;
  while (node && node->left) node = node->left;
  return node;
}

/* Of the nodes with start <= position < end, one that starts last; or NULL. */
tree_node *tree_find(const tree *set, uint64_t position);

#endif
