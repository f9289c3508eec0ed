/* P13: what is wrapped is used in place, and is still its owner's afterwards. */
#include <sys/mman.h>

#include "conformance/kit/race.h"

static block wrapped(rig *on, weir_memory kind, void *address, size_t size) {
  block self = {.place = {.device = &on->device, .address = address, .memory = kind}, .size = size};
  OK(ENTRY(wrap, &on->device, kind, address, size, &self.place.handle));
  return self;
}

static void unwrap(block self) {
  if (target.plugin.unwrap) OK(ENTRY(unwrap, self.place.device, self.place.memory, self.place.handle));
}

/* Each name sees what the other wrote, while both exist. */
static void use_both_names(sheet *owner, block wrapper, size_t start) {
  lane queue = owner->on->side;
  uint8_t seen[SHEET_SIZE] = {0};
  OK(lane_read(queue, seen, wrapper.place, wrapper.size));
  expect_bytes(owner->model + start, seen, wrapper.size, "memory just after it was wrapped");
  randomize(owner->model, SHEET_SIZE);
  OK(lane_write(queue, owner->block.place, owner->model, SHEET_SIZE));
  OK(lane_read(queue, seen, place_in(wrapper, 5), wrapper.size - 5));
  expect_bytes(owner->model + start + 5, seen, wrapper.size - 5, "wrapped memory after its owner wrote to it");
  randomize(owner->model + start + 3, wrapper.size - 3);
  OK(lane_write(queue, place_in(wrapper, 3), owner->model + start + 3, wrapper.size - 3));
  sheet_check(owner, 0, SHEET_SIZE, "the owner's memory after a write through a wrapper that still exists");
}

/* A driver pins whole pages, so neighbours share one. Either may be refused, and is then ordinary memory. */
static void unwrap_a_neighbour(rig *on) {
  enum { PART = 1500 };
  static _Alignas(4096) uint8_t pages[2 * 4096];
  if (!(on->info.capabilities & WEIR_CAP_PINNED_MEMORY) || !rig_wraps(on, WEIR_MEMORY_PINNED)) return;
  sheet device = new_sheet(on, WEIR_MEMORY_DEVICE);
  for (size_t gone = 0; gone < 2; gone++) {
    block pair[2];
    size_t count = 0;
    for (weir_status status = WEIR_OK; count < 2 && status == WEIR_OK; count += status == WEIR_OK) {
      weir_place *place = &pair[count].place;
      pair[count] = (block){{&on->device, .address = pages + 2000 + count * PART, .memory = WEIR_MEMORY_PINNED}, PART};
      status = ENTRY(wrap, &on->device, place->memory, place->address, PART, &place->handle);
      if (status != WEIR_UNSUPPORTED) OK(status);
    }
    if (count == 2) unwrap(pair[gone]);
    if (!count) continue;
    block left = pair[count == 2 && !gone];
    memset(pages, 0, sizeof pages);
    OK(lane_copy(on->side, left.place, device.block.place, PART));
    OK(lane_finish(on->side));
    expect_bytes(device.model, left.place.address, PART, "wrapped memory whose neighbour on its page was unwrapped");
    unwrap(left);
  }
  drop_sheet(&device);
}

CASE(P13, unwrap_spares_a_neighbour_on_the_same_page, PLUGIN, .entries = "wrap, unwrap",
     .needs = WEIR_CAP_WRAP_MEMORY) {
  on_target_device(unwrap_a_neighbour);
}

/* If the unwrap freed the memory, these get it. */
static void expect_still_the_owners(sheet *owner) {
  sheet later[8];
  for (size_t i = 0; i < COUNT(later); i++) later[i] = new_sheet(owner->on, owner->block.place.memory);
  sheet_check(owner, 0, SHEET_SIZE, "the owner's memory after an unwrap and new allocations");
  for (size_t i = 0; i < COUNT(later); i++) drop_sheet(&later[i]);
}

static void wrap_allocations(rig *on) {
  static const size_t ranges[][2] = {{0, SHEET_SIZE}, {0, 100}, {256, 1024}, {1001, 2003}, {SHEET_SIZE - 9, 9}};
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    if (!rig_wraps(on, kinds[k])) continue;
    sheet owner = new_sheet(on, kinds[k]);
    for (size_t i = 0; i < COUNT(ranges) && owner.block.place.address; i++) {
      block wrapper = wrapped(on, kinds[k], place_in(owner.block, ranges[i][0]).address, ranges[i][1]);
      use_both_names(&owner, wrapper, ranges[i][0]);
      /* An unwrap that writes a copy back would undo this. */
      randomize(owner.model, SHEET_SIZE);
      OK(lane_write(on->side, owner.block.place, owner.model, SHEET_SIZE));
      unwrap(wrapper);
      expect_still_the_owners(&owner);
    }
    drop_sheet(&owner);
  }
}

