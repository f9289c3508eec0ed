/* Gives each backend's compiler its flags, runs it, and advises the user if it fails. */
#include "compile.h"

#include <string.h>

#include "../cli.h"
#include "check.h"
#include "manifest.h"
#include "opencl_source.h"
#include "outline.h"
#include "workspace.h"

#define SHELL_CHARACTERS "\"'`$\\;&|<>"

static void add_cpu(command_line *line, const request *asked, const char *report) {
  LINE_ADD(line, "-std=gnu11", "-O3", "-Wall", "-Wabsolute-value", "-shared", "-fPIC", "-fvisibility=hidden",
           "-DWEIR_WIDEST_VECTORS");
  /* As on a GPU, where nothing sets errno, a char has a sign, and a float may be read as its bits. */
  LINE_ADD(line, "-fno-math-errno", "-fsigned-char", "-fno-strict-aliasing");
  /* Nothing traps either, which lets more conditions vectorise. But gcc 12 then makes -0 of (float)(int)-0.5f. */
  if (asked->fast_math || (!asked->unchecked && !strstr(report, "\ntruncates"))) LINE_ADD(line, "-fno-trapping-math");
  LINE_ADD(line, "-Werror=implicit-function-declaration"); /* or the module would fail only when it is loaded */
  LINE_ADD(line, "-Wno-unknown-pragmas");                  /* such as the `#pragma unroll` of GPUs */
  LINE_ADD(line, asked->fast_math ? "-ffp-contract=fast" : "-ffp-contract=off");
  /* Not all of -ffast-math, under which -INFINITY could not start a search for the largest. */
  if (asked->fast_math) LINE_ADD(line, "-fassociative-math", "-freciprocal-math", "-fno-signed-zeros");
  LINE_ADD(line, "-x", "c");
}

static void add_cuda(command_line *line, const request *asked, const name_set *names) {
  LINE_ADD(line, "-ptx", asked->fast_math ? "--use_fast_math" : "-fmad=false", "-Xcompiler", "-fsigned-char");
  LINE_ADD(line, "-diag-suppress=83,2361"); /* a second `const`, and a narrowing in braces, which C allows */
  if (names_have_operator(names)) LINE_ADD(line, "-Xcompiler", "-fno-operator-names");
  line_add_list(line, "-arch=", asked->cuda_arch, BLANKS);
  LINE_ADD(line, "-DWEIR_ENDS_SYMBOLS", "-x", "cu");
}

static void add_hip(command_line *line, const request *asked, const name_set *names) {
  LINE_ADD(line, "--genco", "-O3", "-fsigned-char", "-fno-strict-aliasing", "-Wno-c++11-narrowing",
           "-Wno-duplicate-decl-specifier");
  LINE_ADD(line, asked->fast_math ? "-ffp-contract=fast" : "-ffp-contract=off");
  LINE_ADD(line, asked->fast_math ? "-fno-hip-fp32-correctly-rounded-divide-sqrt"
                                  : "-fhip-fp32-correctly-rounded-divide-sqrt");
  if (names_have_operator(names)) LINE_ADD(line, "-fno-operator-names");
  line_add_list(line, "--offload-arch=", asked->hip_arch, ",;" BLANKS);
  LINE_ADD(line, "-DWEIR_ENDS_SYMBOLS", "-x", "hip");
}

/* Writes `version` over the digits after ".version ", which are as many, and gives back the old ones. */
static bool swap_ptx_version(const char *path, char version[4]) {
  char head[2048] = "";
  FILE *file = fopen(path, "r+e");
  if (!file) return false;
  const char *line = fread(head, 1, sizeof head - 1, file) ? strstr(head, "\n.version ") : NULL;
  const char *digits = line ? line + strlen("\n.version ") : "";
  bool swapped = strcspn(digits, "\n") == 3 && fseek(file, digits - head, SEEK_SET) == 0 && fwrite(version, 3, 1, file);
  if (swapped) memcpy(version, digits, 3);
  return (fclose(file) == 0) & swapped;
}

/* A driver refuses PTX that is marked newer than itself, even if it uses nothing new. So it is marked for CUDA 12.0,
 * if ptxas agrees that this is true. */
static void mark_for_older_drivers(const char *path, const request *asked) {
  char version[4] = "8.0";
  command_line line = {0};
  if (!swap_ptx_version(path, version)) return;
  line_add_compiler(&line, CUDA);
  line_add_list(&line, "-arch=", asked->cuda_arch, BLANKS);
  LINE_ADD(&line, "-cubin", "-o", in_workspace("trial.cubin"), path);
  if (line_run(&line, true) != RUN_OK) swap_ptx_version(path, version);
}

