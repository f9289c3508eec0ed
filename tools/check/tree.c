/* The functions of the tree, and their variables. */
#include <stdlib.h>
#include <string.h>

#include "builder.h"
#include "names.h"

#define KERNEL_PREFIX "weir_body_"
#define PRIVATE_PREFIX "weir_private_"

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

node *node_new(node_kind kind, CXCursor cursor, size_t count, node *const *children) {
  node *self = allocate(1, sizeof *self);
  *self = (node){.kind = kind, .type = type_of(clang_getCursorType(cursor)), .count = count};
  self->place = clang_getCursorLocation(cursor);
  self->children = allocate(count, sizeof(node *));
  for (size_t i = 0; i < count; i++) {
    if (!(self->children[i] = children[i])) continue;
    self->has_label |= children[i]->has_label;
    self->has_call |= children[i]->has_call;
  }
  return self;
}

void require_group(const builder *self, CXCursor use) {
  if (self->knows_group) return;
  refuse(clang_getCursorLocation(use), formatted("%s does not know the grid or the group", self->function->name),
         "give it WEIR_GROUP_PARAMETER as its first parameter, and pass WEIR_GROUP_ARGUMENT for it");
}

variable *declare(builder *self, CXCursor declaration) {
  function *of = self->function;
  variable *made = allocate(1, sizeof *made);
  CXType own_type = clang_getCursorType(declaration);
  *made = (variable){
      .name = string_of(clang_getCursorSpelling(declaration)), .type = type_of(own_type), .grain = grain_of(own_type)};
  made->is_static = clang_Cursor_hasVarDeclGlobalStorage(declaration) == 1;
  *meaning_of(self, declaration) = made;
  if (made->is_static) return made;
  if (declaration.kind == CXCursor_ParmDecl && made->type.kind == ARRAY) {
    made->type = (type){POINTER, false, sizeof(void *), made->type.stride};
  } else if (declaration.kind == CXCursor_VarDecl && starts_with(made->name, PRIVATE_PREFIX)) {
    made->is_private = true;
    made->name += strlen(PRIVATE_PREFIX);
    require_group(self, declaration);
  }
  made->index = of->variable_count++;
  made->outer = self->scope;
  if (!(made->index & (made->index - 1))) of->variables = resize(of->variables, 2 * made->index, sizeof(variable *));
  self->scope = of->variables[made->index] = made;
  return made;
}

function *function_for(builder *self, CXCursor declaration) {
  function **known = (function **)meaning_of(self, declaration);
  if (*known) return *known;
  *known = allocate(1, sizeof **known);
  (*known)->name = string_of(clang_getCursorSpelling(declaration));
  (*known)->is_kernel = starts_with((*known)->name, KERNEL_PREFIX);
  if ((*known)->is_kernel) (*known)->name += strlen(KERNEL_PREFIX);
  return *known;
}

/* The outline gives it as the type of a parameter: a pointer to an array that is one longer each way. */
static void read_shape(function *kernel, CXCursor parameter) {
  CXType array = clang_getPointeeType(clang_getCanonicalType(clang_getCursorType(parameter)));
  for (int axis = 0; axis < 3; axis++, array = clang_getArrayElementType(array))
    kernel->shape[axis] = (uint32_t)clang_getArraySize(array) - 1;
}

static function *build_function(builder *self, CXCursor definition) {
  function *made = function_for(self, definition);
  *self = (builder){.text = self->text, .declarations = self->declarations, .function = made};
  made->place = clang_getCursorLocation(definition);
  made->parameter_count = (size_t)clang_Cursor_getNumArguments(definition);
  for (size_t i = 0; i < made->parameter_count; i++) {
    CXCursor parameter = clang_Cursor_getArgument(definition, (unsigned)i);
    const char *name = declare(self, parameter)->name;
    self->knows_group |= !strcmp(name, "weir_here");
    if (!strcmp(name, "weir_shape")) read_shape(made, parameter);
  }
  cursors parts = children_of(definition);
  made->body = build(self, parts.all[parts.count - 1]);
  free(parts.all);
  return made;
}

typedef struct collection {
  builder builder;
  const char *include;
  function **end;
} collection;

/* The file may also have code for `cpu` alone, such as a WEIR_CPU_KERNEL, which is free to be any C. */
static enum CXChildVisitResult add_function(CXCursor cursor, CXCursor parent, CXClientData data) {
  collection *self = data;
  (void)parent;
  if (cursor.kind != CXCursor_FunctionDecl || !clang_isCursorDefinition(cursor) || !is_users(cursor, self->include))
    return CXChildVisit_Continue;
  const function *called = *meaning_of(&self->builder, cursor);
  if (called ? !called->body : clang_Cursor_isFunctionInlined(cursor)) {
    *self->end = build_function(&self->builder, cursor);
    self->end = &(*self->end)->next;
  }
  return CXChildVisit_Continue;
}

function *tree_of(CXTranslationUnit unit, const char *include) {
  function *first = NULL;
  CXFile file = clang_getFile(unit, string_of(clang_getTranslationUnitSpelling(unit)));
  collection all = {{.text = clang_getFileContents(unit, file, NULL)}, include, &first};
  dialects_check_file(unit, all.builder.text, include);
  for (function **before = NULL; before != all.end;) {
    before = all.end;
    clang_visitChildren(clang_getTranslationUnitCursor(unit), add_function, &all);
  }
  return first;
}
