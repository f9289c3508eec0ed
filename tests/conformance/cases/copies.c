/* Uploads, downloads and copies move exactly the bytes asked for. */
#include "conformance/kit/kit.h"

/* Around the widths and block sizes at which drivers change method. */
static const size_t odd_sizes[] = {1,  2,  3,   4,   5,   7,   8,    9,    15,   16,   17,   31,    33,    63,
                                   64, 65, 127, 255, 256, 257, 1023, 1025, 4095, 4096, 4097, 65535, 65536, 65537};
static const size_t odd_offsets[] = {0, 1, 2, 3, 4, 7, 8, 13, 16, 63, 64, 255, 256, 257, 4095, 4096, 4097};
enum { MARGIN = 256, SPAN = 333, ROOM = 4097 + SPAN + MARGIN };

CASE(M1, round_trip_keeps_every_byte_value, PLUGIN, .checks = "P2, P3", .entries = "alloc, copy") {
  SCOPED_STREAM stream = new_stream();
  uint8_t values[512];
  for (size_t i = 0; i < sizeof values; i++) values[i] = (uint8_t)(i < 256 ? i : ~i);
  SCOPED_BUFFER buffer = new_buffer(sizeof values);
  OK(weir_upload(stream, buffer, 0, values, sizeof values));
  expect_contents(stream, buffer, 0, values, sizeof values, "a round trip");
}

CASE(M1, uploads_odd_sizes, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (size_t i = 0; i < COUNT(odd_sizes); i++) {
    SCOPED_MIRROR dst = new_mirror(odd_sizes[i] + MARGIN);
    mirror_upload(stream, &dst, 0, odd_sizes[i]);
    mirror_check(stream, &dst);
  }
}

CASE(M1, uploads_to_offsets, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(ROOM);
  for (size_t i = 0; i < COUNT(odd_offsets); i++) {
    mirror_upload(stream, &dst, odd_offsets[i], SPAN);
    mirror_check(stream, &dst);
  }
}

CASE(M1, downloads_odd_sizes, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(128 * KIB);
  for (size_t i = 0; i < COUNT(odd_sizes); i++) {
    expect_contents(stream, src.buffer, 0, src.model, odd_sizes[i], "a download from offset 0");
  }
}

CASE(M1, downloads_from_offsets, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(ROOM);
  for (size_t i = 0; i < COUNT(odd_offsets); i++) {
    expect_contents(stream, src.buffer, odd_offsets[i], src.model + odd_offsets[i], SPAN, "a download from an offset");
  }
}

CASE(M1, copies_odd_sizes, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (size_t i = 0; i < COUNT(odd_sizes); i++) {
    SCOPED_MIRROR src = new_mirror(odd_sizes[i] + MARGIN), dst = new_mirror(odd_sizes[i] + MARGIN);
    mirror_copy(stream, &dst, 0, &src, 0, odd_sizes[i]);
    mirror_check(stream, &dst);
  }
}

CASE(M1, copies_between_offsets, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(ROOM), dst = new_mirror(ROOM);
  for (size_t to = 0; to < COUNT(odd_offsets); to++) {
    for (size_t from = 0; from < COUNT(odd_offsets); from++) {
      mirror_copy(stream, &dst, odd_offsets[to], &src, odd_offsets[from], SPAN);
      mirror_check(stream, &dst);
    }
  }
  mirror_check(stream, &src);
}

