/* The strided transfers that are refused, and those that only just are not (M11). */
#include "conformance/kit/rows.h"

enum { SIZE = 1000 };

#define HALF (SIZE_MAX / 2 + 1)

static void expect_refusal(weir_status status, const char *call, layout rows) {
  EXPECT(status == WEIR_INVALID_ARGUMENT, "expected WEIR_INVALID_ARGUMENT from %s, saw %s", layout_text(call, rows),
         weir_status_name(status));
  EXPECT_MESSAGE(call);
}

/* The one end that is to blame. The other is a single row, or is packed. */
typedef struct bad_end {
  weir_extent extent;
  rows_end end;
} bad_end;

static rows_end packed(weir_extent extent) { return (rows_end){0, {extent.width, extent.width * extent.rows}}; }

static void expect_destination_refused(weir_stream stream, const mirror *dst, const mirror *src, bad_end bad) {
  const layout rows = {.extent = bad.extent, .dst = bad.end};
  expect_refusal(upload_rows(stream, dst->buffer, src->noise, rows), "weir_upload_strided", rows);
  expect_refusal(copy_rows(stream, dst->buffer, src->buffer, rows), "weir_copy_strided", rows);
  expect_refusal(fill_rows(stream, dst->buffer, rows, "x", 1), "weir_fill_strided", rows);
}

CASE(M11, rows_outside_their_buffer_are_refused, ARGUMENT) {
  static const bad_end outside[] = {
      {{10, 10, 1}, {1, {110, 0}}},
      {{11, 10, 1}, {0, {110, 0}}},
      {{10, 2, 2}, {0, {90, 901}}},
      {{10, 2, 2}, {0, {901, 90}}},
      {{1, 1, 1}, {SIZE, {0, 0}}},
      {{SIZE + 1, 1, 1}, {0, {0, 0}}},
      {{1, 2, 1}, {0, {4 * GIB + 8, 0}}},
      {{1, 2, 1}, {4 * GIB, {8, 0}}},
      {{1, 4 * GIB + 2, 1}, {0, {8, 0}}},
      /* Each of these wraps around to a range that is inside. */
      {{2, 2, 1}, {SIZE_MAX, {8, 0}}},
      {{2, 2, 1}, {16, {SIZE_MAX - 7, 0}}},
      {{2, 3, 1}, {0, {HALF, 0}}},
      {{2, 1, 3}, {0, {0, HALF + 4}}},
      {{2, 2, 2}, {0, {HALF, HALF + 8}}},
      {{2, HALF + 1, 1}, {0, {2, 0}}},
      {{2, 2, HALF / 2 + 1}, {0, {2, 4}}},
      {{SIZE_MAX, 2, 1}, {2, {SIZE_MAX, 0}}},
  };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR small = new_mirror(SIZE), large = new_mirror(4 * KIB);
  uint8_t host[4 * KIB] = {0};
  for (size_t i = 0; i < COUNT(outside); i++) {
    expect_destination_refused(stream, &small, &large, outside[i]);
    const layout rows = {outside[i].extent, packed(outside[i].extent), outside[i].end};
    expect_refusal(copy_rows(stream, large.buffer, small.buffer, rows), "weir_copy_strided", rows);
    expect_refusal(download_rows(stream, host, small.buffer, rows), "weir_download_strided", rows);
  }
  mirror_check(stream, &small);
  mirror_check(stream, &large);
  expect_all_bytes(0, host, sizeof host, "the destination of refused downloads");
}

