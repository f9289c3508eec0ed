/* Kernels get the grid and the arguments that they were launched with. */
#include "conformance/kit/kit.h"

enum { WORD = sizeof(uint32_t) };

static mirror words(size_t count) { return new_mirror(count * WORD); }

CASE(K2, kernel_covers_odd_counts, PLUGIN, .checks = "P11", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  static const uint32_t counts[] = {1, 2, 63, 64, 65, 1000, 4097}, group_sizes[] = {1, 7, 64};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(4200);
  for (size_t i = 0; i < COUNT(counts) * COUNT(group_sizes); i++) {
    mirror_iota(stream, module, &out, 0, counts[i % COUNT(counts)], group_sizes[i / COUNT(counts)]);
    mirror_check(stream, &out);
  }
}

CASE(K2, kernel_sees_the_ranges_of_its_buffers, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  static const size_t offsets[] = {0, 1, 3, 64, 1025};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(1500), in = words(1500);
  for (size_t i = 0; i < COUNT(offsets) * COUNT(offsets); i++) {
    size_t step = range_step(), to = offsets[i % COUNT(offsets)], from = offsets[i / COUNT(offsets)];
    mirror_mix(stream, module, &out, to / step * step, &in, from / step * step, 333);
    mirror_check(stream, &out);
  }
  mirror_check(stream, &in);
}

CASE(K2, kernel_takes_two_ranges_of_one_buffer, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  size_t low = range_start(64), last = range_start(low + 1024);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR both = words(last + 1012);
  mirror_mix(stream, module, &both, range_start(1024), &both, 0, 1024);
  mirror_mix(stream, module, &both, low, &both, last, 1000);
  mirror_check(stream, &both);
}

CASE(K2, large_grid_runs_each_item_once, PLUGIN, .checks = "P11", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  uint32_t count = fitting_items((uint32_t)(fitting_bytes((size_t)300007 * WORD, 2) / WORD), 1);
  SCOPED_MIRROR out = words(count + 64), in = words(count);
  /* Groups of one take their number past 16 bits. */
  mirror_iota(stream, module, &in, 0, count, 1);
  mirror_mix(stream, module, &out, 0, &in, 0, count);
  mirror_check(stream, &out);
}

static weir_grid fitted_grid(const uint32_t groups[3], const uint32_t group_size[3]) {
  weir_grid grid = {.size = sizeof grid};
  uint64_t room = target.info.max_group_items;
  for (int axis = 0; axis < 3; axis++) {
    uint32_t size = group_size[axis], most = target.info.max_group_size[axis];
    if (size > most) size = most;
    if (size > room) size = (uint32_t)room;
    EXPECT(size, "expected the device to allow a group of one item along axis %d", axis);
    room /= size;
    grid.group_size[axis] = size;
    grid.groups[axis] = groups[axis] < target.info.max_groups[axis] ? groups[axis] : target.info.max_groups[axis];
  }
  return grid;
}

static void expect_positions(weir_stream stream, weir_module module, weir_grid grid) {
  uint32_t extent[3];
  for (int axis = 0; axis < 3; axis++)
    extent[axis] = grid.groups[axis] * (grid.group_size[axis] ? grid.group_size[axis] : 1);
  size_t items = (size_t)extent[0] * extent[1] * extent[2];
  SCOPED_MIRROR out = words(items + 64);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  for (size_t i = 0; i < items; i++) {
    size_t x = i % extent[0], y = i / extent[0] % extent[1], z = i / extent[0] / extent[1];
    model_words(&out)[i] += (uint32_t)(1 + x + (y << 10) + (z << 20));
  }
  (void)snprintf(out.latest, sizeof out.latest, "positions in %u x %u x %u groups of %u x %u x %u", grid.groups[0],
                 grid.groups[1], grid.groups[2], grid.group_size[0], grid.group_size[1], grid.group_size[2]);
  mirror_check(stream, &out);
}

