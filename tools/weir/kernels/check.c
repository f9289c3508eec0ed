/* Runs weir-check-kernel to check a source, list its names, or check its OpenCL form. */
#include "check.h"

#include <stdlib.h>

#include "../cli.h"
#include "outline.h"
#include "workspace.h"

static void add_checker(command_line *line, const request *asked, const char *job) {
  LINE_ADD(line, formatted("%s", cli_installed_path("libexec/weir-check-kernel")), job, asked->include);
}

const char *check_source(const request *asked) {
  command_line line = {0};
  if (asked->unchecked) return "";
  add_checker(&line, asked, "ready");
  if (line_run(&line, true) != RUN_OK) {
    exit(cli_error(EXIT_FAILED,
                   "cannot check %s without clang's library.\nInstall libclang-dev (clang-devel on Fedora), and build "
                   "and install Weir again. Or give --unchecked, and the backends may then disagree.",
                   asked->source));
  }
  const char *expanded = in_workspace("outline.i");
  const char *report = in_workspace("report");
  run_result result = outline_expand(asked, expanded);
  if (result == RUN_NOT_FOUND)
    exit(cli_error(EXIT_FAILED, "%s was not found; install it, or set CC", compiler_of(CPU)));
  add_checker(&line, asked, "loops");
  LINE_ADD(&line, expanded);
  line.output = report;
  if (result != RUN_OK || line_run(&line, false) != RUN_OK)
    exit(cli_error(EXIT_FAILED, "%s is refused, and nothing was written", asked->source));
  return read_whole(report).bytes;
}

/* A source may define for one backend what another has built in. The other's own language is not C, and so can seem to
 * declare names that it does not. Those that `cpu` sees too are sure. */
name_set check_names(const request *asked, const char *report, backend target) {
  name_set on_cpu = names_read(report, NULL);
  if (target == CPU || !on_cpu.count) return on_cpu;
  command_line line = {.output = in_workspace("names")};
  add_checker(&line, asked, "names");
  LINE_ADD(&line, asked->source);
  outline_add_flags(&line, asked, target);
  return line_run(&line, false) == RUN_OK ? names_read(read_whole(in_workspace("names")).bytes, &on_cpu) : on_cpu;
}

bool check_opencl(const request *asked, const char *image) {
  command_line line = {0};
  if (asked->unchecked) return true;
  add_checker(&line, asked, "opencl");
  LINE_ADD(&line, image);
  return line_run(&line, false) == RUN_OK;
}
