/* Usage: instructions copy|launch COUNT. Queues that operation so many times on the null CUDA driver, with the device
 * current, for instructions.sh to count under callgrind. */
#include "weir_workloads.h"

weir_device device;

static weir_stream stream;
static weir_buffer dst, src;
static weir_kernel kernel;

/* Callgrind counts inside the functions whose names begin like these, so that no other thread adds to the figure. */
__attribute__((noinline)) static void counted_copies(long count) {
  while (count--) OK(weir_copy(stream, dst, 0, src, 0, 64));
}

__attribute__((noinline)) static void counted_launches(long count) {
  weir_grid one = weir_grid_1d(1, 1);
  while (count--) OK(weir_launch(stream, kernel, &one, NULL, 0));
}

int main(int argc, char **argv) {
  static const char image[] = "the null driver loads anything";
  weir_module module;
  CHECK(argc == 3 && (!strcmp(argv[1], "copy") || !strcmp(argv[1], "launch")));
  long count = strtol(argv[2], NULL, 10);
  CHECK(count > 0);
  OK(weir_device_select("cuda", &device));
  OK(weir_device_push(device));
  stream = new_stream();
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &dst));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &src));
  OK(weir_module_load(device, image, sizeof image, &module));
  OK(weir_module_kernel(module, "empty", &kernel));
  (strcmp(argv[1], "copy") ? counted_launches : counted_copies)(count);
  OK(weir_stream_sync(stream, WEIR_FOREVER));
  return 0;
}
