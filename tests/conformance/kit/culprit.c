/* Looks up the stack for the first caller that is not part of the runtime. */
#include "conformance/kit/culprit.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

#include "conformance/kit/objects.h"

static atomic_bool printed;
static struct sigaction earlier_handler;
static int outputs[2];
static bool hushed;
static void *plugin_base;

static Dl_info file_of(uintptr_t address) {
  Dl_info file;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives addresses as integers
  return dladdr((void *)address, &file) ? file : (Dl_info){.dli_fname = ""};
}

void culprit_suspect(const weir_plugin *table) { plugin_base = file_of((uintptr_t)table->alloc).dli_fbase; }

static bool is_runtime(Dl_info file) {
  static const char *const names[] = {"/libc.so",   "/libpthread.so", "/ld-",        "/libstdc++.so",
                                      "/libc++.so", "/libasan.so",    "/libtsan.so", "linux-vdso"};
  for (size_t i = 0; i < COUNT(names); i++) {
    if (strstr(file.dli_fname, names[i])) return true;
  }
  return !file.dli_fbase || file.dli_fbase == file_of((uintptr_t)file_of).dli_fbase;
}

static _Unwind_Reason_Code note_caller(struct _Unwind_Context *frame, void *out_base) {
  Dl_info file = file_of(_Unwind_GetIP(frame) - 1); /* a return address is past its call */
  if (is_runtime(file)) return _URC_NO_REASON;
  *(void **)out_base = file.dli_fbase;
  return _URC_END_OF_STACK;
}

bool plugin_is_the_caller(void) {
  void *base = NULL;
  _Unwind_Backtrace(note_caller, &base);
  return base && base == plugin_base;
}

static void on_print(int number) {
  int kept = errno;
  (void)number;
  // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the signal comes from this thread's own write
  if (plugin_is_the_caller()) printed = true;
  errno = kept;
}

/* A write to a pipe that has no reader stops its thread with SIGPIPE, while the writer is still on the stack. */
void hush_begin(void) {
  int ends[2];
  EXPECT(pipe(ends) == 0, "cannot capture the output of this process");
  close(ends[0]);
  (void)fflush(NULL);
  (void)setvbuf(stdout, NULL, _IONBF, 0);
  printed = false;
  hushed = true;
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = on_print}, &earlier_handler);
  for (int i = 0; i < 2; i++) {
    outputs[i] = dup(STDOUT_FILENO + i);
    dup2(ends[1], STDOUT_FILENO + i);
  }
  close(ends[1]);
}

bool hush_end(void) {
  if (!hushed) return false;
  hushed = false;
  for (int i = 0; i < 2; i++) {
    dup2(outputs[i], STDOUT_FILENO + i);
    close(outputs[i]);
  }
  clearerr(stdout);
  clearerr(stderr);
  sigaction(SIGPIPE, &earlier_handler, NULL);
  return printed;
}
