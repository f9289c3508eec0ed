/* P11 near every power of two of a launch's values, arguments, grid and scratch memory, and of modules and names. A
 * module that was built from an earlier release's source lacks some of the kernels, and their parts are left out. */
#include <limits.h>

#include "conformance/kit/pace.h"
#include "conformance/kit/site.h"

enum { WORD = sizeof(uint32_t) };

#define LAUNCHING .entries = "launch", .needs = WEIR_CAP_KERNELS

static bool find_kernel(weir_module module, const char *name, weir_kernel *out_kernel) {
  *out_kernel = optional_kernel(module, name);
  return out_kernel->id;
}

/* It releases the module, since the case ends. */
static _Noreturn void skip_for_old_kernels(weir_module *module) {
  drop_module(module);
  case_skip("the test kernels of this release");
}

static size_t range_bytes(void) {
  size_t step = range_step() * WORD;
  return step > 16 ? step : 16;
}

/* ---- Values and arguments ---- */

typedef struct joiner {
  const char *name;
  size_t count, size;  /* of the arguments after the first */
  size_t buffer_every; /* each so many is a buffer, or none */
} joiner;

#define ONE(size) \
  { "join_" #size, 1, size, 0 }

static const joiner joiners[] = {
    /* clang-format off */
    ONE(3), ONE(16), ONE(33), ONE(64), ONE(65), ONE(128), ONE(129), ONE(256), ONE(257), ONE(512), ONE(513), ONE(1016),
    ONE(1024), ONE(1025), ONE(2048), ONE(2049), ONE(4088), ONE(4096),
    {"join_23_of_3", 23, 3, 0},      {"join_23_buffers", 23, 8, 1},   {"join_23_of_177", 23, 177, 0},
    {"join_32_of_any", 32, 4, 0},    {"join_32_of_any", 32, 128, 0},  {"join_32_of_any", 32, 8, 1},
    {"join_64_of_any", 64, 1, 0},    {"join_64_of_any", 64, 64, 0},   {"join_64_of_any", 64, 8, 1},
    {"join_127_of_any", 127, 32, 0}, {"join_127_of_any", 127, 25, 0}, {"join_127_of_any", 127, 8, 1},
    {"join_127_of_any", 127, 63, 2},
    /* clang-format on */
};

static size_t buffers_of(joiner row) { return row.buffer_every ? (row.count - 1) / row.buffer_every + 1 : 0; }

static void launch_joiner(weir_stream stream, weir_kernel kernel, joiner row, mirror *out, size_t at,
                          const mirror *in) {
  static uint8_t values[2 * WEIR_MAX_VALUE_BYTES];
  weir_arg args[WEIR_MAX_ARGS] = {weir_arg_range(out->buffer, at, row.count * row.size, WEIR_WRITE)};
  weir_grid grid = weir_grid_1d(row.size, fitting_group_size(16));
  randomize(values, row.count * row.size);
  for (size_t i = 0; i < row.count; i++) {
    size_t from = random_below((in->size - row.size) / range_bytes() + 1) * range_bytes();
    bool is_buffer = row.buffer_every && i % row.buffer_every == 0;
    const uint8_t *bytes = is_buffer ? in->model + from : values + i * row.size;
    args[1 + i] = is_buffer ? weir_arg_range(in->buffer, from, row.size, WEIR_READ) : weir_arg_value(bytes, row.size);
    memcpy(out->model + at + i * row.size, bytes, row.size);
  }
  OK(weir_launch(stream, kernel, &grid, args, 1 + row.count));
}

/* Enough launches of each are pending to go round a ring of their bytes. */
static void pile_up_joiner(weir_stream stream, weir_kernel kernel, joiner row, trial *busy) {
  size_t cell = (row.count * row.size + range_bytes()) / range_bytes() * range_bytes();
  size_t count = fitting_repeats(row.count * row.size > 2048 && row.count == 1 ? 300 : 9, 400);
  if (count > fitting_bytes(count * cell, 8) / cell) count = 1;
  SCOPED_MIRROR out = new_mirror(count * cell);
  trial_occupy(busy, stream);
  for (size_t i = 0; i < count; i++) {
    launch_joiner(stream, kernel, row, &out, i * cell, &busy->source);
    if (i == 0) trial_confirm(busy);
  }
  (void)snprintf(out.latest, sizeof out.latest,
                 "%zu launches, %zu bytes apart, of %s with %zu buffers and %zu values of %zu bytes", count, cell,
                 row.name, 1 + buffers_of(row), row.count - buffers_of(row), row.size);
  mirror_check(stream, &out);
}

CASE(P11, sweep_of_values_and_arguments_on_a_busy_queue, PLUGIN, .checks = "P17", LAUNCHING,
     .tests = "max_value_bytes") {
  weir_kernel kernel;
  SCOPED_MODULE module = test_module();
  if (!find_kernel(module, joiners[0].name, &kernel)) skip_for_old_kernels(&module);
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    for (const joiner *row = joiners; row < joiners + COUNT(joiners); row++) {
      size_t buffers = buffers_of(*row);
      if (!arguments_fit(1 + buffers, (row->count - buffers) * row->size)) continue;
      if (fitting_items((uint32_t)row->size, 16) < row->size || !find_kernel(module, row->name, &kernel)) continue;
      pile_up_joiner(stream, kernel, *row, &t);
    }
    busy_work_enough(&t.level);
  }
}

