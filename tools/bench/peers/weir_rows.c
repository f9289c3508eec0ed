/* A strided copy that packs many rows, as a framework does to make a view contiguous. */
#include "weir_workloads.h"

static weir_stream stream;
static weir_buffer dst, src;
static size_t width;

static double pack(int n) {
  double start = now();
  for (int i = 0; i < n; i++) {
    OK(weir_copy_strided(stream, dst, 0, (weir_pitch){width, 0}, src, 0, (weir_pitch){2 * width, 0},
                         (weir_extent){width, ROW_COUNT, 1}));
  }
  OK(weir_stream_sync(stream, WEIR_FOREVER));
  return (now() - start) / n;
}

bool run_rows_workload(void) {
  width = row_width();
  if (!width) return false;
  size_t size = ROW_COUNT * width;
  unsigned char *bytes = touched(2 * size);
  for (size_t i = 0; i < 2 * size; i++) bytes[i] = (unsigned char)(i % 251);
  stream = new_stream();
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &dst));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 2 * size, &src));
  OK(weir_upload(stream, src, 0, bytes, 2 * size));
  measure(pack, 2, 10);
  OK(weir_download(stream, bytes, dst, 0, size));
  OK(weir_stream_sync(stream, WEIR_FOREVER));
  for (size_t i = 0; i < size; i++) CHECK(bytes[i] == (i + i / width * width) % 251);
  free(bytes);
  return true;
}
