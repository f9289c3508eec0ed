/* Usage: symbols-BACKEND LIBRARY. Fails unless the library has every call that the plugin looks up, optional or not. */
#include <dlfcn.h>
#include <stdio.h>

#include "vendor.h"

#define AS_NAME(field, function) SYMBOL_NAME(function),

int main(int argc, char **argv) {
  static const char *const names[] = {EACH_VENDOR_CALL(AS_NAME)};
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) return puts(argc == 2 ? dlerror() : "name one library"), 2;
  size_t found = 0;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (dlsym(library, names[i])) {
      found++;
    } else {
      printf("%s is missing\n", names[i]);
    }
  }
  printf(VENDOR_NAME ": %zu of %zu symbols resolve in %s\n", found, COUNT_OF(names), argv[1]);
  return found != COUNT_OF(names);
}