CASE(K2, grids_of_three_dimensions_run_each_item_once, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  static const uint32_t shapes[][2][3] = {{{1, 1, 1}, {1, 1, 1}},  {{5, 3, 2}, {4, 2, 3}},  {{1, 37, 1}, {1, 2, 1}},
                                          {{1, 1, 41}, {1, 1, 3}}, {{2, 7, 11}, {3, 5, 1}}, {{33, 17, 9}, {2, 1, 2}}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (size_t i = 0; i < COUNT(shapes); i++) expect_positions(stream, module, fitted_grid(shapes[i][0], shapes[i][1]));
}

CASE(K2, declared_group_sizes_work, PLUGIN, .checks = "P1, P11", .entries = "device_describe, launch",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (int axis = 0; axis < 3; axis++) {
    uint32_t groups[3] = {2, 1, 1}, group_size[3] = {1, 1, 1};
    group_size[axis] = 65536;
    expect_positions(stream, module, fitted_grid(groups, group_size));
  }
}

CASE(K6, largest_and_suggested_groups_of_a_kernel_work, PLUGIN, .checks = "P11", .entries = "kernel_limits, launch",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  weir_kernel_info info = {.size = sizeof info};
  OK(weir_kernel_get_info(kernel_of(module, "positions"), &info));
  const uint32_t *suggested = info.suggested_group_size;
  uint64_t items = (uint64_t)suggested[0] * suggested[1] * suggested[2];
  EXPECT(items >= 1 && items <= info.max_group_items && info.max_group_items <= target.info.max_group_items,
         "expected 1 <= suggested items <= the kernel's most <= the device's most, saw %llu, %llu and %llu",
         (unsigned long long)items, (unsigned long long)info.max_group_items,
         (unsigned long long)target.info.max_group_items);
  expect_positions(stream, module, fitted_grid((uint32_t[]){2, 1, 1}, suggested));
  for (int axis = 0; axis < 3; axis++) {
    uint32_t group_size[3] = {1, 1, 1};
    group_size[axis] = info.max_group_size[axis];
    expect_positions(stream, module, fitted_grid((uint32_t[]){2, 1, 1}, group_size));
  }
  weir_kernel stale = kernel_of(module, "positions");
  OK(weir_module_release(module));
  module.id = 0;
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_kernel_get_info(stale, &info));
  EXPECT_EQUAL(0, info.max_group_items);
}

CASE(K2, group_size_of_zero_counts_as_one, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  weir_grid grid = fitted_grid((uint32_t[]){3, 2, 2}, (uint32_t[]){1, 1, 1});
  memset(grid.group_size, 0, sizeof grid.group_size);
  expect_positions(stream, module, grid);
}

CASE(K2, kernel_sees_the_shape_of_its_grid, PLUGIN, .checks = "P11", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(8);
  weir_grid grid = fitted_grid((uint32_t[]){7, 5, 6}, (uint32_t[]){4, 2, 3});
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_WRITE);
  OK(weir_launch(stream, kernel_of(module, "geometry"), &grid, &arg, 1));
  memcpy(model_words(&out), grid.groups, sizeof grid.groups);
  memcpy(model_words(&out) + 3, grid.group_size, sizeof grid.group_size);
  expect_contents(stream, out.buffer, 0, out.model, out.size, "the grid that a kernel saw");
}

CASE(K2, groups_have_scratch_memory_of_their_own, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  uint32_t size = fitting_group_size(64), groups = fitting_items(1001, 1);
  SCOPED_MIRROR data = words((size_t)groups * size);
  weir_grid grid = weir_grid_1d(groups * size, size);
  grid.shared_bytes = (uint64_t)size * WORD;
  weir_arg arg = weir_arg_buffer(data.buffer, WEIR_READ_WRITE);
  bool fits = grid.shared_bytes <= target.info.max_shared_bytes;
  EXPECT_STATUS(fits ? WEIR_OK : WEIR_LIMIT_EXCEEDED,
                weir_launch(stream, kernel_of(module, "reverse"), &grid, &arg, 1));
  SCOPED_BYTES *expected = zeroed_bytes(data.size);
  for (size_t i = 0; i < (size_t)groups * size; i++) {
    memcpy(expected + i * WORD, model_words(&data) + (fits ? i - i % size + size - 1 - i % size : i), WORD);
  }
  expect_contents(stream, data.buffer, 0, expected, data.size, "words reversed through scratch memory");
}

