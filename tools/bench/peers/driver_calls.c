/* Prints a table of the driver calls that each operation makes through Weir, on any thread, as counted by the null
 * CUDA driver that $WEIR_CUDA_DRIVER names. */
#include <dlfcn.h>
#include <stdio.h>

#include "weir_workloads.h"

enum { REPEATS = 100000 };

weir_device device;

static const char *(*take_count)(size_t index, uint64_t *out_count);
static weir_stream first, second;
static weir_buffer dst, src;
static weir_kernel kernel;
static weir_event event;

static void copy(void) { OK(weir_copy(first, dst, 0, src, 0, 64)); }

static void launch(void) {
  weir_grid one = weir_grid_1d(1, 1);
  OK(weir_launch(first, kernel, &one, NULL, 0));
}

static void copy_record_wait(void) {
  copy();
  OK(weir_event_record(event, first));
  OK(weir_stream_wait_event(second, event));
}

static void copy_sync(void) {
  copy();
  OK(weir_stream_sync(first, WEIR_FOREVER));
}

static void repeat(void (*step)(void)) {
  for (int i = 0; i < REPEATS; i++) step();
  OK(weir_device_sync(device, WEIR_FOREVER));
}

static void print_row(const char *name, void (*step)(void), const char *direct) {
  uint64_t count = 0;
  const char *call = NULL;
  const char *separator = "";
  repeat(step);
  for (size_t i = 0; take_count(i, &count); i++) continue;
  repeat(step);
  printf("| %s | %s | ", name, direct);
  for (size_t i = 0; (call = take_count(i, &count)); i++) {
    /* The closing sync makes a few calls, which are no operation's. */
    if (count < REPEATS / 10000) continue;
    printf("%s%.4g %s", separator, (double)count / REPEATS, call);
    separator = ", ";
  }
  printf(" |\n");
}

int main(void) {
  static const char image[] = "the null driver loads anything";
  weir_module module;
  const char *path = getenv("WEIR_CUDA_DRIVER");
  void *driver = path ? dlopen(path, RTLD_NOW) : NULL;
  CHECK(driver);
  *(void **)&take_count = dlsym(driver, "null_cuda_take_count");
  CHECK(take_count);
  OK(weir_device_select("cuda", &device));
  OK(weir_device_push(device));
  first = new_stream();
  second = new_stream();
  OK(weir_event_create(0, &event));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &dst));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64, &src));
  OK(weir_module_load(device, image, sizeof image, &module));
  OK(weir_module_kernel(module, "empty", &kernel));

  printf("| Operation | A direct program calls | Weir calls, with the device current |\n|---|---|---|\n");
  print_row("copy", copy, "cuMemcpyAsync");
  print_row("launch", launch, "cuLaunchKernel");
  print_row("copy, record, wait", copy_record_wait, "cuMemcpyAsync, cuEventRecord, cuStreamWaitEvent");
  print_row("copy, sync", copy_sync, "cuMemcpyAsync, cuStreamSynchronize");
  return 0;
}
