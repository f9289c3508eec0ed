/* P1, P17: the description is true and steady. The core keeps the first and repairs it, so these ask the plugin. */
#include "conformance/kit/race.h"
#include "conformance/kit/tour.h"

#define KNOWN_CAPABILITIES ((uint64_t)WEIR_CAP_SUBALLOCATION * 2 - 1)
#define ENDS_WITHIN(field) (memchr(field, 0, sizeof(field)) != NULL)

/* Bounds the time on a machine with many devices, each of which takes long to open. */
enum { MOST_DEVICES = 16 };

static weir_device_info described(weir_plugin_device *device) {
  weir_device_info info;
  OK(rig_describe(device, &info));
  return info;
}

static weir_device_info described_closed(uint32_t index) {
  return described(&(weir_plugin_device){.size = sizeof(weir_plugin_device), .index = index});
}

CASE(P1, every_device_is_described_before_it_is_opened, PLUGIN, .entries = "device_count, device_describe") {
  for (uint32_t i = 0, count = direct_begin(); i < count; i++) {
    weir_device_info info = described_closed(i);
    EXPECT(info.name[0], "expected device %u to have a name, saw none", i);
    EXPECT(ENDS_WITHIN(info.name) && ENDS_WITHIN(info.driver_version) && ENDS_WITHIN(info.module_format),
           "expected each text of device %u to end within its field, saw one with no NUL", i);
    EXPECT(info.kind <= WEIR_DEVICE_ACCELERATOR, "expected a WEIR_DEVICE_* kind, saw %u", info.kind);
    EXPECT(!(info.capabilities & ~KNOWN_CAPABILITIES) || target.plugin.abi_minor > WEIR_ABI_MINOR,
           "expected only WEIR_CAP_* capabilities, saw %#jx", (uintmax_t)info.capabilities);
    EXPECT(!info.memory_total || info.memory_free <= info.memory_total,
           "expected at most the %ju bytes of device %u to be free, saw %ju", (uintmax_t)info.memory_total, i,
           (uintmax_t)info.memory_free);
  }
  direct_end();
}

