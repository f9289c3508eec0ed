/* The tree of an expression. */
#include <stdlib.h>
#include <string.h>

#include "builder.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The longer of two that start alike comes first. */
static const struct {
  const char *text;
  node_kind kind;
  operation operation;
} operators[] = {
    {"&&", AND, NO_OPERATION},   {"||", OR, NO_OPERATION}, {",", BLOCK, NO_OPERATION}, {"<<", BINARY, SHIFT_LEFT},
    {">>", BINARY, SHIFT_RIGHT}, {"<=", BINARY, AT_MOST},  {">=", BINARY, AT_LEAST},   {"==", BINARY, EQUAL},
    {"!=", BINARY, UNEQUAL},     {"<", BINARY, LESS},      {">", BINARY, GREATER},     {"+", BINARY, ADD},
    {"-", BINARY, SUBTRACT},     {"*", BINARY, MULTIPLY},  {"/", BINARY, DIVIDE},      {"%", BINARY, REMAINDER},
    {"&", BINARY, BIT_AND},      {"|", BINARY, BIT_OR},    {"^", BINARY, BIT_XOR},     {"=", ASSIGN, NO_OPERATION},
};

static const struct {
  const char *name;
  node_kind kind;
} constructs[] = {
    {"weir_index", ITEM_INDEX},      {"weir_own", OWN_INDEX},   {"weir_group_at", GROUP_INDEX},
    {"weir_groups", GROUP_COUNT},    {"weir_scratch", SCRATCH}, {"weir_barrier", BARRIER},
    {"weir_group_size", GROUP_SIZE}, {"weir_atomic", ATOMIC},
};

static node *number(CXCursor cursor, int64_t value) {
  node *self = node_new(NUMBER, cursor, 0, NULL);
  self->number = value;
  return self;
}

static node *operate(node_kind kind, operation how, CXCursor cursor, node *left, node *right) {
  node *self = NODE(kind, cursor, left, right);
  self->operation = how;
  return self;
}

/* For what is assigned to, or has its address taken. */
static node *as_place(node *given) {
  const node *whole = given;
  while (whole->kind == MEMBER) whole = whole->children[0];
  if (whole->kind != VARIABLE && whole->kind != DEREFERENCE && whole->type.size)
    refuse(given->place, "the check cannot tell which variable this is", "name the variable, or its element or field");
  return given;
}

static node *build_binary(builder *self, CXCursor cursor, cursors parts) {
  unsigned left_end = end_of(parts.all[0]);
  const char *text = text_from(self, left_end);
  size_t i = 0;
  while (i + 1 < COUNT_OF(operators) && strncmp(text, operators[i].text, strlen(operators[i].text)) != 0) i++;
  node *made =
      build_all(self, cursor.kind == CXCursor_BinaryOperator ? operators[i].kind : ASSIGN, cursor, parts.all, 2);
  made->operation = operators[i].operation;
  if (made->kind == ASSIGN) as_place(made->children[0]);
  if (made->has_call) {
    unsigned length = end_of(parts.all[1]) - start_of(parts.all[1]);
    made->has_twins = left_end - start_of(parts.all[0]) == length &&
                      !memcmp(self->text + left_end - length, self->text + start_of(parts.all[1]), length);
  }
  return made;
}

static node *build_unary(builder *self, CXCursor cursor, CXCursor part) {
  bool comes_after = start_of(cursor) == start_of(part);
  const char *text = text_from(self, comes_after ? end_of(part) : start_of(cursor));
  node *operand = build(self, part);
  if ((text[0] == '+' || text[0] == '-') && text[1] == text[0]) {
    node *one = number(cursor, 1);
    one->type = (type){INTEGER, true, sizeof(int), 0};
    node *made = operate(ASSIGN, text[0] == '+' ? ADD : SUBTRACT, cursor, as_place(operand), one);
    made->number = comes_after;
    return made;
  }
  switch (text[0]) {
    case '&':
      return NODE(ADDRESS, cursor, as_place(operand));
    case '*':
      return NODE(DEREFERENCE, cursor, operand);
    case '!':
      return NODE(NOT, cursor, operand);
    case '~':
      return operate(BINARY, BIT_XOR, cursor, operand, number(cursor, -1));
    case '-':
      if (operand->type.kind == FLOATING) return NODE(OPAQUE, cursor, operand);
      return operate(BINARY, SUBTRACT, cursor, number(cursor, 0), operand);
    default:
      return operand;
  }
}

