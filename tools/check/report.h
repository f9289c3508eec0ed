/* Telling the user what is refused, and where. */
#ifndef CHECK_REPORT_H
#define CHECK_REPORT_H

#include <clang-c/Index.h>
#include <stdbool.h>
#include <stddef.h>

/* Zeroed memory, and a formatted string. Both last until the exit, which comes early if there is no memory. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *resize(void *memory, size_t count, size_t size);
__attribute__((format(printf, 1, 2))) const char *formatted(const char *format, ...);

/* Takes over clang's string. */
const char *string_of(CXString string);

/* "file:line", in the user's source and not in what the preprocessor made of it. */
const char *place_text(CXSourceLocation place);

/* Prints the problem and what to write instead, once for each line. */
void refuse(CXSourceLocation place, const char *problem, const char *advice);
bool anything_refused(void);

#endif
