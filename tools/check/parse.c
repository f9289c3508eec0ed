/* Calls libclang with the flags for each form of a source, and reports its errors. */
#include "parse.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "report.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For errors whose wording does not lead to the macro that mends them. */
static const struct {
  const char *words, *advice;
} hints[] = {
    {"in local address space", "an array that the items of a group share is a part of WEIR_SCRATCH"},
    {"static local variable", "put a constant at file scope with WEIR_TABLE; a kernel has no static variables"},
    {"cannot be declared static", "put a constant at file scope with WEIR_TABLE; a kernel has no static variables"},
    {"in global address space",
     "declare it with a type's name, since __typeof__ of an element keeps where the element is"},
    {"array initializer must", "a WEIR_PRIVATE has no initial value; set it with WEIR_OWN in WEIR_FOR_LOCAL"},
    {"constant address space", "begin a constant at file scope with WEIR_TABLE, and pass anything else as an argument"},
    {"address space",
     "begin the type of a pointer into a buffer with WEIR_GLOBAL, into scratch memory with WEIR_LOCAL, and into a "
     "table "
     "with WEIR_CONSTANT"},
    {"implicit declaration", "call only your own WEIR_FUNCTIONs, and the functions that the manual lists"},
    {"undeclared identifier 'weir_private_", "declare it with WEIR_PRIVATE"},
    {"undeclared identifier", "declare it; or, if it is a WEIR_PRIVATE, reach it with WEIR_OWN"},
    {"kernel parameter", "pass a uint8_t in place of a bool, and a buffer in place of a pointer"},
    {"unsequenced", "compilers evaluate operands in different orders; use separate statements"},
    {"is uninitialized", "give it a value first"},
};

static bool report_errors(CXTranslationUnit unit) {
  bool any = false;
  for (unsigned i = 0; i < clang_getNumDiagnostics(unit); i++) {
    CXDiagnostic each = clang_getDiagnostic(unit, i);
    CXSourceLocation place = clang_getDiagnosticLocation(each);
    /* The host's compiler may have chosen parts of a system header that only it understands. */
    if (clang_getDiagnosticSeverity(each) < CXDiagnostic_Error || clang_Location_isInSystemHeader(place)) continue;
    const char *problem = string_of(clang_getDiagnosticSpelling(each));
    size_t hint = 0;
    while (hint < COUNT_OF(hints) && !strstr(problem, hints[hint].words)) hint++;
    refuse(place, problem, hint < COUNT_OF(hints) ? hints[hint].advice : NULL);
    any = true;
  }
  return any;
}

/* Unlike the clang command, the library does not know where its own headers are. */
static const char *own_headers(void) {
  glob_t found;
  if (glob(LLVM_HOME "/lib*/clang/*/include", 0, NULL, &found) != 0) return LLVM_HOME;
  return found.gl_pathv[found.gl_pathc - 1];
}

static CXTranslationUnit parse(const char *path, const char *const *flags, size_t count) {
  const char **all = allocate(count + 4, sizeof *all);
  memcpy(all, flags, count * sizeof *all);
  all[count++] = "-ferror-limit=0";
  all[count++] = "-fbracket-depth=2048";
  all[count++] = "-idirafter";
  all[count++] = own_headers();
  CXTranslationUnit unit =
      clang_parseTranslationUnit(clang_createIndex(0, 0), path, all, (int)count, NULL, 0, CXTranslationUnit_KeepGoing);
  if (!unit) (void)fputs("weir-check-kernel: libclang cannot parse the source\n", stderr);
  return unit;
}

static CXTranslationUnit parse_strictly(const char *path, const char *const *flags, size_t count) {
  CXTranslationUnit unit = parse(path, flags, count);
  return unit && !report_errors(unit) ? unit : NULL;
}

CXTranslationUnit parse_expanded(const char *path) {
  static const char *const flags[] = {"-xc",
                                      "-std=gnu11",
                                      "-undef",
                                      "-fsigned-char",
                                      "-Wno-everything",
                                      "-Werror=array-bounds",
                                      "-Werror=division-by-zero",
                                      "-Werror=integer-overflow",
                                      "-Werror=return-stack-address",
                                      "-Werror=shift-count-negative",
                                      "-Werror=shift-count-overflow",
                                      "-Werror=uninitialized",
                                      "-Wno-sometimes-uninitialized",
                                      "-Werror=unsequenced"};
  return parse_strictly(path, flags, COUNT_OF(flags));
}

CXTranslationUnit parse_opencl(const char *path) {
  static const char *const flags[] = {"-xcl", "-cl-std=CL1.2", "-target", "spir64"};
  return parse_strictly(path, flags, COUNT_OF(flags));
}

CXTranslationUnit parse_leniently(const char *path, char **flags, int count) {
  return parse(path, (const char *const *)flags, (size_t)count);
}
