/* Sets up the environment for a stress test's backend and observers. */
#include "stress/backends.h"

#include <unistd.h>

#include "system/harness/files.h"
#include "system/harness/plugins.h"
#include "system/harness/test.h"

const char *backend_prepare(int backend) {
  static const char *const names[BACKENDS] = {"cpu", "example", "cuda", "hip", "opencl"};
  if (backend == QUEUED) EXPECT_EQUAL(0, symlink(in_build("tests/templates/queued.so"), plugin_path(names[QUEUED])));
  setenv("WEIR_CPU_DEVICES", "2", 1);
  setenv("WEIR_CUDA_DRIVER", in_build("tests/drivers/cuda13.so"), 1);
  setenv("WEIR_HIP_DRIVER", in_build("tests/drivers/hip6.so"), 1);
  setenv("POCL_DEVICES", "pthread pthread", 1);
  return names[backend];
}

void observers_prepare(void) {
  setenv("WEIR_CHECK", "1", 1);
  setenv("WEIR_CHECK_FILE", in_scratch("findings.txt"), 1);
  setenv("WEIR_TRACE", in_scratch("trace.json"), 1);
}