CASE(P11, sweep_of_offsets_of_ranges, PLUGIN, .checks = "P17", LAUNCHING, .tests = "range_alignment") {
  enum { WORDS = 4, BYTES = WORDS * WORD };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  size_t step = range_step() * WORD, size = fitting_bytes(UNDER_SANITIZER ? 16 * MIB : GIB, 2);
  SCOPED_BUFFER whole = new_buffer(size);
  pace time = pace_of(MILLISECONDS(200));
  FOR_NEAR_POWERS(steps, (size - BYTES) / step) {
    if (steps > 4 && !pace_allows(&time, 1)) break;
    uint32_t count = fitting_items(WORDS, 1), base = (uint32_t)random_bits(), words[WORDS];
    for (uint32_t i = 0; i < count; i++) words[i] = base + i;
    weir_grid grid = weir_grid_1d(count, 1);
    weir_arg args[] = {weir_arg_range(whole, steps * step, BYTES, WEIR_WRITE), weir_arg_value(&count, sizeof count),
                       weir_arg_value(&base, sizeof base)};
    OK(weir_launch(stream, kernel_of(module, "iota"), &grid, args, COUNT(args)));
    char what[96];
    (void)snprintf(what, sizeof what, "what a kernel wrote to a range at offset %zu", (size_t)steps * step);
    expect_contents(stream, whole, steps * step, words, (size_t)count * WORD, what);
  }
}

/* ---- The grid ---- */

static void expect_each_item_once(weir_stream stream, weir_module module, weir_grid grid) {
  uint64_t extent[3];
  for (int axis = 0; axis < 3; axis++) extent[axis] = (uint64_t)grid.groups[axis] * grid.group_size[axis];
  size_t items = extent[0] * extent[1] * extent[2];
  SCOPED_MIRROR out = new_mirror((items + 16) * WORD);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  uint32_t *word = model_words(&out);
  for (uint32_t z = 0; z < extent[2]; z++) {
    for (uint32_t y = 0; y < extent[1]; y++) {
      for (uint32_t x = 0; x < extent[0]; x++) *word++ += 1 + x + (y << 10) + (z << 20);
    }
  }
  (void)snprintf(out.latest, sizeof out.latest, "positions in %u x %u x %u groups of %u x %u x %u items",
                 grid.groups[0], grid.groups[1], grid.groups[2], grid.group_size[0], grid.group_size[1],
                 grid.group_size[2]);
  mirror_check(stream, &out);
}

/* A grid with more items than memory has words can only say how large it is. */
static void expect_its_shape(weir_stream stream, weir_module module, weir_grid grid) {
  SCOPED_MIRROR out = new_mirror((size_t)6 * WORD);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_WRITE);
  OK(weir_launch(stream, kernel_of(module, "geometry"), &grid, &arg, 1));
  memcpy(out.model, grid.groups, sizeof grid.groups);
  memcpy(out.model + sizeof grid.groups, grid.group_size, sizeof grid.group_size);
  (void)snprintf(out.latest, sizeof out.latest, "the shape that a grid of %u x %u x %u groups saw", grid.groups[0],
                 grid.groups[1], grid.groups[2]);
  mirror_check(stream, &out);
}

