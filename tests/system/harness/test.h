/* How a system test is declared. Each runs in a fresh process that has not called Weir, with a scratch folder of its
 * own, and with no WEIR_ variable but a WEIR_PLUGIN_PATH that names an empty folder, and an empty
 * WEIR_SYSTEM_PLUGIN_PATH. */
#ifndef SYSTEM_HARNESS_TEST_H
#define SYSTEM_HARNESS_TEST_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "support/test.h"

#ifndef __has_feature
#define HAS_FEATURE(name) 0
#else
#define HAS_FEATURE(name) __has_feature(name)
#endif

#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define UNDER_TSAN 1
#else
#define UNDER_TSAN 0
#endif

#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define UNDER_ASAN 1
#else
#define UNDER_ASAN 0
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIB ((size_t)1 << 20)
#define MILLISECOND UINT64_C(1000000)

/* How long to wait for something that must happen. Only a failing test waits this long. */
#define PATIENCE (15000 * MILLISECOND)

/* Says that the test cannot show its point on this machine, and ends it. */
_Noreturn void skip_test(const char *reason);

/* A formatted string that lasts as long as the process. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);

#endif
