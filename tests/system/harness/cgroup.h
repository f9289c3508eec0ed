/* Running fixtures/contained_program.c in a cgroup that is made of files in the scratch folder. */
#ifndef SYSTEM_HARNESS_CGROUP_H
#define SYSTEM_HARNESS_CGROUP_H

#include "files.h"
#include "process.h"

static inline void mock_file(const char *path, const char *contents) {
  write_file(in_scratch(text("root%s", path)), contents, strlen(contents));
}

#define RUN_CONTAINED(...) RUN(in_build("tests/fixtures/contained_program"), in_scratch("root"), __VA_ARGS__)

#endif
