/* P11 where launches or modules are nearly alike, and a plugin that caches or shares might take one for another. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/kit.h"
#include "conformance/kit/pace.h"

#define LAUNCHING .entries = "launch", .needs = WEIR_CAP_KERNELS

/* All else stays the same, the destination too, so each result is copied away. */
static void change_one_byte(weir_stream stream, weir_kernel kernel, size_t size, weir_grid grid) {
  enum { MOST_LAUNCHES = 40 };
  SCOPED_BYTES *value = random_bytes(size);
  SCOPED_BUFFER out = new_buffer(size);
  SCOPED_MIRROR log = new_mirror(MOST_LAUNCHES * size);
  weir_arg args[] = {weir_arg_buffer(out, WEIR_WRITE), weir_arg_value(value, size)};
  size_t at = 0;
  FOR_NEAR_POWERS(position, size) {
    value[position - 1] ^= 0x24;
    OK(weir_launch(stream, kernel, &grid, args, COUNT(args)));
    OK(weir_copy(stream, log.buffer, at, out, 0, size));
    memcpy(log.model + at, value, size);
    at += size;
  }
  (void)snprintf(log.latest, sizeof log.latest, "the values of launches, %zu bytes each, that differ in one byte",
                 size);
  mirror_check(stream, &log);
}

CASE(P11, values_that_differ_in_one_byte_are_told_apart, PLUGIN, LAUNCHING) {
  static const size_t sizes[] = {16, 65, 257, 1016, 2049, 4088};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  if (arguments_fit(1, 1000)) change_one_byte(stream, kernel_of(module, "echo_large"), 1000, weir_grid_1d(1, 1));
  for (size_t i = 0; i < COUNT(sizes); i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "join_%zu", sizes[i]);
    weir_kernel kernel = optional_kernel(module, name);
    if (kernel.id && arguments_fit(1, sizes[i]) && fitting_items((uint32_t)sizes[i], 16) == sizes[i])
      change_one_byte(stream, kernel, sizes[i], weir_grid_1d(sizes[i], fitting_group_size(16)));
  }
}

/* From one launch to the next, one of these changes. */
enum { BASE, COUNT_OF_WORDS, GROUPS, GROUP_SIZE, OFFSET, BUFFER, FIELDS };

CASE(P11, launches_that_differ_in_one_thing_are_told_apart, PLUGIN, LAUNCHING) {
  enum { WORDS = 64 };
  size_t step = range_start(WORDS);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR first = new_mirror(2 * step * sizeof(uint32_t)), second = new_mirror(first.size);
  unsigned state = 0;
  for (size_t i = 0, most = fitting_repeats(120, 10); i < most; i++, state ^= 1U << random_below(FIELDS)) {
    uint32_t base = state >> BASE & 1 ? 7 : 0x70000007, count = state >> COUNT_OF_WORDS & 1 ? WORDS : 3;
    uint32_t group_size = fitting_group_size(state >> GROUP_SIZE & 1 ? 16 : 8);
    uint32_t items = group_size * (state >> GROUPS & 1 ? 4 : 2);
    mirror *out = state >> BUFFER & 1 ? &first : &second;
    size_t offset = (state >> OFFSET & 1) * step;
    weir_grid grid = weir_grid_1d(items, group_size);
    weir_arg args[] = {weir_arg_range(out->buffer, offset * sizeof base, WORDS * sizeof base, WEIR_WRITE),
                       weir_arg_value(&count, sizeof count), weir_arg_value(&base, sizeof base)};
    mirror_fill(stream, out, 0, out->size, 4);
    OK(weir_launch(stream, kernel_of(module, "iota"), &grid, args, COUNT(args)));
    for (uint32_t x = 0; x < count && x < items; x++) model_words(out)[offset + x] = base + x;
    (void)snprintf(out->latest, sizeof out->latest, "iota of %u words in a grid of %u, after a launch nearly like it",
                   count, items);
    mirror_check(stream, out);
  }
}

