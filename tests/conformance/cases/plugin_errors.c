/* P8: what cannot be done fails, says why, and harms nothing. The core makes up a message where a plugin gives none. */
#include "conformance/kit/race.h"
#include "conformance/kit/tour.h"

/* Small in 32 bits, past any address space, and wrapping or changing sign when rounded up. */
static const size_t impossible[] = {((size_t)1 << 50) + 4096, (size_t)1 << 56, ((size_t)1 << 62) + 1, PTRDIFF_MAX - 255,
                                    PTRDIFF_MAX};

static const char prose[] = "This is no module, in any format.";

/* Not through ENTRY, which adds words of its own. */
#define EXPECT_TOLD(expected, name, ...) (entry_begin(), expect_told(expected, #name, target.plugin.name(__VA_ARGS__)))

static void expect_told(weir_status expected, const char *entry, weir_status seen) {
  EXPECT(seen == expected, "expected %s from the plugin's %s, saw %s (%.1000s)", weir_status_name(expected), entry,
         weir_status_name(seen), weir_last_error());
  EXPECT(*weir_last_error(), "expected the plugin's %s to give %s a message by host->fail, saw none", entry,
         weir_status_name(seen));
}

static void ask_too_much(rig *on) {
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    for (size_t i = 0; i < COUNT(impossible); i++) {
      void *handle = NULL, *address = NULL;
      EXPECT_TOLD(WEIR_OUT_OF_MEMORY, alloc, &on->device, kinds[k], impossible[i], &handle, &address);
    }
  }
}

CASE(P8, impossible_allocation_is_out_of_memory_with_a_message, PLUGIN, .checks = "P2", .entries = "alloc") {
  on_each_device(ask_too_much);
}

/* The core drops a message that was set for another status than the one returned. */
static void expect_plugins_own_words(weir_status status) {
  char message[MESSAGE_ROOM], stock[256];
  (void)snprintf(message, sizeof message, "%s", weir_last_error());
  (void)weir_fail(status, NULL);
  (void)snprintf(stock, sizeof stock, "failed: %s", weir_last_error());
  EXPECT(!strstr(message, stock),
         "expected the plugin to return host->fail(%s, ...), saw the core's stand-in in \"%s\"",
         weir_status_name(status), message);
}

CASE(P8, message_reaches_the_caller, PLUGIN, .entries = "alloc") {
  weir_buffer buffer;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, impossible[1], &buffer));
  expect_plugins_own_words(WEIR_OUT_OF_MEMORY);
}

CASE(P8, copies_that_report_no_error_are_done, PLUGIN, .checks = "P3", .entries = "copy") {
  OK(tour_awkward_copies(target.device));
}

static void expect_all_is_well(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  sheet src = new_sheet(on, WEIR_MEMORY_DEVICE), dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  sheet_copy(queue, &dst, &src, 0, SHEET_SIZE);
  OK(lane_finish(queue));
  sheet_check(&dst, 0, SHEET_SIZE, "a copy after a failed call");
  drop_sheet(&src);
  drop_sheet(&dst);
}

static void fail_often(rig *on) {
  sheet kept = new_sheet(on, WEIR_MEMORY_DEVICE);
  /* Often enough to use up a table, if each failure keeps a slot. */
  for (size_t i = 0; i < fitting_repeats(300, 15); i++) {
    ask_too_much(on);
    if (i % 100 == 0) expect_all_is_well(on);
  }
  expect_all_is_well(on);
  sheet_check(&kept, 0, SHEET_SIZE, "memory after failed allocations");
  drop_sheet(&kept);
}

CASE(P8, failed_allocations_harm_no_later_call, PLUGIN, .entries = "alloc, free, copy, queue_create, marker_query") {
  on_each_device(fail_often);
}

static void fail_beside_pending_work(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, queue);
    race_confirm(&r);
    ask_too_much(on);
    race_consume(&r, queue);
    OK(lane_finish(queue));
    race_check_result(&r, "work that was pending while an allocation failed");
  }
}

