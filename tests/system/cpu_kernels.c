/* Modules and kernels of the cpu plugin. */
#include <fcntl.h>
#include <link.h>
#include <unistd.h>
#include <weir/cpu_kernel.h>

#include "harness/files.h"
#include "harness/modules.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static weir_module load_from_memory(const char *path) {
  contents image = read_file(path);
  weir_module module;
  OK(weir_module_load(select_device("cpu"), image.bytes, image.size, &module));
  memset(image.bytes, 0, image.size);
  free(image.bytes);
  return module;
}

/* Always through one path, which is spoilt afterwards, as a rebuild would. */
static weir_module load_from_file(const char *path) {
  weir_module module;
  copy_file(in_scratch("module.so"), path);
  OK(weir_module_load_file(select_device("cpu"), in_scratch("module.so"), &module));
  write_file(in_scratch("module.so"), "", 0);
  return module;
}

TEST_ROWS(K1_modules_with_one_kernel_name_stay_apart, 2) {
  weir_module (*load)(const char *) = row ? load_from_file : load_from_memory;
  const char *files[] = {in_build("tests/fixtures/kernels.so"), in_build("tests/fixtures/other_kernels.so")};
  weir_module previous = load(files[1]);
  for (int turn = 0; turn < 6; turn++) {
    weir_module next = load(files[turn % 2]);
    EXPECT_EQUAL(1 + turn % 2, answer_of(next));
    EXPECT_EQUAL(2 - turn % 2, answer_of(previous));
    OK(weir_module_release(previous));
    previous = next;
  }
  for (int turn = 0; turn < 4; turn++) {
    OK(weir_shutdown(PATIENCE));
    EXPECT_EQUAL(1 + turn % 2, answer_of(load(files[turn % 2])));
  }
}

TEST(R3_modules_leave_no_descriptor_open) {
  int before = open_descriptors();
  weir_module module;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(select_device("cpu"), "text", 4, &module));
  OK(weir_module_release(load_module(select_device("cpu"), "kernels")));
  load_module(select_device("cpu"), "kernels");
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(before, open_descriptors());
}

static int expect_name_leads_nowhere(struct dl_phdr_info *object, size_t size, void *count) {
  (void)size;
  if (strncmp(object->dlpi_name, "/proc/", strlen("/proc/")) != 0) return 0;
  EXPECT(access(object->dlpi_name, F_OK) != 0, "a debugger would read %s, which is the program's", object->dlpi_name);
  ++*(int *)count;
  return 0;
}

TEST_ROWS(K1_loaded_module_holds_no_file_open, 2) {
  weir_module (*load)(const char *) = row ? load_from_file : load_from_memory;
  weir_module modules[40];
  int named = 0;
  select_device("cpu");
  int before = open_descriptors();
  for (size_t i = 0; i < COUNT_OF(modules); i++)
    modules[i] = load(in_build(i % 2 ? "tests/fixtures/other_kernels.so" : "tests/fixtures/kernels.so"));
  EXPECT_EQUAL(before, open_descriptors());
  for (int i = 0; i < 8; i++) EXPECT(open("/dev/null", O_RDONLY) >= 0, "cannot open a file");
  dl_iterate_phdr(expect_name_leads_nowhere, &named);
  EXPECT_EQUAL(row ? 0 : COUNT_OF(modules), named);
  for (size_t i = 0; i < COUNT_OF(modules); i++) EXPECT_EQUAL(1 + i % 2, answer_of(modules[i]));
}

static void expect_bad_image(const void *image, size_t size) {
  weir_module module = {1};
  weir_status status = weir_module_load(select_device("cpu"), image, size, &module);
  EXPECT(status == WEIR_INVALID_ARGUMENT, "an image of %zu bytes gave %s", size, weir_status_name(status));
  EXPECT_MESSAGE("weir_module_load");
  EXPECT_EQUAL(0, module.id);
}

