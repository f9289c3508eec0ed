/* Points a real plugin at its stand-in driver, and finds its test kernels. */
#include "backends/backend.h"

#include <dlfcn.h>

void *symbol_of(const driver *from, const char *name) {
  void *found = dlsym(from->library, name);
  EXPECT(found, "%s", dlerror());
  return found;
}

driver use_driver(int which) {
  static const char *const known[DRIVERS][4] = {
      {"cuda", "CUDA 12", "WEIR_CUDA_DRIVER", "cuda12"}, {"cuda", "CUDA 13", "WEIR_CUDA_DRIVER", "cuda13"},
      {"hip", "HIP 5", "WEIR_HIP_DRIVER", "hip5"},       {"hip", "HIP 6", "WEIR_HIP_DRIVER", "hip6"},
      {"hip", "HIP 7", "WEIR_HIP_DRIVER", "hip7"},       {"opencl", "OpenCL", "WEIR_OPENCL_DRIVER", "opencl"},
  };
  const char *path = in_build(text("tests/drivers/%s.so", known[which][3]));
  setenv(known[which][2], path, 1);
  driver self = {.backend = known[which][0], .version = known[which][1], .library = dlopen(path, RTLD_NOW)};
  EXPECT(self.library, "%s", dlerror());
  self.calls = VENDOR(&self, standin_calls);
  self.fail_call = VENDOR(&self, standin_fail_call);
  self.failed_call = VENDOR(&self, standin_failed_call);
  self.failed_error = VENDOR(&self, standin_failed_error);
  self.lose_device = VENDOR(&self, standin_lose_device);
  self.live_objects = VENDOR(&self, standin_live_objects);
  self.calls_of = VENDOR(&self, standin_calls_of);
  return self;
}

const char *test_kernels(void) { return in_build("lib/weir/kernels/conformance"); }
