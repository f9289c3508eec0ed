/* `weir build-kernel`: one file of weir/kernel.h kernels becomes an image for each backend. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "amd_gpus.h"
#include "cli.h"
#include "command_line.h"
#include "commands.h"

#define SHELL_CHARACTERS "\"'`$\\;&|<>"
#define BLANKS " \t\r\n"

static const char usage[] =
    "Usage: weir build-kernel [OPTIONS] FILE.c\n\n"
    "Builds a file of kernels that includes <weir/kernel.h>, with whichever compilers are there:\n"
    "FILE.so for cpu and FILE.cl for opencl with $CC, FILE.ptx for cuda with $NVCC, FILE.hsaco for hip with $HIPCC.\n"
    "weir_module_load_file(device, \"FILE\", ...) then picks the one for the device.\n\n"
    "  -o, --output NAME the name without an extension (default: FILE)\n"
    "  --for BACKENDS    only these, separated by commas; a missing compiler is then an error\n"
    "  --flags FLAGS     more for every compiler, such as '-DTILE=16 -Iinclude'\n"
    "  --cpu-flags FLAGS more for the cpu alone, such as -march=native\n"
    "  --cuda-arch ARCH  the oldest NVIDIA GPU, such as sm_80 (default: nvcc's)\n"
    "  --hip-arch ARCHS  the AMD GPUs, separated by commas (default: the current ones that hipcc knows)\n"
    "  --quiet           print nothing but errors\n";

typedef struct request {
  const char *source, *output, *backends, *flags, *cpu_flags, *cuda_arch, *hip_arch;
  bool quiet;
} request;

static void add_cpu(command_line *line, const request *asked) {
  LINE_ADD(line, "-std=gnu11", "-O3", "-fno-math-errno", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden", "-x", "c");
  LINE_ADD(line, "-Werror=implicit-function-declaration"); /* or the module would fail only when it is loaded */
  line_add_list(line, "", asked->cpu_flags, BLANKS);
}

/* The driver compiles it when it is loaded. Expanding it here takes in its headers, and macros that OpenCL C lacks. */
static void add_opencl(command_line *line, const request *asked) {
  (void)asked;
  LINE_ADD(line, "-E", "-P", "-undef", "-nostdinc", "-DWEIR_KERNEL_OPENCL", "-x", "c");
}

static void add_cuda(command_line *line, const request *asked) {
  LINE_ADD(line, "-ptx", "-x", "cu");
  line_add_list(line, "-arch=", asked->cuda_arch, BLANKS);
}

static void add_hip(command_line *line, const request *asked) {
  LINE_ADD(line, "--genco", "-O3", "-x", "hip");
  line_add_list(line, "--offload-arch=", asked->hip_arch, ",;" BLANKS);
}

typedef struct target {
  const char *backend, *format, *variable, *compiler;
  void (*add_flags)(command_line *line, const request *asked);
} target;

static const target targets[] = {
    {"cpu", "so", "CC", "cc", add_cpu},
    {"opencl", "cl", "CC", "cc", add_opencl},
    {"cuda", "ptx", "NVCC", "nvcc", add_cuda},
    {"hip", "hsaco", "HIPCC", "hipcc", add_hip},
};

enum { TARGETS = sizeof targets / sizeof targets[0] };

