/* Reads the names that a source declares, and renames those that clash, in the text or by macros. */
#include "names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../cli.h"
#include "workspace.h"

static const char operators[] = " and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq ";

static const char cxx_keywords[] =
    " alignas alignof catch char8_t char16_t char32_t class co_await co_return co_yield concept const_cast consteval "
    "constexpr constinit decltype delete dynamic_cast explicit export friend mutable namespace new noexcept nullptr "
    "operator private protected public reinterpret_cast requires static_assert static_cast template this thread_local "
    "throw try typeid typename using virtual wchar_t ";

static const char opencl_keywords[] =
    " constant generic global half kernel kernel_exec local pipe private read_only read_write uniform vec_step "
    "write_only image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image2d_depth_t "
    "image2d_array_depth_t image3d_t ";

static bool is_among(const char *list, const char *word) {
  size_t length = strlen(word);
  for (const char *at = list; (at = strstr(at, word)); at++) {
    if (at[-1] == ' ' && at[length] == ' ') return true;
  }
  return false;
}

static int by_text(const void *first, const void *second) {
  return strcmp(((const name *)first)->text, ((const name *)second)->text);
}

static name *find(const name_set *self, const char *text) {
  return self->count ? bsearch(&(name){.text = text}, self->sorted, self->count, sizeof(name), by_text) : NULL;
}

name_set names_read(const char *report, const name_set *among) {
  char *copy = formatted("%s", report);
  size_t lines = 1;
  size_t count = 0;
  for (const char *at = copy; (at = strchr(at, '\n')); at++) lines++;
  name *all = lasting(calloc(lines, sizeof *all));
  for (char *line = NULL; (line = strsep(&copy, "\n"));) {
    if (strncmp(line, "name ", strlen("name ")) != 0) continue;
    unsigned kinds = (unsigned)strtoul(line + strlen("name "), &line, 10);
    if (line[0] && line[1] && (!among || find(among, line + 1))) all[count++] = (name){line + 1, kinds, false};
  }
  qsort(all, count, sizeof *all, by_text);
  name_set self = {all, 0};
  for (size_t i = 0; i < count; i++) {
    if (!self.count || by_text(&all[self.count - 1], &all[i]) != 0) all[self.count++] = all[i];
    all[self.count - 1].kinds |= all[i].kinds;
  }
  return self;
}

/* A variable inside a function just hides the driver's function of that name, but not its keyword or macro. */
bool names_change_in_opencl(const name_set *self, const char *word, size_t length) {
  char *text = cli_allocated(strndup(word, length));
  const name *found = find(self, text);
  bool changes = found && (found->kinds != NAME_INSIDE || is_among(opencl_keywords, text) ||
                           isupper((unsigned char)*text) || !strncmp(text, "cl_", 3) || !strncmp(text, "as_", 3));
  free(text);
  return changes;
}

bool names_note_clashes(name_set *self, const char *log) {
  bool any = false;
  char *rest = formatted("%s", log);
  for (char *line = NULL; (line = strsep(&rest, "\n"));) {
    bool is_quoted = false;
    for (char *at = strstr(line, "error"); at && *at; at++) {
      /* The last bytes of gcc's curly quotes in UTF-8 count too. */
      if (strchr("'\"\x98\x99", *at)) is_quoted = !is_quoted;
      size_t length = 0;
      while (isalnum((unsigned char)at[length]) || at[length] == '_') length++;
      const char *word = is_quoted && length ? formatted("%.*s", (int)length, at) : "";
      /* The header's own macro for a function may have changed the name already, as expf to weir_expf. */
      name *found = find(self, strncmp(word, "weir_", strlen("weir_")) ? word : word + strlen("weir_"));
      if (found && found->kinds != NAME_INSIDE && !found->clashes) any = found->clashes = true;
      if (length) at += length - 1;
    }
  }
  return any;
}

static bool write_change(FILE *file, const name *each, backend target, bool is_retry) {
  const char *text = each->text;
  bool is_cxx = target == CUDA || target == HIP;
  bool at_file_scope = each->kinds != NAME_INSIDE;
  bool is_keyword = is_cxx && (is_among(cxx_keywords, text) || is_among(operators, text));
  bool everywhere = is_keyword || (each->clashes && (each->kinds & NAME_AT_FILE_SCOPE));
  /* C++ would take a function for one more overload of the vendor's, and might call either. */
  bool in_calls = (each->kinds & NAME_FUNCTION) && (is_cxx || each->clashes);
  if (!(target == OPENCL ? at_file_scope : everywhere || in_calls || is_retry)) return false;
  (void)fprintf(file, "#undef %s\n", text);
  if (target == OPENCL) return true;
  if (everywhere) {
    (void)fprintf(file, "#define %s %s" NAME_ENDING "\n", text, text);
    /* A kernel of the same name keeps its symbol. */
    (void)fprintf(file, "#define %s" NAME_ENDING "_weir_ %s_weir_\n", text, text);
    (void)fprintf(file, "#define weir_cpu_export_%s" NAME_ENDING " weir_cpu_export_%s\n", text, text);
  } else if (in_calls) {
    (void)fprintf(file, "#define %s(...) %s" NAME_ENDING "(__VA_ARGS__)\n", text, text);
  }
  return true;
}

const char *names_header(const name_set *self, backend target, bool is_retry) {
  const char *path = in_workspace("names.h");
  FILE *file = begin_writing(path, "we");
  bool any = false;
  for (size_t i = 0; i < self->count; i++) any |= write_change(file, &self->sorted[i], target, is_retry);
  end_writing(file, path);
  return any ? path : NULL;
}

bool names_have_operator(const name_set *self) {
  for (size_t i = 0; i < self->count; i++) {
    if (is_among(operators, self->sorted[i].text)) return true;
  }
  return false;
}
