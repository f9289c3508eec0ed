/* An intrusive ordered set of ranges, which may repeat and overlap. Every call takes logarithmic time. */
#ifndef BASE_TREE_H
#define BASE_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tree_node {
  uint64_t start, end; /* set before insertion; `end` matters to searches by position only */
  uint64_t furthest_end;
  struct tree_node *left, *right;
} tree_node;

typedef struct tree {
  tree_node *root;
} tree;

void tree_insert_among_others(tree *set, tree_node *node);
void tree_remove_among_others(tree *set, tree_node *node);

/* Most sets have one member at a time. */
static inline void tree_insert(tree *set, tree_node *node) {
  node->left = node->right = NULL;
  node->furthest_end = node->end;
  if (set->root) {
    tree_insert_among_others(set, node);
  } else {
    set->root = node;
  }
}

/* `node` is in the set. */
static inline void tree_remove(tree *set, tree_node *node) {
  if (set->root == node && !node->left && !node->right) {
    set->root = NULL;
  } else {
    tree_remove_among_others(set, node);
  }
}

/* The node with the lowest start, or NULL. */
static inline tree_node *tree_first(const tree *set) {
  tree_node *node = set->root;
  while (node && node->left) node = node->left;
  return node;
}

/* A node that has exactly that start, or NULL. */
static inline tree_node *tree_lookup(const tree *set, uint64_t start) {
  tree_node *node = set->root;
  while (node && node->start != start) node = node->start > start ? node->left : node->right;
  return node;
}

/* The first node whose own end is at least `end`, or NULL. */
static inline tree_node *tree_first_reaching(const tree *set, uint64_t end) {
  tree_node *node = set->root;
  if (!node || node->furthest_end < end) return NULL;
  for (;;) {
    bool to_the_left = node->left && node->left->furthest_end >= end;
    if (!to_the_left && node->end >= end) return node;
    node = to_the_left ? node->left : node->right;
  }
}

/* A node's position in the set's order, valid even after its removal. All zero is before every node. */
typedef struct tree_place {
  uint64_t start;
  uintptr_t address;
} tree_place;

static inline tree_place tree_place_of(const tree_node *node) { return (tree_place){node->start, (uintptr_t)node}; }

/* The first node past `after` that shares a position with the range, or NULL. */
tree_node *tree_next_overlap(const tree *set, uint64_t start, uint64_t end, tree_place after);

/* Of the nodes with start <= position < end, one that starts last; or NULL. */
tree_node *tree_find(const tree *set, uint64_t position);

#endif
