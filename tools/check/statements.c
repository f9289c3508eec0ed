/* The tree of a statement. Jumps into and out of a loop over items are refused here. */
#include <stdlib.h>
#include <string.h>

#include "builder.h"

node *build_all(builder *self, node_kind kind, CXCursor cursor, const CXCursor *parts, size_t count) {
  node **children = allocate(count, sizeof(node *));
  for (size_t i = 0; i < count; i++) children[i] = build(self, parts[i]);
  node *made = node_new(kind, cursor, count, children);
  free(children);
  return made;
}

static node *build_declaration(builder *self, CXCursor cursor) {
  const variable *declared = declare(self, cursor);
  CXCursor initial = clang_Cursor_getVarDeclInitializer(cursor);
  if (declared->is_static) return node_new(BLOCK, cursor, 0, NULL);
  if (declared->is_private && !clang_Cursor_isNull(initial)) {
    refuse(clang_getCursorLocation(cursor), "a WEIR_PRIVATE has no initial value",
           formatted("set it in a loop: WEIR_FOR_LOCAL (t) WEIR_OWN(%s) = ...", declared->name));
  }
  node *made = NODE(DECLARE, cursor, clang_Cursor_isNull(initial) ? NULL : build(self, initial));
  made->variable = declared;
  return made;
}

/* `of` is what a `break` in the body leaves, or NULL for an ordinary loop or switch. */
static node *build_body(builder *self, const node *of, CXCursor body) {
  builder outer = *self;
  self->breakable = of;
  self->in_loop_head = false;
  node *made = build(self, body);
  self->breakable = outer.breakable;
  self->in_loop_head = outer.in_loop_head;
  return made;
}

static node *build_head(builder *self, CXCursor head) {
  bool outer = self->in_loop_head;
  self->in_loop_head = true;
  node *made = build(self, head);
  self->in_loop_head = outer;
  return made;
}

static node *build_item_loop(builder *self, CXCursor cursor, const node *call, CXCursor body) {
  static const char *const names[] = {"weir_for_axis", "weir_for_local", "weir_for_strided", "weir_for_value"};
  items kind = GRID_ITEMS;
  while (kind < COLLECTIVE_ITEMS && strcmp(call->name, names[kind]) != 0) kind++;
  const node *first = call->count ? call->children[0] : call;
  while (first->kind == CAST) first = first->children[0];
  node *made = NODE(ITEM_LOOP, cursor,
                    kind == GRID_ITEMS || kind == STRIDED_ITEMS ? call->children[call->count - 1] : NULL, NULL);
  made->items = kind;
  made->number = kind == GRID_ITEMS ? 1 << first->number : kind == GROUP_ITEMS ? (1 << first->number) - 1 : ALL_AXES;
  made->has_call = true;
  require_group(self, cursor);
  builder outer = *self;
  self->item_loop = made;
  self->owns |= kind != GRID_ITEMS;
  made->children[1] = build_body(self, made, body);
  made->has_label = made->children[1]->has_label;
  self->item_loop = outer.item_loop;
  self->owns = outer.owns;
  return made;
}

static node *build_while(builder *self, CXCursor cursor, cursors parts) {
  node *condition = build_head(self, parts.all[0]);
  const node *call = condition;
  while (call->kind == CAST) call = call->children[0];
  if (call->kind == CALL && call->name && !strncmp(call->name, "weir_for_", strlen("weir_for_")))
    return build_item_loop(self, cursor, call, parts.all[1]);
  return NODE(LOOP, cursor, condition, build_body(self, NULL, parts.all[1]), NULL);
}

/* libclang leaves out the parts that are missing, so the semicolons say which is which. */
static node *build_for(builder *self, CXCursor cursor, cursors parts) {
  node *heads[3] = {0};
  const variable *scope = self->scope;
  const char *at = text_from(self, start_of(cursor) + strlen("for")) + 1;
  for (size_t part = 0, head = 0; part + 1 < parts.count && head < 3; head++) {
    at = text_from(self, (unsigned)(at - self->text));
    if (*at != ';') {
      CXCursor each = parts.all[part++];
      heads[head] = build_head(self, each);
      at = text_from(self, end_of(each) - (each.kind == CXCursor_DeclStmt));
    }
    at++;
  }
  const node *tested = heads[1];
  while (tested && tested->kind == CAST) tested = tested->children[0];
  bool is_once = tested && tested->variable && !strncmp(tested->variable->name, "weir_once_", strlen("weir_once_"));
  /* In WEIR_FOR_STRIDED that statement is the whole turn, so a `break` that leaves it is meant for the loop. */
  const node *left = is_once && self->breakable && self->breakable->items == STRIDED_ITEMS ? self->breakable : NULL;
  node *body = build_body(self, left, parts.all[parts.count - 1]);
  self->scope = scope;
  return NODE(BLOCK, cursor, heads[0],
              is_once ? NODE(ONCE, cursor, body) : NODE(LOOP, cursor, heads[1], body, heads[2]));
}

static node *build_switch(builder *self, CXCursor cursor, cursors parts) {
  builder outer = *self;
  node *made = NODE(SWITCH, cursor, build(self, parts.all[0]), NULL);
  self->choosing = made;
  self->switch_item_loop = self->item_loop;
  made->children[1] = build_body(self, NULL, parts.all[1]);
  made->has_label = self->function->label_count && made->children[1]->has_label;
  self->choosing = outer.choosing;
  self->switch_item_loop = outer.switch_item_loop;
  return made;
}

