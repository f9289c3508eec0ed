/* P11 at the declared limits, and over many launches that are pending together. */
#include "conformance/kit/kit.h"

enum { WORD = sizeof(uint32_t) };

CASE(P11, declared_numbers_of_groups_work, PLUGIN, .checks = "P1", .entries = "device_describe, launch",
     .needs = WEIR_CAP_KERNELS) {
  /* Past 16 bits, where the device allows that. */
  enum { MOST = 70001 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (int axis = 0; axis < 3; axis++) {
    weir_grid grid = weir_grid_1d(1, 1);
    uint32_t count = grid.groups[axis] = target.info.max_groups[axis] < MOST ? target.info.max_groups[axis] : MOST;
    SCOPED_MIRROR out = new_mirror(((size_t)count + 64) * WORD);
    weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
    OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
    for (uint32_t i = 0; i < count; i++) model_words(&out)[i] += 1 + (i << 10 * axis);
    (void)snprintf(out.latest, sizeof out.latest, "positions in %u groups along axis %d", count, axis);
    mirror_check(stream, &out);
  }
}

CASE(P11, declared_scratch_memory_can_be_had, PLUGIN, .checks = "P1", .entries = "device_describe, launch",
     .needs = WEIR_CAP_KERNELS) {
  enum { GROUPS = 5 };
  uint32_t size = fitting_group_size(16);
  if (target.info.max_shared_bytes < (uint64_t)size * WORD) case_skip("scratch memory");
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR data = new_mirror((size_t)GROUPS * size * WORD);
  SCOPED_BYTES *expected = zeroed_bytes(data.size);
  weir_grid grid = weir_grid_1d(GROUPS * size, size);
  grid.shared_bytes = target.info.max_shared_bytes;
  weir_arg arg = weir_arg_buffer(data.buffer, WEIR_READ_WRITE);
  OK(weir_launch(stream, kernel_of(module, "reverse"), &grid, &arg, 1));
  for (size_t i = 0; i < (size_t)GROUPS * size; i++) {
    memcpy(expected + i * WORD, model_words(&data) + i - i % size + size - 1 - i % size, WORD);
  }
  expect_contents(stream, data.buffer, 0, expected, data.size, "words reversed with all the scratch memory declared");
}

CASE(P11, thousands_of_pending_launches_keep_their_grids_and_arguments, PLUGIN, .checks = "P5", .entries = "launch",
     .needs = WEIR_CAP_KERNELS) {
  /* Enough to go round a ring of argument blocks. Kernels, buffers, grids and values all change from one to the next.
   */
  enum { CELL = 8 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  size_t step = range_step(), cell = step > CELL ? step : CELL;
  size_t launches = 101 + fitting_repeats(2399, 3), cells = fitting_bytes(launches * cell * WORD, 4) / cell / WORD;
  SCOPED_MIRROR even = new_mirror(cells * cell * WORD), odd = new_mirror(even.size);
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (uint32_t i = 0; i < launches; i++) {
      mirror *out = i % 2 ? &odd : &even;
      if (i % 3) mirror_iota(stream, module, out, i % cells * cell, 1 + i % CELL, 1 + i % 4 / 2);
      if (i % 3 == 0)
        mirror_mix(stream, module, out, i % cells * cell, &t.source, i % 1000 / step * step, 1 + i % CELL);
      if (i == 100) trial_confirm(&t);
    }
    mirror_check(stream, &even);
    mirror_check(stream, &odd);
  }
}

CASE(P11, same_launch_again_runs_again, PLUGIN, .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  enum { ITEMS = 64, REPEATS = 100 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = new_mirror((size_t)ITEMS * WORD);
  weir_grid grid = weir_grid_1d(ITEMS, 1);
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_READ_WRITE);
  for (int i = 0; i < REPEATS; i++) OK(weir_launch(stream, kernel_of(module, "positions"), &grid, &arg, 1));
  for (uint32_t i = 0; i < ITEMS; i++) model_words(&out)[i] += REPEATS * (1 + i);
  expect_contents(stream, out.buffer, 0, out.model, out.size, "the sums of one launch repeated");
}

CASE(P11, kernel_uses_wrapped_memory_in_place, PLUGIN, .checks = "P13", .entries = "wrap, launch",
     .needs = WEIR_CAP_KERNELS | WEIR_CAP_WRAP_MEMORY | WEIR_CAP_ADDRESSES) {
  size_t start = range_start(256) * WORD, size = range_start(64) * WORD + 4 * KIB - 256;
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR whole = new_mirror(start + size + 3 * KIB);
  mirror part = {.size = size, .model = whole.model + start};
  OK(weir_buffer_wrap(target.device, WEIR_MEMORY_DEVICE, (char *)address_of(whole.buffer) + start, part.size, NULL,
                      NULL, &part.buffer));
  mirror_iota(stream, module, &part, range_start(64), 500, 32);
  expect_contents(stream, whole.buffer, 0, whole.model, whole.size, "memory that a kernel wrote through a wrapper");
  drop_buffer(&part.buffer);
  OK(weir_device_trim(target.device));
}
