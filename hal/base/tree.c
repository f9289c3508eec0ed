/* A treap. A node's priority is a hash of its address, so the shape does not depend on the order of the keys. */
#include "base/tree.h"

#include <stdbool.h>

#include "base/compiler.h"

static uint64_t priority(const tree_node *node) {
  uint64_t mixed = (uint64_t)(uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15);
  return (mixed ^ (mixed >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static bool before(const tree_node *a, const tree_node *b) {
  return a->start != b->start ? a->start < b->start : (uintptr_t)a < (uintptr_t)b;
}

static tree_node *refreshed(tree_node *node) {
  node->furthest_end = node->end;
  if (node->left) node->furthest_end = MAX(node->furthest_end, node->left->furthest_end);
  if (node->right) node->furthest_end = MAX(node->furthest_end, node->right->furthest_end);
  return node;
}

static void split(tree_node *root, const tree_node *at, tree_node **out_before, tree_node **out_after) {
  if (!root) {
    *out_before = *out_after = NULL;
  } else if (before(root, at)) {
    split(root->right, at, &root->right, out_after);
    *out_before = refreshed(root);
  } else {
    split(root->left, at, out_before, &root->left);
    *out_after = refreshed(root);
  }
}

static tree_node *joined(tree_node *left, tree_node *right) {
  if (!left || !right) return left ? left : right;
  if (priority(left) > priority(right)) {
    left->right = joined(left->right, right);
    return refreshed(left);
  }
  right->left = joined(left, right->left);
  return refreshed(right);
}

static tree_node *with(tree_node *root, tree_node *node) {
  if (!root || priority(node) > priority(root)) {
    split(root, node, &node->left, &node->right);
    return refreshed(node);
  }
  tree_node **side = before(node, root) ? &root->left : &root->right;
  *side = with(*side, node);
  return refreshed(root);
}

static tree_node *without(tree_node *root, const tree_node *node) {
  if (root == node) return joined(root->left, root->right);
  tree_node **side = before(node, root) ? &root->left : &root->right;
  *side = without(*side, node);
  return refreshed(root);
}

static tree_node *containing(tree_node *root, uint64_t position) {
  if (!root || root->furthest_end <= position) return NULL;
  if (root->start <= position) {
    tree_node *later = containing(root->right, position);
    if (later) return later;
    if (position < root->end) return root;
  }
  return containing(root->left, position);
}

void tree_insert_among_others(tree *set, tree_node *node) { set->root = with(set->root, node); }

void tree_remove_among_others(tree *set, tree_node *node) { set->root = without(set->root, node); }

tree_node *tree_find(const tree *set, uint64_t position) { return containing(set->root, position); }

tree_node *tree_next_overlap(const tree *set, uint64_t start, uint64_t end, tree_place after) {
  for (tree_node *node = set->root; node && node->furthest_end > start; node = node->right) {
    if (node->start != after.start ? node->start < after.start : (uintptr_t)node <= after.address) continue;
    tree_node *earlier = node->left ? tree_next_overlap(&(tree){node->left}, start, end, after) : NULL;
    if (earlier || node->start >= end) return earlier;
    if (node->end > start) return node;
  }
  return NULL;
}
