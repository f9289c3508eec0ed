/* Several copies of the library in one process. */
#include <link.h>

#include "harness/copy.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

/* A shared library under another name, or libweir.a inside a library. It finds the same plugins as the first. */
static void *new_copy(bool embedded) {
  static int made;
  const char *path = in_scratch(text("copies/libweir-%d.so", made++));
  copy_file(path, in_build(embedded ? "tests/fixtures/embedded_weir.so" : "lib/libweir.so"));
  setenv("WEIR_PLUGIN_PATH", text("%s:%s", plugin_folder(), in_build("lib/weir")), 1);
  return open_copy(path);
}

static weir_device select_in(void *copy, const char *selector) {
  weir_device device;
  OK_IN(copy, weir_device_select, selector, &device);
  return device;
}

typedef struct objects {
  weir_device device;
  weir_stream stream;
  weir_event event;
  weir_buffer buffer;
  weir_module module;
  weir_kernel kernel;
  weir_state state;
  weir_executor executor;
} objects;

/* In the same order in each copy, so that they get the same slots. */
static objects objects_in(void *copy, const char *module) {
  objects made = {.device = select_in(copy, "cpu")};
  OK_IN(copy, weir_stream_create, made.device, NULL, &made.stream);
  OK_IN(copy, weir_event_create, 0, &made.event);
  OK_IN(copy, weir_buffer_alloc, made.device, WEIR_MEMORY_DEVICE, 4, &made.buffer);
  OK_IN(copy, weir_module_load_file, made.device, in_build(text("tests/fixtures/%s.so", module)), &made.module);
  OK_IN(copy, weir_module_kernel, made.module, "answer", &made.kernel);
  OK_IN(copy, weir_state_create, made.device, NULL, &made.state);
  OK_IN(copy, weir_executor_create, NULL, &made.executor);
  return made;
}

#define EXPECT_FOREIGN(copy, function, ...)                             \
  EXPECT_EQUAL(WEIR_INVALID_ARGUMENT, IN(copy, function)(__VA_ARGS__)); \
  EXPECT_CONTAINS(IN(copy, weir_last_error)(), "this copy of the library")

static void expect_all_refused(void *copy, objects own, objects foreign) {
  weir_grid grid = weir_grid_1d(1, 1);
  EXPECT_FOREIGN(copy, weir_device_sync, foreign.device, 0);
  EXPECT_FOREIGN(copy, weir_stream_destroy, foreign.stream);
  EXPECT_FOREIGN(copy, weir_event_destroy, foreign.event);
  EXPECT_FOREIGN(copy, weir_fill, own.stream, foreign.buffer, 0, 1, "x", 1);
  EXPECT_FOREIGN(copy, weir_buffer_release, foreign.buffer);
  EXPECT_FOREIGN(copy, weir_launch, own.stream, foreign.kernel, &grid, NULL, 0);
  EXPECT_FOREIGN(copy, weir_module_release, foreign.module);
  EXPECT_FOREIGN(copy, weir_state_destroy, foreign.state, 0);
  EXPECT_FOREIGN(copy, weir_executor_destroy, foreign.executor);
}

static uint32_t answer_in(void *copy, objects own) {
  uint32_t answer = 0;
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg arg = weir_arg_buffer(own.buffer, WEIR_WRITE);
  OK_IN(copy, weir_launch, own.stream, own.kernel, &grid, &arg, 1);
  OK_IN(copy, weir_download, own.stream, &answer, own.buffer, 0, sizeof answer);
  OK_IN(copy, weir_stream_sync, own.stream, PATIENCE);
  OK_IN(copy, weir_state_sync, own.state, PATIENCE);
  return answer;
}

TEST_ROWS(R6_copies_refuse_each_others_handles_and_keep_their_modules_apart, 2) {
  void *second = new_copy(row);
  objects of_first = objects_in(RTLD_DEFAULT, "kernels");
  objects of_second = objects_in(second, "other_kernels");
  expect_all_refused(RTLD_DEFAULT, of_first, of_second);
  expect_all_refused(second, of_second, of_first);
  EXPECT_EQUAL(1, answer_in(RTLD_DEFAULT, of_first));
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(2, answer_in(second, of_second));
}

