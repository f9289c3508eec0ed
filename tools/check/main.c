/* weir-check-kernel JOB INCLUDE [FILE [FLAGS...]]: the part of `weir build-kernel` that needs libclang. INCLUDE is the
 * folder of Weir's headers. Refusals go to the standard error, and make the exit code 1. The jobs are:
 *
 *   ready    nothing, which shows that libclang loads
 *   opencl   compiles FILE as OpenCL C
 *   names    prints the names that FILE declares when it is compiled with FLAGS, as names.h says
 *   loops    checks FILE, which the preprocessor has made with weir/kernel/outline.h. It prints the names, and then
 *
 *     kernel NAME SINGLE_ITEMS SINGLE_GROUPS MOST_ITEMS   the first two have a bit for each axis that is limited to one
 *     needs WHAT FILE:LINE                                doubles, rounding or subnormals
 *     needs barriers NAME                                 for a kernel that has one
 *     truncates                                           if a kernel converts a float to an integer */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernel.h"
#include "names.h"
#include "parse.h"
#include "report.h"

/* A sum of many terms is a tree as deep. */
#define STACK_BYTES ((size_t)256 << 20)

static bool do_job(int count, char **words) {
  const char *job = words[1];
  const char *include = words[2];
  if (count == 3) return !strcmp(job, "ready");
  if (!strcmp(job, "opencl")) return parse_opencl(words[3]);
  bool checks = !strcmp(job, "loops");
  CXTranslationUnit unit = checks ? parse_expanded(words[3]) : parse_leniently(words[3], words + 4, count - 4);
  if (!unit) return false;
  putchar('\n'); /* so that every line follows one */
  names_print(unit, include);
  function *functions = checks ? tree_of(unit, include) : NULL;
  if (anything_refused()) return false;
  for (function *each = functions; each; each = each->next) {
    if (each->is_kernel) kernel_check(each);
  }
  return !anything_refused();
}

/* Nothing is freed, so it leaves without a sanitizer's search for leaks. */
static void *work(void *words) {
  int count = 3;
  while (((char **)words)[count]) count++;
  bool passed = do_job(count, words);
  _exit(fflush(stdout) == 0 && passed ? EXIT_SUCCESS : EXIT_FAILURE);
}

int main(int argc, char **argv) {
  pthread_t worker;
  pthread_attr_t attributes;
  if (argc < 3) {
    (void)fputs("This is a part of `weir build-kernel`.\n", stderr);
    return 2;
  }
  setenv("LIBCLANG_NOTHREADS", "1", 1); /* or it parses on a small stack of its own */
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  if (pthread_create(&worker, &attributes, work, argv) != 0) work(argv);
  pthread_join(worker, NULL);
}