/* Skips the case unless echo can run. Returns the bytes from one of its results to the next. */
static size_t need_echo(void) {
  if (!arguments_fit(1, 123)) case_skip("131 bytes of values");
  return range_start(64) * WORD;
}

/* Launches echo on new values at odd addresses, and then wipes everything that the call was given. */
static void launch_echo(weir_stream stream, weir_module module, mirror *out, size_t offset) {
  static const size_t sizes[] = {1, 8, 2, 8, 4, 100};
  uint8_t values[1 + 140];
  randomize(values, sizeof values);
  /* Keeps the float from being a NaN, which a device may rewrite. A module may take the value before it as a double. */
  values[1 + 24 + 7] &= 0x3f;
  values[1 + 32 + 3] &= 0x3f;
  weir_arg args[7] = {weir_arg_range(out->buffer, offset, 140, WEIR_WRITE)};
  for (size_t i = 0; i < COUNT(sizes); i++) {
    args[1 + i] = weir_arg_value(values + 1 + 8 * i, sizes[i]);
    memcpy(out->model + offset + 8 * i, values + 1 + 8 * i, sizes[i]);
  }
  weir_grid grid = weir_grid_1d(1, 1);
  OK(weir_launch(stream, kernel_of(module, "echo"), &grid, args, COUNT(args)));
  explicit_bzero(values, sizeof values);
  explicit_bzero(args, sizeof args);
  explicit_bzero(&grid, sizeof grid);
  (void)snprintf(out->latest, sizeof out->latest, "the values that a kernel echoed");
}

CASE(M2, values_of_every_size_reach_the_kernel, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  need_echo();
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = new_mirror(256);
  launch_echo(stream, module, &out, 0);
  mirror_check(stream, &out);
}

CASE(P11, large_value_reaches_the_kernel_whole, PLUGIN, .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  if (!arguments_fit(1, 1000)) case_skip("1,008 bytes of values");
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_BUFFER out = new_buffer(1000);
  SCOPED_BYTES *value = random_bytes(1000);
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg args[] = {weir_arg_buffer(out, WEIR_WRITE), weir_arg_value(value, 1000)};
  OK(weir_launch(stream, kernel_of(module, "echo_large"), &grid, args, COUNT(args)));
  expect_contents(stream, out, 0, value, 1000, "a value of 1,000 bytes that a kernel echoed");
}

CASE(M2, values_are_copied_at_the_call, CORE, .needs = WEIR_CAP_KERNELS) {
  size_t step = need_echo();
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = new_mirror(64 * KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t offset = 0; offset < out.size; offset += step) launch_echo(stream, module, &out, offset);
  LET_GO(hold);
  mirror_check(stream, &out);
}

CASE(M2, queued_launches_each_keep_their_values, PLUGIN, .checks = "P5, P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  size_t step = need_echo();
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_MIRROR out = new_mirror(16 * step);
    trial_occupy(&t, stream);
    for (size_t i = 0; i < 16; i++) launch_echo(stream, module, &out, i * step);
    trial_confirm(&t);
    mirror_check(stream, &out);
  }
}

