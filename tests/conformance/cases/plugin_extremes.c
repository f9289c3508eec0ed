/* A sweep takes one thing to its limit at a time. These take two at once, and the edges of the host's address space. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/fault_rigs.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/race.h"
#include "conformance/kit/rows.h"
#include "conformance/kit/sparse.h"

/* ---- Rows ---- */

CASE(P14, two_extents_are_large_at_once, PLUGIN, .entries = "copy_strided, fill_strided") {
  static const weir_extent shapes[] = {{4, 65538, 2}, {4, 2, 65538}, {4, 260, 260}, {65540, 2, 3}, {1028, 1025, 2}};
  NEED_ENTRY(copy_strided);
  SCOPED_STREAM stream = new_stream();
  for (const weir_extent *each = shapes; each < shapes + COUNT(shapes); each++) {
    size_t row = each->width + 4, rows = each->rows * each->slices;
    layout both = {*each, {4, {row + 4, (row + 4) * (each->rows + 1)}}, {8, {row, row * each->rows}}};
    size_t size = rows_reach(both.dst, *each) + 8;
    if (fitting_traffic(fitting_bytes(size, 2), 16) < size || fitting_repeats(rows, 4) < rows) continue;
    SCOPED_MIRROR dst = new_mirror(size), src = new_mirror(size);
    mirror_copy_rows(stream, &dst, &src, both);
    mirror_check(stream, &dst);
    if (!target.plugin.fill_strided) continue;
    mirror_fill_rows(stream, &dst, both, 4);
    mirror_check(stream, &dst);
  }
}

/* ---- Launches ---- */

static bool spread_groups(weir_grid *grid, unsigned bits) {
  for (int axis = 0; axis < 3; axis++) {
    unsigned most = 31 - (unsigned)__builtin_clz(target.info.max_groups[axis]), taken = axis ? 15 : 20;
    taken = taken < most ? taken : most;
    taken = taken < bits ? taken : bits;
    grid->groups[axis] = 1U << taken;
    bits -= taken;
  }
  return !bits;
}

/* A total that wraps is zero, and then not even the first group runs. */
CASE(P11, groups_in_all_may_pass_32_bits, PLUGIN, .checks = "P17", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = new_mirror(6 * sizeof(uint32_t));
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_WRITE);
  weir_grid grid = weir_grid_1d(1, 1);
  pace time = pace_of(MILLISECONDS(500));
  for (unsigned bits = 12; bits <= 32 && spread_groups(&grid, bits) && pace_allows(&time, 1ULL << bits); bits += 4) {
    OK(weir_launch(stream, kernel_of(module, "geometry"), &grid, &arg, 1));
    memcpy(out.model, grid.groups, sizeof grid.groups);
    memcpy(out.model + sizeof grid.groups, grid.group_size, sizeof grid.group_size);
    (void)snprintf(out.latest, sizeof out.latest, "the grid as a kernel of 2^%u groups in all saw it", bits);
    mirror_check(stream, &out);
  }
}

/* Values, scratch memory and items may all come out of one store on the device. */
CASE(P17, limits_of_a_launch_hold_together, PLUGIN, .checks = "P11", .entries = "launch", .needs = WEIR_CAP_KERNELS) {
  static const size_t sizes[] = {4096, 4088, 2048, 1016, 512, 128, 16};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  for (const size_t *size = sizes; size < sizes + COUNT(sizes); size++) {
    char name[32];
    weir_kernel_info limits = {.size = sizeof limits};
    (void)snprintf(name, sizeof name, "join_%zu", *size);
    weir_kernel kernel = optional_kernel(module, name);
    if (!kernel.id || !arguments_fit(1, *size)) continue;
    OK(weir_kernel_get_info(kernel, &limits));
    weir_grid grid = weir_grid_1d(*size, limits.max_group_size[0]);
    if (grid.groups[0] > target.info.max_groups[0]) continue;
    grid.shared_bytes = target.info.max_shared_bytes;
    SCOPED_MIRROR out = new_mirror(*size);
    randomize(out.model, *size);
    weir_arg args[] = {weir_arg_buffer(out.buffer, WEIR_WRITE), weir_arg_value(out.model, *size)};
    OK(weir_launch(stream, kernel, &grid, args, COUNT(args)));
    (void)snprintf(out.latest, sizeof out.latest, "a value of %zu bytes, with the largest group and scratch memory",
                   *size);
    mirror_check(stream, &out);
    break;
  }
}

