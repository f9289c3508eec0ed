/* Probes a backend in a child process, and reports how the child ended if it gave no answer. */
#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

static void note_backend(const weir_backend_info *info, void *arg) {
  probed_backend *found = arg;
  found->info = *info;
  (void)snprintf(found->reason, sizeof found->reason, "%s", info->reason);
}

static void note_device(const weir_device_info *info, void *arg) {
  probed_backend *found = arg;
  if (found->device_count < WEIR_MAX_DEVICES) found->devices[found->device_count++] = *info;
}

static _Noreturn void probe_here(const char *path, probed_backend *found, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0); /* so that whatever the driver starts can be ended with it */
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  weir_status status = weir_backend_probe(path, note_backend, note_device, found);
  if (status != WEIR_OK) note_backend(&(weir_backend_info){.status = status, .reason = weir_last_error()}, found);
  (void)fflush(stdout);
  found->broke_down = false;
  _exit(EXIT_OK); /* a driver's exit handlers are one more place to hang */
}

/* Says how it ended, which matters only if it broke down. */
static void await_end(pid_t child, double timeout, char *out_how, size_t size) {
  int status = 0;
  for (double deadline = cli_seconds() + timeout; waitpid(child, &status, WNOHANG) == 0; usleep(500)) {
    if (cli_seconds() < deadline) continue;
    /* Nothing waits for this: a process that is stuck in a GPU's driver may never go. */
    if (killpg(child, SIGKILL) != 0) kill(child, SIGKILL);
    (void)snprintf(out_how, size, "it did not answer in %g s", timeout);
    return;
  }
  if (WIFSIGNALED(status)) {
    (void)snprintf(out_how, size, "it crashed with signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
  } else {
    (void)snprintf(out_how, size, "it ended the process with exit code %d", WEXITSTATUS(status));
  }
}

/* The end of what the driver printed, without the last line end, in static memory. */
static const char *last_words(int output) {
  static char words[2048];
  off_t size = lseek(output, 0, SEEK_END);
  off_t most = sizeof words - 1;
  ssize_t length = pread(output, words, most, size > most ? size - most : 0);
  while (length > 0 && strchr(" \r\n", words[length - 1])) length--;
  words[length > 0 ? length : 0] = '\0';
  return words;
}

const probed_backend *probe_backend(const char *name, const char *path, double timeout_seconds) {
  static probed_backend *found;
  char how[128];
  /* Afresh, since a process that was given up on may still write to the old one. */
  if (found) munmap(found, sizeof *found);
  found = cli_shared_memory(sizeof *found);
  found->broke_down = true;
  (void)signal(SIGCHLD, SIG_DFL); /* if it was ignored, how the process ended would be lost */
  (void)fflush(NULL);
  int output = memfd_create("driver's output", MFD_CLOEXEC);
  pid_t child = output < 0 ? -1 : fork();
  if (child < 0) exit(cli_error(EXIT_FAILED, "cannot start a process for %s: %s", name, strerror(errno)));
  if (!child) probe_here(path, found, output);
  await_end(child, timeout_seconds, how, sizeof how);
  const char *printed = last_words(output);
  close(output);
  if (found->broke_down) {
    const char *last_line = strrchr(printed, '\n') ? strrchr(printed, '\n') + 1 : printed;
    found->info.status = WEIR_FAILED;
    found->device_count = 0;
    (void)snprintf(found->reason, sizeof found->reason, "%s%s%s", how, *last_line ? ", after printing: " : "",
                   last_line);
  } else if (*printed) {
    (void)fprintf(stderr, "%s\n", printed);
  }
  found->info.name = name;
  found->info.path = path;
  found->info.reason = found->reason;
  return found;
}
