/* The host's preprocessor takes in the headers, and expands the macros that OpenCL C lacks. What macros cannot do is
 * done here word by word: `long long` would have 128 bits, and some C names are taken. */
#include "opencl_source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "outline.h"
#include "workspace.h"

typedef struct rewriter {
  FILE *out;
  const name_set *names;
  bool in_user_file;
  bool after_long; /* with nothing since but other words of the same type */
} rewriter;

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80); }

static size_t token_length(const char *at) {
  size_t length = 1;
  if (*at == '"' || *at == '\'') {
    while (at[length] && at[length] != *at) length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return length + (at[length] != '\0');
  }
  bool is_number = isdigit((unsigned char)*at);
  while (is_in_word(*at) && (is_in_word(at[length]) || (is_number && at[length] == '.'))) length++;
  return length;
}

static bool is_word(const char *at, size_t length, const char *word) {
  return length == strlen(word) && starts_with(at, word);
}

static void write_token(rewriter *self, const char *at, size_t length) {
  static const char *const specifiers[] = {"unsigned", "signed", "int", "const", "volatile"};
  bool is_long = is_word(at, length, "long");
  bool goes_on = isspace((unsigned char)*at);
  for (size_t i = 0; i < sizeof specifiers / sizeof specifiers[0]; i++) goes_on |= is_word(at, length, specifiers[i]);
  bool is_second_long = is_long && self->after_long;
  self->after_long = is_long || (goes_on && self->after_long);
  if (is_second_long) return;
  /* As in __builtin_clzll. */
  if (starts_with(at, "__builtin_") && starts_with(at + length - 2, "ll")) length--;
  for (size_t i = 0; i < length; i++) {
    bool is_second_l = isdigit((unsigned char)*at) && tolower((unsigned char)at[i]) == 'l' && at[i - 1] == at[i];
    if (!is_second_l) (void)fputc(at[i], self->out);
  }
  if (self->in_user_file && is_in_word(*at) && names_change_in_opencl(self->names, at, length))
    (void)fputs(NAME_ENDING, self->out);
}

/* As in `# 12 "file.c" 2`. The user's files keep their lines, for the messages of compilers. Weir's own lose theirs, so
 * that an image does not depend on where Weir is installed. */
static void follow_marker(rewriter *self, const char *line) {
  char *file = NULL;
  unsigned long number = strtoul(line + 1, &file, 10);
  const char *end = strrchr(file, '"');
  file += strspn(file, " ");
  if (!end || *file != '"') return;
  bool was_in_user_file = self->in_user_file;
  bool is_weirs = strstr(file, "/weir/kernel.h\"") || strstr(file, "/weir/kernel/") || strstr(file, "/weir-kernel-");
  self->in_user_file = number && file[1] != '<' && !is_weirs;
  if (self->in_user_file) (void)fprintf(self->out, "#line %lu %.*s\n", number, (int)(end + 1 - file), file);
  if (was_in_user_file && !self->in_user_file) (void)fputs("#line 1 \"weir/kernel.h\"\n", self->out);
}

static void rewrite_line(rewriter *self, const char *line) {
  const char *start = line + strspn(line, " \t");
  if (start[0] == '#' && start[1] == ' ' && isdigit((unsigned char)start[2])) {
    follow_marker(self, start);
  } else if (starts_with(start, "#pragma weir ")) {
    (void)fprintf(self->out, "#%s\n", start + strlen("#pragma weir "));
  } else if (*start == '#') {
    (void)fprintf(self->out, "%s\n", start);
  } else if (*start || self->in_user_file) {
    for (size_t length = 0; *line; line += length) write_token(self, line, length = token_length(line));
    (void)fputc('\n', self->out);
  }
}

static const char *folder_of_standard_headers(void) {
  static const char *const headers[] = {"float.h", "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h"};
  const char *folder = in_workspace("opencl");
  (void)mkdir(folder, 0700);
  for (size_t i = 0; i < sizeof headers / sizeof headers[0]; i++) {
    const char *path = formatted("%s/%s", folder, headers[i]);
    FILE *file = begin_writing(path, "we");
    (void)fputs("#include <weir/kernel.h>\n", file);
    end_writing(file, path);
  }
  return folder;
}

/* The plugin asks the driver for exact arithmetic, and refuses a device that cannot give what the source uses. */
static void write_needs(FILE *out, const request *asked, const char *report) {
  (void)fputs(asked->fast_math ? "\n" : "\n// weir-needs exact\n", out);
  for (const char *at = report; (at = strstr(at, "\nneeds ")); at++)
    (void)fprintf(out, "// weir-%.*s\n", (int)strcspn(at + 1, "\n"), at + 1);
}

run_result opencl_write_source(const request *asked, const char *report, const name_set *names, const char *path) {
  command_line line = {0};
  const char *expanded = in_workspace("opencl.i");
  const char *header = names_header(names, OPENCL, false);
  line_add_compiler(&line, OPENCL);
  LINE_ADD(&line, "-E", "-undef", "-nostdinc", "-std=gnu11", "-DWEIR_ENDS_SYMBOLS", "-I", folder_of_standard_headers());
  line_add_list(&line, "", backends[OPENCL].macros, BLANKS);
  if (asked->fast_math) LINE_ADD(&line, "-DWEIR_FAST_MATH=1");
  line_add_list(&line, "", asked->flags, BLANKS);
  line_add_list(&line, "", asked->own_flags[OPENCL], BLANKS);
  if (header) LINE_ADD(&line, "-include", formatted("%s/weir/kernel.h", asked->include), "-include", header);
  LINE_ADD(&line, "-I", asked->include, "-x", "c", "-o", expanded, asked->source);
  run_result result = line_run(&line, false);
  if (result != RUN_OK) return result;
  rewriter self = {.out = begin_writing(path, "we"), .names = names};
  char *rest = read_whole(expanded).bytes;
  for (const char *each = NULL; (each = strsep(&rest, "\n"));) rewrite_line(&self, each);
  write_needs(self.out, asked, report);
  end_writing(self.out, path);
  return RUN_OK;
}
