/* Wraps Weir's calls so that a failure fails the test, and has host code that counts or blocks. */
#include "work.h"

#include <errno.h>
#include <time.h>

#include "files.h"
#include "test.h"

weir_device select_device(const char *selector) {
  weir_device device;
  OK(weir_device_select(selector, &device));
  return device;
}

weir_device_info info_of(weir_device device) {
  weir_device_info info = {.size = sizeof info};
  OK(weir_device_get_info(device, &info));
  return info;
}

weir_stream new_stream(weir_device device) { return named_stream(device, NULL); }

weir_stream named_stream(weir_device device, const char *name) {
  weir_stream_desc desc = {.size = sizeof desc, .name = name};
  weir_stream stream;
  OK(weir_stream_create(device, &desc, &stream));
  return stream;
}

weir_buffer new_buffer(weir_device device, size_t size) {
  weir_buffer buffer;
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &buffer));
  return buffer;
}

char *address_of(weir_buffer buffer) {
  void *address = NULL;
  OK(weir_buffer_address(buffer, &address));
  EXPECT_EQUAL(0, (uintptr_t)address % 256);
  return address;
}

weir_event new_event(void) {
  weir_event event;
  OK(weir_event_create(0, &event));
  return event;
}

weir_module load_module(weir_device device, const char *fixture_name) {
  weir_module module;
  OK(weir_module_load_file(device, in_build(text("tests/fixtures/%s.so", fixture_name)), &module));
  return module;
}

weir_kernel kernel_of(weir_module module, const char *name) {
  weir_kernel kernel;
  OK(weir_module_kernel(module, name, &kernel));
  return kernel;
}

weir_kernel any_kernel(weir_device device) {
  weir_module module;
  OK(weir_module_load(device, "image, and then no NUL", 5, &module));
  return kernel_of(module, "any");
}

weir_status launch_one_group(weir_stream stream, weir_kernel kernel) {
  weir_grid grid = weir_grid_1d(1, 1);
  return weir_launch(stream, kernel, &grid, NULL, 0);
}

void launch_function(weir_stream stream, weir_status (*body)(const weir_cpu_work *work), uint32_t groups) {
  static weir_kernel forward;
  if (!forward.id) forward = kernel_of(load_module(select_device("cpu"), "kernels"), "forward");
  weir_grid grid = weir_grid_1d(groups, 1);
  weir_arg arg = weir_arg_value((const void *)&body, sizeof body);
  OK(weir_launch(stream, forward, &grid, &arg, 1));
}

weir_event hold_stream(weir_stream stream) {
  weir_event hold = new_event();
  OK(weir_event_hold(hold));
  OK(weir_stream_wait_event(stream, hold));
  return hold;
}

void expect_selects(const char *selector, const char *expected) {
  const char *shown = selector ? selector : "(NULL)";
  weir_device device;
  EXPECT(weir_device_select(selector, &device) == WEIR_OK, "expected \"%.100s\" to select %s, saw: %.1500s", shown,
         expected, weir_last_error());
  weir_device_info info = info_of(device);
  const char *seen = text("%s:%u", info.backend, info.index);
  EXPECT(strcmp(seen, expected) == 0, "expected \"%.100s\" to select %s, saw %s", shown, expected, seen);
}

void expect_not_selected(const char *selector, weir_status expected) {
  weir_device device = {1};
  weir_status seen = weir_device_select(selector, &device);
  EXPECT(seen == expected, "expected %s from selecting \"%.100s\", saw %s (%.1500s)", weir_status_name(expected),
         selector ? selector : "(NULL)", weir_status_name(seen), seen == WEIR_OK ? "no error" : weir_last_error());
  EXPECT_EQUAL(0, device.id);
}

unsigned char *patterned_bytes(size_t size, unsigned seed) {
  uint64_t *words = malloc(size + sizeof *words);
  EXPECT(words, "cannot allocate %zu bytes", size);
  for (size_t i = 0; i <= size / sizeof *words; i++) words[i] = (i + 1 + ((uint64_t)seed << 24)) * 0x9E3779B97F4A7C15U;
  return (unsigned char *)words;
}

void expect_holds(weir_stream stream, weir_buffer buffer, const void *expected, size_t size) {
  unsigned char *seen = calloc(1, size);
  EXPECT(seen, "cannot allocate %zu bytes", size);
  OK(weir_download(stream, seen, buffer, 0, size));
  OK(weir_stream_sync(stream, PATIENCE));
  if (memcmp(seen, expected, size) != 0) {
    const unsigned char *wanted = expected;
    size_t at = 0;
    while (seen[at] == wanted[at]) at++;
    FAIL("expected byte %zu of %zu to be %u, saw %u", at, size, wanted[at], seen[at]);
  }
  free(seen);
}

void expect_works(weir_device device) {
  enum { SIZE = 1000 };
  unsigned char *sent = patterned_bytes(SIZE, 1);
  atomic_int calls = 0;
  weir_stream stream = new_stream(device);
  weir_buffer first = new_buffer(device, SIZE);
  weir_buffer second = new_buffer(device, SIZE);
  OK(weir_upload(stream, first, 0, sent, SIZE));
  OK(weir_stream_call(stream, count_call, &calls));
  OK(weir_copy(stream, second, 0, first, 0, SIZE));
  expect_holds(stream, second, sent, SIZE);
  EXPECT_EQUAL(1, calls);
  OK(weir_buffer_release(first));
  OK(weir_buffer_release(second));
  OK(weir_stream_destroy(stream));
  free(sent);
}

weir_status count_call(void *counter) {
  atomic_fetch_add((atomic_int *)counter, 1);
  return WEIR_OK;
}

void count_callback(weir_status status, void *counter) {
  (void)status;
  count_call(counter);
}

void gate_init(gate *self) {
  sem_init(&self->arrived, 0, 0);
  sem_init(&self->opened, 0, 0);
}

weir_status stop_at_gate(void *self) {
  gate *at = self;
  sem_post(&at->arrived);
  while (sem_wait(&at->opened) != 0) EXPECT_EQUAL(EINTR, errno);
  return WEIR_OK;
}

void gate_await_arrival(gate *self) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += PATIENCE / (1000 * MILLISECOND);
  while (sem_timedwait(&self->arrived, &deadline) != 0) EXPECT(errno == EINTR, "no thread arrived at the gate");
}

void gate_let_one_pass(gate *self) { sem_post(&self->opened); }

void stick_stream(weir_stream stream, gate *self) {
  gate_init(self);
  OK(weir_stream_call(stream, stop_at_gate, self));
  gate_await_arrival(self);
}
