/* `weir build-kernel`: one file of weir/kernel.h kernels becomes an image for each backend. */
#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"
#include "kernels/amd_gpus.h"
#include "kernels/check.h"
#include "kernels/compile.h"
#include "kernels/images.h"
#include "kernels/outline.h"
#include "kernels/products.h"
#include "kernels/vendor.h"
#include "kernels/workspace.h"

static const char usage[] =
    "Usage: weir build-kernel [OPTIONS] FILE.c\n\n"
    "Checks a file of kernels that includes <weir/kernel.h>, and builds it with whichever compilers are there:\n"
    "FILE.so for cpu and FILE.cl for opencl with $CC, FILE.ptx for cuda with $NVCC, FILE.hsaco for hip with $HIPCC.\n"
    "Other backends are built by a compiler beside their plugin, weir-NAME.FORMAT.compiler.\n"
    "weir_module_load_file(device, \"FILE\", ...) then picks the one for the device.\n\n"
    "  -o, --output NAME    the name without an extension (default: FILE)\n"
    "  --for BACKENDS       only these, separated by commas; a missing compiler is then an error\n"
    "  --embed              also write the images as C, in NAME.images.h, for weir_module_load_embedded\n"
    "  --fast-math          let each backend contract, reorder and approximate; their answers then differ\n"
    "  --unchecked          build without the check, which needs libclang; the backends may then disagree\n"
    "  --flags FLAGS        more for every compiler, split at spaces, such as '-DTILE=16 -Iinclude'\n"
    "  --cpu-flags FLAGS    more for one alone, such as -g\n"
    "  --opencl-flags FLAGS\n"
    "  --cuda-flags FLAGS\n"
    "  --hip-flags FLAGS\n"
    "  --vendor-flags FLAGS more for the compilers of other backends\n"
    "  --cuda-arch ARCH     the oldest NVIDIA GPU, such as sm_80 (default: nvcc's)\n"
    "  --hip-arch ARCHS     the AMD GPUs, separated by commas (default: the current ones that hipcc knows)\n"
    "  --quiet              print nothing but errors\n";

static run_result build_one(request *asked, const char *report, product *wanted, const char **out_absence) {
  const char *path = in_workspace(formatted("image.%s", wanted->format));
  backend target = wanted->built_in;
  run_result result = RUN_FAILED;
  if (wanted->is_vendors) {
    result = vendor_compile(asked, report, wanted, path, out_absence);
  } else {
    if (target == HIP && cli_is_blank(asked->hip_arch)) asked->hip_arch = amd_gpus_for(compiler_of(HIP));
    const char *advice = asked->named ? formatted("; install it, or set %s", backends[target].variable) : "";
    *out_absence = formatted("%s was not found%s", compiler_of(target), advice);
    result = compile_image(asked, report, target, path);
  }
  if (result == RUN_OK) wanted->made = path;
  return result;
}

/* Nothing is written unless every image builds. */
static int build_all(request *asked) {
  const char *summary = "";
  bool any = false;
  images_spare_the_source(asked);
  line_put_off_signals();
  const char *report = check_source(asked);
  for (product *each = asked->products; each < asked->products + asked->product_count; each++) {
    const char *absence = NULL;
    if (!each->chosen) continue;
    run_result result = build_one(asked, report, each, &absence);
    if (result == RUN_FAILED)
      return cli_error(EXIT_FAILED, "%s does not build for %s, and nothing was written", asked->source, each->name);
    if (result == RUN_NOT_FOUND && asked->named) return cli_error(EXIT_FAILED, "%s", absence);
    const char *gpus = each->built_in == HIP ? formatted(", for %s", asked->hip_arch) : "";
    summary = result == RUN_OK ? formatted("%s%-7s %s.%s%s\n", summary, each->name, asked->output, each->format, gpus)
                               : formatted("%s%-7s left out: %s\n", summary, each->name, absence);
    any |= result == RUN_OK;
  }
  if (!any) return cli_error(EXIT_FAILED, "nothing was built");
  if (!asked->quiet) printf("%s%s", summary, asked->passed_over);
  images_install(asked);
  return EXIT_OK;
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
  request asked = {.flags = "", .own_flags = {"", "", "", ""}, .cuda_arch = "", .hip_arch = "", .vendor_flags = ""};
  const char *wanted = NULL;
  char source[PATH_MAX];
  char output[PATH_MAX];
  cli_parse(argc, argv, usage,
            (cli_option[]){{"output", .value = &asked.output},
                           {"for", .value = &wanted, .joint = ","},
                           {"embed", .flag = &asked.embed},
                           {"fast-math", .flag = &asked.fast_math},
                           {"unchecked", .flag = &asked.unchecked},
                           {"flags", .value = &asked.flags, .joint = " "},
                           {"cpu-flags", .value = &asked.own_flags[CPU], .joint = " "},
                           {"opencl-flags", .value = &asked.own_flags[OPENCL], .joint = " "},
                           {"cuda-flags", .value = &asked.own_flags[CUDA], .joint = " "},
                           {"hip-flags", .value = &asked.own_flags[HIP], .joint = " "},
                           {"vendor-flags", .value = &asked.vendor_flags, .joint = " "},
                           {"cuda-arch", .value = &asked.cuda_arch},
                           {"hip-arch", .value = &asked.hip_arch, .joint = ","},
                           {"quiet", .flag = &asked.quiet},
                           {0}},
            &asked.source);
  if (!asked.source) return cli_error(EXIT_USAGE, "name a file of kernels; see 'weir build-kernel --help'");
  products_choose(&asked, wanted);
  check_architectures("cuda-arch", asked.cuda_arch, "");
  check_architectures("hip-arch", asked.hip_arch, ",;");
  if (access(asked.source, R_OK) != 0)
    return cli_error(EXIT_FAILED, "cannot read %s: %s", asked.source, strerror(errno));
  /* It is read several times, which a pipe would not survive. */
  if (!read_whole(asked.source).bytes) return cli_error(EXIT_FAILED, "%s is not a regular file", asked.source);
  as_argument(asked.output ? asked.output : asked.source, output);
  char *dot = strrchr(output, '.');
  if (!asked.output && dot && dot > output && !strchr(dot - 1, '/')) *dot = '\0';
  if (!*output || output[strlen(output) - 1] == '/')
    return cli_error(EXIT_USAGE, "--output takes a name without an extension, not the folder '%s'", output);
  const char *folder = dirname(formatted("%s", output));
  if (access(folder, W_OK) != 0) return cli_error(EXIT_FAILED, "cannot write in %s: %s", folder, strerror(errno));
  asked.source = as_argument(asked.source, source);
  asked.output = output;
  asked.include = formatted("%s", cli_installed_path("include"));
  return build_all(&asked);
}