CASE(P13, any_range_of_an_allocation_is_wrapped_in_place, PLUGIN, .checks = "P1", .entries = "wrap, unwrap, copy",
     .needs = WEIR_CAP_WRAP_MEMORY) {
  on_each_device(wrap_allocations);
}

static void wrap_twice(rig *on) {
  sheet owner = new_sheet(on, WEIR_MEMORY_DEVICE);
  block shorter = wrapped(on, WEIR_MEMORY_DEVICE, owner.block.place.address, 100);
  block longer = wrapped(on, WEIR_MEMORY_DEVICE, owner.block.place.address, SHEET_SIZE);
  use_both_names(&owner, longer, 0);
  use_both_names(&owner, shorter, 0);
  unwrap(shorter);
  use_both_names(&owner, longer, 0);
  unwrap(longer);
  expect_still_the_owners(&owner);
  drop_sheet(&owner);
}

CASE(P13, one_address_can_have_two_wrappers, PLUGIN, .entries = "wrap, unwrap",
     .needs = WEIR_CAP_WRAP_MEMORY | WEIR_CAP_ADDRESSES) {
  on_target_device(wrap_twice);
}

static bool wraps_host_memory;

static void wrap_the_heap(rig *on) {
  wraps_host_memory = rig_wraps(on, WEIR_MEMORY_PINNED);
  if (!wraps_host_memory) return;
  SCOPED_BYTES *host = random_bytes(SHEET_SIZE);
  sheet device = new_sheet(on, WEIR_MEMORY_DEVICE), expected = device;
  block wrapper = wrapped(on, WEIR_MEMORY_PINNED, host, SHEET_SIZE);
  randomize(host, SHEET_SIZE);
  memcpy(expected.model, host, SHEET_SIZE);
  memcpy(expected.model + 2048, device.model + 2048, 2048);
  OK(lane_copy(on->side, device.block.place, wrapper.place, 2048));
  OK(lane_copy(on->side, place_in(wrapper, 2048), place_in(device.block, 2048), 2048));
  OK(lane_finish(on->side));
  sheet_check(&expected, 0, SHEET_SIZE, "a copy of what the host wrote to memory that was wrapped already");
  expect_bytes(expected.model, host, SHEET_SIZE, "host memory after a copy to its wrapper, before the unwrap");
  unwrap(wrapper);
  SCOPED_BYTES *later = random_bytes(SHEET_SIZE);
  expect_bytes(expected.model, host, SHEET_SIZE, "host memory after its unwrap and a new allocation");
  EXPECT(later != host, "expected wrapped memory to stay its owner's, saw the unwrap free it");
  drop_sheet(&device);
}

CASE(P13, host_memory_is_wrapped_in_place, PLUGIN, .entries = "wrap, unwrap, copy",
     .needs = WEIR_CAP_WRAP_MEMORY | WEIR_CAP_PINNED_MEMORY) {
  on_target_device(wrap_the_heap);
  if (!wraps_host_memory) case_skip("a plugin that wraps host memory");
}

/* ---- Queues. Without queue_wrap a queue is its own wrapper, and nothing can go wrong. ---- */

#define QUEUE_ENTRIES "queue_native, queue_wrap, queue_unwrap"

static void *native_of(lane queue) {
  void *native = NULL;
  OK(ENTRY(queue_native, queue.device, queue.queue, &native));
  return native;
}

static lane wrapper_of(lane owner) {
  lane self = {.device = owner.device};
  OK(ENTRY(queue_wrap, owner.device, native_of(owner), &self.queue));
  EXPECT(native_of(self) == native_of(owner), "expected a wrapper to give the native queue that it wraps, saw another");
  return self;
}

static void unwrap_lane(lane wrapper) { OK(ENTRY(queue_unwrap, wrapper.device, wrapper.queue)); }

static void share_one_queue(rig *on) {
  SCOPED_LANE owner = new_lane(on);
  EXPECT(native_of(owner) != native_of(on->side), "expected two queues to have two native handles, saw one");
  lane names[] = {owner, wrapper_of(owner)};
  for (size_t first = 0; first < 2; first++) {
    for (race r = race_begin(on); race_next(&r);) {
      race_produce(&r, names[first]);
      OK(lane_flush(names[first]));
      race_consume(&r, names[1 - first]);
      OK(lane_flush(names[1 - first]));
      race_confirm(&r);
      OK(lane_finish(names[first]));
      race_check_result(&r, "a copy that followed work on the same native queue, by its other name");
    }
  }
  unwrap_lane(names[1]);
}

CASE(P13, wrapper_and_owner_are_one_queue, PLUGIN, .entries = QUEUE_ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(queue_wrap);
  on_each_device(share_one_queue);
}