CASE(K2, many_arguments_keep_their_places, PLUGIN, .checks = "P11", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  if (!arguments_fit(9, (size_t)9 * WORD)) case_skip("108 bytes of values");
  enum { INPUTS = 8 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  uint32_t count = 100, weights[INPUTS];
  SCOPED_MIRROR out = words(count);
  mirror in[INPUTS];
  weir_arg args[2 + 2 * INPUTS] = {weir_arg_buffer(out.buffer, WEIR_WRITE), weir_arg_value(&count, WORD)};
  randomize(weights, sizeof weights);
  memset(out.model, 0, out.size);
  for (size_t i = 0; i < INPUTS; i++) {
    in[i] = words(count);
    args[2 + 2 * i] = weir_arg_buffer(in[i].buffer, WEIR_READ);
    args[3 + 2 * i] = weir_arg_value(&weights[i], WORD);
    for (size_t x = 0; x < count; x++) model_words(&out)[x] += model_words(&in[i])[x] * weights[i];
  }
  weir_grid grid = weir_grid_1d(count, fitting_group_size(32));
  OK(weir_launch(stream, kernel_of(module, "weigh"), &grid, args, COUNT(args)));
  for (size_t i = 0; i < INPUTS; i++) drop_mirror(&in[i]);
  expect_contents(stream, out.buffer, 0, out.model, out.size, "a weighted sum of eight buffers");
}

CASE(K2, kernel_runs_with_no_arguments_or_an_empty_buffer, PLUGIN, .checks = "P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_BUFFER empty = new_buffer(0);
  uint32_t zero = 0;
  weir_grid grid = weir_grid_1d(4, 1);
  weir_arg args[] = {weir_arg_buffer(empty, WEIR_WRITE), weir_arg_value(&zero, WORD), weir_arg_value(&zero, WORD)};
  OK(weir_launch(stream, kernel_of(module, "nothing"), &grid, NULL, 0));
  OK(weir_launch(stream, kernel_of(module, "iota"), &grid, args, COUNT(args)));
  FINISH(stream);
}

static void launch_on_host_memory(weir_memory memory) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  size_t size = (range_start(128) + 896) * WORD;
  SCOPED_MIRROR out = mirror_in(target.device, memory, size), in = mirror_in(target.device, memory, size);
  randomize(in.model, in.size);
  memcpy(address_of(in.buffer), in.model, in.size);
  mirror_mix(stream, module, &out, range_start(64), &in, range_start(128), 777);
  FINISH(stream);
  mirror_check_in_place(&out);
}

CASE(M1, kernel_uses_pinned_memory_if_declared, PLUGIN, .checks = "P1, P11", .entries = "alloc, launch",
     .needs = WEIR_CAP_KERNELS | WEIR_CAP_PINNED_MEMORY) {
  launch_on_host_memory(WEIR_MEMORY_PINNED);
}

CASE(M1, kernel_uses_unified_memory, PLUGIN, .checks = "P1, P11", .entries = "alloc, launch",
     .needs = WEIR_CAP_KERNELS | WEIR_CAP_UNIFIED_MEMORY) {
  launch_on_host_memory(WEIR_MEMORY_UNIFIED);
}

CASE(S1, kernels_keep_their_order_among_transfers, PLUGIN, .checks = "P5, P11", .entries = "launch, copy, fill",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (int step = 0; step < 40; step++) {
      mirror_copy_all(stream, &t.middle, &t.source);
      mirror_mix(stream, module, &t.result, 0, &t.middle, 0, 1024);
      mirror_mix(stream, module, &t.source, 0, &t.result, 0, 1024);
      mirror_fill(stream, &t.middle, 0, 4096, 4);
    }
    trial_confirm(&t);
    mirror_check(stream, &t.source);
  }
}

CASE(E5, kernel_waits_for_a_kernel_of_another_stream, PLUGIN, .checks = "P7, P11",
     .entries = "launch, marker_record, queue_wait", .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM producer = new_stream(), consumer = new_stream();
  SCOPED_MODULE module = test_module();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_iota(producer, module, &t.middle, 0, 1024, 64);
    OK(weir_stream_wait_buffer(consumer, t.middle.buffer, WEIR_READ));
    mirror_mix(consumer, module, &t.result, 0, &t.middle, 0, 1024);
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
  }
}

