/* Having libclang parse a file. Each gives NULL if the file is refused. */
#ifndef CHECK_PARSE_H
#define CHECK_PARSE_H

#include <clang-c/Index.h>

/* C that has been through a preprocessor. What clang can see is undefined is refused too. */
CXTranslationUnit parse_expanded(const char *path);

/* OpenCL C 1.2, as a driver would. */
CXTranslationUnit parse_opencl(const char *path);

/* C with those flags, whatever its errors. */
CXTranslationUnit parse_leniently(const char *path, char **flags, int count);

#endif
