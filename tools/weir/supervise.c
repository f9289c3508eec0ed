/* Spawns the program, waits for it and for the processes that outlive it, and reports how it ended. */
#include "supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

enum { EXIT_CANNOT_RUN = 127, EXIT_SIGNALLED = 128 };

/* Nothing announces that a lock is free to one who must also hear signals, so it is tried this often. */
static const struct timespec lock_interval = {.tv_nsec = 20000000};

/* Past a limit on the size of files a write then fails, where it would end the command with nothing said. */
static void ignore_signal(int number) { (void)number; }

static void survive_size_limit(void) {
  if (signal(SIGXFSZ, ignore_signal) == SIG_IGN) (void)signal(SIGXFSZ, SIG_IGN);
}

/* The zeros are written out, since a process that stored to a hole on a full disk would crash. */
bool temporary_make(temporary *self, const char *variable, size_t size) {
  const char *folder = getenv("TMPDIR");
  survive_size_limit();
  (void)snprintf(self->path, sizeof self->path, "%s/weir-XXXXXX", folder && folder[0] == '/' ? folder : "/tmp");
  self->file = mkostemp(self->path, O_CLOEXEC);
  bool made = self->file >= 0;
  for (size_t i = 0; made && i < size; i++) made = pwrite(self->file, "", 1, (off_t)i) == 1;
  if (made && setenv(variable, self->path, 1) == 0) return true;
  (void)cli_error(EXIT_FAILED, "cannot write %s: %s", self->path, strerror(errno));
  if (self->file >= 0) unlink(self->path);
  return false;
}

bool temporary_remove(const temporary *self) {
  struct stat opened;
  struct stat named;
  bool in_place = fstat(self->file, &opened) == 0 && stat(self->path, &named) == 0 && opened.st_ino == named.st_ino;
  unlink(self->path);
  return in_place;
}

void run_say(const run *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fprintf(stderr, "weir %s: ", self->command);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
  va_end(arguments);
}

/* A signal that would end the command ends the program alone, so that what it found until then is still shown. */
static void block_signals(sigset_t *out_awaited, sigset_t *out_before) {
  static const int stopping[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
  sigemptyset(out_awaited);
  sigaddset(out_awaited, SIGCHLD);
  (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child's status can be had */
  for (size_t i = 0; i < sizeof stopping / sizeof *stopping; i++) {
    struct sigaction action;
    if (sigaction(stopping[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(out_awaited, stopping[i]);
  }
  sigprocmask(SIG_BLOCK, out_awaited, out_before);
}

static int spawn(char **program, const sigset_t *mask, pid_t *out_child) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int error = posix_spawnp(out_child, program[0], NULL, &attributes, program, environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

static bool is_crash(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE || number == SIGABRT ||
         number == SIGTRAP;
}

/* Collects the processes that have ended. True if the program is one. */
static bool reap(run *self, pid_t program) {
  bool ended = false;
  int status = 0;
  for (pid_t each = 0; (each = waitpid(-1, &status, WNOHANG)) > 0;) {
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (each != program && is_crash(number)) self->stray_signal = number;
    if (each != program) continue;
    self->signal = number;
    self->exit_code = number ? EXIT_SIGNALLED + number : WEXITSTATUS(status);
    ended = true;
  }
  return ended;
}

/* True if the user asked to stop. A terminal's keys reach the program too, so those are not passed on. */
static bool await_program(run *self, pid_t program, const sigset_t *awaited) {
  bool stopped = false;
  while (!reap(self, program)) {
    siginfo_t sent;
    int number = sigwaitinfo(awaited, &sent);
    if (number < 0 || number == SIGCHLD) continue;
    stopped = true;
    if (sent.si_code != SI_KERNEL || number == SIGHUP) kill(program, number);
  }
  return stopped;
}

/* A background job stays in the process group, and may yet use Weir. A daemon leaves it, and counts only if it does. */
static bool has_leftovers(int tally_file) {
  siginfo_t child;
  return waitid(P_PGID, (id_t)getpgrp(), &child, WEXITED | WNOHANG | WNOWAIT) == 0 ||
         (flock(tally_file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK);
}

/* After a request to stop, they get a second to follow the program. */
static void await_leftovers(run *self, int tally_file, const sigset_t *awaited, bool stopped) {
  bool said = false;
  for (double start = cli_seconds(); !self->interrupted && has_leftovers(tally_file); (void)reap(self, 0)) {
    bool slow = cli_seconds() - start > 1;
    if (slow && !said && !stopped) run_say(self, "waiting for processes that the program left running");
    said = slow;
    int number = sigtimedwait(awaited, NULL, &lock_interval);
    self->interrupted = (slow && stopped) || (number > 0 && number != SIGCHLD);
  }
}

bool run_supervised(run *self) {
  temporary shared;
  sigset_t awaited;
  sigset_t before;
  pid_t program = 0;
  self->exit_code = EXIT_FAILED;
  if (!temporary_make(&shared, self->tally_variable, sizeof(tally))) return false;
  block_signals(&awaited, &before);
  (void)prctl(PR_SET_CHILD_SUBREAPER, 1UL, 0UL, 0UL, 0UL); /* orphans become this process's children */
  int error = spawn(self->program, &before, &program);
  if (error) self->exit_code = cli_error(EXIT_CANNOT_RUN, "cannot run %s: %s", self->program[0], strerror(error));
  if (!error) await_leftovers(self, shared.file, &awaited, await_program(self, program, &awaited));
  self->tally_lost = !temporary_remove(&shared);
  self->tally_lost |= pread(shared.file, &self->counts, sizeof(tally), 0) != (ssize_t)sizeof(tally);
  close(shared.file);
  return !error;
}

static void report_signal(const run *self, const char *who, int number) {
  if (number)
    run_say(self, "%s %s signal %d (%s)", who, is_crash(number) ? "crashed with" : "was ended by", number,
            strsignal(number));
}

bool run_report(const run *self) {
  uint32_t unfinished = self->counts.started - self->counts.exited;
  report_signal(self, "the program", self->signal);
  report_signal(self, "a process that the program left running", self->stray_signal);
  if (self->interrupted) run_say(self, "stopped while processes of the program were still running");
  if (self->tally_lost) run_say(self, "its temporary file was removed, so the output of a process may be missing");
  if (self->counts.error) run_say(self, "a process could not write all its output: %s", strerror(self->counts.error));
  if (unfinished && !self->interrupted && !(self->signal && unfinished == 1)) {
    run_say(self,
            "%u of the %u processes that used Weir did not exit normally: they crashed, were killed, or called "
            "_exit or exec",
            unfinished, self->counts.started);
  }
  return !self->interrupted && !self->tally_lost && !self->counts.error && !self->stray_signal;
}
