/* Usage: vectors IMAGE. Prints a hash of what the kernel of vectors_kernels.c computes on cpu. */
#include <inttypes.h>
#include <stdio.h>
#include <weir/weir.h>

enum { ROWS = 8, WIDTH = 1001, ITEMS = 100 };

int main(int argc, char **argv) {
  static uint32_t bits[ROWS * WIDTH];
  uint32_t width = WIDTH;
  weir_device device;
  weir_stream stream;
  weir_module module;
  weir_kernel kernel;
  weir_buffer buffer;
  if (argc != 2 || weir_device_select("cpu", &device) || weir_stream_create(device, NULL, &stream) ||
      weir_module_load_file(device, argv[1], &module) || weir_module_kernel(module, "mix", &kernel) ||
      weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, sizeof bits, &buffer))
    return (void)fprintf(stderr, "%s\n", weir_last_error()), 1;
  weir_grid grid = weir_grid_1d((uint64_t)ROWS * ITEMS, ITEMS);
  weir_arg args[] = {weir_arg_buffer(buffer, WEIR_WRITE), weir_arg_value(&width, sizeof width)};
  if (weir_launch(stream, kernel, &grid, args, 2) || weir_download(stream, bits, buffer, 0, sizeof bits) ||
      weir_stream_sync(stream, WEIR_FOREVER))
    return (void)fprintf(stderr, "%s\n", weir_last_error()), 1;
  uint64_t hash = 0;
  for (size_t i = 0; i < sizeof bits / sizeof bits[0]; i++) hash = hash * 1000003 + bits[i];
  printf("%016" PRIx64 "\n", hash);
  return weir_shutdown(WEIR_FOREVER);
}