TEST(R6_more_copies_than_there_are_tags_still_keep_their_handles_apart) {
  void *copies[18];
  weir_event events[COUNT_OF(copies)];
  for (size_t i = 0; i < COUNT_OF(copies); i++) {
    copies[i] = new_copy(i % 2);
    OK_IN(copies[i], weir_event_create, 0, &events[i]);
  }
  for (size_t i = 0; i < COUNT_OF(copies); i++) {
    for (size_t j = 0; j < COUNT_OF(copies); j++)
      EXPECT_EQUAL(i == j, IN(copies[i], weir_event_query)(events[j]) == WEIR_OK);
  }
}

static fixture *second_instance_of(const char *name) {
  struct link_map *each = NULL;
  EXPECT_EQUAL(0, dlinfo(open_copy(plugin_path(name)), RTLD_DI_LINKMAP, (void *)&each));
  do each = each->l_next;
  while (each && strcmp(each->l_name, plugin_path(name)) != 0);
  EXPECT(each, "there is no second instance under the plugin's path");
  return IN(each, fixture_controls)();
}

TEST_ROWS(R6_each_copy_has_its_own_instance_of_a_plugin, 2) {
  fixture *instances[2] = {minimal_fixture("chip")};
  void *copies[] = {RTLD_DEFAULT, RTLD_DEFAULT};
  copies[row] = new_copy(false);
  weir_device devices[] = {select_in(copies[0], "chip"), select_in(copies[1], "chip")};
  instances[1] = second_instance_of("chip");
  EXPECT(instances[0]->host != instances[1]->host, "both instances have one host");
  for (int i = 0; i < 2; i++) {
    weir_buffer buffer;
    OK_IN(copies[i], weir_plugin_load, plugin_path("chip"));
    OK_IN(copies[i], weir_buffer_alloc, devices[i], WEIR_MEMORY_DEVICE, 8, &buffer);
    instances[i]->failure[ENTRY_ALLOC][0] = WEIR_FAILED;
    EXPECT_EQUAL(WEIR_FAILED, IN(copies[i], weir_buffer_alloc)(devices[i], WEIR_MEMORY_DEVICE, 64 * MIB, &buffer));
    EXPECT_CONTAINS(IN(copies[i], weir_last_error)(), FIXTURE_ERROR);
  }
}

static atomic_int in_driver;
static weir_device first_device;

static void expect_alone(fixture_entry entry) {
  (void)entry;
  EXPECT(in_driver++ == 0, "two calls are in the driver at once");
  nap(MILLISECOND / 10);
  in_driver--;
}

static void *ask_often(void *unused) {
  for (int i = 0; i < 200; i++) info_of(first_device);
  return unused;
}

TEST(R6_copies_take_turns_on_a_plugin_that_is_not_concurrent) {
  void *second = new_copy(false);
  minimal_fixture("chip")->inside_entry = expect_alone;
  first_device = select_device("chip");
  weir_device device = select_in(second, "chip");
  second_instance_of("chip")->inside_entry = expect_alone;
  pthread_t thread = start_thread(ask_often, NULL);
  for (int i = 0; i < 200; i++)
    OK_IN(second, weir_device_get_info, device, &(weir_device_info){.size = sizeof(weir_device_info)});
  pthread_join(thread, NULL);
}

TEST(R6_driver_that_is_tied_to_one_thread_stays_with_the_first_copy) {
  void *second = new_copy(false);
  minimal_fixture("tied");
  weir_device device = select_device("tied");
  weir_device refused;
  EXPECT_EQUAL(WEIR_UNAVAILABLE, IN(second, weir_device_select)("tied", &refused));
  EXPECT_CONTAINS(IN(second, weir_last_error)(), "another copy");
  EXPECT_EQUAL(0, second_instance_of("tied")->all_calls);
  expect_works(device);
}