/* ---- Host addresses ---- */

static void cross_the_line(weir_stream stream, mirror *device, uint8_t *line, size_t size) {
  uint8_t *start = line - size / 2;
  randomize(start, size);
  memcpy(device->model, start, size);
  OK(weir_upload(stream, device->buffer, 0, start, size));
  (void)snprintf(device->latest, sizeof device->latest, "an upload of %zu bytes from around %p", size, (void *)line);
  mirror_check(stream, device);
  memset(start, 0, size);
  OK(weir_download(stream, start, device->buffer, 0, size));
  FINISH(stream);
  expect_bytes(device->model, start, size, "host memory around a multiple of 2 GiB, after a download");
}

/* An engine may count only the low bits of an address. Nothing is mapped where such a count would lead. */
CASE(P3, host_memory_may_cross_a_multiple_of_4_gib, PLUGIN, .entries = "copy") {
  size_t most = fitting_traffic(fitting_bytes(4 * MIB, 2), 8), around = most + 64 * KIB;
  uint8_t *space = mmap(NULL, 12 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) case_skip("12 GiB of address space");
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror(most);
  uint8_t *line = space + 8 * GIB - (uintptr_t)space % (4 * GIB);
  for (int i = 0; i < 2; i++, line += 2 * GIB) {
    EXPECT_EQUAL(0, mprotect(line - around, 2 * around, PROT_READ | PROT_WRITE));
    for (size_t size = 6; size <= most; size = 4 * size + 2) cross_the_line(stream, &device, line, size);
  }
  munmap(space, 12 * GIB);
}

/* A driver that pins its source for writing fails on a constant table, or on a file that is mapped for reading. */
CASE(P3, source_may_be_read_only_and_end_at_its_mapping, PLUGIN, .checks = "P14", .entries = "copy, copy_strided") {
  size_t most = fitting_traffic(fitting_bytes(UNDER_SANITIZER ? 16 * MIB : 129 * MIB, 2), 2);
  size_t tail = most < MIB ? most : MIB;
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(most);
  uint8_t *pages = mmap(NULL, most + MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(pages != MAP_FAILED, "cannot map %zu bytes", most);
  uint8_t *end = pages + most;
  randomize(end - tail, tail);
  EXPECT(!mprotect(end, MIB, PROT_NONE) && !mprotect(pages, most, PROT_READ), "cannot protect the pages");
  ask_for_huge_pages(16 * MIB);
  for (size_t size = most; size > 2; size = size / 4 - 1) {
    size_t seen = size < tail ? size : tail, half = seen / 2;
    OK(weir_upload(stream, buffer, 0, end - size, size));
    expect_contents(stream, buffer, size - seen, end - seen, seen, "the end of an upload of read-only memory");
    OK(upload_rows(stream, buffer, end - 2 * half,
                   (layout){{half / 2, 2, 1}, {0, {half, 0}}, {0, {2 * half - half / 2, 0}}}));
    expect_contents(stream, buffer, half, end - half / 2, half / 2, "a row of a strided upload of read-only memory");
    if (size < 16) break;
  }
  munmap(pages, most + MIB);
}

/* A plugin may go to the file behind a mapping, which a private one need not agree with. */
CASE(P3, host_memory_may_be_a_mapped_file, PLUGIN, .entries = "copy") {
  char path[] = P_tmpdir "/weir-conform-XXXXXX";
  size_t size = fitting_traffic(fitting_bytes(17 * MIB, 2), 8);
  int file = mkostemp(path, O_CLOEXEC);
  if (file < 0) case_skip("a folder %s to write a file in", P_tmpdir);
  bool has_room = posix_fallocate(file, 0, (off_t)size) == 0;
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror(size);
  for (int shared = 0; shared < 2 && has_room; shared++) {
    uint8_t *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, file, 0);
    EXPECT(pages != MAP_FAILED, "cannot map %s", path);
    OK(weir_download(stream, pages, device.buffer, 0, size));
    FINISH(stream);
    bool arrived = !memcmp(device.model, pages, size);
    pages[size / 2] = ++device.model[size / 2];
    OK(weir_upload(stream, device.buffer, 0, pages, size));
    FINISH(stream);
    munmap(pages, size);
    if (shared || !arrived) unlink(path);
    EXPECT(arrived, "expected a download to reach a mapped file's pages, saw other bytes there");
    (void)snprintf(device.latest, sizeof device.latest, "an upload from a %s mapping of a file",
                   shared ? "shared" : "private");
    mirror_check(stream, &device);
  }
  unlink(path);
  close(file);
}

