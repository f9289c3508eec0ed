/* `weir conform` hands over to the runner, which needs the Check library. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"

/* In a tree of symbolic links, the runner finds that tree's plugins only if it is started through the tree too. */
static const char *as_linked(const char *runner) {
  static char linked[PATH_MAX];
  char real[PATH_MAX];
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns an address as a number. */
  const char *self = (const char *)getauxval(AT_EXECFN);
  const char *slash = self ? strrchr(self, '/') : NULL;
  if (slash) (void)snprintf(linked, sizeof linked, "%.*s/../libexec/weir-conform", (int)(slash - self), self);
  return slash && realpath(linked, real) && !strcmp(real, runner) ? linked : runner;
}

int command_conform(int argc, char **argv) {
  (void)argc;
  const char *runner = as_linked(cli_installed_path("libexec/weir-conform"));
  setenv("WEIR_COMMAND", program_invocation_name, 1); /* for the command that reruns a case */
  /* Each case is a new process, and page faults would be a third of its time. Only a program's start reads this. */
  setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
  execv(runner, argv);
  return cli_error(EXIT_FAILED,
                   "cannot run %s: %s\nIt is built only where the Check library is. Run 'make setup', then 'make'.",
                   runner, strerror(errno));
}
