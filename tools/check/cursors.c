/* Questions about clang's cursors and types. */
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "builder.h"

static enum CXChildVisitResult add_child(CXCursor child, CXCursor parent, CXClientData list) {
  cursors *self = list;
  (void)parent;
  if (!clang_isExpression(child.kind) && !clang_isStatement(child.kind) && child.kind != CXCursor_VarDecl &&
      child.kind != CXCursor_LabelRef)
    return CXChildVisit_Continue;
  if (!(self->count & (self->count - 1))) self->all = resize(self->all, 2 * self->count, sizeof *self->all);
  self->all[self->count++] = child;
  return CXChildVisit_Continue;
}

cursors children_of(CXCursor parent) {
  cursors self = {0};
  clang_visitChildren(parent, add_child, &self);
  return self;
}

static unsigned offset_of(CXSourceLocation place) {
  unsigned offset = 0;
  clang_getFileLocation(place, NULL, NULL, NULL, &offset);
  return offset;
}

unsigned start_of(CXCursor cursor) { return offset_of(clang_getRangeStart(clang_getCursorExtent(cursor))); }

unsigned end_of(CXCursor cursor) { return offset_of(clang_getRangeEnd(clang_getCursorExtent(cursor))); }

const char *text_from(const builder *self, unsigned offset) {
  const char *at = self->text + offset;
  while (isspace((unsigned char)*at) || *at == '#') at += *at == '#' ? strcspn(at, "\n") : 1;
  return at;
}

bool integer_of(CXCursor expression, int64_t *out) {
  CXEvalResult result = clang_Cursor_Evaluate(expression);
  bool known = result && clang_EvalResult_getKind(result) == CXEval_Int;
  if (known) *out = clang_EvalResult_getAsLongLong(result);
  if (result) clang_EvalResult_dispose(result);
  return known;
}

static int64_t size_of(CXType given) {
  long long size = given.kind == CXType_Void ? 1 : clang_Type_getSizeOf(given);
  return size > 0 ? size : 0;
}

type type_of(CXType given) {
  CXType own = clang_getCanonicalType(given);
  if (own.kind == CXType_Enum)
    own = clang_getCanonicalType(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(own)));
  if (own.kind == CXType_Bool) return (type){BOOLEAN, false, 1, 0};
  if (own.kind >= CXType_Char_U && own.kind <= CXType_Int128)
    return (type){INTEGER, own.kind >= CXType_Char_S, size_of(own), 0};
  if (own.kind >= CXType_Float && own.kind <= CXType_LongDouble) return (type){FLOATING, true, size_of(own), 0};
  if (own.kind == CXType_Pointer) return (type){POINTER, false, size_of(own), size_of(clang_getPointeeType(own))};
  CXType element = clang_getArrayElementType(own);
  if (element.kind != CXType_Invalid) return (type){ARRAY, false, size_of(own), size_of(element)};
  return (type){OTHER_TYPE, false, own.kind == CXType_Record ? size_of(own) : 0, 0};
}

static enum CXVisitorResult lower_grain(CXCursor field, CXClientData grain) {
  int64_t own = clang_Cursor_isBitField(field) ? 1 : grain_of(clang_getCursorType(field));
  if (own < *(int64_t *)grain) *(int64_t *)grain = own;
  return CXVisit_Continue;
}

int64_t grain_of(CXType given) {
  CXType own = clang_getCanonicalType(given);
  CXType element = clang_getArrayElementType(own);
  if (element.kind != CXType_Invalid) return grain_of(element);
  int64_t grain = size_of(own);
  if (own.kind == CXType_Record) clang_Type_visitFields(own, lower_grain, &grain);
  return grain ? grain : 1;
}

typedef struct declaration {
  unsigned offset; /* of the first declaration of that name */
  void *meaning;
} declaration;

static int by_offset(const void *first, const void *second) {
  unsigned a = ((const declaration *)first)->offset;
  unsigned b = ((const declaration *)second)->offset;
  return (a > b) - (a < b);
}

void **meaning_of(builder *self, CXCursor cursor) {
  declaration *wanted = allocate(1, sizeof *wanted);
  wanted->offset = offset_of(clang_getCursorLocation(clang_getCanonicalCursor(cursor)));
  declaration **found = tsearch(wanted, &self->declarations, by_offset);
  if (!found) abort();
  if (*found != wanted) free(wanted);
  return &(*found)->meaning;
}