CASE(M11, host_rows_that_pass_the_end_of_memory_or_of_their_buffer_are_refused, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror(SIZE), pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, 100);
  const struct {
    uint8_t *host;
    bad_end bad;
  } tries[] = {{device.noise, {{2, 2, 1}, {0, {SIZE_MAX - 7, 0}}}},
               {device.noise, {{2, 3, 1}, {0, {HALF, 0}}}},
               {device.noise, {{2, 2, 2}, {0, {HALF, HALF + 8}}}},
               {address_of(pinned.buffer), {{10, 2, 1}, {1, {90, 0}}}},
               {address_of(pinned.buffer), {{10, 2, 2}, {0, {10, 81}}}}};
  for (size_t i = 0; i < COUNT(tries); i++) {
    bad_end bad = tries[i].bad;
    const layout up = {bad.extent, packed(bad.extent), bad.end}, down = {bad.extent, bad.end, packed(bad.extent)};
    expect_refusal(upload_rows(stream, device.buffer, tries[i].host, up), "weir_upload_strided", up);
    expect_refusal(download_rows(stream, tries[i].host, device.buffer, down), "weir_download_strided", down);
  }
  mirror_check(stream, &device);
  mirror_check(stream, &pinned);
}

CASE(M11, destination_whose_rows_are_not_apart_is_refused, ARGUMENT) {
  static const bad_end crowded[] = {
      {{8, 2, 1}, {0, {0, 0}}},
      {{8, 2, 1}, {0, {7, 100}}},
      {{8, 1, 2}, {0, {100, 7}}},
      {{8, 2, 2}, {0, {16, 0}}},
      {{8, 2, 2}, {0, {0, 16}}},
      {{8, 2, 2}, {0, {16, 16}}},
      {{8, 3, 2}, {0, {10, 27}}},
      {{8, 2, 3}, {0, {27, 10}}},
      {{1, 3, 2}, {0, {4, 6}}}, /* no byte is written twice, but the slices reach into each other */
      {{1, 4 * GIB, 4 * GIB}, {0, {0, 0}}},
  };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(SIZE), src = new_mirror(SIZE);
  uint8_t host[SIZE] = {0};
  for (size_t i = 0; i < COUNT(crowded); i++) {
    expect_destination_refused(stream, &dst, &src, crowded[i]);
    const layout rows = {.extent = crowded[i].extent, .dst = crowded[i].end};
    expect_refusal(download_rows(stream, host, src.buffer, rows), "weir_download_strided", rows);
  }
  mirror_check(stream, &dst);
  expect_all_bytes(0, host, sizeof host, "the destination of refused downloads");
}

CASE(M11, fill_of_rows_needs_a_whole_number_of_valid_patterns, ARGUMENT) {
  static const size_t tries[][2] = {{96, 0}, {96, 3}, {96, 12}, {96, 32}, {96, 4 * GIB + 1}, {3, 2}, {12, 8}, {24, 16}};
  static const char pattern[32];
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(SIZE);
  for (size_t i = 0; i < COUNT(tries); i++) {
    /* The two rows together would be a whole number. */
    const layout rows = {.extent = {tries[i][0], 2, 1}, .dst = {0, {tries[i][0], 0}}};
    expect_refusal(fill_rows(stream, dst.buffer, rows, pattern, tries[i][1]), "weir_fill_strided", rows);
  }
  mirror_check(stream, &dst);
}

