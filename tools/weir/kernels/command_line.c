/* Builds a compiler's argument list, starts it and waits for it, putting off signals meanwhile. */
#include "command_line.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cli.h"

void line_add(command_line *line, const char *const *words) {
  for (; *words; words++) {
    if (line->count == MOST_WORDS) exit(cli_error(EXIT_USAGE, "a command may have at most %d words", MOST_WORDS));
    line->words[line->count++] = *words;
  }
}

void line_add_list(command_line *line, const char *prefix, const char *list, const char *separators) {
  while (*(list += strspn(list, separators))) {
    size_t length = strcspn(list, separators);
    char *word = NULL;
    if (asprintf(&word, "%s%.*s", prefix, (int)length, list) < 0) exit(cli_error(EXIT_FAILED, "no memory"));
    LINE_ADD(line, word);
    line->owned[line->owned_count++] = word;
    list += length;
  }
}

static volatile sig_atomic_t ending_signal;

static void note_signal(int number) { ending_signal = number; }

/* So that a shell or make sees why the command ended. */
static void end_by_signal(void) {
  if (ending_signal && signal(ending_signal, SIG_DFL) != SIG_ERR) (void)raise(ending_signal);
}

void line_put_off_signals(void) {
  static const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
  for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
    struct sigaction old;
    if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
      sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
  }
  (void)atexit(end_by_signal);
}

started_command line_start(command_line *line, bool silent) {
  posix_spawn_file_actions_t actions;
  pid_t child = 0;
  posix_spawn_file_actions_init(&actions);
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
    const char *path = stream == STDOUT_FILENO ? line->output : line->errors;
    if (!path && silent) path = "/dev/null";
    if (path) posix_spawn_file_actions_addopen(&actions, stream, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  }
  (void)fflush(stdout);
  int error = posix_spawnp(&child, line->words[0], &actions, NULL, (char *const *)line->words, environ);
  if (error && error != ENOENT && !silent) cli_error(EXIT_FAILED, "cannot run %s: %s", line->words[0], strerror(error));
  posix_spawn_file_actions_destroy(&actions);
  while (line->owned_count) free(line->owned[--line->owned_count]);
  *line = (command_line){0};
  return (started_command){child, error};
}

run_result line_finish(started_command started) {
  int status = -1;
  do {
    if (ending_signal && !started.error) kill(started.process, ending_signal);
  } while (!started.error && waitpid(started.process, &status, 0) < 0 && errno == EINTR);
  if (ending_signal) exit(EXIT_FAILED);
  return started.error == ENOENT ? RUN_NOT_FOUND : status == 0 ? RUN_OK : RUN_FAILED;
}
