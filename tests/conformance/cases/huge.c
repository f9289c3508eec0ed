/* Sizes and offsets that do not fit in 32 bits. Only a few probes are read or compared. */
#include <sys/mman.h>

#include "conformance/kit/rows.h"
#include "conformance/kit/sparse.h"

enum { PROBE = 4096, BEYOND = 16 * PROBE };

#define HIGH (4 * GIB)
#define SIZE (HIGH + BEYOND)

static const size_t probes[] = {0,        BEYOND,       SIZE / 4,         SIZE / 2 - PROBE,
                                SIZE / 2, SIZE / 4 * 3, HIGH - PROBE / 2, SIZE - PROBE};

/* Some drivers give one allocation no more than a part of their memory, so there must be room to spare. */
static void need_room(weir_device device, size_t buffers) {
  weir_device_info info = device_info(device);
  uint64_t room = info.memory_free ? info.memory_free : info.memory_total;
  if (room && room / (buffers + 1) < HIGH) case_skip("%zu GiB of device memory", (buffers + 1) * 4);
}

static weir_buffer huge_buffer(weir_device device, size_t size) {
  weir_buffer buffer;
  weir_status status = weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &buffer);
  if (status == WEIR_OUT_OF_MEMORY) case_skip("an allocation of more than 4 GiB");
  OK(status);
  return buffer;
}

static void use_high_offsets(weir_device low_device, weir_device high_device) {
  need_room(high_device, 1);
  SCOPED_BUFFER huge = huge_buffer(high_device, SIZE);
  SCOPED_STREAM stream = stream_on(high_device);
  SCOPED_MIRROR small = mirror_in(low_device, WEIR_MEMORY_DEVICE, BEYOND);
  /* An offset cut to 32 bits lands in `low`. */
  SCOPED_BYTES *low = random_bytes(BEYOND), *past = random_bytes(BEYOND);
  OK(weir_upload(stream, huge, 0, low, BEYOND));
  OK(weir_upload(stream, huge, HIGH, past, BEYOND));
  expect_contents(stream, huge, 0, low, BEYOND, "the start of a buffer after an upload past 4 GiB");

  OK(weir_fill(stream, huge, HIGH + 8, PROBE, "sluice!", 8));
  for (size_t i = 0; i < PROBE; i += 8) memcpy(past + 8 + i, "sluice!", 8);
  OK(weir_copy(stream, huge, HIGH + 20001, huge, 7, PROBE));
  memcpy(past + 20001, low + 7, PROBE);
  OK(weir_copy(stream, huge, 30003, huge, HIGH + 40005, PROBE));
  memcpy(low + 30003, past + 40005, PROBE);
  OK(weir_copy(stream, huge, HIGH + 50001, small.buffer, 9, PROBE));
  memcpy(past + 50001, small.model + 9, PROBE);
  OK(weir_copy(stream, small.buffer, 3, huge, HIGH + 10003, PROBE));
  memcpy(small.model + 3, past + 10003, PROBE);
  expect_contents(stream, huge, HIGH, past, BEYOND, "the bytes past 4 GiB after a fill and copies there");
  expect_contents(stream, huge, 0, low, BEYOND, "the start of a buffer after a fill and copies past 4 GiB");
  expect_contents(stream, small.buffer, 0, small.model, BEYOND, "another buffer after a copy from past 4 GiB");

  for (size_t boundary = HIGH / 2; boundary <= HIGH; boundary *= 2) {
    OK(weir_upload(stream, huge, boundary - 1001, low, PROBE));
    expect_contents(stream, huge, boundary - 1001, low, PROBE, "an upload across 2 or 4 GiB");
    expect_contents(stream, huge, boundary, low + 1001, PROBE - 1001, "the far part of an upload across 2 or 4 GiB");
  }
}

CASE(M1, offsets_past_4_gib, PLUGIN, .checks = "P2, P3, P4", .entries = "alloc, copy, fill", .alone = true) {
  use_high_offsets(target.device, target.device);
}

