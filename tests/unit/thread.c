/* Tests the stack that a thread of the library gets. */
#include "base/thread.h"

#include <sys/resource.h>

#include "base/compiler.h"
#include "support/test.h"

#define MIB ((size_t)1 << 20)

/* glibc takes this out of every thread's stack. */
static _Thread_local volatile char large_local[MIB];

static void measure_stack(void *out_size) {
  pthread_attr_t attributes;
  void *bottom = NULL;
  size_t size = 0;
  large_local[0] = 1;
  EXPECT_EQUAL(0, pthread_getattr_np(pthread_self(), &attributes));
  EXPECT_EQUAL(0, pthread_attr_getstack(&attributes, &bottom, &size));
  pthread_attr_destroy(&attributes);
  *(size_t *)out_size = (size_t)((char *)__builtin_frame_address(0) - (char *)bottom);
}

static const struct {
  rlim_t limit;
  size_t least;
} stacks[] = {{RLIM_INFINITY, 8 * MIB}, {MIB, 8 * MIB}, {32 * MIB, 32 * MIB}, {(rlim_t)1 << 60, 8 * MIB}};

TEST_ROWS(H6_stack_has_8_mib_or_the_limit_if_that_is_more, COUNT_OF(stacks)) {
  struct rlimit limit;
  EXPECT_EQUAL(0, getrlimit(RLIMIT_STACK, &limit));
  limit.rlim_cur = MIN(stacks[row].limit, limit.rlim_max);
  EXPECT_EQUAL(0, setrlimit(RLIMIT_STACK, &limit));
  thread started;
  size_t size = 0;
  EXPECT_EQUAL(WEIR_OK, thread_start("weir-test", measure_stack, &size, &started));
  thread_join(&started);
  EXPECT(size >= MAX(MIN(stacks[row].least, limit.rlim_cur), 8 * MIB), "the stack has %zu bytes", size);
}
