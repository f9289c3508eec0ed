/* The handlers call more than POSIX allows. The process is ending anyway, and its parent kills it if one gets stuck. */
#include "conformance/runner/crash_report.h"

#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>
#include <weir/registry.h>

#include "conformance/runner/watch.h"

/* The library's threads block every signal but those of faults. */
#define ROLL_CALL SIGTRAP

enum { MOST_STREAMS_SHOWN = 12, ANSWER_MILLISECONDS = 100 };

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static struct sigaction earlier_handlers[NSIG];

static findings *found;
static pid_t examined; /* a case may fork */
static weir_plugin plugin;
static Dl_info plugin_file;
static atomic_bool returned, answered, exit_begun;

__attribute__((format(printf, 1, 2))) static void add_line(const char *format, ...) {
  char line[1024] = "\n";
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line + 1, sizeof line - 1, format, arguments);
  va_end(arguments);
  size_t used = strlen(found->details);
  if (!strstr(found->details, line)) (void)snprintf(found->details + used, sizeof found->details - used, "%s", line);
}

typedef struct whereabouts {
  const char *entry;
  uintptr_t offset; /* of the innermost frame in the plugin's file */
} whereabouts;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *frame, void *arg) {
  whereabouts *seen = arg;
  Dl_info file;
  int exact = 0;
  uintptr_t address = _Unwind_GetIPInfo(frame, &exact);
  address -= !exact; /* a return address is past its call */
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as integers
  if (!dladdr((void *)address, &file) || file.dli_fbase != plugin_file.dli_fbase) return _URC_NO_REASON;
  if (!seen->offset) seen->offset = address - (uintptr_t)file.dli_fbase;
  for (entry_id each = 0; each < ENTRY_IDS; each++) {
    uintptr_t start = entry_address(&plugin, each);
    if (start && start == _Unwind_GetRegionStart(frame)) seen->entry = entry_name(each);
  }
  return _URC_NO_REASON;
}

static void note_this_thread(const char *who) {
  whereabouts seen = {0};
  if (plugin_file.dli_fbase) _Unwind_Backtrace(note_frame, &seen);
  if (!seen.offset) return;
  const char *slash = strrchr(plugin_file.dli_fname, '/');
  add_line("%s was in the plugin's %s%s, at %s+0x%zx", who, seen.entry ? "entry " : "code",
           seen.entry ? seen.entry : "", slash ? slash + 1 : plugin_file.dli_fname, (size_t)seen.offset);
}

static bool is_first_finding(void) {
  static atomic_bool claimed;
  return getpid() == examined && !atomic_exchange(&claimed, true);
}

/* The unwinder cannot start from address 0, so it is shown the caller, and the thread is then put back. */
static bool note_null_call(void *context) {
#if defined(__x86_64__)
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (registers[REG_RIP]) return false;
  registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1;  // NOLINT(performance-no-int-to-ptr)
  registers[REG_RSP] += 8;
  add_line("a null pointer was called as a function");
  note_this_thread("the thread");
  registers[REG_RSP] -= 8;
  registers[REG_RIP] = 0;
  return true;
#else
  return (void)context, false;
#endif
}

/* Hands on to the earlier handler, which may be a sanitizer's. */
static void on_fault(int number, siginfo_t *info, void *context) {
  if (is_first_finding()) {
    (void)snprintf(found->cause, sizeof found->cause, "it crashed with signal %d (%s)", number, strsignal(number));
    if (!note_null_call(context)) note_this_thread("the thread");
  }
  sigaction(number, &earlier_handlers[number], NULL);
  if (info->si_code <= 0) (void)raise(number);
}

static void on_exit_call(void) {
  exit_begun = true;
  if (returned || !is_first_finding()) return;
  (void)snprintf(found->cause, sizeof found->cause, "it called exit in the middle of the case");
  note_this_thread("the thread");
}

static void on_roll_call(int number, siginfo_t *info, void *context) {
  (void)number, (void)info, (void)context;
  note_this_thread("a thread");
  answered = true;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(number, &action, &earlier_handlers[number]);
}

static void call_the_roll(void) {
  handle(ROLL_CALL, on_roll_call);
  DIR *threads = opendir("/proc/self/task");
  for (const struct dirent *each = NULL; threads && (each = readdir(threads));) {
    long id = strtol(each->d_name, NULL, 10);
    answered = false;
    if (id <= 0 || syscall(SYS_tgkill, examined, id, ROLL_CALL) != 0) continue;
    for (int waited = 0; !answered && waited < ANSWER_MILLISECONDS; waited++) {
      nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
  }
  if (threads) closedir(threads);
}

static void note_stream(const char *line, void *shown) {
  if (!strstr(line, "has 0 operations and 0 callbacks") && ++*(int *)shown <= MOST_STREAMS_SHOWN) add_line("%s", line);
}

static void on_deadline(int number, siginfo_t *info, void *context) {
  (void)number, (void)info, (void)context;
  if (!is_first_finding()) return;
  call_the_roll();
  int shown = 0;
  (void)weir_registry_dump(note_stream, &shown);
  (void)raise(SIGKILL);
}

void crash_report_prepare(findings *out) {
  found = out;
  examined = getpid();
  for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) handle(faults[i], on_fault);
  (void)atexit(on_exit_call);
  handle(DEADLINE_SIGNAL, on_deadline);
}

void crash_report_watch(const weir_plugin *table) {
  void *code = NULL;
  plugin = *table;
  memcpy(&code, &table->alloc, sizeof code);
  dladdr(code, &plugin_file);
}

void crash_report_hear_exit_first(void) { (void)atexit(on_exit_call); }

void crash_report_body_returned(void) { returned = true; }

void crash_report_give_way_to_exit(void) {
  while (exit_begun) pause();
}