CASE(M3, peer_offsets_past_4_gib, PLUGIN, .checks = "P2, P3, P4", .entries = "alloc, copy, fill", .needs_peer = true,
     .alone = true) {
  use_high_offsets(target.device, target.peer);
}

CASE(P11, kernel_takes_a_range_past_4_gib, PLUGIN, .entries = "launch", .needs = WEIR_CAP_KERNELS, .alone = true) {
  need_room(target.device, 1);
  SCOPED_BUFFER huge = huge_buffer(target.device, SIZE);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  uint32_t words[64], count = COUNT(words), base = (uint32_t)random_bits();
  weir_grid grid = weir_grid_1d(count, 1);
  weir_arg args[] = {weir_arg_range(huge, HIGH + PROBE, sizeof words, WEIR_WRITE), weir_arg_value(&count, sizeof count),
                     weir_arg_value(&base, sizeof base)};
  OK(weir_launch(stream, kernel_of(module, "iota"), &grid, args, COUNT(args)));
  for (uint32_t i = 0; i < count; i++) words[i] = base + i;
  expect_contents(stream, huge, HIGH + PROBE, words, sizeof words, "what a kernel wrote past 4 GiB");
}

/* Past the greatest pitch that drivers take, and then past what a number of 32 bits holds. */
CASE(M11, pitches_past_2_and_4_gib, PLUGIN, .checks = "P14", .entries = "copy_strided, fill_strided", .alone = true) {
  enum { WIDTH = 48 };
  static const size_t pitches[] = {HIGH / 2 - 1, HIGH / 2 + 256, HIGH + 256};
  need_room(target.device, 1);
  SCOPED_BUFFER huge = huge_buffer(target.device, SIZE);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR small = new_mirror(KIB);
  for (size_t i = 0; i < 2 * COUNT(pitches); i++) {
    size_t far = pitches[i / 2];
    weir_extent extent = {WIDTH, 2, 1 + i % 2};
    rows_end spread = {16, {i % 2 ? 64 : far, far}}, packed = {3, {WIDTH + 1, 256}};
    const layout out = {extent, spread, packed}, back = {extent, packed, spread};
    size_t last = rows_reach(spread, extent) - WIDTH, last_packed = rows_reach(packed, extent) - WIDTH;
    uint8_t pattern[LONGEST_PATTERN], filled[WIDTH], seen[KIB] = {0};
    mirror_upload(stream, &small, 0, KIB);
    OK(copy_rows(stream, huge, small.buffer, out));
    expect_contents(stream, huge, last, small.model + last_packed, WIDTH, layout_text("the last row of a copy", out));
    OK(download_rows(stream, seen, huge, back));
    FINISH(stream);
    expect_bytes(small.model + last_packed, seen + last_packed, WIDTH, layout_text("the last row of a download", back));
    OK(upload_rows(stream, huge, small.noise, out));
    expect_contents(stream, huge, last, small.noise + last_packed, WIDTH,
                    layout_text("the last row of an upload", out));
    random_pattern(pattern);
    for (size_t at = 0; at < WIDTH; at++) filled[at] = pattern[at % 4];
    OK(fill_rows(stream, huge, out, pattern, 4));
    expect_contents(stream, huge, last, filled, WIDTH, layout_text("the last row of a fill", out));
  }
}