static node *build_case(builder *self, CXCursor cursor, cursors parts) {
  node *made = NODE(CASE, cursor, build(self, parts.all[parts.count - 1]));
  made->number = 1;
  if (parts.count > 1 && integer_of(parts.all[0], &made->number))
    (void)integer_of(parts.all[parts.count - 2], &made->last);
  made->has_label = true;
  made->next_case = self->choosing->next_case;
  self->choosing->next_case = made;
  if (self->switch_item_loop != self->item_loop)
    refuse(made->place, "this case jumps into a loop over items", "put the whole switch inside the loop");
  return made;
}

/* `naming` is the label or a reference to it. */
static label *find_label(builder *self, CXCursor naming, CXCursor statement) {
  const char *name = string_of(clang_getCursorSpelling(naming));
  size_t *count = &self->function->label_count;
  size_t i = 0;
  while (i < *count && strcmp(self->labels[i].name, name) != 0) i++;
  if (i == *count) {
    self->labels = resize(self->labels, ++*count, sizeof *self->labels);
    self->labels[i] = (label){name, self->item_loop, clang_getCursorLocation(statement), NULL};
  }
  if (self->labels[i].item_loop != self->item_loop) {
    refuse(statement.kind == CXCursor_GotoStmt ? clang_getCursorLocation(statement) : self->labels[i].first_goto,
           "this goto crosses the edge of a loop over items, and would skip other items on cpu",
           "end the item's turn with `continue`, or put the label inside the same loop");
  }
  return &self->labels[i];
}

static node *build_label(builder *self, CXCursor cursor, CXCursor statement) {
  label *own = find_label(self, cursor, cursor);
  node *made = own->statement = NODE(LABEL, cursor, NULL);
  made->number = own - self->labels;
  made->has_label = true;
  made->children[0] = build(self, statement);
  return made;
}

static node *build_goto(builder *self, CXCursor cursor, CXCursor reference) {
  label *target = find_label(self, reference, cursor);
  node *made = node_new(GOTO, cursor, 0, NULL);
  made->number = target - self->labels;
  if (target->statement) made->last = target->statement->last = 1;
  return made;
}

static node *build_statement(builder *self, CXCursor cursor, cursors parts) {
  CXSourceLocation place = clang_getCursorLocation(cursor);
  const variable *scope = self->scope;
  node *made = NULL;
  if (self->in_loop_head && (cursor.kind == CXCursor_BreakStmt || cursor.kind == CXCursor_ContinueStmt))
    refuse(place, "compilers disagree on which loop this leaves, since it is in the head of one",
           "move it into the body");
  switch (cursor.kind) {
    case CXCursor_CompoundStmt:
      made = build_all(self, BLOCK, cursor, parts.all, parts.count);
      self->scope = scope;
      return made;
    case CXCursor_IfStmt:
      return build_all(self, CHOICE, cursor, parts.all, parts.count);
    case CXCursor_WhileStmt:
      return build_while(self, cursor, parts);
    case CXCursor_DoStmt:
      made = build_body(self, NULL, parts.all[0]);
      made = NODE(LOOP, cursor, build_head(self, parts.all[1]), made, NULL);
      made->number = 1;
      return made;
    case CXCursor_ForStmt:
      return build_for(self, cursor, parts);
    case CXCursor_SwitchStmt:
      return build_switch(self, cursor, parts);
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt:
      return build_case(self, cursor, parts);
    case CXCursor_LabelStmt:
      return build_label(self, cursor, parts.all[0]);
    case CXCursor_GotoStmt:
      return build_goto(self, cursor, parts.all[0]);
    case CXCursor_IndirectGotoStmt:
      refuse(place, "a GPU has no computed goto", "use a switch");
      return node_new(BLOCK, cursor, 0, NULL);
    case CXCursor_BreakStmt:
      if (self->breakable) refuse(place, "`break` cannot leave WEIR_FOR_STRIDED", "skip the rest with `continue`");
      return node_new(BREAK, cursor, 0, NULL);
    case CXCursor_ContinueStmt:
      return node_new(CONTINUE, cursor, 0, NULL);
    case CXCursor_ReturnStmt:
      if (self->item_loop)
        refuse(place, "`return` in a loop over items ends one item on a GPU, and would skip others on cpu",
               "end the item's turn with `continue`");
      return NODE(RETURN, cursor, parts.count ? build(self, parts.all[0]) : NULL);
    case CXCursor_GCCAsmStmt:
      return build_all(self, OPAQUE, cursor, parts.all, parts.count);
    case CXCursor_UnexposedStmt: /* with an attribute, whose own operands come first */
      return parts.count ? build(self, parts.all[parts.count - 1]) : node_new(BLOCK, cursor, 0, NULL);
    default:
      return build_all(self, BLOCK, cursor, parts.all, parts.count);
  }
}

node *build(builder *self, CXCursor cursor) {
  if (cursor.kind == CXCursor_VarDecl) return build_declaration(self, cursor);
  cursors parts = children_of(cursor);
  node *made = (clang_isExpression(cursor.kind) ? build_expression : build_statement)(self, cursor, parts);
  if (clang_isExpression(cursor.kind)) dialects_check(made, cursor);
  free(parts.all);
  return made;
}
