/* B10: the core refuses what is past a device's declared limits, and copies between any two devices. */
#include <stdio.h>

#include "conformance/kit/data.h"
#include "conformance/kit/kernels.h"
#include "conformance/kit/objects.h"
#include "conformance/kit/opening.h"
#include "conformance/kit/scale.h"

CASE(B10, buffer_past_the_largest_allocation_is_out_of_memory, CORE) {
  uint64_t largest = target.info.max_allocation_bytes;
  if (!largest || largest == UINT64_MAX) case_skip("a device that declares max_allocation_bytes");
  weir_buffer refused;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, largest + 1, &refused));
  SCOPED_BUFFER later = new_buffer(1);
}

CASE(B10, more_buffers_than_allocations_fit_or_are_out_of_memory, CORE) {
  enum { MOST = 5000 };
  static weir_buffer buffers[MOST + 1];
  uint32_t limit = target.info.max_allocations;
  if (!limit || limit > MOST) case_skip("a device that declares a max_allocations of at most %d", MOST);
  bool shares = device_has(WEIR_CAP_SUBALLOCATION) && memory_stats(WEIR_MEMORY_DEVICE).cap;
  if (shares && fitting_bytes(pooled_size(512), limit + 1) < pooled_size(512))
    case_skip("memory for as many buffers as it has allocations");
  uint32_t counts[2] = {0};
  for (size_t round = 0; round < 2; round++) { /* the second size needs the first's allocations back */
    uint32_t *count = &counts[round];
    weir_status status = WEIR_OK;
    while (*count <= limit && status == WEIR_OK) {
      status = weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, 256 << round, &buffers[*count]);
      *count += status == WEIR_OK;
    }
    EXPECT_STATUS(shares ? WEIR_OK : WEIR_OUT_OF_MEMORY, status);
    for (uint32_t i = 0; i < *count; i++) OK(weir_buffer_release(buffers[i]));
  }
  EXPECT_EQUAL(counts[0], counts[1]);
}

CASE(B10, launch_past_the_limits_on_arguments_is_refused, CORE, .needs = WEIR_CAP_KERNELS) {
  static const uint8_t bytes[WEIR_MAX_VALUE_BYTES];
  bool limits_values = target.info.max_value_bytes && target.info.max_value_bytes < sizeof bytes + 8;
  if (!limits_values && target.info.range_alignment < 2)
    case_skip("a device that declares a range_alignment, or a max_value_bytes that a launch can pass");
  SCOPED_MODULE module = test_module();
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(target.info.range_alignment + 64);
  weir_kernel kernel = kernel_of(module, "iota");
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg args[] = {weir_arg_range(buffer, target.info.range_alignment / 2, 4, WEIR_WRITE), weir_arg_value(bytes, 4),
                     weir_arg_value(bytes, 4)};
  if (args[0].offset) EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, &grid, args, 3));
  args[0].offset = 0;
  args[1].length = target.info.max_value_bytes > 8 ? target.info.max_value_bytes - 7 : 1;
  if (limits_values) EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel, &grid, args, 2));
  FINISH(stream);
}

CASE(B10, any_two_devices_copy_whether_they_are_peers_or_not, CORE, .needs_peer = true) {
  enum { MOST_DEVICES = 8, SIZE = 4000 };
  weir_device devices[MOST_DEVICES];
  uint32_t count = 0;
  while (count < MOST_DEVICES && select_sibling(count, &devices[count]) == WEIR_OK) count++;
  for (uint32_t from = 0; from < count; from++) {
    weir_device_info info = device_info(devices[from]);
    EXPECT(!weir_device_info_reaches(&info, from), "expected device %u not to be its own peer", from);
    SCOPED_STREAM stream = stream_on(devices[from]);
    SCOPED_BUFFER src = buffer_of(devices[from], WEIR_MEMORY_DEVICE, SIZE);
    for (uint32_t to = 0; to < count; to++) {
      SCOPED_BYTES *bytes = random_bytes(SIZE);
      SCOPED_BUFFER dst = buffer_of(devices[to], WEIR_MEMORY_DEVICE, SIZE);
      OK(weir_upload(stream, src, 0, bytes, SIZE));
      OK(weir_copy(stream, dst, 0, src, 0, SIZE));
      expect_contents(stream, dst, 0, bytes, SIZE, "a copy between two devices");
    }
  }
}