/* Takes no memory until it is written. */
static uint8_t *huge_host_range(void) {
  uint8_t *range = mmap(NULL, SIZE + PROBE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(range != MAP_FAILED, "the host cannot map %zu bytes", SIZE);
  ask_for_huge_pages(HIGH);
  return range;
}

static void expect_marks(weir_stream stream, weir_buffer buffer, const uint8_t *marks, const char *what) {
  for (size_t i = 0; i < COUNT(probes); i++) expect_contents(stream, buffer, probes[i], marks + i * PROBE, PROBE, what);
}

static void fill_whole(weir_stream stream, weir_buffer dst) {
  /* One byte wide, so that the count of elements is past 32 bits too. */
  uint8_t pattern = (uint8_t)(1 + random_below(255)), marks[COUNT(probes) * PROBE];
  memset(marks, pattern, sizeof marks);
  OK(weir_fill(stream, dst, 0, SIZE, &pattern, 1));
  expect_marks(stream, dst, marks, "a probe in a fill of more than 4 GiB");
}

static void upload_whole(weir_stream stream, weir_buffer dst) {
  SCOPED_BYTES *marks = random_bytes(COUNT(probes) * PROBE);
  uint8_t *host = huge_host_range();
  for (size_t i = 0; i < COUNT(probes); i++) memcpy(host + probes[i], marks + i * PROBE, PROBE);
  OK(weir_upload(stream, dst, 0, host, SIZE));
  expect_marks(stream, dst, marks, "a probe in an upload of more than 4 GiB");
  munmap(host, SIZE + PROBE);
}

static void download_whole(weir_stream stream, weir_buffer src, const uint8_t *marks) {
  static span_list folded;
  uint8_t *host = huge_host_range();
  for (size_t i = 0; i < COUNT(probes); i++) memset(host + probes[i], 1, PROBE);
  fold_untouched((span){host, SIZE}, &folded);
  OK(weir_download(stream, host, src, 0, SIZE));
  FINISH(stream);
  for (size_t i = 0; i < COUNT(probes); i++) {
    expect_bytes(marks + i * PROBE, host + probes[i], PROBE, "a probe in a download of more than 4 GiB");
  }
  expect_all_bytes(0, host + SIZE, PROBE, "the bytes after a download of more than 4 GiB");
  munmap(host, SIZE + PROBE);
}

/* For drivers that allocate on first use. */
static void allocate_now(weir_stream stream, weir_buffer buffer) {
  OK(weir_upload(stream, buffer, 0, "x", 1));
  FINISH(stream);
}

CASE(M1, sizes_past_4_gib, PLUGIN, .checks = "P2, P3, P4", .entries = "alloc, copy, fill", .alone = true) {
  static span_list before, folded;
  if (UNDER_TSAN) case_skip("a build without ThreadSanitizer, which cannot shadow 4 GiB");
  need_room(target.device, 2);
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER src = huge_buffer(target.device, SIZE);
  allocate_now(stream, src);
  list_mappings(&before);
  SCOPED_BUFFER dst = huge_buffer(target.device, SIZE + PROBE);
  allocate_now(stream, dst);
  span on_host = new_mapping(&before, SIZE);
  if (!on_host.size && target.info.kind != WEIR_DEVICE_GPU && host_memory_available() < 6 * GIB) {
    case_skip("6 GiB of host memory");
  }
  ask_for_huge_pages(HIGH);
  SCOPED_BYTES *marks = random_bytes(COUNT(probes) * PROBE), *guard = random_bytes(PROBE);
  for (size_t i = 0; i < COUNT(probes); i++) {
    OK(weir_upload(stream, src, probes[i], marks + i * PROBE, PROBE));
    OK(weir_upload(stream, dst, probes[i], guard, PROBE));
  }
  OK(weir_upload(stream, dst, SIZE, guard, PROBE));
  FINISH(stream);

  /* Where the device's memory is the host's, only the probes keep pages of their own. */
  fold_untouched(on_host, &folded);
  fill_whole(stream, dst);
  OK(weir_copy(stream, dst, 0, src, 0, SIZE));
  expect_marks(stream, dst, marks, "a probe in a copy of more than 4 GiB");
  upload_whole(stream, dst);
  expect_contents(stream, dst, SIZE, guard, PROBE, "the bytes after writes of more than 4 GiB");
  unfold(&folded);
  download_whole(stream, src, marks);
}
