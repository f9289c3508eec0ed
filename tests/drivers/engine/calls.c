/* Entering and leaving the driver: the lock, the counts and the failures that tests ask for. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/control.h"
#include "drivers/engine/work.h"

pthread_mutex_t engine_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
  const char *name;
  uint64_t calls;
} tallies[128];

static _Atomic uint64_t calls, doomed_call;
static const char *_Atomic failed_call, *_Atomic failed_error;

static _Thread_local const char *current_call;
static _Thread_local int verdict; /* overrides the status of the current call */

void fatal(const char *format, ...) {
  char reason[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "%s stand-in: %s%s%s\n", vendor.name, current_call ? current_call : "",
                current_call ? ": " : "", reason);
  abort();
}

void *allocate_zeroed(size_t size) {
  void *bytes = calloc(1, size);
  if (!bytes) fatal("the host is out of memory");
  return bytes;
}

static void tally(const char *name) {
  size_t i = 0;
  while (tallies[i].name && tallies[i].name != name) i++;
  tallies[i].name = name;
  tallies[i].calls++;
}

bool call_enter(const char *name, unsigned sort) {
  pthread_mutex_lock(&engine_lock);
  current_call = name;
  if (in_host_call) fatal("a host function must not call the driver");
  tally(name);
  if (++calls != doomed_call) {
    verdict = vendor_admit(sort);
    return verdict == SUCCESS;
  }
  /* Never INVALID_VALUE, which some queries give as an ordinary answer. */
  verdict = sort & CREATES ? OUT_OF_MEMORY : OPERATING_SYSTEM;
  failed_error = vendor_error_name(verdict);
  failed_call = name;
  return (sort & RELEASES) && vendor_admit(sort) == SUCCESS;
}

int call_leave(int status) {
  current_call = NULL;
  pthread_mutex_unlock(&engine_lock);
  return verdict ? verdict : status;
}

uint64_t standin_calls(void) { return calls; }

void standin_fail_call(uint64_t number) {
  failed_call = NULL;
  failed_error = NULL;
  doomed_call = number;
}

const char *standin_failed_call(void) { return failed_call; }

const char *standin_failed_error(void) { return failed_error; }

uint64_t standin_calls_of(const char *exported_name) {
  uint64_t count = 0;
  pthread_mutex_lock(&engine_lock);
  for (size_t i = 0; tallies[i].name; i++) {
    if (strcmp(tallies[i].name, exported_name) == 0) count = tallies[i].calls;
  }
  pthread_mutex_unlock(&engine_lock);
  return count;
}
