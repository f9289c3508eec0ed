/* Building kernels with `weir build-kernel`, in the scratch folder. */
#ifndef SYSTEM_HARNESS_KERNELS_H
#define SYSTEM_HARNESS_KERNELS_H

#include <weir/weir.h>

#include "files.h"
#include "process.h"

/* A tree that was built without libclang skips the test. */
void need_kernel_check(void);

#define BUILD_KERNEL(...) (need_kernel_check(), RUN(in_build("bin/weir"), "build-kernel", __VA_ARGS__))

void write_text(const char *name, const char *contents);

/* Writes k.c: the line that includes weir/kernel.h, and then `source`. Gives its path. */
const char *write_kernels(const char *source);

/* The same, and builds it for those backends. Gives the name to load. */
const char *build_kernels(const char *backends, const char *source);

weir_kernel load_kernel(weir_device device, const char *path, const char *name);

#endif
