/* Writes kernel sources to the scratch folder, builds them and loads them. */
#include "kernels.h"

#include <unistd.h>

#include "work.h"

void need_kernel_check(void) {
  if (access(in_build("libexec/weir-check-kernel"), X_OK) != 0) skip_test("Weir was built without libclang");
}

void write_text(const char *name, const char *contents) { write_file(in_scratch(name), contents, strlen(contents)); }

const char *write_kernels(const char *source) {
  write_text("k.c", text("#include <weir/kernel.h>\n%s\n", source));
  return in_scratch("k.c");
}

const char *build_kernels(const char *backends, const char *source) {
  outcome ran = BUILD_KERNEL(write_kernels(source), "--for", backends, "--hip-arch", "gfx90a");
  EXPECT_EXIT_CODE(0, ran);
  return in_scratch("k");
}

weir_kernel load_kernel(weir_device device, const char *path, const char *name) {
  weir_module module;
  OK(weir_module_load_file(device, path, &module));
  return kernel_of(module, name);
}