CASE(P11, sweep_of_groups_along_each_axis, PLUGIN, .checks = "P17", LAUNCHING) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  uint64_t most_counted = fitting_traffic(fitting_bytes(MIB, 4), 64) / WORD + 1;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t most = target.info.max_groups[axis];
    pace time = pace_of(MILLISECONDS(100));
    FOR_NEAR_POWERS(groups, most) {
      weir_grid grid = weir_grid_1d(1, 1);
      bool counted = groups <= most_counted;
      /* The larger are visited once for each power, just past it. */
      if (!counted && groups != most && __builtin_popcountll(groups - 1) != 1) continue;
      if (groups > 4 && !pace_allows(&time, counted ? groups + 4096 : groups)) break;
      grid.groups[axis] = (uint32_t)groups;
      /* So that the product passes each power too, with rows that end within a plugin's shares. */
      if (groups < 2048 && groups % 2 && target.info.max_groups[(axis + 1) % 3] >= 3) grid.groups[(axis + 1) % 3] = 3;
      (counted ? expect_each_item_once : expect_its_shape)(stream, module, grid);
    }
  }
}

CASE(P11, sweep_of_group_sizes_along_each_axis, PLUGIN, .checks = "P17", LAUNCHING) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  weir_kernel_info limits = {.size = sizeof limits};
  OK(weir_kernel_get_info(kernel_of(module, "positions"), &limits));
  /* The axes take turns, since a driver that compiles for each size has time for few. */
  pace time = pace_of(MILLISECONDS(100));
  FOR_NEAR_POWERS(size, limits.max_group_items < 65537 ? limits.max_group_items : 65537) {
    if (!pace_allows(&time, 1)) break;
    for (int axis = 0; axis < 3; axis++) {
      weir_grid grid = weir_grid_1d(1, 1);
      grid.group_size[axis] = (uint32_t)size;
      grid.groups[axis] = target.info.max_groups[axis] < 3 ? 1 : 3;
      if (size <= target.info.max_group_size[axis]) expect_each_item_once(stream, module, grid);
    }
  }
}

CASE(P11, sweep_of_scratch_memory, PLUGIN, .checks = "P17", LAUNCHING) {
  weir_kernel kernel;
  if (target.info.max_shared_bytes < WORD) case_skip("scratch memory");
  SCOPED_MODULE module = test_module();
  if (!find_kernel(module, "sum_scratch", &kernel)) skip_for_old_kernels(&module);
  SCOPED_STREAM stream = new_stream();
  uint32_t size = fitting_group_size(16), groups = fitting_items(5 * size, size) / size;
  /* All are queued before any is checked, rising and then falling, for a plugin that keeps one area and grows it. */
  uint64_t sizes[2 * 3 * 32], count = 0, most = target.info.max_shared_bytes;
  FOR_NEAR_POWERS(bytes, most < 16 * MIB ? most : 16 * MIB) sizes[count++] = bytes;
  for (uint64_t i = count; i-- > 0; i -= i > 0) sizes[count++] = sizes[i];
  size_t cell = (groups * (size_t)WORD + range_bytes() - 1) / range_bytes() * range_bytes();
  SCOPED_MIRROR out = new_mirror(count * cell);
  for (size_t i = 0; i < count; i++) {
    uint32_t words = (uint32_t)(sizes[i] / WORD);
    weir_grid grid = weir_grid_1d((uint64_t)groups * size, size);
    grid.shared_bytes = sizes[i];
    weir_arg args[] = {weir_arg_range(out.buffer, i * cell, cell, WEIR_READ_WRITE),
                       weir_arg_value(&words, sizeof words)};
    OK(weir_launch(stream, kernel, &grid, args, COUNT(args)));
    for (uint32_t group = 0; group < groups; group++) {
      uint32_t sum = 0;
      for (uint32_t at = 0; at < words; at++) sum += (at * at + group) * (2 * at + 1);
      model_words(&out)[i * cell / WORD + group] = sum;
    }
  }
  SCOPED_BYTES *seen = zeroed_bytes(out.size);
  OK(weir_download(stream, seen, out.buffer, 0, out.size));
  FINISH(stream);
  for (size_t i = 0; i < count; i++) {
    char what[96];
    (void)snprintf(what, sizeof what, "each group's sum of %zu bytes of scratch memory", (size_t)sizes[i]);
    expect_bytes(out.model + i * cell, seen + i * cell, cell, what);
  }
}

