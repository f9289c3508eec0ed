/* What compiles as C, as OpenCL C and as C++, and does not mean the same in all three. */
#include <string.h>

#include "builder.h"
#include "names.h"

static const node *without_casts(const node *given) {
  while (given->kind == CAST) given = given->children[0];
  return given;
}

static bool is_unsigned_int(type of) { return of.kind == INTEGER && !of.is_signed && of.size == 4; }

/* Of an operand that C has converted to unsigned. */
static bool is_int_in_cxx(const node *operand) {
  const node *before = operand->kind == CAST ? operand->children[0] : operand;
  return operand->is_int_in_cxx || before->type.is_signed || before->type.size < 4;
}

static bool may_be_negative(const node *operand) {
  const node *before = operand->kind == CAST ? operand->children[0] : operand;
  if (before->kind == NUMBER) return before->number < 0;
  return operand->may_be_negative || before->type.is_signed;
}

static void check_enum(node *made, CXCursor cursor) {
  const node *first = made->kind == CAST || made->kind == BINARY ? made->children[0] : made;
  bool sign_matters = false;
  if (made->kind == CAST && first->is_int_in_cxx) {
    made->is_int_in_cxx = cursor.kind != CXCursor_CStyleCastExpr && is_unsigned_int(made->type);
    made->may_be_negative = made->is_int_in_cxx && first->may_be_negative;
    sign_matters = first->may_be_negative && (made->type.kind == FLOATING || made->type.size == 8);
  } else if (made->kind == BINARY && is_unsigned_int(first->type) &&
             (first->is_int_in_cxx || made->children[1]->is_int_in_cxx) && is_int_in_cxx(first) &&
             is_int_in_cxx(made->children[1])) {
    operation how = made->operation;
    bool from_negative = may_be_negative(first) || may_be_negative(made->children[1]);
    made->is_int_in_cxx = how < LESS;
    made->may_be_negative = how < LESS && (from_negative || how == SUBTRACT);
    sign_matters = from_negative && (how == DIVIDE || how == REMAINDER || (how >= LESS && how <= AT_LEAST) ||
                                     (how == SHIFT_RIGHT && first->may_be_negative));
  }
  if (clang_getCanonicalType(clang_getCursorType(cursor)).kind == CXType_Enum && is_unsigned_int(made->type))
    made->is_int_in_cxx = true;
  if (sign_matters)
    refuse(made->place, "arithmetic on an enum is unsigned in C, and signed in CUDA and HIP", "cast the enum to int");
}

void dialects_check(node *made, CXCursor cursor) {
  if (clang_getCanonicalType(clang_getCursorType(cursor)).kind == CXType_Complex)
    refuse(made->place, "a GPU has no _Complex", "use a struct of two floats");
  if (made->kind == CALL && made->name && !strcmp(made->name, "abs") && made->count == 1 &&
      made->children[0]->kind == CAST) {
    type given = made->children[0]->children[0]->type;
    if (made->children[0]->type.kind == INTEGER && given.kind == FLOATING)
      refuse(made->place, "abs takes an int in C, and would cut the fraction off", "use fabsf or fabs");
  }
  check_enum(made, cursor);
}

void dialects_check_size(const node *operand) {
  bool is_test = operand->kind == NOT || operand->kind == AND || operand->kind == OR || operand->operation >= LESS ||
                 (operand->kind == CALL && operand->name && strstr(operand->name, "__builtin_"));
  bool is_character = operand->kind == NUMBER && operand->name;
  bool is_converted = operand->kind == CHOICE && without_casts(operand->children[1])->type.size != operand->type.size;
  if (is_test || is_character || is_converted)
    refuse(operand->place, "the size of this expression differs between C and CUDA or HIP", "name the type");
}

static enum CXChildVisitResult check_record(CXCursor cursor, CXCursor parent, CXClientData include) {
  if (parent.kind == CXCursor_TranslationUnit && !is_users(cursor, include)) return CXChildVisit_Continue;
  if ((cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_UnionDecl) && clang_isCursorDefinition(cursor) &&
      clang_Type_getSizeOf(clang_getCursorType(cursor)) == 0) {
    refuse(clang_getCursorLocation(cursor), "an empty struct has no bytes in C, and one in CUDA and HIP",
           "give it a field");
  }
  return CXChildVisit_Recurse;
}

void dialects_check_file(CXTranslationUnit unit, const char *text, const char *include) {
  static const char *const pragmas[] = {"#pragma STDC FP_CONTRACT ON", "#pragma OPENCL FP_CONTRACT ON",
                                        "#pragma clang fp"};
  CXFile file = clang_getFile(unit, string_of(clang_getTranslationUnitSpelling(unit)));
  for (size_t i = 0; i < sizeof pragmas / sizeof pragmas[0]; i++) {
    const char *found = strstr(text, pragmas[i]);
    if (!found) continue;
    refuse(clang_getLocationForOffset(unit, file, (unsigned)(found - text)), "only some backends obey this pragma",
           "write fmaf, or build with --fast-math");
  }
  clang_visitChildren(clang_getTranslationUnitCursor(unit), check_record, (void *)include);
}
