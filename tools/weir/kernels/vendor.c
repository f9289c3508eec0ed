/* Asks a vendor's compiler which language it takes, gives it the source in that, and adds the manifest to its image. */
#include "vendor.h"

#include <string.h>

#include "../cli.h"
#include "check.h"
#include "manifest.h"
#include "opencl_source.h"
#include "outline.h"
#include "workspace.h"

/* The first line of the file that has any text, without the blanks around it. */
static const char *first_line(const char *path) {
  char *line = read_whole(path).bytes;
  if (!line) return "";
  line += strspn(line, BLANKS);
  size_t length = strcspn(line, "\n");
  while (length && strchr(BLANKS, line[length - 1])) length--;
  line[length] = '\0';
  return line;
}

/* The language is named by the backend that has it too. */
static run_result ask_language(const product *wanted, backend *out_language, const char **out_absence) {
  const char *answer = in_workspace("language");
  const char *complaint = in_workspace("complaint");
  command_line line = {.output = answer, .errors = complaint};
  LINE_ADD(&line, wanted->compiler, "language");
  started_command started = line_start(&line, true);
  if (line_finish(started) != RUN_OK) {
    const char *reason = started.error ? strerror(started.error) : first_line(complaint);
    *out_absence = formatted("%s cannot be used: %s", wanted->compiler, *reason ? reason : "it gave no reason");
    return RUN_NOT_FOUND;
  }
  const char *language = first_line(answer);
  *out_language = strcasecmp(language, "c") ? OPENCL : CPU;
  if (*out_language == CPU || !strcasecmp(language, "opencl")) return RUN_OK;
  cli_error(EXIT_FAILED, "'%s language' must print c or opencl, not '%.100s'", wanted->compiler, language);
  return RUN_FAILED;
}

static const char *as_opencl(const request *asked, const char *report) {
  const char *path = in_workspace("source.cl");
  name_set names = check_names(asked, report, OPENCL);
  return opencl_write_source(asked, report, &names, path) == RUN_OK && check_opencl(asked, path) ? path : NULL;
}

static bool run_compiler(const request *asked, const product *wanted, backend language, const char *source,
                         const char *path) {
  command_line line = {0};
  LINE_ADD(&line, wanted->compiler, "build", source, path);
  if (asked->fast_math) LINE_ADD(&line, "-DWEIR_FAST_MATH=1");
  if (language == CPU) {
    LINE_ADD(&line, "-Ulinux", "-Uunix", "-I", asked->include);
    line_add_list(&line, "", asked->flags, BLANKS);
  }
  line_add_list(&line, "", asked->vendor_flags, BLANKS);
  return line_run(&line, false) == RUN_OK;
}

run_result vendor_compile(const request *asked, const char *report, const product *wanted, const char *path,
                          const char **out_absence) {
  backend language = CPU;
  run_result result = ask_language(wanted, &language, out_absence);
  if (result != RUN_OK) return result;
  /* The flags of the backend whose language it shares are not for it. */
  request own = *asked;
  own.own_flags[language] = outline_preprocessor_flags(asked->vendor_flags);
  const char *source = language == CPU ? asked->source : as_opencl(&own, report);
  if (!source || !run_compiler(asked, wanted, language, source, path)) return RUN_FAILED;
  size_t size = read_whole(path).size;
  if (!size) {
    cli_error(EXIT_FAILED, "%s succeeded, but wrote no image", wanted->compiler);
    return RUN_FAILED;
  }
  const char *listing = outline_list(&own, language, true);
  if (!listing && !asked->unchecked) {
    (void)outline_list(&own, CPU, false);
    return RUN_FAILED;
  }
  const char *manifest = manifest_text(listing, report, outline_fingerprint(&own, language), language == OPENCL);
  manifest_append_with_trailer(path, manifest, wanted->format, size);
  return RUN_OK;
}