/* nvcc and hipcc hand their arguments to a shell, in double quotes at best. */
static bool suits_a_shell(backend target, const char *path) {
  if (!strpbrk(path, SHELL_CHARACTERS "\n")) return true;
  cli_error(EXIT_FAILED, "%s passes paths to a shell, so '%s' may not have any of %s", backends[target].compiler, path,
            SHELL_CHARACTERS);
  return false;
}

/* As a string in the shared object, so that it outlasts `strip`. */
static const char *write_as_c(const char *manifest) {
  const char *path = in_workspace("manifest.c");
  FILE *file = begin_writing(path, "we");
  (void)fputs("extern const char weir_manifest[];\n", file);
  (void)fputs("__attribute__((visibility(\"default\"))) const char weir_manifest[] = {", file);
  for (const char *at = manifest; *at; at++) (void)fprintf(file, "%d,%s", *at, *at == '\n' ? "\n" : "");
  (void)fputs("0};\n", file);
  end_writing(file, path);
  return path;
}

typedef struct job {
  const request *asked;
  backend target;
  name_set names;
  const char *report, *manifest, *path, *log;
} job;

static run_result run_compiler(const job *self, bool is_retry) {
  const request *asked = self->asked;
  const char *header = names_header(&self->names, self->target, is_retry);
  command_line line = {.errors = self->log};
  line_add_compiler(&line, self->target);
  if (self->target == CPU) add_cpu(&line, asked, self->report);
  if (self->target == CUDA) add_cuda(&line, asked, &self->names);
  if (self->target == HIP) add_hip(&line, asked, &self->names);
  if (asked->fast_math) LINE_ADD(&line, "-DWEIR_FAST_MATH=1");
  if (header) LINE_ADD(&line, "-include", formatted("%s/weir/kernel.h", asked->include), "-include", header);
  LINE_ADD(&line, "-Ulinux", "-Uunix", "-I", asked->include, "-o", self->path, asked->source);
  /* The flags come last, so that the linker keeps a library that they name. */
  if (self->target == CPU) LINE_ADD(&line, write_as_c(self->manifest), "-x", "none");
  line_add_list(&line, "", asked->flags, BLANKS);
  line_add_list(&line, "", asked->own_flags[self->target], BLANKS);
  if (self->target == CPU) LINE_ADD(&line, "-lm");
  return line_run(&line, false);
}

static void advise(const char *log) {
  if (strstr(log, "__host__ function"))
    cli_error(EXIT_FAILED, "begin each function that a kernel calls with WEIR_FUNCTION");
  if (strstr(log, "implicit declaration"))
    cli_error(EXIT_FAILED, "call only your own WEIR_FUNCTIONs, and the functions that the manual lists");
}

/* A name that the backend has too, other than a function's, is always an error. So those that errors name are changed,
 * and the source is tried again. */
static run_result compile_natively(job *self) {
  self->log = in_workspace("log");
  run_result result = run_compiler(self, false);
  const char *log = read_whole(self->log).bytes;
  for (bool first = true; result == RUN_FAILED && log && self->names.count; first = false) {
    if (!names_note_clashes(&self->names, log) && !first) break;
    result = run_compiler(self, true);
    log = read_whole(self->log).bytes;
  }
  if (log) (void)fputs(log, stderr);
  if (log && result == RUN_FAILED) advise(log);
  return result;
}

run_result compile_image(const request *asked, const char *report, backend target, const char *path) {
  if (target > OPENCL &&
      !(suits_a_shell(target, asked->source) && suits_a_shell(target, path) && suits_a_shell(target, asked->include)))
    return RUN_FAILED;
  const char *listing = outline_list(asked, target, true);
  job self = {
      .asked = asked, .target = target, .names = check_names(asked, report, target), .report = report, .path = path};
  self.manifest = manifest_text(listing, report, outline_fingerprint(asked, target), target != CPU);
  run_result result =
      target == OPENCL ? opencl_write_source(asked, report, &self.names, path) : compile_natively(&self);
  if (result != RUN_OK) return result;
  if (target == OPENCL && !check_opencl(asked, path)) return RUN_FAILED;
  if (!listing && !asked->unchecked) {
    (void)outline_list(asked, CPU, false);
    return RUN_FAILED;
  }
  if (target == CUDA) mark_for_older_drivers(path, asked);
  if (target == CPU) return RUN_OK;
  /* A comment in text, and beyond the end that the header of a binary gives. */
  FILE *file = begin_writing(path, "ae");
  (void)fputs(self.manifest, file);
  end_writing(file, path);
  return RUN_OK;
}
