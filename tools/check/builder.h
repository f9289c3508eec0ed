/* What the parts that build the tree share. */
#ifndef CHECK_BUILDER_H
#define CHECK_BUILDER_H

#include "report.h"
#include "tree.h"

typedef struct label {
  const char *name;
  const node *item_loop; /* around it, or until it is seen around the first goto */
  CXSourceLocation first_goto;
  node *statement;
} label;

typedef struct builder {
  const char *text;   /* of the whole file */
  void *declarations; /* a tsearch tree of variables and functions */
  function *function;
  bool knows_group; /* the function is a kernel, or takes WEIR_GROUP_PARAMETER */
  label *labels;

  /* The innermost of each around the place that is being built. */
  const variable *scope;
  const node *item_loop, *breakable, *switch_item_loop;
  node *choosing;
  bool in_loop_head;
  bool owns; /* WEIR_OWN has an item here */
} builder;

typedef struct cursors {
  CXCursor *all; /* the caller frees it */
  size_t count;
} cursors;

/* ---- cursors.c ---- */

/* Only statements, expressions and variables; not the references to types and members. */
cursors children_of(CXCursor parent);
unsigned start_of(CXCursor cursor);
unsigned end_of(CXCursor cursor);

/* The first character from `offset` that is no blank, and on no line of the preprocessor's. */
const char *text_from(const builder *self, unsigned offset);

bool integer_of(CXCursor expression, int64_t *out);
type type_of(CXType given);
int64_t grain_of(CXType given);

/* The place that is kept for what a declaration declares; it starts as NULL. */
void **meaning_of(builder *self, CXCursor cursor);

/* ---- tree.c ---- */

node *node_new(node_kind kind, CXCursor cursor, size_t count, node *const *children);
#define NODE(kind, cursor, ...) \
  node_new(kind, cursor, sizeof((node *[]){__VA_ARGS__}) / sizeof(node *), (node *[]){__VA_ARGS__})

variable *declare(builder *self, CXCursor declaration);
function *function_for(builder *self, CXCursor declaration);
void require_group(const builder *self, CXCursor use);

/* ---- dialects.c ---- */

/* For each expression, after its operands; for the operand of a sizeof; and for the whole file. */
void dialects_check(node *made, CXCursor cursor);
void dialects_check_size(const node *operand);
void dialects_check_file(CXTranslationUnit unit, const char *text, const char *include);

/* ---- statements.c and expressions.c ---- */

node *build(builder *self, CXCursor cursor);
node *build_expression(builder *self, CXCursor cursor, cursors parts);

/* A node whose children are these, built in order. */
node *build_all(builder *self, node_kind kind, CXCursor cursor, const CXCursor *parts, size_t count);

#endif