CASE(P8, failed_call_is_not_blamed_on_pending_work, PLUGIN, .entries = "alloc, copy, marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(fail_beside_pending_work);
}

enum { SHARES = 32, MOST_SHARES = 2 * SHARES };

/* Returns how many shares of its memory the device gave. */
static size_t exhaust(rig *on) {
  block held[MOST_SHARES];
  size_t count = 0, size = on->info.memory_total / fitting_allocations(SHARES);
  size_t most =
      on->info.max_allocations && on->info.max_allocations < MOST_SHARES ? on->info.max_allocations : MOST_SHARES;
  if (on->info.max_allocation_bytes && size > on->info.max_allocation_bytes) size = on->info.max_allocation_bytes;
  for (; count < most; count++) {
    held[count] = (block){.place = {.device = &on->device}, .size = size};
    weir_place *place = &held[count].place;
    entry_begin();
    weir_status status = target.plugin.alloc(&on->device, WEIR_MEMORY_DEVICE, size, &place->handle, &place->address);
    if (status != WEIR_OK) {
      expect_told(is_no_room(status) ? status : WEIR_OUT_OF_MEMORY, "alloc", status);
      break;
    }
  }
  for (size_t i = 0; i < count; i++) OK(block_free(held[i]));
  return count;
}

static void exhaust_twice(rig *on) {
  size_t first = exhaust(on), second = exhaust(on);
  EXPECT(second >= first / 2, "expected room again after freeing %zu blocks, saw room for %zu", first, second);
  expect_all_is_well(on);
}

CASE(P8, full_device_says_so_and_recovers, PLUGIN, .checks = "P9", .entries = "alloc, free", .alone = true) {
  /* A large device may be serving others, or be the host itself. */
  uint64_t total = target.info.memory_total;
  if (total < MIB || total > 2 * GIB) case_skip("a device of at most 2 GiB, which it fills");
  on_target_device(exhaust_twice);
}

static void refuse_modules_and_kernels(rig *on) {
  size_t size;
  SCOPED_BYTES *image = read_test_module(&size);
  void *module = NULL, *kernel = NULL;
  for (int i = 0; i < 3; i++) {
    EXPECT_TOLD(WEIR_INVALID_ARGUMENT, module_load, &on->device, prose, sizeof prose - 1, &module);
  }
  OK(ENTRY(module_load, &on->device, image, size, &module));
  for (int i = 0; i < 3; i++) {
    EXPECT_TOLD(WEIR_NOT_FOUND, module_kernel, &on->device, module, "no_such_kernel", &kernel);
    OK(rig_kernel(on, module, "nothing", &kernel));
  }
  /* A message or a symbol that is built in a buffer of fixed size overflows here. */
  char long_name[5000] = {0};
  memset(long_name, 'k', sizeof long_name - 1);
  EXPECT_TOLD(WEIR_NOT_FOUND, module_kernel, &on->device, module, long_name, &kernel);
  expect_all_is_well(on);
  OK(ENTRY(module_unload, &on->device, module));
}

CASE(P8, bad_images_and_unknown_kernels_fail_with_a_message, PLUGIN, .entries = "module_load, module_kernel",
     .needs = WEIR_CAP_KERNELS) {
  on_each_device(refuse_modules_and_kernels);
}

CASE(P8, messages_about_modules_reach_the_caller, PLUGIN, .entries = "module_load, module_kernel",
     .needs = WEIR_CAP_KERNELS) {
  SCOPED_MODULE module = test_module(), none = {0};
  weir_kernel kernel;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(target.device, prose, sizeof prose - 1, &none));
  expect_plugins_own_words(WEIR_INVALID_ARGUMENT);
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_kernel(module, "no_such_kernel", &kernel));
  expect_plugins_own_words(WEIR_NOT_FOUND);
}