CASE(P1, declared_capabilities_have_their_entries, PLUGIN, .entries = "device_describe") {
  direct_begin();
  weir_device_info info = described_closed(target.info.index);
  const struct {
    bool declared, present;
    const char *what;
  } claims[] = {
      {info.module_format[0] || info.capabilities & WEIR_CAP_KERNELS, target.plugin.launch, "kernels"},
      {info.capabilities & WEIR_CAP_WRAP_MEMORY, target.plugin.wrap, "WEIR_CAP_WRAP_MEMORY"},
      {info.capabilities & WEIR_CAP_NATIVE_QUEUES, target.plugin.queue_create, "WEIR_CAP_NATIVE_QUEUES"},
  };
  for (size_t i = 0; i < COUNT(claims); i++) {
    EXPECT(!claims[i].declared || claims[i].present, "expected entries for %s, which the device declares, saw none",
           claims[i].what);
  }
  direct_end();
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SAME_TEXT(field)                                                                                             \
  EXPECT(!strncmp(first->field, later.field, sizeof later.field), "expected %s to stay \"%.99s\" %s, saw \"%.99s\"", \
         #field, first->field, when, later.field)
#define SAME_NUMBER(field)                                                                                          \
  EXPECT(first->field == later.field, "expected %s to stay %ju %s, saw %ju", #field, (uintmax_t)first->field, when, \
         (uintmax_t)later.field)
/* NOLINTEND(bugprone-macro-parentheses) */

static void expect_same(const weir_device_info *first, weir_device_info later, const char *when) {
  SAME_TEXT(name);
  SAME_TEXT(driver_version);
  SAME_TEXT(module_format);
  SAME_NUMBER(kind);
  SAME_NUMBER(capabilities);
  SAME_NUMBER(memory_total);
  SAME_NUMBER(max_group_items);
  SAME_NUMBER(max_shared_bytes);
  for (int axis = 0; axis < 3; axis++) {
    SAME_NUMBER(max_groups[axis]);
    SAME_NUMBER(max_group_size[axis]);
  }
  EXPECT(!memcmp(first->uuid, later.uuid, sizeof later.uuid), "expected the uuid to stay %s, saw another", when);
  EXPECT(!later.memory_total || later.memory_free <= later.memory_total, "expected at most %ju bytes free %s, saw %ju",
         (uintmax_t)later.memory_total, when, (uintmax_t)later.memory_free);
}

static void expect_same_properties(const weir_device_info *first, weir_device_info later, const char *when) {
  SAME_NUMBER(max_allocation_bytes);
  SAME_NUMBER(max_allocations);
  SAME_NUMBER(max_queues);
  SAME_NUMBER(max_value_bytes);
  SAME_NUMBER(range_alignment);
  SAME_NUMBER(number_formats);
  SAME_NUMBER(compute_units);
  SAME_NUMBER(subgroup_size);
  SAME_TEXT(architecture);
  SAME_TEXT(pci_address);
  EXPECT(first->numa_node == later.numa_node, "expected numa_node to stay %d %s, saw %d", first->numa_node, when,
         later.numa_node);
  EXPECT(!memcmp(first->peers, later.peers, sizeof later.peers), "expected the peers to stay %s, saw others", when);
}

static void expect_steady(void (*compare)(const weir_device_info *first, weir_device_info later, const char *when)) {
  direct_begin();
  weir_device_info first = described_closed(target.info.index);
  for (int i = 0; i < 20; i++) compare(&first, described_closed(target.info.index), "when asked again");
  rig on;
  block memory;
  OK(rig_open(&on, target.info.index));
  compare(&first, described(&on.device), "once the device is open");
  OK(block_alloc(&on, WEIR_MEMORY_DEVICE, MIB, &memory));
  compare(&first, described(&on.device), "after an allocation");
  OK(block_free(memory));
  OK(rig_close(&on));
  compare(&first, described_closed(target.info.index), "after a close");
  direct_end();
}

CASE(P1, description_is_steady, PLUGIN, .entries = "device_describe, device_open, device_close") {
  expect_steady(expect_same);
}

CASE(P17, limits_and_properties_are_steady, PLUGIN, .entries = "device_describe, device_open, device_close") {
  expect_steady(expect_same_properties);
}

static void expect_well_formed(const weir_device_info *info, uint32_t index) {
  EXPECT(ENDS_WITHIN(info->architecture) && ENDS_WITHIN(info->pci_address),
         "expected the architecture and PCI address of device %u to end within their fields, saw no NUL", index);
  EXPECT(!(info->range_alignment & (info->range_alignment - 1)),
         "expected the range_alignment of device %u to be a power of two, saw %u", index, info->range_alignment);
  EXPECT(info->number_formats < WEIR_FORMAT_FLOAT64 * 2 || target.plugin.abi_minor > WEIR_ABI_MINOR,
         "expected only WEIR_FORMAT_* formats, saw %#jx", (uintmax_t)info->number_formats);
  EXPECT(info->numa_node >= -1, "expected a NUMA node or -1 for device %u, saw %d", index, info->numa_node);
}

CASE(P17, limits_and_properties_are_well_formed, PLUGIN, .entries = "device_describe") {
  for (uint32_t i = 0, count = direct_begin(); i < count; i++) {
    weir_device_info info = described_closed(i);
    expect_well_formed(&info, i);
    EXPECT(i != target.info.index || !info.pci_address[0] || target.info.pci_address[0],
           "expected a PCI address such as \"0000:3b:00.0\" for device %u, saw \"%s\"", i, info.pci_address);
  }
  direct_end();
}

/* In both directions, by the first. */
static void expect_direct_copies(rig *near, rig *far) {
  sheet ends[2] = {new_sheet(near, WEIR_MEMORY_DEVICE), new_sheet(far, WEIR_MEMORY_DEVICE)};
  char what[64];
  (void)snprintf(what, sizeof what, "a copy by device %u with its peer %u", near->device.index, far->device.index);
  for (size_t to = 0; to < 2; to++) {
    sheet_copy(near->side, &ends[to], &ends[!to], to * (SHEET_SIZE / 2), SHEET_SIZE / 2);
    OK(lane_finish(near->side));
    sheet_check(&ends[to], 0, SHEET_SIZE, what);
  }
  drop_sheet(&ends[0]);
  drop_sheet(&ends[1]);
}

CASE(P17, each_pair_of_declared_peers_copies_directly, PLUGIN, .entries = "device_describe, copy", .needs_peer = true) {
  static rig rigs[MOST_DEVICES];
  uint32_t count = direct_begin();
  if (count > MOST_DEVICES) count = MOST_DEVICES;
  for (uint32_t i = 0; i < count; i++) OK(rig_open(&rigs[i], i));
  for (rig *near = rigs; near < rigs + count; near++) {
    for (rig *far = rigs; far < rigs + count; far++) {
      if (near != far && rigs_are_peers(near, far)) expect_direct_copies(near, far);
    }
  }
  for (uint32_t i = 0; i < count; i++) OK(rig_close(&rigs[i]));
  direct_end();
}

static void expect_count(uint32_t expected, const char *when) {
  for (int i = 0; i < 20; i++) {
    uint32_t count = 0;
    OK(ENTRY(device_count, &count));
    EXPECT(count == expected, "expected the count of devices to stay %u %s, saw %u", expected, when, count);
  }
}

CASE(P1, counting_again_changes_nothing, PLUGIN, .checks = "P2", .entries = "device_count") {
  uint32_t count = direct_begin();
  expect_count(count, "when asked again");
  rig on;
  OK(rig_open(&on, target.info.index));
  sheet kept = new_sheet(&on, WEIR_MEMORY_DEVICE);
  expect_count(count, "while a device is open");
  sheet later = new_sheet(&on, WEIR_MEMORY_DEVICE);
  sheet_check(&kept, 0, SHEET_SIZE, "memory that was allocated before the devices were counted again");
  drop_sheet(&later);
  drop_sheet(&kept);
  OK(rig_close(&on));
  expect_count(count, "after a close");
  direct_end();
}

CASE(P1, no_two_devices_have_one_uuid, PLUGIN, .checks = "P17", .entries = "device_describe", .needs_peer = true) {
  static const uint8_t unknown[16];
  uint32_t count = direct_begin();
  for (uint32_t i = 1; i < count && i < MOST_DEVICES; i++) {
    weir_device_info later = described_closed(i);
    for (uint32_t j = 0; j < i && memcmp(later.uuid, unknown, 16) != 0; j++) {
      weir_device_info earlier = described_closed(j);
      EXPECT(memcmp(later.uuid, earlier.uuid, 16) != 0, "expected two UUIDs for devices %u and %u, saw one", j, i);
    }
  }
  direct_end();
}

CASE(P1, every_counted_device_works, PLUGIN, .entries = "device_count, device_open, alloc, copy, fill, queue_create") {
  uint32_t count = direct_begin();
  /* From the last, and each alone, so that none can lean on what the first set up. */
  for (uint32_t i = count; i-- > 0 && count - i <= MOST_DEVICES;) {
    weir_device device;
    OK(select_sibling(i, &device));
    OK(tour_device(device, random_bits()));
    OK(weir_shutdown(WEIR_FOREVER));
  }
  direct_end();
}

CASE(P1, all_devices_keep_their_memory_apart, PLUGIN, .checks = "P2", .entries = "device_open, alloc, copy",
     .needs_peer = true) {
  static rig rigs[MOST_DEVICES];
  static sheet sheets[MOST_DEVICES][3];
  uint32_t count = direct_begin();
  if (count > MOST_DEVICES) count = MOST_DEVICES;
  for (uint32_t i = 0; i < count; i++) {
    weir_memory kinds[3];
    OK(rig_open(&rigs[i], i));
    size_t kind_count = rig_memory_kinds(&rigs[i], kinds);
    for (size_t k = 0; k < 3; k++) sheets[i][k] = new_sheet(&rigs[i], kinds[k % kind_count]);
  }
  for (uint32_t i = 0; i < count; i++) {
    for (size_t k = 0; k < 3; k++) {
      sheet_check(&sheets[i][k], 0, SHEET_SIZE, "memory after other devices were opened, written and closed");
      drop_sheet(&sheets[i][k]);
    }
    OK(rig_close(&rigs[i]));
  }
  direct_end();
}

CASE(P1, memory_total_is_in_bytes, PLUGIN, .entries = "device_describe, alloc") {
  if (!target.info.memory_total) case_skip("a device that knows its memory_total");
  /* Wide of the mark, as some drivers lend host memory to a device. A wrong unit is off by a thousand. */
  uint64_t total = target.info.memory_total;
  EXPECT(total < UINT64_C(1) << 50, "expected a memory_total that a device can have, saw %ju", (uintmax_t)total);
  SCOPED_BUFFER buffer = {0};
  weir_status status = weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, 256 * total, &buffer);
  EXPECT(status == WEIR_OUT_OF_MEMORY, "expected no room for 256 times the memory_total of %ju bytes, saw %s",
         (uintmax_t)total, weir_status_name(status));
}

static void expect_addresses(rig *on) {
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    bool on_host = kinds[k] != WEIR_MEMORY_DEVICE || on->info.capabilities & WEIR_CAP_HOST_ACCESS;
    if (!on_host && !(on->info.capabilities & WEIR_CAP_ADDRESSES)) continue;
    sheet memory = new_sheet(on, kinds[k]);
    EXPECT(memory.block.place.address, "expected an address for %s memory on device %u, saw NULL",
           memory_name(kinds[k]), on->device.index);
    if (on_host) expect_bytes(memory.model, memory.block.place.address, SHEET_SIZE, "an upload, read at its address");
    drop_sheet(&memory);
  }
}