TEST(K1_bad_or_cut_short_image_is_invalid) {
  const char *source = text("%-200s", "int main(void) { return 0; }");
  expect_bad_image(source, strlen(source));
  contents image = read_file(in_build("tests/fixtures/kernels.so"));
  for (size_t length = 0; length < image.size; length += length / 6 + 1) expect_bad_image(image.bytes, length);
  expect_bad_image(image.bytes, image.size - 1);
  free(image.bytes);
  EXPECT_EQUAL(1, answer_of(load_module(select_device("cpu"), "kernels")));
}

TEST(K1_image_that_links_a_missing_library_says_which) {
  contents image = read_file(in_build("tests/fixtures/needs_absent_library.so"));
  expect_bad_image(image.bytes, image.size);
  EXPECT_MESSAGE("libabsent-driver.so");
  free(image.bytes);
}

TEST(K1_missing_file_is_not_found) {
  weir_module module;
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_load_file(select_device("cpu"), in_scratch("missing.so"), &module));
  EXPECT_MESSAGE(in_scratch("missing.so"));
}

TEST(K1_symbol_that_is_no_kernel_of_the_module_is_not_found) {
  load_module(select_device("cpu"), "kernels");
  weir_module module = load_module(select_device("cpu"), "other_kernels");
  const char *names[] = {"malloc", "forward", "weir_cpu_export_answer", "answe", "Answer"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    weir_kernel kernel;
    EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_kernel(module, names[i], &kernel));
    EXPECT_MESSAGE(names[i]);
  }
}

typedef weir_status (*kernel_body)(const weir_cpu_work *work);

static weir_status run_grid(kernel_body body, weir_grid grid, size_t arg_count) {
  weir_device device = select_device("cpu");
  weir_stream stream = named_stream(device, "gridded");
  weir_arg args[] = {weir_arg_value((const void *)&body, sizeof body), weir_arg_value("x", 1)};
  grid.size = sizeof grid;
  OK(weir_launch(stream, kernel_of(load_module(device, "kernels"), "forward"), &grid, args, arg_count));
  return weir_stream_sync(stream, 2 * PATIENCE);
}

static weir_status must_not_run(const weir_cpu_work *work) {
  (void)work;
  abort();
}

TEST_ROWS(F3_wrong_argument_count_fails_the_stream, 2) {
  weir_status status = run_grid(must_not_run, weir_grid_1d(1, 1), row ? 2 : 0);
  EXPECT(status == WEIR_INVALID_ARGUMENT || status == WEIR_FAILED, "saw %s", weir_status_name(status));
  EXPECT_MESSAGE("forward");
  EXPECT_MESSAGE("argument");
}

static weir_status fail_in_last_group(const weir_cpu_work *work) {
  return work->end_x == work->groups[0] ? WEIR_UNSUPPORTED : WEIR_OK;
}

TEST_ROWS(F3_one_failing_group_fails_the_stream, 2) {
  EXPECT_STATUS(WEIR_UNSUPPORTED, run_grid(fail_in_last_group, weir_grid_1d(row ? 1 << 24 : 1, 256), 1));
  EXPECT_MESSAGE("gridded");
  EXPECT_MESSAGE("forward");
}

static const weir_grid shapes[] = {
    {.groups = {1, 1, 1}},
    {.groups = {100003, 1, 1}, .group_size = {256, 1, 1}},
    {.groups = {1, 1009, 1}, .group_size = {16, 16, 1}},
    {.groups = {1, 1, 1013}, .group_size = {1, 1, 2}},
    {.groups = {37, 41, 43}, .group_size = {8, 4, 2}},
};

static const weir_grid *shape;
static atomic_int group_runs[100003];