static const char *compiler_of(const target *of) {
  const char *named = getenv(of->variable);
  return named && !cli_is_blank(named) ? named : of->compiler;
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
static void mark_for_older_drivers(const char *path, const char *nvcc, const request *asked) {
  char version[4] = "8.0";
  char cubin[PATH_MAX + 32];
  command_line line = {0};
  if (!swap_ptx_version(path, version)) return;
  (void)snprintf(cubin, sizeof cubin, "%s.cubin", path);
  line_add_list(&line, "", nvcc, BLANKS);
  line_add_list(&line, "-arch=", asked->cuda_arch, BLANKS);
  LINE_ADD(&line, "-cubin", "-o", cubin, path);
  if (line_run(&line, true) != RUN_OK) swap_ptx_version(path, version);
  unlink(cubin);
}

static bool is_same_file(const char *first, const char *second) {
  struct stat a;
  struct stat b;
  return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* nvcc and hipcc hand their arguments to a shell, in double quotes at best. */
static bool suits_a_shell(const target *of, const char *path) {
  if (!strcmp(of->variable, "CC") || !strpbrk(path, SHELL_CHARACTERS "\n")) return true;
  cli_error(EXIT_FAILED, "%s passes paths to a shell, so '%s' may not have any of %s", of->compiler, path,
            SHELL_CHARACTERS);
  return false;
}

/* An image takes its name only when it is whole, so a failure leaves the old one. */
static run_result build(const target *of, request *asked) {
  char image[PATH_MAX];
  char partial[PATH_MAX + 24];
  command_line line = {0};
  (void)snprintf(image, sizeof image, "%s.%s", asked->output, of->format);
  (void)snprintf(partial, sizeof partial, "%s.%d.%s", asked->output, (int)getpid(), of->format);
  if (is_same_file(image, asked->source))
    exit(cli_error(EXIT_USAGE, "%s would overwrite its source; give --output", image));
  const char *include = cli_installed_path("include");
  if (!suits_a_shell(of, asked->source) || !suits_a_shell(of, image) || !suits_a_shell(of, include)) return RUN_FAILED;
  if (of->add_flags == add_hip && cli_is_blank(asked->hip_arch)) asked->hip_arch = amd_gpus_for(compiler_of(of));
  line_add_list(&line, "", compiler_of(of), BLANKS);
  of->add_flags(&line, asked);
  line_add_list(&line, "", asked->flags, BLANKS);
  LINE_ADD(&line, "-I", include, "-o", partial, asked->source);
  if (of->add_flags == add_cpu) LINE_ADD(&line, "-lm");
  run_result result = line_run(&line, false);
  if (result == RUN_OK && of->add_flags == add_cuda) mark_for_older_drivers(partial, compiler_of(of), asked);
  if (result == RUN_OK && rename(partial, image) != 0) {
    cli_error(EXIT_FAILED, "cannot write %s: %s", image, strerror(errno));
    result = RUN_FAILED;
  }
  unlink(partial);
  if (result == RUN_OK && !asked->quiet) {
    bool is_hip = of->add_flags == add_hip;
    printf("%-7s %s%s%s\n", of->backend, image, is_hip ? ", for " : "", is_hip ? asked->hip_arch : "");
  }
  return result;
}

static void choose_targets(const char *list, bool out_chosen[TARGETS]) {
  for (size_t i = 0; i < TARGETS; i++) out_chosen[i] = !list;
  while (list && *(list += strspn(list, "," BLANKS))) {
    size_t length = strcspn(list, "," BLANKS);
    size_t i = 0;
    while (i < TARGETS && (strlen(targets[i].backend) != length || strncasecmp(targets[i].backend, list, length) != 0))
      i++;
    if (i == TARGETS)
      exit(cli_error(EXIT_USAGE, "--for takes cpu, opencl, cuda and hip, not '%.*s'", (int)length, list));
    out_chosen[i] = true;
    list += length;
  }
}

static int build_all(request *asked) {
  bool chosen[TARGETS];
  size_t built = 0;
  choose_targets(asked->backends, chosen);
  for (size_t i = 0; i < TARGETS; i++) {
    run_result result = chosen[i] ? build(&targets[i], asked) : RUN_OK;
    built += chosen[i] && result == RUN_OK;
    if (result == RUN_FAILED)
      return cli_error(EXIT_FAILED, "%s does not build for %s", asked->source, targets[i].backend);
    if (result != RUN_NOT_FOUND) continue;
    if (asked->backends)
      return cli_error(EXIT_FAILED, "%s was not found; install it, or set %s", compiler_of(&targets[i]),
                       targets[i].variable);
    if (!asked->quiet) printf("%-7s left out: %s was not found\n", targets[i].backend, compiler_of(&targets[i]));
  }
  return built ? EXIT_OK : cli_error(EXIT_FAILED, "nothing was built");
}

/* These reach a shell too. */
static void check_architectures(const char *option, const char *names, const char *separators) {
  for (const char *at = names; *at; at++) {
    if (isalnum((unsigned char)*at) || strchr("_+-:" BLANKS, *at) || strchr(separators, *at)) continue;
    exit(cli_error(EXIT_USAGE, "--%s takes names such as sm_80 or gfx942, not '%s'", option, names));
  }
}

/* A leading dash would make a name an option. */
static const char *as_argument(const char *path, char out[PATH_MAX]) {
  if (strlen(path) > PATH_MAX - 64) exit(cli_error(EXIT_USAGE, "a path may have at most %d bytes", PATH_MAX - 64));
  (void)snprintf(out, PATH_MAX, "%s%s", path[0] == '-' || path[0] == '@' ? "./" : "", path);
  return out;
}

int command_build_kernel(int argc, char **argv) {
  request asked = {.flags = "", .cpu_flags = "", .cuda_arch = "", .hip_arch = ""};
  char source[PATH_MAX];
  char output[PATH_MAX];
  cli_parse(argc, argv, usage,
            (cli_option[]){{"output", NULL, &asked.output},
                           {"for", NULL, &asked.backends},
                           {"flags", NULL, &asked.flags},
                           {"cpu-flags", NULL, &asked.cpu_flags},
                           {"cuda-arch", NULL, &asked.cuda_arch},
                           {"hip-arch", NULL, &asked.hip_arch},
                           {"quiet", &asked.quiet, NULL},
                           {0}},
            &asked.source);
  if (!asked.source) return cli_error(EXIT_USAGE, "name a file of kernels; see 'weir build-kernel --help'");
  check_architectures("cuda-arch", asked.cuda_arch, "");
  check_architectures("hip-arch", asked.hip_arch, ",;");
  if (access(asked.source, R_OK) != 0)
    return cli_error(EXIT_FAILED, "cannot read %s: %s", asked.source, strerror(errno));
  as_argument(asked.output ? asked.output : asked.source, output);
  char *dot = strrchr(output, '.');
  if (!asked.output && dot && dot > output && !strchr(dot - 1, '/')) *dot = '\0';
  asked.source = as_argument(asked.source, source);
  asked.output = output;
  return build_all(&asked);
}
