/* Usage: weir-overhead-BACKEND [INDEX]. What Weir adds to a driver: the same work through Weir and by direct calls, in
 * alternate rounds of one process. Each figure is the median of the rounds, and includes waiting for the work. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/overhead.h"
#include "common/driver.h"
#include "weir/cli.h"

enum { ROUNDS = 41, BATCH = 2000, COPY_BYTES = 64 };

void require_success(int code, const char *call) {
  if (code) exit(cli_error(EXIT_FAILED, "%s failed with %d: %s", call, code, weir_last_error()));
}

static weir_stream streams[2];
static weir_buffer dst, src;
static weir_kernel nothing;
static weir_event event;

static void copy(bool direct) {
  if (direct) {
    direct_copy(COPY_BYTES);
  } else {
    OK(weir_copy(streams[0], dst, 0, src, 0, COPY_BYTES));
  }
}

static void launch(bool direct) {
  static const weir_grid one = {sizeof one, {1, 1, 1}, {1, 1, 1}, 0, 0};
  if (direct) {
    direct_launch();
  } else {
    OK(weir_launch(streams[0], nothing, &one, NULL, 0));
  }
}

static void copy_record_wait(bool direct) {
  copy(direct);
  if (direct) {
    direct_hop();
  } else {
    OK(weir_event_record(event, streams[0]));
    OK(weir_stream_wait_event(streams[1], event));
  }
}

static void sync_stream(bool direct, int index) {
  if (direct) {
    direct_sync(index);
  } else {
    OK(weir_stream_sync(streams[index], WEIR_FOREVER));
  }
}

static void copy_sync(bool direct) {
  copy(direct);
  sync_stream(direct, 0);
}

static double time_batch(void (*step)(bool direct), bool direct, int count) {
  double start = cli_seconds();
  for (int i = 0; i < count; i++) step(direct);
  for (int index = 0; index < 2; index++) sync_stream(direct, index);
  return (cli_seconds() - start) * 1e9 / count;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

static void measure(const char *name, void (*step)(bool direct), int calls, int count) {
  double times[2][ROUNDS];
  for (int round = -2; round < ROUNDS; round++) {
    for (int turn = 0; turn < 2; turn++) {
      bool direct = (round + turn) & 1;
      times[direct][round < 0 ? 0 : round] = time_batch(step, direct, count);
    }
  }
  double weir = median(times[0], ROUNDS);
  double direct = median(times[1], ROUNDS);
  printf("%-20s %10.1f %10.1f %14.1f %7.2f\n", name, weir, direct, (weir - direct) / calls, weir / direct);
}

/* The direct side opens the driver with the plugins' own code, which needs these two services. */
static weir_status fail(weir_status status, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return weir_fail(status, message);
}

static weir_status library_open(const char *path, void **out_library) {
  return (*out_library = dlopen(path, RTLD_NOW | RTLD_GLOBAL)) ? WEIR_OK : weir_fail(WEIR_UNAVAILABLE, dlerror());
}

static char *read_image(const char *path) {
  enum { LARGEST = 16 << 20 };
  FILE *file = fopen(path, "re");
  char *image = calloc(1, LARGEST + 1);
  if (!file || !image || !fread(image, 1, LARGEST, file)) exit(cli_error(EXIT_FAILED, "cannot read %s", path));
  (void)fclose(file);
  return image;
}

static void open_direct(weir_device device, const char *path) {
  static const weir_host services = {.fail = fail, .last_error = weir_last_error, .library_open = library_open};
  char *image = read_image(path);
  direct_setup setup = {.image = image};
  host = &services;
  for (int i = 0; i < 2; i++) {
    weir_stream lender;
    OK(weir_stream_create(device, NULL, &lender));
    OK(weir_stream_native(lender, &setup.queues[i]));
  }
  OK(weir_buffer_address(dst, &setup.dst));
  OK(weir_buffer_address(src, &setup.src));
  OK(weir_device_push(device));
  direct_open(&setup);
  free(image);
}

int main(int argc, char **argv) {
  char text[64];
  weir_device device;
  weir_device_info info = {.size = sizeof info};
  weir_module module;
  weir_kernel churn;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  (void)snprintf(text, sizeof text, "%s:%s", direct_backend, argc > 1 ? argv[1] : "0");
  OK(weir_device_select(text, &device));
  OK(weir_device_get_info(device, &info));
  printf("%s, %s, %s\n", text, info.name, info.driver_version);
  (void)snprintf(text, sizeof text, "lib/weir/kernels/overhead.%s", info.module_format);
  OK(weir_module_load_file(device, cli_installed_path(text), &module));
  OK(weir_module_kernel(module, "nothing", &nothing));
  OK(weir_module_kernel(module, "churn", &churn));
  OK(weir_event_create(0, &event));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, COPY_BYTES, &dst));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, COPY_BYTES, &src));
  for (int i = 0; i < 2; i++) OK(weir_stream_create(device, NULL, &streams[i]));
  open_direct(device, cli_installed_path(text));

  printf("%-20s %10s %10s %14s %7s\n", "ns", "Weir", "direct", "more per call", "ratio");
  measure("copy", copy, 1, BATCH);
  measure("launch", launch, 1, BATCH);
  measure("copy, record, wait", copy_record_wait, 3, BATCH);
  measure("copy, sync", copy_sync, 2, BATCH / 10);
  measure_waits(streams[0], churn, dst);
  return cli_finish(EXIT_OK);
}