CASE(M1, copies_every_small_size_at_every_alignment, PLUGIN, .checks = "P3", .entries = "copy") {
  enum { ALIGNMENTS = 8, LONGEST = 40, CELL = 64 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(KIB), dst = new_mirror((size_t)ALIGNMENTS * ALIGNMENTS * CELL);
  for (size_t size = 1; size <= LONGEST; size++) {
    for (size_t cell = 0; cell < (size_t)ALIGNMENTS * ALIGNMENTS; cell++) {
      mirror_copy(stream, &dst, cell * CELL + cell / ALIGNMENTS, &src, 16 * size + cell % ALIGNMENTS, size);
    }
    mirror_check(stream, &dst);
  }
}

CASE(M1, reaches_the_last_byte_of_odd_buffers, PLUGIN, .checks = "P2, P3, P4", .entries = "alloc, copy, fill") {
  SCOPED_STREAM stream = new_stream();
  for (size_t i = 0; i < COUNT(odd_sizes); i++) {
    size_t last = odd_sizes[i] - 1;
    SCOPED_MIRROR first = new_mirror(last + 1), second = new_mirror(last + 1);
    mirror_upload(stream, &first, last, 1);
    mirror_copy(stream, &second, last, &first, last, 1);
    mirror_fill(stream, &first, last, 1, 1);
    mirror_check(stream, &first);
    mirror_check(stream, &second);
  }
}

CASE(M1, copies_adjacent_ranges_of_one_buffer, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR both = new_mirror(4 * KIB);
  mirror_copy(stream, &both, 1003, &both, 3, 1000);
  mirror_check(stream, &both);
  mirror_copy(stream, &both, 2001, &both, 3002, 1001);
  mirror_check(stream, &both);
}

CASE(M1, large_transfers_keep_their_heads_and_tails, PLUGIN, .checks = "P3", .entries = "copy") {
  /* Plugins split these into chunks, or stage them. */
  size_t unit = fitting_mebibyte(10, 20);
  const size_t sizes[] = {unit + 1, 4 * unit - 1, 9 * unit + 4099};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(10 * unit), dst = new_mirror(10 * unit);
  for (size_t i = 0; i < COUNT(sizes); i++) {
    size_t from = 1 + random_below(4 * KIB), to = 1 + random_below(4 * KIB);
    mirror_upload(stream, &src, from, sizes[i]);
    expect_contents(stream, src.buffer, from - 1, src.model + from - 1, sizes[i] + 2, src.latest);
    mirror_copy(stream, &dst, to, &src, from, sizes[i]);
    mirror_check(stream, &dst);
  }
}

CASE(M2, upload_leaves_its_source_alone, PLUGIN, .checks = "P3, P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(64 * KIB);
  SCOPED_BYTES *src = random_bytes(64 * KIB), *original = zeroed_bytes(64 * KIB);
  memcpy(original, src, 64 * KIB);
  OK(weir_upload(stream, buffer, 0, src, 64 * KIB));
  FINISH(stream);
  expect_bytes(original, src, 64 * KIB, "the source of an upload");
  memset(src, 0, 64 * KIB);
  expect_contents(stream, buffer, 0, original, 64 * KIB, "a buffer whose upload's source changed after the sync");
}

CASE(M2, same_host_memory_uploads_anew_each_time, PLUGIN, .checks = "P3", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  uint8_t data[777];
  SCOPED_BUFFER buffer = new_buffer(sizeof data);
  for (int round = 0; round < 8; round++) {
    randomize(data, sizeof data);
    OK(weir_upload(stream, buffer, 0, data, sizeof data));
    expect_contents(stream, buffer, 0, data, sizeof data, "a repeated upload from one address");
  }
}

CASE(M2, uploads_from_read_only_memory, PLUGIN, .checks = "P3", .entries = "copy") {
  static const uint8_t constant[3 * 4096] = {1, 2, 3, [5000] = 4, [3 * 4096 - 1] = 5};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(sizeof constant);
  OK(weir_upload(stream, dst.buffer, 0, constant, sizeof constant));
  expect_contents(stream, dst.buffer, 0, constant, sizeof constant, "an upload of constants");
}

CASE(M2, transfers_through_pinned_addresses, PLUGIN, .checks = "P3", .entries = "alloc, copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror(8 * KIB), pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, 8 * KIB);
  uint8_t *address = address_of(pinned.buffer);
  OK(weir_upload(stream, device.buffer, 5, address + 301, 1001));
  memcpy(device.model + 5, pinned.model + 301, 1001);
  OK(weir_download(stream, address + 4099, device.buffer, 0, 2003));
  memcpy(pinned.model + 4099, device.model, 2003);
  mirror_check(stream, &device);
  mirror_check_in_place(&pinned);
}

CASE(M1, transfers_with_every_kind_of_memory, PLUGIN, .checks = "P1, P3", .entries = "alloc, copy") {
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t i = 0, count = memory_kinds(kinds); i < count; i++) {
    SCOPED_MIRROR both = mirror_in(target.device, kinds[i], 70 * KIB);
    mirror_upload(stream, &both, 259, 65539);
    mirror_check(stream, &both);
    expect_contents(stream, both.buffer, 1027, both.model + 1027, 4099, both.latest);
  }
}

/* Copies a short and a long range between every two kinds of memory. */
static void copy_every_pair(weir_stream stream, weir_device to, weir_device from) {
  weir_memory kinds[3];
  size_t count = memory_kinds(kinds);
  for (size_t pair = 0; pair < count * count; pair++) {
    SCOPED_MIRROR dst = mirror_in(to, kinds[pair / count], 80 * KIB),
                  src = mirror_in(from, kinds[pair % count], 80 * KIB);
    mirror_copy(stream, &dst, 4099, &src, 517, 65539);
    mirror_copy(stream, &dst, 3, &src, 70001, 5);
    mirror_check(stream, &dst);
    mirror_check(stream, &src);
  }
}

CASE(M3, copies_between_every_kind_of_memory, PLUGIN, .checks = "P1, P3", .entries = "alloc, copy") {
  SCOPED_STREAM stream = new_stream();
  copy_every_pair(stream, target.device, target.device);
}

CASE(M3, copies_to_a_peer, PLUGIN, .checks = "P1, P3", .entries = "copy", .needs_peer = true) {
  SCOPED_STREAM stream = new_stream();
  copy_every_pair(stream, target.peer, target.device);
}

CASE(M3, copies_from_a_peer, PLUGIN, .checks = "P1, P3", .entries = "copy", .needs_peer = true) {
  SCOPED_STREAM stream = new_stream();
  copy_every_pair(stream, target.device, target.peer);
}

CASE(M3, stream_copies_within_another_device, PLUGIN, .checks = "P1, P3", .entries = "copy", .needs_peer = true) {
  SCOPED_STREAM stream = new_stream();
  copy_every_pair(stream, target.peer, target.peer);
}

CASE(M3, stream_uploads_to_and_fills_another_device, PLUGIN, .checks = "P3, P4", .entries = "copy, fill",
     .needs_peer = true) {
  SCOPED_STREAM stream = new_stream(), owner = stream_on(target.peer);
  SCOPED_MIRROR far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, 16 * KIB);
  mirror_upload(stream, &far, 3, 5001);
  mirror_fill(stream, &far, 4000, 8000, 4);
  mirror_check(stream, &far);
  mirror_check(owner, &far);
}

CASE(M3, large_peer_copy_returns_whole, PLUGIN, .checks = "P1, P3", .entries = "copy", .needs_peer = true) {
  size_t size = 9 * fitting_mebibyte(10, 12) + 4099;
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR near = new_mirror(size + MARGIN), far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, size + MARGIN);
  mirror_copy(stream, &far, 7, &near, 130, size);
  mirror_copy(stream, &near, 1, &far, 2, size);
  mirror_check(stream, &far);
  mirror_check(stream, &near);
}