CASE(H1, streams_launch_one_kernel_at_once, PLUGIN, .checks = "P10, P11", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  enum { ITEMS = 2048 };
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR in = words(ITEMS), out = words(CREW * range_start(ITEMS));
  SCOPED_EVENT start = held_event();
  for (size_t lane = 0; lane < CREW; lane++) {
    SCOPED_STREAM stream = new_stream();
    OK(weir_stream_wait_event(stream, start));
    for (int step = 0; step < 200; step++) mirror_mix(stream, module, &out, lane * range_start(ITEMS), &in, 0, ITEMS);
  }
  LET_GO(start);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  SCOPED_STREAM reader = new_stream();
  mirror_check(reader, &out);
}

CASE(K2, grid_with_no_groups_does_nothing, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(64);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  for (int axis = 0; axis < 3; axis++) {
    weir_grid grid = weir_grid_1d(4, 1);
    grid.groups[axis] = 0;
    OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  }
  mirror_check(stream, &out);
}

CASE(K2, grid_that_leaves_z_unset_is_refused, ARGUMENT, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(64);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  for (uint32_t rows = 0; rows < 2; rows++) {
    weir_grid grid = {.size = sizeof grid, .groups = {4, rows}, .group_size = {1, rows}};
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  }
  OK(weir_launch(stream, kernel_of(module, "positions"), &(weir_grid){.size = sizeof(weir_grid)}, &arg, 1));
  mirror_check(stream, &out);
}

CASE(K2, grid_past_a_limit_is_refused_at_the_call, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  const weir_device_info *limits = &target.info;
  weir_grid grids[8];
  for (size_t i = 0; i < COUNT(grids); i++) grids[i] = weir_grid_1d(1, 1);
  size_t count = 0;
  for (int axis = 0; axis < 3; axis++) {
    if (limits->max_groups[axis] < UINT32_MAX) grids[count++].groups[axis] = limits->max_groups[axis] + 1;
    if (limits->max_group_size[axis] < UINT32_MAX) grids[count++].group_size[axis] = limits->max_group_size[axis] + 1;
  }
  if (limits->max_shared_bytes < UINT64_MAX) grids[count++].shared_bytes = limits->max_shared_bytes + 1;
  const uint32_t *sizes = limits->max_group_size;
  if ((double)sizes[0] * sizes[1] * sizes[2] > (double)limits->max_group_items) {
    memcpy(grids[count++].group_size, sizes, sizeof limits->max_group_size);
  }
  for (size_t i = 0; i < count; i++) {
    EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel_of(module, "nothing"), &grids[i], NULL, 0));
  }
  FINISH(stream);
}

CASE(F3, launch_behind_a_failure_is_skipped, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(4);
  weir_grid grid = weir_grid_1d(4, 1);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  break_stream(stream);
  OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  EXPECT_FAILURE(BROKEN, stream);
  mirror_check(reader, &out);
}

CASE(M4, launch_keeps_its_buffers, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = words(1024), in = words(1024);
  SCOPED_EVENT hold = hold_stream(stream);
  mirror_mix(stream, module, &out, 0, &in, 0, 1024);
  OK(weir_buffer_release(in.buffer));
  OK(weir_device_trim(target.device));
  EXPECT_EQUAL(in.size, memory_stats(WEIR_MEMORY_DEVICE).pending);
  LET_GO(hold);
  mirror_check(stream, &out);
}

CASE(K2, grid_for_too_many_items_is_refused_and_not_cut_short, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_MODULE module = test_module();
  SCOPED_STREAM stream = new_stream();
  weir_grid grid = weir_grid_1d(((uint64_t)1 << 33) + 1, 256);
  EXPECT_EQUAL((1 << 25) + 1, grid.groups[0]);
  grid = weir_grid_1d(((uint64_t)1 << 32) + 1, 1);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel_of(module, "nothing"), &grid, NULL, 0));
}
