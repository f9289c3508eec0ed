/* How many calls of a plugin a strided transfer takes, where the plugin cannot take its shape whole (M11). */
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

enum { N = 3000, SIZE = 64 * N };

static int strided_calls;
static fixture *plugin;

static weir_status copy_rows(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                             const weir_plugin_rows *rows) {
  int copies = plugin->calls[ENTRY_COPY];
  strided_calls++;
  for (size_t i = 0; i < rows->extent.rows * rows->extent.slices; i++) {
    weir_place ends[] = {*dst, *src};
    for (int side = 0; side < 2; side++) {
      weir_pitch pitch = side ? rows->src : rows->dst;
      size_t offset = i % rows->extent.rows * pitch.row + i / rows->extent.rows * pitch.slice;
      ends[side].offset += offset;
      if (ends[side].address) ends[side].address = (char *)ends[side].address + offset;
    }
    OK(plugin->table.copy(device, queue, &ends[0], &ends[1], rows->extent.width));
  }
  plugin->calls[ENTRY_COPY] = copies;
  return WEIR_OK;
}

typedef enum direction { UP, DOWN, WITHIN, ACROSS, FILL } direction;

static const struct {
  direction way;
  bool has_entry;
  weir_pitch dst, src;
  weir_extent extent;
  int most_calls;
} shapes[] = {
    {UP, false, {4, 12}, {4 * N, 4}, {4, 3, N}, 1},    /* channels moved last */
    {DOWN, false, {4, 12}, {4 * N, 4}, {4, 3, N}, 1},  /* the same */
    {DOWN, false, {8, 0}, {4, 0}, {8, N, 1}, 1},       /* a sliding window */
    {ACROSS, false, {4, 0}, {16, 0}, {4, N, 1}, 2},    /* a column */
    {UP, true, {16, 0}, {0, 0}, {4, N, 1}, 1},         /* a broadcast */
    {WITHIN, true, {16, 0}, {0, 0}, {4, N, 1}, 13},    /* the same */
    {WITHIN, true, {4, 12}, {4 * N, 4}, {4, 3, N}, 3}, /* channels moved last */
    {FILL, true, {12, 0}, {0, 0}, {8, N, 1}, 13},      /* rows that are not aligned for the pattern */
};

TEST_ROWS(M11_shape_that_no_entry_takes_needs_no_call_for_each_row, COUNT_OF(shapes)) {
  static unsigned char expected[SIZE], seen[SIZE];
  weir_pitch to = shapes[row].dst, from = shapes[row].src;
  weir_extent extent = shapes[row].extent;
  direction way = shapes[row].way;
  plugin = minimal_fixture("chip");
  if (shapes[row].has_entry) plugin->table.copy_strided = copy_rows;
  weir_stream stream = new_stream(select_device("chip"));
  weir_buffer src = new_buffer(select_device("chip"), SIZE),
              dst = new_buffer(select_device(way == ACROSS ? "chip:1" : "chip"), SIZE);
  unsigned char *bytes = patterned_bytes(SIZE, 1);
  OK(weir_upload(stream, src, 0, bytes, SIZE));
  OK(weir_upload(stream, dst, 0, expected, SIZE));
  OK(weir_stream_sync(stream, PATIENCE));
  plugin->calls[ENTRY_COPY] = 0;

  if (way == UP) OK(weir_upload_strided(stream, dst, 0, to, bytes, from, extent));
  if (way == DOWN) OK(weir_download_strided(stream, seen, to, src, 0, from, extent));
  if (way == WITHIN || way == ACROSS) OK(weir_copy_strided(stream, dst, 0, to, src, 0, from, extent));
  if (way == FILL) OK(weir_fill_strided(stream, dst, 0, to, extent, bytes, 8));
  OK(weir_stream_sync(stream, PATIENCE));
  int calls = plugin->calls[ENTRY_COPY] + strided_calls;
  EXPECT(calls <= shapes[row].most_calls, "it took %d calls", calls);

  for (size_t i = 0; i < extent.rows * extent.slices; i++) {
    size_t y = i % extent.rows, z = i / extent.rows;
    memcpy(expected + y * to.row + z * to.slice, bytes + y * from.row + z * from.slice, extent.width);
  }
  if (way == DOWN) EXPECT_EQUAL(0, memcmp(expected, seen, SIZE));
  if (way != DOWN) expect_holds(stream, dst, expected, SIZE);
  free(bytes);
  OK(weir_shutdown(PATIENCE));
}

TEST(M11_empty_array_whose_strides_are_all_zero_is_no_mistake) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 96);
  OK(weir_upload_strided(stream, buffer, 0, (weir_pitch){0}, NULL, (weir_pitch){0}, (weir_extent){24, 4, 0}));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT,
                weir_fill_strided(stream, buffer, 0, (weir_pitch){(size_t)-24, 0}, (weir_extent){24, 4, 1}, "x", 1));
  EXPECT_MESSAGE("cannot be negative");
  OK(weir_shutdown(PATIENCE));
}
