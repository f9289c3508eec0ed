/* Walks a parsed source and prints each name that the user declared, with its kind. */
#include "names.h"

#include <stdio.h>
#include <string.h>

#include "report.h"

enum { FUNCTION = 1, AT_FILE_SCOPE = 2, INSIDE = 4 };

bool is_users(CXCursor declaration, const char *include) {
  CXString file;
  CXSourceLocation place = clang_getCursorLocation(declaration);
  if (clang_Location_isInSystemHeader(place)) return false;
  clang_getPresumedLocation(place, &file, NULL, NULL);
  const char *path = clang_getCString(file);
  bool is_weirs =
      !strncmp(path, include, strlen(include)) && !strncmp(path + strlen(include), "/weir/", strlen("/weir/"));
  clang_disposeString(file);
  return !is_weirs;
}

/* Zero for a name that must stay, since it may be defined in a library. */
static int kind_of(CXCursor cursor, bool in_function) {
  switch (cursor.kind) {
    case CXCursor_FunctionDecl:
      return clang_getCursorLinkage(cursor) == CXLinkage_Internal ? FUNCTION : 0;
    case CXCursor_VarDecl:
      return clang_getCursorLinkage(cursor) == CXLinkage_External ? 0 : in_function ? INSIDE : AT_FILE_SCOPE;
    case CXCursor_TypedefDecl:
    case CXCursor_StructDecl:
    case CXCursor_UnionDecl:
    case CXCursor_EnumDecl:
    case CXCursor_EnumConstantDecl:
      return in_function ? INSIDE : AT_FILE_SCOPE;
    case CXCursor_ParmDecl:
    case CXCursor_FieldDecl:
    case CXCursor_LabelStmt:
      return INSIDE;
    default:
      return 0;
  }
}

static enum CXChildVisitResult print_name(CXCursor cursor, CXCursor parent, CXClientData in_function) {
  (void)parent;
  int kind = kind_of(cursor, *(const bool *)in_function);
  if (!kind || clang_isInvalidDeclaration(cursor)) return CXChildVisit_Recurse;
  const char *name = string_of(clang_getCursorSpelling(cursor));
  /* A later clang describes a struct that has no name. */
  if (*name && !strchr(name, ' ') && strncmp(name, "weir_", strlen("weir_")) != 0) printf("name %d %s\n", kind, name);
  return CXChildVisit_Recurse;
}

static enum CXChildVisitResult print_names_in(CXCursor cursor, CXCursor parent, CXClientData include) {
  bool in_function = false;
  if (!is_users(cursor, include)) return CXChildVisit_Continue;
  print_name(cursor, parent, &in_function);
  in_function = cursor.kind == CXCursor_FunctionDecl;
  clang_visitChildren(cursor, print_name, &in_function);
  return CXChildVisit_Continue;
}

void names_print(CXTranslationUnit unit, const char *include) {
  clang_visitChildren(clang_getTranslationUnitCursor(unit), print_names_in, (void *)include);
}
