/* `weir check` and `weir trace`: running a program with an observer on. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"

enum { EXIT_CANNOT_RUN = 127, EXIT_SIGNALLED = 128 };

/* Ctrl-C ends the program alone, so that what it found until then is still shown. */
static int run_program(char **program) {
  posix_spawnattr_t attributes;
  sigset_t restored;
  pid_t child = 0;
  int status = 0;
  sigemptyset(&restored);
  if (signal(SIGINT, SIG_IGN) != SIG_IGN) sigaddset(&restored, SIGINT);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  int error = posix_spawnp(&child, program[0], NULL, &attributes, program, environ);
  posix_spawnattr_destroy(&attributes);
  if (error) return cli_error(EXIT_CANNOT_RUN, "cannot run %s: %s", program[0], strerror(error));
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}

/* False without addr2line, or without debugging information. */
static bool look_up_source(char *file, char *offset, char *out_place, size_t size) {
  int ends[2];
  pid_t child = 0;
  posix_spawn_file_actions_t actions;
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  bool started = !posix_spawnp(&child, "addr2line", &actions, NULL,
                               (char *[]){"addr2line", "-fpC", "-e", file, offset, NULL}, environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (started) waitpid(child, NULL, 0);
  ssize_t length = read(ends[0], out_place, size - 1);
  close(ends[0]);
  out_place[length > 0 ? length : 0] = '\0';
  return length > 0 && !strstr(out_place, "??");
}

static void print_line(char *line) {
  static const char site[] = "    at ";
  char place[PATH_MAX];
  char *plus = strncmp(line, site, strlen(site)) == 0 ? strrchr(line, '+') : NULL;
  line[strcspn(line, "\n")] = '\0';
  if (plus) *plus = '\0';
  if (plus && look_up_source(line + strlen(site), plus + 1, place, sizeof place)) {
    (void)fprintf(stderr, "    in %s", place);
  } else {
    (void)fprintf(stderr, "%s%s%s\n", line, plus ? "+" : "", plus ? plus + 1 : "");
  }
}

static size_t print_findings(FILE *findings) {
  size_t count = 0;
  size_t size = 0;
  char *line = NULL;
  while (getline(&line, &size, findings) > 0) {
    count += line[0] != ' ';
    print_line(line);
  }
  free(line);
  return count;
}

int command_check(int argc, char **argv) {
  char path[PATH_MAX];
  char **program = cli_parse_program(argc, argv,
                                     "Usage: weir check -- PROGRAM [ARGUMENTS]\n\n"
                                     "Runs the program with the race checker on. Reports operations that touch the "
                                     "same bytes with nothing to order them,\n"
                                     "waits for events that were never recorded, and objects that are alive at exit. "
                                     "Build with -g for lines of source.\n\n"
                                     "Exit codes: 1 if anything was found, and otherwise the program's.\n",
                                     (cli_option[]){{0}});
  const char *folder = getenv("TMPDIR");
  (void)snprintf(path, sizeof path, "%s/weir-check-XXXXXX", folder && folder[0] == '/' ? folder : "/tmp");
  int file = mkostemp(path, O_CLOEXEC);
  FILE *findings = file < 0 ? NULL : fdopen(file, "r");
  if (!findings) return cli_error(EXIT_FAILED, "cannot make %s: %s", path, strerror(errno));
  setenv("WEIR_CHECK", "1", 1);
  setenv("WEIR_CHECK_FILE", path, 1);
  int exit_code = run_program(program);
  unlink(path);
  size_t count = print_findings(findings);
  (void)fclose(findings);
  if (count || exit_code != EXIT_CANNOT_RUN)
    (void)fprintf(stderr, "weir check: %zu finding%s\n", count, count == 1 ? "" : "s");
  return count ? EXIT_FAILED : exit_code;
}

int command_trace(int argc, char **argv) {
  const char *output = "weir-trace.json";
  char path[PATH_MAX];
  char **program = cli_parse_program(
      argc, argv,
      "Usage: weir trace [-o FILE] -- PROGRAM [ARGUMENTS]\n\n"
      "Runs the program, and writes when its work ran to a file that https://ui.perfetto.dev opens.\n\n"
      "  -o, --output FILE   (default: weir-trace.json)\n\n"
      "The exit code is the program's.\n",
      (cli_option[]){{"output", NULL, &output}, {0}});
  /* The whole path, since the program may change its folder. It stays a trace if the program never uses Weir. */
  FILE *empty = fopen(output, "we");
  if (!empty || (fputs("[]\n", empty) < 0) + (fclose(empty) != 0) || !realpath(output, path)) {
    return cli_error(EXIT_FAILED, "cannot write %s: %s", output, strerror(errno));
  }
  setenv("WEIR_TRACE", path, 1);
  int exit_code = run_program(program);
  if (exit_code != EXIT_CANNOT_RUN) (void)fprintf(stderr, "weir trace: wrote %s\n", output);
  return exit_code;
}
