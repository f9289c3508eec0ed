/* Assertions that say what was expected and what was seen. They cost nothing when they hold. */
#ifndef SUPPORT_EXPECT_H
#define SUPPORT_EXPECT_H

#include <string.h>
#include <weir/weir.h>

/* Ends the running test. test.c defines it for test programs, and the conformance runner has its own. */
__attribute__((format(printf, 3, 4))) _Noreturn void test_fail(const char *file, int line, const char *format, ...);

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)

#define EXPECT(condition, ...)           \
  do {                                   \
    if (!(condition)) FAIL(__VA_ARGS__); \
  } while (0)

#define EXPECT_STATUS(expected, call)                                                                   \
  do {                                                                                                  \
    weir_status wanted_ = (expected), seen_ = (call);                                                   \
    EXPECT(seen_ == wanted_, "expected %s from %s, saw %s (%.1500s)", weir_status_name(wanted_), #call, \
           weir_status_name(seen_), seen_ == WEIR_OK ? "no error" : weir_last_error());                 \
  } while (0)

#define OK(call) EXPECT_STATUS(WEIR_OK, call)

#define EXPECT_EQUAL(expected, value)                                                     \
  do {                                                                                    \
    long long wanted_ = (long long)(expected), seen_ = (long long)(value);                \
    EXPECT(seen_ == wanted_, "expected %s to be %lld, saw %lld", #value, wanted_, seen_); \
  } while (0)

#define EXPECT_CONTAINS(text, part)                                               \
  do {                                                                            \
    const char *text_ = (text), *part_ = (part);                                  \
    EXPECT(strstr(text_, part_), "expected \"%s\" in \"%.1500s\"", part_, text_); \
  } while (0)

#define EXPECT_MESSAGE(part) EXPECT_CONTAINS(weir_last_error(), part)

#endif
