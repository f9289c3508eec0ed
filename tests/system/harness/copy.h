/* Another copy of the library in this process, beside the one that the tests link. */
#ifndef SYSTEM_HARNESS_COPY_H
#define SYSTEM_HARNESS_COPY_H

#include <dlfcn.h>

#include "files.h"
#include "test.h"

static inline void *open_copy(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  EXPECT(library, "%s", dlerror());
  return library;
}

/* IN(copy, weir_shutdown)(timeout) calls that copy's function. */
#define IN(copy, function) ((__typeof__(function) *)dlsym(copy, #function))

#define OK_IN(copy, function, ...) \
  EXPECT(IN(copy, function)(__VA_ARGS__) == WEIR_OK, "the other copy says: %.1500s", IN(copy, weir_last_error)())

#endif
