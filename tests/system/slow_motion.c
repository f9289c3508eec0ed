/* A race of a few instructions, made certain: one thread is single-stepped, and another acts between its steps. */
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "harness/process.h"
#include "harness/work.h"

enum { TRAP_FLAG = 0x100, STEPS = 500, CLOCK_CODE_SIZE = 8192 };
#define GLANCE (MILLISECOND / 100)

static atomic_int steps_taken, steps_answered;
static uintptr_t clock_code;
static gate occupant;

/* Returns the address of the next instruction. */
static uintptr_t set_stepping(ucontext_t *context, bool on) {
#ifdef __x86_64__
  greg_t *registers = context->uc_mcontext.gregs;
  registers[REG_EFL] = on ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
  return (uintptr_t)registers[REG_RIP];
#else
  (void)context, (void)on;
  return 0;
#endif
}

static void on_step(int number, siginfo_t *info, void *context) {
  (void)number, (void)info;
  uintptr_t next = set_stepping(context, steps_taken < STEPS);
  /* A slow reading of the clock starts again at each tick, and would never end. */
  if (next - clock_code < CLOCK_CODE_SIZE) return;
  int saved = errno, step = ++steps_taken;
  /* The answer may need a lock that this thread holds, so it is not awaited for long. */
  uint64_t deadline = now_ns() + 20 * MILLISECOND;
  while (step <= STEPS && steps_answered == step - 1 && now_ns() < deadline) nap(GLANCE);
  errno = saved;
}

static void *begin_stepping(void *unused) {
  if (!steps_taken) (void)raise(SIGTRAP);
  if (steps_taken < 2) skip_test("a thread can step itself only on a real x86-64");
  return unused;
}

static void *drain_and_refill_at_each_step(void *handle) {
  weir_stream stream = *(weir_stream *)handle;
  for (int step = 1; step <= STEPS; step++) {
    while (steps_taken < step) nap(GLANCE);
    gate_let_one_pass(&occupant);
    while (weir_stream_query(stream) == WEIR_NOT_READY) nap(GLANCE);
    OK(weir_stream_call(stream, stop_at_gate, &occupant));
    steps_answered = step;
  }
  gate_let_one_pass(&occupant);
  return NULL;
}

TEST(S8_producer_waits_while_a_rival_drains_and_refills_the_stream) {
  if (UNDER_TSAN || UNDER_ASAN) skip_test("a sanitizer's runtime cannot be interrupted just anywhere");
  weir_stream stream;
  OK(weir_stream_create(select_device("cpu"), &(weir_stream_desc){.size = sizeof(weir_stream_desc), .max_pending = 1},
                        &stream));
  stick_stream(stream, &occupant);
  clock_code = getauxval(AT_SYSINFO_EHDR);
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  OK(weir_wait_hooks_set(&(weir_wait_hooks){.size = sizeof(weir_wait_hooks), .before = begin_stepping}));
  pthread_t rival = start_thread(drain_and_refill_at_each_step, &stream);
  atomic_int ran = 0;
  OK(weir_stream_call(stream, count_call, &ran));
  steps_taken = STEPS;
  pthread_join(rival, NULL);
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(1, ran);
}
