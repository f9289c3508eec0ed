/* `weir conform` hands over to the runner, which needs the Check library. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"

int command_conform(int argc, char **argv) {
  (void)argc;
  const char *runner = cli_installed_path("libexec/weir-conform");
  setenv("WEIR_COMMAND", program_invocation_name, 1); /* for the command that reruns a case */
  execv(runner, argv);
  return cli_error(EXIT_FAILED,
                   "cannot run %s: %s\nIt is built only where the Check library is. Run 'make setup', then 'make'.",
                   runner, strerror(errno));
}
