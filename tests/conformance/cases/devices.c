/* What a device says of itself, and making it current. */
#include "conformance/kit/kit.h"

CASE(H1, description_is_well_formed, PLUGIN, .checks = "P1", .entries = "device_describe") {
  weir_device_info info = device_info(target.device);
  EXPECT(info.name[0] && memchr(info.name, 0, sizeof info.name), "expected a name that ends within its field");
  EXPECT(memchr(info.driver_version, 0, sizeof info.driver_version), "expected a version that ends within its field");
  EXPECT(info.kind <= WEIR_DEVICE_ACCELERATOR, "expected a WEIR_DEVICE_* kind, saw %u", info.kind);
  EXPECT(!info.memory_total || info.memory_free <= info.memory_total, "expected no more memory free than there is");
  EXPECT(!device_has(WEIR_CAP_HOST_ACCESS) || device_has(WEIR_CAP_ADDRESSES), "expected addresses with host access");
  EXPECT_EQUAL(device_has(WEIR_CAP_KERNELS), info.module_format[0] != 0);
}

CASE(K2, limits_allow_a_launch, PLUGIN, .checks = "P1", .entries = "device_describe", .needs = WEIR_CAP_KERNELS) {
  weir_device_info info = device_info(target.device);
  for (int axis = 0; axis < 3; axis++) {
    EXPECT(info.max_groups[axis] && info.max_group_size[axis] && info.max_group_items,
           "expected room for a group of one item along axis %d", axis);
  }
}

CASE(H1, description_does_not_change_with_use, CORE) {
  weir_device_info before = device_info(target.device);
  SCOPED_MIRROR data = new_mirror(KIB);
  weir_device_info after = device_info(target.device);
  after.memory_free = before.memory_free;
  expect_bytes(&before, &after, sizeof before, "a device's description before and after its first use");
  SCOPED_STREAM stream = new_stream();
  mirror_check(stream, &data);
}

CASE(H1, devices_tell_themselves_apart, PLUGIN, .checks = "P1", .entries = "device_describe", .needs_peer = true) {
  static const uint8_t unknown[16];
  weir_device_info near = device_info(target.device), far = device_info(target.peer);
  EXPECT(near.index != far.index, "expected two indices, saw %u twice", near.index);
  EXPECT(memcmp(near.uuid, unknown, 16) == 0 || memcmp(near.uuid, far.uuid, 16) != 0, "expected two UUIDs, saw one");
}

CASE(H1, one_device_has_one_handle, CORE) {
  weir_device again, listed[256];
  size_t count, matches = 0;
  OK(weir_device_select(target.selector, &again));
  EXPECT_EQUAL(target.device.id, again.id);
  OK(weir_device_list(listed, COUNT(listed), &count));
  for (size_t i = 0; i < count && i < COUNT(listed); i++) matches += listed[i].id == target.device.id;
  EXPECT_EQUAL(1, matches);
}

/* A driver that is tied to one thread refuses every push, and then there is nothing to pop. */
static bool push_if_supported(weir_device device) {
  weir_status status = weir_device_push(device);
  if (status == WEIR_UNSUPPORTED) {
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(device));
    return false;
  }
  OK(status);
  return true;
}

CASE(H1, pushes_nest_up_to_their_limit, PLUGIN, .checks = "P1", .entries = "device_push, device_pop") {
  if (!push_if_supported(target.device)) return;
  for (int depth = 1; depth < WEIR_MAX_DEVICE_DEPTH; depth++) OK(weir_device_push(target.device));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_device_push(target.device));
  for (int depth = 0; depth < WEIR_MAX_DEVICE_DEPTH; depth++) OK(weir_device_pop(target.device));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(target.device));
}

static weir_status pop_then_push_and_pop(void *unused) {
  (void)unused;
  REQUIRE(WEIR_INVALID_ARGUMENT, weir_device_pop(target.device));
  TRY(weir_device_push(target.device));
  return weir_device_pop(target.device);
}

CASE(H1, pushes_belong_to_their_thread, PLUGIN, .checks = "P1", .entries = "device_push, device_pop") {
  if (!push_if_supported(target.device)) return;
  SCOPED_STREAM stream = new_stream();
  OK(run_on_new_thread(pop_then_push_and_pop, NULL));
  OK(run_as_host_function(stream, pop_then_push_and_pop, NULL));
  OK(weir_device_pop(target.device));
}

CASE(H1, pop_must_match_the_latest_push, CORE, .needs_peer = true) {
  if (!push_if_supported(target.device)) return;
  OK(weir_device_push(target.peer));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(target.device));
  OK(weir_device_pop(target.peer));
  OK(weir_device_pop(target.device));
}

CASE(H1, current_device_does_not_redirect_work, PLUGIN, .checks = "P1, P3, P4",
     .entries = "device_push, alloc, copy, fill", .needs_peer = true) {
  bool pushed = push_if_supported(target.peer);
  SCOPED_STREAM here = new_stream(), there = stream_on(target.peer);
  SCOPED_MIRROR near = new_mirror(KIB), far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, KIB);
  mirror_fill(here, &near, 0, 512, 4);
  mirror_fill(there, &far, 256, 512, 4);
  if (pushed) OK(weir_device_pop(target.peer));
  mirror_check(here, &near);
  mirror_check(there, &far);
}