/* ---- Faults ---- */

enum { LONGEST_WAVE = 4100 };

static void expect_reported(weir_status added, weir_status marked, size_t number) {
  EXPECT(added != WEIR_OK || marked != WEIR_OK, "expected fault number %zu to be reported, saw WEIR_OK", number);
  EXPECT(added != WEIR_DEVICE_LOST && marked != WEIR_DEVICE_LOST,
         "expected fault number %zu to fail only its work, saw the device lost", number);
}

/* Nobody asks about a wave of faults until all of it is over. Returns how many there were. */
static size_t fail_a_wave(workshop *shop, lane queue, size_t count, size_t before) {
  weir_status added[LONGEST_WAVE];
  void *markers[LONGEST_WAVE] = {0};
  for (size_t i = 0; i < count; i++) {
    added[i] = workshop_spoil(shop, queue, HOOK_FAILS_WORK, CHORE_COPY, 32);
    weir_status status = queue.queue ? ENTRY(marker_record, queue.device, queue.queue, 0, &markers[i]) : WEIR_OK;
    if (!i || !is_no_room(status)) OK(status);
    if (status != WEIR_OK) count = i;
  }
  for (size_t i = count; i-- > 0;)
    expect_reported(added[i], markers[i] ? marker_await(queue.device, markers[i]) : WEIR_OK, before + i + 1);
  for (size_t i = 0; i < LONGEST_WAVE && markers[i]; i++) OK(ENTRY(marker_destroy, queue.device, markers[i]));
  (void)lane_outcome(queue);
  return count;
}

static void fail_again_and_again(workshop *shop, rig *peer, fault_source source) {
  (void)peer, (void)source;
  lane queue = new_lane(shop->on);
  pace time = pace_of(MILLISECONDS(200));
  for (size_t done = 0, wave = 1; done < 66000 && pace_allows(&time, wave);) {
    done += fail_a_wave(shop, queue, wave, done);
    wave = 4 * wave < LONGEST_WAVE ? 4 * wave : LONGEST_WAVE;
  }
  if (queue.queue) OK(ENTRY(queue_destroy, queue.device, queue.queue));
}

CASE(P16, thousands_of_faults_are_each_reported, PLUGIN, .entries = "copy, marker_query") {
  need_fault(HOOK_FAILS_WORK);
  need_queues(1);
  in_workshop(HOOK_FAILS_WORK, fail_again_and_again);
}

CASE(P16, failure_of_the_largest_work_is_reported, PLUGIN, .entries = "copy, fill, marker_query", .alone = true) {
  const void *table = NULL;
  weir_plugin_device *own = NULL;
  need_fault(HOOK_FAILS_WORK);
  OK(weir_device_get_extension(target.device, WEIR_FAULT_EXTENSION, 1, &table, &own));
  size_t most = fitting_traffic(fitting_bytes(UNDER_SANITIZER ? 80 * MIB : GIB + MIB, 4), 4);
  SCOPED_BUFFER dst = new_buffer(most), src = new_buffer(most);
  for (size_t size = most, i = 0; size >= 16 * MIB; size /= i++ % 2 ? 4 : 1) {
    /* The host itself may fill memory that it can reach. */
    if (i % 2 && device_has(WEIR_CAP_HOST_ACCESS)) continue;
    SCOPED_STREAM stream = new_stream();
    OK(((const weir_fault_extension *)table)->fail_next(own, WEIR_FAULT_OPERATION));
    OK(i % 2 ? weir_fill(stream, dst, 0, size, "a", 1) : weir_copy(stream, dst, 0, src, 0, size));
    weir_status status = weir_stream_sync(stream, WEIR_FOREVER);
    EXPECT(status == WEIR_FAILED, "expected WEIR_FAILED for a fault in a %s of %zu bytes, saw %s",
           i % 2 ? "fill" : "copy", size, weir_status_name(status));
  }
}