static node *build_element(builder *self, CXCursor cursor, cursors parts) {
  node *sum = build_all(self, BINARY, cursor, parts.all, 2);
  if (sum->children[0]->type.kind == OTHER_TYPE) /* a vector */
    return NODE(OPAQUE, cursor, sum->children[0], sum->children[1]);
  sum->operation = ADD;
  sum->type = (type){POINTER, false, sizeof(void *), sum->type.size};
  return NODE(DEREFERENCE, cursor, sum);
}

static node *build_member(builder *self, CXCursor cursor, CXCursor part) {
  node *record = build(self, part);
  CXType of = clang_getCanonicalType(clang_getCursorType(part));
  if (record->type.kind == POINTER || record->type.kind == ARRAY) {
    of = of.kind == CXType_Pointer ? clang_getPointeeType(of) : clang_getArrayElementType(of);
    record = NODE(DEREFERENCE, part, record);
    record->type = type_of(of);
  }
  node *made = NODE(MEMBER, cursor, record);
  long long bits = clang_Type_getOffsetOf(of, string_of(clang_getCursorSpelling(cursor)));
  if (bits < 0) bits = clang_Cursor_getOffsetOfField(clang_getCursorReferenced(cursor));
  made->number = bits > 0 ? bits / 8 : 0;
  return made;
}

static node *build_name(builder *self, CXCursor cursor) {
  CXCursor named = clang_getCursorReferenced(cursor);
  if (named.kind == CXCursor_EnumConstantDecl) return number(cursor, clang_getEnumConstantDeclValue(named));
  if (named.kind != CXCursor_VarDecl && named.kind != CXCursor_ParmDecl) return node_new(OPAQUE, cursor, 0, NULL);
  const variable *known = *meaning_of(self, named);
  node *made = node_new(VARIABLE, cursor, 0, NULL);
  made->variable = known ? known : declare(self, named);
  made->type = made->variable->type;
  if (!strcmp(made->variable->name, "weir_here")) require_group(self, cursor);
  return made;
}

static node *build_call(builder *self, CXCursor cursor, cursors parts) {
  CXCursor called = clang_getCursorReferenced(cursor);
  node *made = build_all(self, CALL, cursor, parts.all + 1, parts.count - 1);
  if (called.kind != CXCursor_FunctionDecl) {
    refuse(made->place, "a GPU has no pointers to functions", "call each function by its name, in a switch");
    return made;
  }
  made->name = string_of(clang_getCursorSpelling(called));
  for (size_t i = 0; i < COUNT_OF(constructs); i++) {
    if (!strcmp(made->name, constructs[i].name)) made->kind = constructs[i].kind;
  }
  if (made->kind == CALL) made->callee = function_for(self, called);
  if (made->kind != CALL && made->kind != ATOMIC) require_group(self, cursor);
  if (made->kind == OWN_INDEX && !self->owns) {
    refuse(made->place, "WEIR_OWN is outside WEIR_FOR_LOCAL and WEIR_FOR_STRIDED, so it has no item",
           "put it in one of those loops, or give a function that needs it the value or its address");
  }
  made->has_call = true;
  return made;
}

static node *build_size(builder *self, CXCursor cursor, cursors parts) {
  int64_t value = 0;
  if (parts.count) dialects_check_size(build(self, parts.all[0]));
  return integer_of(cursor, &value) ? number(cursor, value) : node_new(OPAQUE, cursor, 0, NULL);
}