CASE(P1, declared_addresses_are_given, PLUGIN, .checks = "P2", .entries = "device_describe, alloc") {
  on_each_device(expect_addresses);
}

/* What push gives back is the only view of the current device. */
static uint64_t current_token(rig *probe) {
  uint64_t previous = 0;
  OK(ENTRY(device_push, &probe->device, &previous));
  OK(ENTRY(device_pop, &probe->device, previous));
  return previous;
}

static void expect_current_device_kept(rig *current, rig *used) {
  uint64_t outer = 0, inner = 0;
  OK(ENTRY(device_push, &current->device, &outer));
  uint64_t token = current_token(current);
  OK(ENTRY(device_push, &current->device, &inner));
  bool names_the_device = current_token(current) == token;
  OK(ENTRY(device_pop, &current->device, inner));
#define KEPT(entries)                                                                                                  \
  EXPECT(!names_the_device || current_token(current) == token,                                                         \
         "expected device %u to stay current through %s on device %u, saw push report another", current->device.index, \
         entries, used->device.index)
  current_token(used);
  KEPT("device_push and device_pop");
  described(&used->device);
  KEPT("device_describe");
  lane queue = new_lane(used);
  KEPT("queue_create");
  sheet memory = new_sheet(used, WEIR_MEMORY_DEVICE);
  KEPT("alloc, copy and the marker entries");
  if (target.plugin.fill) (void)ENTRY(fill, queue.device, queue.queue, &memory.block.place, 64, &token, 4);
  KEPT("fill");
  drop_lane(&queue);
  KEPT("queue_destroy");
  drop_sheet(&memory);
  KEPT("free");
  OK(ENTRY(device_pop, &current->device, outer));
}

CASE(H1, entries_leave_the_current_device_alone, PLUGIN, .checks = "P1",
     .entries = "device_push, device_pop, alloc, free, copy, fill, queue_create, queue_destroy", .needs_peer = true) {
  NEED_ENTRY(device_push);
  need_any_thread();
  on_both_devices(expect_current_device_kept);
}