static weir_status count_groups(const weir_cpu_work *work) {
  for (int axis = 0; axis < 3; axis++) {
    EXPECT_EQUAL(shape->groups[axis], work->groups[axis]);
    EXPECT_EQUAL(shape->group_size[axis] ? shape->group_size[axis] : 1, work->group_size[axis]);
  }
  EXPECT(work->end_x <= work->groups[0] && work->y < work->groups[1] && work->z < work->groups[2], "outside the grid");
  size_t row_start = ((size_t)work->z * work->groups[1] + work->y) * work->groups[0];
  for (uint32_t x = work->first_x; x < work->end_x; x++) group_runs[row_start + x]++;
  return WEIR_OK;
}

TEST_ROWS(K2_every_group_runs_exactly_once, COUNT_OF(shapes)) {
  shape = &shapes[row];
  OK(run_grid(count_groups, *shape, 1));
  for (uint32_t i = 0; i < shape->groups[0] * shape->groups[1] * shape->groups[2]; i++) EXPECT_EQUAL(1, group_runs[i]);
}

enum { SCRATCH_BYTES = 40000 };

static atomic_int threads_in_grid;
static int threads_to_meet = 1;

static void meet_other_threads(void) {
  static _Thread_local bool arrived;
  if (!arrived) threads_in_grid++;
  arrived = true;
  EXPECT_EVENTUALLY(threads_in_grid >= threads_to_meet, "the grid ran on one thread");
}

static weir_status use_scratch_while_others_do(const weir_cpu_work *work) {
  EXPECT(work->shared, "there is no scratch memory");
  int *scratch = work->shared;
  int mark = gettid();
  for (size_t i = 0; i < SCRATCH_BYTES / sizeof mark; i++) scratch[i] = mark;
  meet_other_threads();
  for (size_t i = 0; i < SCRATCH_BYTES / sizeof mark; i++) EXPECT_EQUAL(mark, scratch[i]);
  return WEIR_OK;
}

TEST(K2_single_group_gets_its_scratch_memory) {
  OK(run_grid(use_scratch_while_others_do, (weir_grid){.groups = {1, 1, 1}, .shared_bytes = SCRATCH_BYTES}, 1));
  EXPECT_EQUAL(1, threads_in_grid);
}

TEST(K2_large_grid_spreads_over_threads_with_scratch_memory_each) {
  /* Only a plugin is told how many cores the library may use, its CPU quota included. */
  fixture *plugin = minimal_fixture("chip");
  select_device("chip");
  if (plugin->host->cpu_count() < 2) skip_test("there is one core");
  threads_to_meet = 2;
  weir_grid grid = weir_grid_1d(1 << 24, 256);
  grid.shared_bytes = SCRATCH_BYTES;
  OK(run_grid(use_scratch_while_others_do, grid, 1));
  EXPECT(threads_in_grid >= 2, "the grid ran on one thread");
}

static const struct {
  uint32_t shared_bytes, written;
} scratch_writes[] = {{0, 0}, {0, 63}, {1, 0}, {1, 1}, {13, 12}, {13, 13}, {13, 76}, {65536, 65535}, {65536, 65536}};

static uint32_t written_byte;

static weir_status write_scratch_in_last_group(const weir_cpu_work *work) {
  if (work->end_x == work->groups[0]) ((char *)work->shared)[written_byte] = 0;
  return WEIR_OK;
}

TEST_ROWS(F3_write_just_past_shared_bytes_fails_the_stream, 2 * COUNT_OF(scratch_writes)) {
  weir_grid grid = weir_grid_1d(row % 2 ? 1000 : 1, 1);
  grid.shared_bytes = scratch_writes[row / 2].shared_bytes;
  written_byte = scratch_writes[row / 2].written;
  bool outside = written_byte >= grid.shared_bytes;
  EXPECT_STATUS(outside ? WEIR_INVALID_ARGUMENT : WEIR_OK, run_grid(write_scratch_in_last_group, grid, 1));
  if (outside) EXPECT_MESSAGE(text("shared_bytes is %d,", (int)grid.shared_bytes));
}