static void unwrap_while_busy(rig *on) {
  SCOPED_LANE owner = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    lane wrapper = wrapper_of(owner);
    race_produce(&r, wrapper);
    void *marker = new_marker(wrapper, 0);
    race_confirm(&r);
    unwrap_lane(wrapper);
    /* This would take the owner's place if the unwrap had destroyed it. */
    SCOPED_LANE successor = new_lane(on);
    EXPECT(native_of(successor) != native_of(owner), "expected a wrapped queue to outlive its wrapper, saw it reused");
    race_consume(&r, owner);
    drop_marker(on, marker);
    OK(lane_finish(owner));
    race_check_result(&r, "the owner's work after an unwrap with work pending");
  }
}

CASE(P13, unwrap_leaves_the_queue_and_its_pending_work, PLUGIN, .checks = "P6", .entries = QUEUE_ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(queue_wrap);
  on_target_device(unwrap_while_busy);
}

static void wrap_the_default(rig *on) {
  for (int round = 0; round < 2; round++) {
    lane first = {.device = &on->device}, second = first;
    entry_begin();
    weir_status status = target.plugin.queue_wrap(&on->device, NULL, &first.queue);
    if (status == WEIR_UNSUPPORTED || status == WEIR_INVALID_ARGUMENT) {
      EXPECT(*weir_last_error(), "expected a driver with no default queue to say so, saw no message");
      return;
    }
    OK(status);
    OK(ENTRY(queue_wrap, &on->device, NULL, &second.queue));
    for (race r = race_begin(on); race_next(&r);) {
      race_produce(&r, first);
      OK(lane_flush(first));
      race_consume(&r, second);
      race_confirm(&r);
      OK(lane_finish(second));
      race_check_result(&r, "a copy that followed another wrapper's work on the default queue");
    }
    unwrap_lane(first);
    unwrap_lane(second);
  }
}

CASE(P13, default_queue_is_one_queue_or_is_refused, PLUGIN, .checks = "P8", .entries = "queue_wrap, queue_unwrap",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(queue_wrap);
  on_target_device(wrap_the_default);
}

/* ---- The pages themselves ---- */

/* What Linux says of the mapping at that address: its protection, and whether it is locked or left out of a fork. */
static void describe_mapping(const void *address, char out_flags[MESSAGE_ROOM]) {
  char line[MESSAGE_ROOM];
  bool is_it = false;
  FILE *maps = fopen("/proc/self/smaps", "re");
  out_flags[0] = '\0';
  while (maps && fgets(line, sizeof line, maps)) {
    char *rest = NULL;
    uintptr_t start = strtoull(line, &rest, 16);
    if (*rest == '-') is_it = start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
    if (!is_it || strncmp(line, "VmFlags:", 8) != 0) continue;
    static const char *const flags[] = {" rd", " wr", " lo", " dc", " wf"};
    for (size_t i = 0, length = 0; i < COUNT(flags); i++) {
      if (strstr(line, flags[i])) length += (size_t)snprintf(out_flags + length, MESSAGE_ROOM - length, "%s", flags[i]);
    }
  }
  if (maps) (void)fclose(maps);
}

static void expect_mapping(const void *address, const char *before, const char *after_what) {
  char now[MESSAGE_ROOM];
  describe_mapping(address, now);
  EXPECT(!strcmp(before, now), "expected the program's pages to have the VmFlags%s again after %s, saw%s", before,
         after_what, now);
}

/* A driver may keep pages pinned in a cache until its device closes. */
CASE(P13, pages_of_the_program_are_left_as_they_were, PLUGIN, .checks = "P9", .entries = "wrap, unwrap, copy") {
  char before[MESSAGE_ROOM];
  size_t size = fitting_traffic(fitting_bytes(4 * MIB, 2), 4);
  uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(pages != MAP_FAILED, "cannot map %zu bytes", size);
  describe_mapping(pages + size / 2, before);
  for (int wraps = 0; wraps < 2; wraps++) {
    weir_stream stream = new_stream();
    weir_buffer device = new_buffer(size), wrapper = {0};
    if (wraps) OK(weir_buffer_wrap(target.device, WEIR_MEMORY_PINNED, pages, size, NULL, NULL, &wrapper));
    OK(wraps ? weir_copy(stream, device, 0, wrapper, 0, size) : weir_upload(stream, device, 0, pages, size));
    OK(wraps ? weir_copy(stream, wrapper, 0, device, 0, size) : weir_download(stream, pages, device, 0, size));
    OK(weir_shutdown(WEIR_FOREVER));
    expect_mapping(pages + size / 2, before, wraps ? "an unwrap and a close" : "copies and a close");
    reselect_device();
  }
  munmap(pages, size);
}