CASE(M11, empty_extent_does_nothing_unless_its_slices_were_forgotten, ARGUMENT) {
  static const weir_extent empty[] = {{0, 3, 2}, {8, 0, 2}, {8, 3, 0}, {0, 0, 0}, {0, SIZE_MAX, SIZE_MAX}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(SIZE), src = new_mirror(SIZE);
  uint8_t host[SIZE] = {0};
  for (size_t i = 0; i <= COUNT(empty); i++) {
    const rows_end end = {5, {16, 64}};
    const layout rows = i < COUNT(empty) ? (layout){empty[i], end, end} : (layout){0};
    OK(upload_rows(stream, dst.buffer, src.noise, rows));
    OK(download_rows(stream, host, src.buffer, rows));
    OK(copy_rows(stream, dst.buffer, dst.buffer, rows));
    OK(fill_rows(stream, dst.buffer, rows, "x", 1));
  }
  const layout forgotten = {.extent = {.width = 8, .rows = 3}, .dst = {.pitch = {.row = 16}}};
  expect_destination_refused(stream, &dst, &src, (bad_end){forgotten.extent, forgotten.dst});
  expect_refusal(download_rows(stream, host, src.buffer, forgotten), "weir_download_strided", forgotten);
  mirror_check(stream, &dst);
  expect_all_bytes(0, host, sizeof host, "the destination of empty downloads");
}

static bool ends_share_a_byte(layout rows) {
  size_t count = rows.extent.rows * rows.extent.slices;
  for (size_t pair = 0; pair < count * count; pair++) {
    size_t a = row_offset(rows.dst, rows.extent, pair / count), b = row_offset(rows.src, rows.extent, pair % count);
    if ((a < b ? b - a : a - b) < rows.extent.width) return true;
  }
  return false;
}

/* Narrow rows with wide gaps, so that about half of them miss each other. */
static layout random_neighbours(void) {
  weir_extent extent = {1 + random_below(3), 1 + random_below(4), 1 + random_below(3)};
  bool transposed = !random_below(4);
  size_t inner = extent.width + random_below(14), count = transposed ? extent.slices : extent.rows;
  size_t outer = (count - 1) * inner + extent.width + random_below(20);
  rows_end dst = {random_below(30), {transposed ? outer : inner, transposed ? inner : outer}};
  rows_end src = {random_below(30), random_below(3) ? (weir_pitch){random_below(20), random_below(50)} : dst.pitch};
  return (layout){extent, dst, src};
}

CASE(M11, ends_are_refused_exactly_when_they_share_a_byte, ARGUMENT) {
  enum { SHIFT = 7 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR both = mirror_in(target.device, WEIR_MEMORY_PINNED, SIZE), device = new_mirror(SIZE);
  uint8_t *address = address_of(both.buffer);
  SCOPED_BUFFER alias = {0};
  OK(weir_buffer_wrap(target.device, WEIR_MEMORY_PINNED, address + SHIFT, SIZE - SHIFT, NULL, NULL, &alias));
  for (int i = 0; i < 1500; i++) {
    layout rows = random_neighbours(), through_alias = rows;
    rows.src.offset += SHIFT;
    static const char *const calls[] = {"weir_copy_strided", "weir_copy_strided", "weir_copy_strided",
                                        "weir_upload_strided", "weir_download_strided"};
    int way = i % 5;
    mirror *changed = way ? &both : &device;
    weir_status status = way < 2    ? copy_rows(stream, changed->buffer, changed->buffer, rows)
                         : way == 2 ? copy_rows(stream, both.buffer, alias, through_alias)
                         : way == 3 ? upload_rows(stream, both.buffer, address, rows)
                                    : download_rows(stream, address, both.buffer, rows);
    if (ends_share_a_byte(rows)) {
      expect_refusal(status, calls[way], rows);
      continue;
    }
    EXPECT(status == WEIR_OK, "expected WEIR_OK from %s, saw %.1000s", layout_text(calls[way], rows),
           weir_last_error());
    model_copy_rows(changed->model, changed->model, rows);
    if (i % 8) continue;
    expect_contents(stream, changed->buffer, 0, changed->model, SIZE, "a buffer after copies within it");
    mirror_upload(stream, changed, 0, SIZE);
  }
  mirror_check(stream, &both);
  mirror_check(stream, &device);
}

CASE(M11, one_shared_byte_among_many_rows_is_found, ARGUMENT) {
  /* The source gains one byte on the destination with each row, and only their last rows meet. */
  size_t count = 2000;
  while (fitting_bytes(2 * count * count, 1) < 2 * count * count) count /= 2;
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(2 * count * count);
  layout rows = {{1, count, 1}, {count - 1, {2 * count, 0}}, {0, {2 * count + 1, 0}}};
  expect_refusal(copy_rows(stream, buffer, buffer, rows), "weir_copy_strided", rows);
  rows.dst.offset++;
  OK(copy_rows(stream, buffer, buffer, rows));
  FINISH(stream);
}
