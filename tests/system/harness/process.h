/* Child processes, and this process's threads as the kernel sees them. */
#ifndef SYSTEM_HARNESS_PROCESS_H
#define SYSTEM_HARNESS_PROCESS_H

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

#include "test.h"

/* Runs `body` in a forked child, which must exit with `code`. If `body` returns, the code is 0 and no exit handler
 * runs. An assertion that fails in the child fails the test with its own message. */
void expect_child_exits(void (*body)(void), int code);

typedef struct outcome {
  int code;
  const char *out, *err;
} outcome;

/* Runs a program to its end. `arguments` starts with its path and ends with NULL. */
outcome run_program(const char *const *arguments);

#define RUN(...) run_program((const char *const[]){__VA_ARGS__, NULL})

#define EXPECT_EXIT_CODE(expected, ran)                                                                         \
  EXPECT((ran).code == (expected), "expected exit code %d, saw %d, with \"%.1000s\" and \"%.1000s\"", expected, \
         (ran).code, (ran).out, (ran).err)

/* Sends stdout or stderr to a file. */
void redirect(int descriptor, const char *path);

pthread_t start_thread(void *(*body)(void *), void *arg);
_Noreturn void *wait_forever(void *unused);

/* The rest of the test runs in a process that has at most `count` cores from its start, as under taskset. */
void limit_cores(int count);

typedef struct thread_census {
  int all;
  int named;               /* weir-*; the rest of the fields are about these */
  int awake;               /* not sleeping */
  int listening;           /* not blocking SIGTERM */
  uint64_t switches;       /* context switches, in all */
  uint64_t always_blocked; /* the signals that each of them blocks, signal 1 in bit 0 */
} thread_census;

thread_census count_threads(void);

#define GDB(...) RUN("/usr/bin/env", "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", __VA_ARGS__)

/* Skips the test where gdb cannot run a program. */
void need_gdb(void);

uint64_t now_ns(void);
void nap(uint64_t ns);

/* Polls for what nothing announces, such as a thread's end. */
#define EXPECT_EVENTUALLY(condition, ...)                                              \
  for (uint64_t deadline_ = now_ns() + PATIENCE; !(condition); nap(2 * MILLISECOND)) { \
    EXPECT(now_ns() < deadline_, __VA_ARGS__);                                         \
  }

/* Returns once the library's threads have done whatever they were going to do. */
void await_library_asleep(void);

#endif
