/* Counts the `mallocs` or the `syscalls` of all threads on Weir's steady path, or the `caller_syscalls` of the thread
 * that queues, for each million operations.
 * The path is a mix of host functions, copies, records, waits and round trips, after a warm-up of the same. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weir_workloads.h"

enum { BURSTS = 100, BURST = 500, ROUND_TRIPS = 20, OPERATIONS = BURSTS * (4 * BURST + ROUND_TRIPS) };

weir_device device;

static atomic_long mallocs;

static void *counted(void *memory) {
  mallocs++;
  return memory;
}

/* These stand in front of glibc's, for the library and the plugin too. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

WEIR_API void *malloc(size_t size) { return counted(__libc_malloc(size)); }
WEIR_API void *calloc(size_t nmemb, size_t size) { return counted(__libc_calloc(nmemb, size)); }
WEIR_API void *realloc(void *ptr, size_t size) { return counted(__libc_realloc(ptr, size)); }
WEIR_API void *aligned_alloc(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
WEIR_API int posix_memalign(void **memptr, size_t alignment, size_t size) {
  *memptr = aligned_alloc(alignment, size);
  return *memptr ? 0 : ENOMEM;
}

static weir_stream first, second;
static weir_buffer dst, src;
static weir_event event;

static void burst(void) {
  for (int i = 0; i < BURST; i++) {
    OK(weir_stream_call(first, run_nop, NULL));
    OK(weir_copy(first, dst, 0, src, 0, 64));
    OK(weir_event_record(event, first));
    OK(weir_stream_wait_event(second, event));
  }
  for (int i = 0; i < ROUND_TRIPS; i++) {
    OK(weir_stream_call(second, run_nop, NULL));
    OK(weir_stream_sync(second, WEIR_FOREVER));
  }
}

static void report_growth(atomic_long *counter, int steps_each) {
  OK(weir_device_select("cpu", &device));
  first = new_stream();
  second = new_stream();
  OK(weir_event_create(0, &event));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &dst));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &src));
  for (int i = 0; i < BURSTS; i++) burst();
  long before = *counter;
  CHECK(before > 0); /* starting up does both, so this shows that the counting works */
  for (int i = 0; i < BURSTS; i++) burst();
  double rate = (double)(*counter - before) / steps_each * 1e6 / OPERATIONS;
  report(contender, rate, rate);
}

/* A system call stops its thread twice. Returns the child's exit status. */
static int trace(pid_t child, atomic_long *stops) {
  for (;;) {
    int status = 0;
    pid_t thread = waitpid(-1, &status, __WALL);
    CHECK(thread > 0);
    if (!WIFSTOPPED(status)) {
      if (thread == child) return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
      continue;
    }
    int cause = WSTOPSIG(status);
    if (cause == SIGSTOP) {
      ptrace(PTRACE_SETOPTIONS, thread, NULL, as_arg(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL));
    }
    if (cause == (SIGTRAP | 0x80) && (thread == child || workload_is("syscalls"))) ++*stops;
    bool from_tracing = cause == SIGSTOP || (cause & 0x7f) == SIGTRAP;
    ptrace(PTRACE_SYSCALL, thread, NULL, as_arg(from_tracing ? 0 : cause));
  }
}

/* Tracing sees libc's own calls too. It makes each one slow, so one sleep can lead to more than it would untraced. */
static int count_system_calls(void) {
  atomic_long *stops = mmap(NULL, sizeof *stops, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(stops != MAP_FAILED);
  pid_t child = fork();
  CHECK(child >= 0);
  if (child) return trace(child, stops);
  if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0) return EXIT_LACKING;
  (void)raise(SIGSTOP);
  report_growth(stops, 2);
  return 0;
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "weir");
  if (workload_is("syscalls") || workload_is("caller_syscalls")) return count_system_calls();
  if (!workload_is("mallocs")) return EXIT_LACKING;
  report_growth(&mallocs, 1);
  return 0;
}
