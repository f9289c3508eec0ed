/* Runs the host's compiler to expand a source, list its kernels and compute its fingerprint. */
#include "outline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../cli.h"
#include "workspace.h"

const char *compiler_of(backend target) {
  const char *named = getenv(backends[target].variable);
  return named && !cli_is_blank(named) ? named : backends[target].compiler;
}

void line_add_compiler(command_line *line, backend target) { line_add_list(line, "", compiler_of(target), BLANKS); }

const char *outline_preprocessor_flags(const char *flags) {
  static const char *const wanted[] = {"-D", "-U", "-I", "-include", "-isystem", "-iquote"};
  char *rest = formatted("%s", flags);
  const char *kept = "";
  bool is_operand = false;
  for (const char *word = NULL; (word = strsep(&rest, BLANKS));) {
    if (!*word) continue;
    bool taken = is_operand;
    is_operand = false;
    for (size_t i = 0; i < sizeof wanted / sizeof wanted[0]; i++) {
      taken |= !strncmp(word, wanted[i], strlen(wanted[i]));
      is_operand |= !strcmp(word, wanted[i]);
    }
    if (taken) kept = formatted("%s %s", kept, word);
  }
  return kept;
}

/* The others may be for another compiler than the one that reads the outline. */
static void add_preprocessor_flags(command_line *line, const char *flags) {
  line_add_list(line, "", outline_preprocessor_flags(flags), BLANKS);
}

static const char *folder_without_math(void) {
  const char *folder = in_workspace("outline");
  const char *header = in_workspace("outline/math.h");
  if (mkdir(folder, 0700) != 0) return folder;
  FILE *file = begin_writing(header, "we");
  (void)fputs("#include <weir/kernel.h>\n", file);
  end_writing(file, header);
  return folder;
}

void outline_add_flags(command_line *line, const request *asked, backend target) {
  LINE_ADD(line, "-std=gnu11", "-Ulinux", "-Uunix", "-DWEIR_OUTLINE", "-I", folder_without_math());
  line_add_list(line, "", backends[target].macros, BLANKS);
  if (asked->fast_math) LINE_ADD(line, "-DWEIR_FAST_MATH=1");
  add_preprocessor_flags(line, asked->flags);
  if (target == CPU) {
    line_add_list(line, "", asked->own_flags[CPU], BLANKS); /* -march defines macros too */
  } else {
    add_preprocessor_flags(line, asked->own_flags[target]);
  }
  LINE_ADD(line, "-w", "-Wno-implicit-function-declaration", "-I", asked->include, "-x", "c");
}

static run_result run_compiler(const request *asked, backend target, const char *stage, const char *path, bool silent) {
  command_line line = {0};
  line_add_compiler(&line, CPU);
  outline_add_flags(&line, asked, target);
  line_add_list(&line, "", stage, BLANKS);
  LINE_ADD(&line, asked->source);
  line.output = path;
  return line_run(&line, silent);
}

run_result outline_expand(const request *asked, const char *path) {
  return run_compiler(asked, CPU, "-E", path, false);
}

const char *outline_list(const request *asked, backend target, bool silent) {
  const char *path = in_workspace("list.s");
  if (run_compiler(asked, target, "-S -O0 -fno-lto -o -", path, silent) == RUN_OK) return read_whole(path).bytes;
  /* The source has parts in the backend's own language. */
  return target == CPU ? NULL : outline_list(asked, CPU, true);
}

static uint64_t hash_file(uint64_t hash, const char *path) {
  contents whole = read_whole(path);
  for (size_t i = 0; i < whole.size; i++) hash = (hash ^ (unsigned char)whole.bytes[i]) * UINT64_C(0x100000001b3);
  return hash;
}

/* The source itself is hashed too, since expanding stops at a vendor's header that the host's compiler cannot find. */
uint64_t outline_fingerprint(const request *asked, backend target) {
  request common = *asked;
  const char *path = in_workspace("fingerprint.i");
  common.own_flags[target] = ""; /* which a later build for another backend does not know */
  (void)run_compiler(&common, target, "-E -P", path, true);
  return hash_file(hash_file(UINT64_C(0xcbf29ce484222325) + asked->fast_math, asked->source), path); /* FNV-1a */
}