static node *build_constant(CXCursor cursor) {
  CXEvalResult result = clang_Cursor_Evaluate(cursor);
  double value = result ? clang_EvalResult_getAsDouble(result) : 0;
  node *made = node_new(CONSTANT, cursor, 0, NULL);
  memcpy(&made->number, &value, sizeof value);
  if (result) clang_EvalResult_dispose(result);
  return made;
}

/* It is a variable without a name. */
static node *build_literal(builder *self, CXCursor cursor, CXCursor list) {
  variable *made = declare(self, cursor);
  node *declaration = NODE(DECLARE, cursor, build(self, list));
  node *use = node_new(VARIABLE, cursor, 0, NULL);
  made->name = "(compound literal)";
  declaration->variable = use->variable = made;
  return NODE(DEREFERENCE, cursor, NODE(BLOCK, cursor, declaration, NODE(ADDRESS, cursor, use)));
}

/* libclang does not say which arm is taken. It is one that has the type of the whole. */
static node *build_generic(builder *self, CXCursor cursor, cursors parts) {
  node *made = NULL;
  for (size_t i = 1; i < parts.count; i++) {
    if (!clang_equalTypes(clang_getCursorType(cursor), clang_getCursorType(parts.all[i]))) continue;
    node *arm = build(self, parts.all[i]);
    made = made ? NODE(CHOICE, cursor, node_new(OPAQUE, cursor, 0, NULL), made, arm) : arm;
  }
  return made ? made : node_new(OPAQUE, cursor, 0, NULL);
}

static node *build_unexposed(builder *self, CXCursor cursor, cursors parts) {
  int64_t value = 0;
  if (parts.count == 1) return NODE(CAST, cursor, build(self, parts.all[0]));
  if (parts.count == 4 && start_of(parts.all[0]) == start_of(parts.all[1])) { /* a ?: b */
    node *first = build_all(self, OPAQUE, cursor, parts.all, 1);
    return NODE(CHOICE, cursor, first, node_new(OPAQUE, cursor, 0, NULL), build(self, parts.all[3]));
  }
  if (!parts.count && integer_of(cursor, &value)) return number(cursor, value); /* offsetof */
  return build_all(self, OPAQUE, cursor, parts.all, parts.count);
}

node *build_expression(builder *self, CXCursor cursor, cursors parts) {
  int64_t value = 0;
  switch (cursor.kind) {
    case CXCursor_IntegerLiteral:
    case CXCursor_CharacterLiteral: {
      (void)integer_of(cursor, &value);
      node *made = number(cursor, value);
      if (cursor.kind == CXCursor_CharacterLiteral) made->name = "a character";
      return made;
    }
    case CXCursor_FloatingLiteral:
      return build_constant(cursor);
    case CXCursor_DeclRefExpr:
      return build_name(self, cursor);
    case CXCursor_ParenExpr:
    case CXCursor_StmtExpr:
      return build(self, parts.all[0]);
    case CXCursor_CStyleCastExpr: /* whose other children are in a __typeof__ */
      return NODE(CAST, cursor, build(self, parts.all[parts.count - 1]));
    case CXCursor_CompoundLiteralExpr:
      return build_literal(self, cursor, parts.all[parts.count - 1]);
    case CXCursor_UnaryOperator:
      return build_unary(self, cursor, parts.all[0]);
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
      return build_binary(self, cursor, parts);
    case CXCursor_ConditionalOperator:
      return build_all(self, CHOICE, cursor, parts.all, 3);
    case CXCursor_ArraySubscriptExpr:
      return build_element(self, cursor, parts);
    case CXCursor_MemberRefExpr:
      return build_member(self, cursor, parts.all[0]);
    case CXCursor_CallExpr:
      return build_call(self, cursor, parts);
    case CXCursor_UnaryExpr:
      return build_size(self, cursor, parts);
    case CXCursor_GenericSelectionExpr:
      return build_generic(self, cursor, parts);
    case CXCursor_UnexposedExpr:
      return build_unexposed(self, cursor, parts);
    default:
      return build_all(self, OPAQUE, cursor, parts.all, parts.count);
  }
}