CASE(P11, arguments_may_be_the_same_memory, PLUGIN, LAUNCHING) {
  enum { RANGES = 32, LONGEST = 96 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR data = new_mirror(4 * KIB), out = new_mirror(RANGES * (size_t)LONGEST);
  mirror_mix(stream, module, &data, 0, &data, 0, 200);
  mirror_check(stream, &data);

  /* Only this kernel, which not every format can have, sees the lengths of its ranges. */
  weir_kernel join = optional_kernel(module, "join_32_of_any");
  if (!join.id || !arguments_fit(1 + RANGES, 0)) return;
  weir_arg args[1 + RANGES] = {weir_arg_buffer(out.buffer, WEIR_WRITE)};
  weir_grid grid = weir_grid_1d(1, 1);
  for (size_t i = 0, at = 0; i < RANGES; i++) {
    size_t length = 1 + random_below(LONGEST);
    args[1 + i] = weir_arg_range(data.buffer, 0, length, WEIR_READ);
    memcpy(out.model + at, data.model, length);
    at += length;
  }
  OK(weir_launch(stream, join, &grid, args, COUNT(args)));
  (void)snprintf(out.latest, sizeof out.latest, "ranges of several lengths that begin at one address, end to end");
  mirror_check(stream, &out);
}

static uint32_t word_from(weir_module module, const char *name) {
  uint32_t word = 0;
  weir_grid grid = weir_grid_1d(1, 1);
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER out = new_buffer(sizeof word);
  weir_arg arg = weir_arg_buffer(out, WEIR_WRITE);
  OK(weir_launch(stream, kernel_of(module, name), &grid, &arg, 1));
  OK(weir_download(stream, &word, out, 0, sizeof word));
  FINISH(stream);
  return word;
}

CASE(P11, names_that_differ_after_a_thousand_bytes_are_told_apart, PLUGIN, .checks = "P8",
     .entries = "module_kernel, launch", .needs = WEIR_CAP_KERNELS) {
  enum { STEM = 1024 };
  char name[STEM + 2] = "";
  SCOPED_MODULE module = test_module();
  memset(name, 'x', STEM);
  for (uint32_t number = 1; number <= 2; number++) {
    name[STEM] = (char)('0' + number);
    if (!optional_kernel(module, "stamp").id) break; /* the modules that have that kernel have these */
    EXPECT_EQUAL(number, word_from(module, name));
  }
  name[STEM] = '3';
  EXPECT(!optional_kernel(module, name).id, "expected NOT_FOUND for a long name that is nearly a kernel's, saw one");
}

/* ---- Modules. Each is loaded from the same place as the last, while that is alive. ---- */

typedef struct source {
  uint8_t *image;
  size_t size;
  char path[PATH_MAX]; /* empty for one in memory */
} source;

static weir_status load_from(const source *self, weir_module *out_module) {
  if (!self->path[0]) return weir_module_load(target.device, self->image, self->size, out_module);
  int file = open(self->path, O_WRONLY | O_CLOEXEC);
  EXPECT(file >= 0 && write(file, self->image, self->size) == (ssize_t)self->size && !close(file), "cannot write %s",
         self->path);
  return weir_module_load_file(target.device, self->path, out_module);
}

/* A second image that works can be had only where the first has its stamp in the clear. */
static void expect_new_stamp(source *self, weir_module old) {
  if (!optional_kernel(old, "stamp").id) return;
  uint32_t before = word_from(old, "stamp"), after = before + 1;
  uint8_t *at = memmem(self->image, self->size, &before, sizeof before);
  if (!at) return;
  for (; at; at = memmem(self->image, self->size, &before, sizeof before)) memcpy(at, &after, sizeof after);
  SCOPED_MODULE changed = {0};
  if (load_from(self, &changed) == WEIR_INVALID_ARGUMENT) return; /* it may have a checksum */
  EXPECT(word_from(changed, "stamp") == after && word_from(old, "stamp") == before,
         "expected two images that differ in one byte to keep their own kernels, saw one run the other's");
}

static void load_three(source *self) {
  SCOPED_MODULE first = {0}, last = {0};
  SCOPED_BYTES *image = self->image = read_test_file(&self->size);
  OK(load_from(self, &first));
  expect_new_stamp(self, first);
  memset(image, 0, self->size);
  image[0] = 1;
  weir_status status = load_from(self, &last);
  EXPECT(status == WEIR_INVALID_ARGUMENT, "expected rubbish from the %s of a live module to be refused, saw %s",
         self->path[0] ? "path" : "address", weir_status_name(status));
}

CASE(P11, module_is_what_its_image_holds_now, PLUGIN, .checks = "P8", .entries = "module_load, module_load_file",
     .needs = WEIR_CAP_KERNELS) {
  source in_memory = {0}, in_file = {0};
  load_three(&in_memory);
  /* A file in memory leaves nothing behind if the case crashes. */
  int file = memfd_create("kernels", MFD_CLOEXEC);
  EXPECT(file >= 0, "cannot make a file");
  (void)snprintf(in_file.path, sizeof in_file.path, "/proc/self/fd/%d", file);
  load_three(&in_file);
  close(file);
}

/* ---- One group of many fails, where a kernel can say so ---- */

/* What a launch reserves must come back when it fails, or the device runs out of it. */
static void fail_with_scratch_memory(weir_kernel kernel) {
  weir_grid grid = weir_grid_1d(1, 1);
  grid.shared_bytes = target.info.max_shared_bytes;
  pace time = pace_of(MILLISECONDS(100));
  for (bool more = true; more;) {
    more = pace_allows(&time, 1) && time.units < 2100;
    SCOPED_STREAM stream = new_stream();
    uint32_t group[3] = {!more}; /* the last launch has no such group */
    weir_arg arg = weir_arg_value(group, sizeof group);
    OK(weir_launch(stream, kernel, &grid, &arg, 1));
    EXPECT_STATUS(more ? WEIR_FAILED : WEIR_OK, weir_stream_sync(stream, WEIR_FOREVER));
  }
}

CASE(P16, failure_of_any_one_group_is_reported, PLUGIN, LAUNCHING) {
  static const uint32_t shapes[][3] = {{5000, 1, 1}, {1, 700, 1}, {3, 200, 5}, {40, 3, 60}};
  SCOPED_MODULE module = test_module();
  weir_kernel kernel = optional_kernel(module, "fail_in_group");
  for (size_t i = 0; kernel.id && i < 6 * COUNT(shapes); i++) {
    weir_grid grid = weir_grid_1d(1, 1);
    uint32_t group[3];
    for (int axis = 0; axis < 3; axis++) {
      uint32_t count = shapes[i / 6][axis], most = target.info.max_groups[axis];
      grid.groups[axis] = count = count < most ? count : most;
      group[axis] = i % 6 == 0 ? 0 : i % 6 == 1 ? count - 1 : (uint32_t)random_below(count);
    }
    SCOPED_STREAM stream = new_stream();
    weir_arg arg = weir_arg_value(group, sizeof group);
    OK(weir_launch(stream, kernel, &grid, &arg, 1));
    weir_status status = weir_stream_sync(stream, WEIR_FOREVER);
    EXPECT(status == WEIR_FAILED, "expected WEIR_FAILED for a failure in group %u, %u, %u of %u x %u x %u, saw %s",
           group[0], group[1], group[2], grid.groups[0], grid.groups[1], grid.groups[2], weir_status_name(status));
  }
  if (kernel.id) fail_with_scratch_memory(kernel);
  drop_module(&module);
  if (!kernel.id) case_skip("test kernels that can return a status, as those of cpu's format do");
}