/* ---- Modules, kernels and names ---- */

CASE(P11, sweep_of_live_modules_and_kernels, PLUGIN, .checks = "P9",
     .entries = "module_load, module_kernel, launch, module_unload", .needs = WEIR_CAP_KERNELS) {
  enum { MOST = 1025, WORDS = 4 };
  static weir_module modules[MOST];
  static const char *const names[] = {"nothing", "iota", "mix_in", "weigh", "positions", "geometry", "echo", "reverse"};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR out = new_mirror(256);
  size_t size, count = 0;
  SCOPED_BYTES *image = read_test_module(&size);
  pace time = pace_of(MILLISECONDS(250));
  for (size_t near = 1; count < MOST && (count < 2 || pace_allows(&time, 1)); count++) {
    weir_status status = weir_module_load(target.device, image, size, &modules[count]);
    if (count >= 2 && is_no_room(status)) break;
    OK(status);
    for (size_t i = 0; i < COUNT(names); i++) kernel_of(modules[count], names[i]);
    if (count + 1 != near) continue;
    near = next_near_power(near, MOST);
    mirror_iota(stream, modules[count], &out, 0, fitting_items(WORDS, 1), 1);
    mirror_check(stream, &out);
  }
  /* The oldest must outlast all the others. */
  for (size_t i = 1; i < count; i++) drop_module(&modules[i]);
  OK(weir_device_trim(target.device));
  mirror_iota(stream, modules[0], &out, 0, fitting_items(WORDS, 1), 1);
  mirror_check(stream, &out);
  drop_module(&modules[0]);
}

CASE(P11, kernels_with_long_names_are_told_apart, PLUGIN, .checks = "P8", .entries = "module_kernel, launch",
     .needs = WEIR_CAP_KERNELS) {
  static const char stem[] = "a_name_as_long_as_those_that_a_compiler_makes_from_a_template_and_its_arguments_";
  char name[sizeof stem + 2];
  weir_kernel kernel;
  SCOPED_MODULE module = test_module();
  (void)snprintf(name, sizeof name, "%s1", stem);
  if (!find_kernel(module, name, &kernel)) skip_for_old_kernels(&module);
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER out = new_buffer(WORD);
  for (uint32_t number = 1; number <= 2; number++) {
    weir_grid grid = weir_grid_1d(1, 1);
    weir_arg arg = weir_arg_buffer(out, WEIR_WRITE);
    (void)snprintf(name, sizeof name, "%s%u", stem, number);
    OK(weir_launch(stream, kernel_of(module, name), &grid, &arg, 1));
    expect_contents(stream, out, 0, &number, WORD, "the number of one of two kernels whose long names begin alike");
  }
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_kernel(module, stem, &kernel));
}

static void ask_for_long_names(site *here) {
  enum { LONGEST = 65537 };
  SCOPED_BYTES *room = zeroed_bytes(LONGEST + 1);
  char *name = (char *)room;
  FOR_NEAR_POWERS(length, LONGEST) {
    void *kernel = NULL;
    /* The shortest are beginnings of a kernel's name, and the rest begin with it. */
    memset(name, '_', length);
    memcpy(name, "mix_in", length < 6 ? length : 6);
    EXPECT_STATUS(WEIR_NOT_FOUND, ENTRY(module_kernel, &here->on.device, here->module, name, &kernel));
  }
  char *path = realpath(target.module, NULL);
  pace time = pace_of(MILLISECONDS(100));
  for (size_t length = PATH_MAX - 1; path && target.plugin.module_load_file && length > strlen(path); length /= 2) {
    void *module = NULL, *kernel = NULL;
    if (!pace_allows(&time, 1)) break;
    memset(name, '/', length);
    memcpy(name + length - strlen(path), path, strlen(path) + 1);
    OK(ENTRY(module_load_file, &here->on.device, here->image, here->image_size, name, &module));
    OK(rig_kernel(&here->on, module, "mix_in", &kernel));
    OK(ENTRY(module_unload, &here->on.device, module));
  }
  free(path);
}

CASE(P8, sweep_of_lengths_of_names, PLUGIN, .entries = "module_kernel, module_load_file", .needs = WEIR_CAP_KERNELS) {
  on_site(ask_for_long_names);
}
