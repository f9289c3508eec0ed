/* Strided copies and fills (M11). A plugin is offered all the rows at once, then each slice, and then each row. */
#include "ops/strided.h"

#include <stdlib.h>
#include <string.h>

#include "device/side_queue.h"
#include "submit/submit.h"

/* So that sums of a few distances cannot overflow. No address space is as large. */
#define LONGEST_REACH ((uint64_t)1 << 60)

/* A part of the work, or all of it. Where the pattern has a size it is a fill, and has no `src`. */
typedef struct transfer {
  endpoint dst, src;
  weir_plugin_rows rows;
  fill_pattern pattern;
} transfer;

typedef struct strided_record {
  command header;
  transfer whole;
} strided_record;

/* ---- Carrying it out ---- */

static bool is_one_row(const transfer *self) { return self->rows.extent.rows == 1 && self->rows.extent.slices == 1; }

static bool is_plain(weir_pitch pitch, weir_extent extent) {
  return pitch.row >= extent.width && pitch.slice / extent.rows >= pitch.row;
}

/* Whether the plugin has an entry that takes all of it, as weir/plugin.h describes. */
static bool suits_entry(const device *owner, const transfer *self) {
  const weir_plugin_rows *rows = &self->rows;
  if (!is_plain(rows->dst, rows->extent)) return false;
  if (!self->pattern.size) return owner->driver->copy_strided && !is_one_row(self) && is_plain(rows->src, rows->extent);
  return owner->driver->fill_strided && (!is_one_row(self) || self->pattern.size == 16);
}

/* The device whose plugin may be given the fill, for which every row must be aligned; or NULL. */
static device *filler_of(const transfer *self, weir_place *out_dst) {
  bool aligned = (self->rows.dst.row | self->rows.dst.slice) % self->pattern.size == 0;
  return aligned ? route_filler(self->dst, &self->pattern, out_dst) : NULL;
}

/* How many parts there are along its outermost dimension, and one of them. */
static size_t part_count(const transfer *self) {
  return self->rows.extent.slices > 1 ? self->rows.extent.slices : self->rows.extent.rows;
}

/* Gives each dimension of 1 the pitch that a plain layout would have. */
static weir_pitch completed(weir_pitch pitch, weir_extent extent) {
  if (extent.rows == 1) pitch.row = extent.width;
  if (extent.slices == 1) pitch.slice = pitch.row * extent.rows;
  return pitch;
}

static transfer part_of(const transfer *whole, size_t index) {
  transfer part = *whole;
  weir_plugin_rows *rows = &part.rows;
  bool is_slice = rows->extent.slices > 1;
  part.dst.offset += index * (is_slice ? rows->dst.slice : rows->dst.row);
  part.src.offset += index * (is_slice ? rows->src.slice : rows->src.row);
  *(is_slice ? &rows->extent.slices : &rows->extent.rows) = 1;
  rows->dst = completed(rows->dst, rows->extent);
  rows->src = completed(rows->src, rows->extent);
  return part;
}

static bool is_on_host(endpoint end) { return !end.memory || end.memory->host_access; }

/* A call of a driver for each row is slow. So where the rows lie together on the device, the host gathers or scatters
 * them, and the driver copies many at a time. */
static weir_status run_packed(device *preferred, const transfer *self, bool uploads) {
  size_t width = self->rows.extent.width;
  size_t count = self->rows.extent.rows;
  size_t batch = MIN(count, STAGING_SIZE / width);
  size_t pitch = uploads ? self->rows.src.row : self->rows.dst.row;
  char *on_host = endpoint_host_address(uploads ? self->src : self->dst);
  endpoint on_device = uploads ? self->dst : self->src;
  char *packed = malloc(batch * width);
  weir_status status = packed ? WEIR_OK : error_no_memory("staging rows");
  for (size_t first = 0; first < count && status == WEIR_OK && (status = life_check()) == WEIR_OK; first += batch) {
    size_t rows = MIN(batch, count - first);
    for (size_t i = 0; uploads && i < rows; i++) memcpy(packed + i * width, on_host + (first + i) * pitch, width);
    endpoint staged = {.address = packed};
    status = route_copy(preferred, uploads ? on_device : staged, uploads ? staged : on_device, rows * width);
    for (size_t i = 0; !uploads && status == WEIR_OK && i < rows; i++)
      memcpy(on_host + (first + i) * pitch, packed + i * width, width);
    on_device.offset += rows * width;
  }
  free(packed);
  return status;
}

/* Returns when it is done. */
static weir_status run_part(device *preferred, const transfer *self) {
  const weir_plugin_rows *rows = &self->rows;
  const fill_pattern *pattern = &self->pattern;
  size_t width = rows->extent.width;
  weir_place dst;
  weir_place src;
  TRY(life_check());
  device *by = pattern->size ? filler_of(self, &dst) : route_copier(preferred, self->dst, self->src, &dst, &src);
  if (by && suits_entry(by, self)) {
    weir_status status = pattern->size ? DRIVER_AND_WAIT(by, fill_strided, &dst, rows, pattern->words, pattern->size)
                                       : DRIVER_AND_WAIT(by, copy_strided, &dst, &src, rows);
    if (status != WEIR_UNSUPPORTED) return status;
  }
  if (is_one_row(self))
    return pattern->size ? route_fill(self->dst, width, pattern) : route_copy(preferred, self->dst, self->src, width);
  if (!pattern->size && rows->extent.slices == 1 && width <= STAGING_SIZE / 2) {
    if (is_on_host(self->src) && rows->dst.row == width) return run_packed(preferred, self, true);
    if (is_on_host(self->dst) && rows->src.row == width) return run_packed(preferred, self, false);
  }
  for (size_t i = 0; i < part_count(self); i++) {
    transfer part = part_of(self, i);
    TRY(run_part(preferred, &part));
  }
  return WEIR_OK;
}

static weir_status run_strided(queue *owner, const command *header, worker *runner) {
  (void)runner;
  return run_part(stream_of_queue(owner)->device, &((const strided_record *)header)->whole);
}

/* UNSUPPORTED if the host must do it, in which case any rows that were issued are merely written twice. */
static weir_status issue_part(native_queue *to, const transfer *self, worker *runner) {
  const fill_pattern *pattern = &self->pattern;
  device *by = to->device;
  weir_place dst;
  weir_place src;
  TRY(life_check());
  TRY(failure_report(load_acquire(&by->lost)));
  if (pattern->size ? filler_of(self, &dst) != by : !route_queues_copy(by, &self->dst, &self->src, &dst, &src))
    return WEIR_UNSUPPORTED;
  TRY(native_begin_work(to, pattern->size ? "strided fill" : "strided copy"));
  if (suits_entry(by, self)) {
    weir_status status = pattern->size ? NATIVE_CALL(to, fill_strided, &dst, &self->rows, pattern->words, pattern->size)
                                       : NATIVE_CALL(to, copy_strided, &dst, &src, &self->rows);
    if (status != WEIR_UNSUPPORTED) return status;
  }
  if (is_one_row(self)) {
    size_t width = self->rows.extent.width;
    if (!pattern->size) return NATIVE_CALL(to, copy, &dst, &src, width);
    return by->driver->fill && pattern->size <= 8 ? NATIVE_CALL(to, fill, &dst, width, pattern->words, pattern->size)
                                                  : WEIR_UNSUPPORTED;
  }
  if (!runner) return WEIR_NOT_READY; /* so that the caller does not wait for a call for each row */
  native_drop_turn(runner);
  for (size_t i = 0; i < part_count(self); i++) {
    transfer part = part_of(self, i);
    TRY(issue_part(to, &part, runner));
  }
  return WEIR_OK;
}

static weir_status issue_strided(native_queue *to, const command *header, worker *runner) {
  weir_status status = issue_part(to, &((const strided_record *)header)->whole, runner);
  return status == WEIR_UNSUPPORTED ? native_run_on_host(to, header, runner) : status;
}

/* ---- The call ---- */

static row_layout layout_of(weir_pitch pitch, weir_extent extent) {
  return (row_layout){extent.width, {extent.rows, extent.slices}, {pitch.row, pitch.slice}};
}

/* The bytes from the start of the first row to the end of the last. */
static weir_status measure(const char *name, weir_pitch pitch, weir_extent extent, size_t *out_reach) {
  size_t down = 0;
  size_t across = 0;
  if (__builtin_mul_overflow(pitch.row, extent.rows - 1, &down) ||
      __builtin_mul_overflow(pitch.slice, extent.slices - 1, &across) ||
      (down | across | extent.width) >= LONGEST_REACH)
    return error_set(WEIR_INVALID_ARGUMENT, "%s: its rows run past the end of the address space", name);
  *out_reach = across + down + extent.width;
  return WEIR_OK;
}

static void swap_dimensions(weir_plugin_rows *self) {
  *self = (weir_plugin_rows){self->size,
                             {self->extent.width, self->extent.slices, self->extent.rows},
                             {self->dst.slice, self->dst.row},
                             {self->src.slice, self->src.row}};
}

/* Puts the destination's smaller pitch first, and joins the dimensions that are adjacent at both ends. */
static weir_status simplify(weir_plugin_rows *self) {
  weir_extent *extent = &self->extent;
  if (extent->rows == 1 || (extent->slices > 1 && self->dst.slice < self->dst.row)) swap_dimensions(self);
  size_t slice_reach = (extent->rows - 1) * self->dst.row + extent->width;
  if ((extent->rows > 1 && self->dst.row < extent->width) || (extent->slices > 1 && self->dst.slice < slice_reach)) {
    bool rows_collide = self->dst.row < extent->width;
    return error_set(WEIR_INVALID_ARGUMENT, "dst: its rows are not apart: a pitch of %zu must step past %zu bytes",
                     rows_collide ? self->dst.row : self->dst.slice, rows_collide ? extent->width : slice_reach);
  }
  if (self->dst.slice == extent->rows * self->dst.row && self->src.slice == extent->rows * self->src.row)
    *extent = (weir_extent){extent->width, extent->rows * extent->slices, 1};
  if (self->dst.row == extent->width && self->src.row == extent->width) {
    *extent = (weir_extent){extent->width * extent->rows, 1, extent->slices};
    swap_dimensions(self);
  }
  self->dst = completed(self->dst, *extent);
  self->src = completed(self->src, *extent);
  return WEIR_OK;
}

static weir_status refuse_overlap(stream *on, request *asked, void *details) {
  (void)on;
  const transfer *self = details;
  row_layout dst = layout_of(self->rows.dst, self->rows.extent);
  row_layout src = layout_of(self->rows.src, self->rows.extent);
  uint64_t to = 0;
  uint64_t from = 0;
  if (asked->empty || self->pattern.size || !endpoints_in_one_space(asked->dst.at, asked->src.at, &to, &from))
    return WEIR_OK;
  bool near = to - from < asked->src.length || from - to < asked->dst.length;
  return near && rows_meet(to, &dst, from, &src) ? error_set(WEIR_INVALID_ARGUMENT, "the rows of src and dst overlap")
                                                 : WEIR_OK;
}

static void write_strided(stream *on, const request *asked, void *details, void *record) {
  (void)on;
  transfer *whole = &((strided_record *)record)->whole;
  *whole = *(const transfer *)details;
  whole->dst = asked->dst.at;
  whole->src = asked->src.at;
}

#define STRIDED_TYPE(label)                                                                        \
  {                                                                                                \
    {.name = (label), .run = run_strided, .issue = issue_strided, .size = sizeof(strided_record)}, \
        .prepare = refuse_overlap, .write = write_strided                                          \
  }
static const operation_type upload_type = STRIDED_TYPE("strided upload");
static const operation_type download_type = STRIDED_TYPE("strided download");
static const operation_type copy_type = STRIDED_TYPE("strided copy");
static const operation_type fill_type = STRIDED_TYPE("strided fill");
static const operation_type one_row_fill_type = STRIDED_TYPE("fill");

static weir_status submit_strided(weir_stream handle, const operation_type *type, request asked, transfer self) {
  weir_plugin_rows *rows = &self.rows;
  weir_extent extent = rows->extent;
  /* An initialiser that stops short would otherwise do nothing, and say nothing. */
  if (extent.width && !extent.slices && !rows->dst.slice && !rows->src.slice)
    return error_set(WEIR_INVALID_ARGUMENT, "the extent leaves `slices` unset; give each unused dimension 1");
  asked.empty = !extent.width || !extent.rows || !extent.slices;
  if (!asked.empty) {
    TRY(measure("dst", rows->dst, extent, &asked.dst.length));
    TRY(measure("src", rows->src, extent, &asked.src.length));
    TRY(simplify(rows));
  }
  row_layout layouts[] = {layout_of(rows->dst, rows->extent), layout_of(rows->src, rows->extent)};
  if (rows->extent.width * rows->extent.rows * rows->extent.slices != asked.dst.length) asked.dst.rows = &layouts[0];
  asked.src.rows = &layouts[1];
  return submit(handle, type, &asked, &self);
}

static weir_status copy(weir_stream handle, const operation_type *type, reference dst, weir_pitch dst_pitch,
                        reference src, weir_pitch src_pitch, weir_extent extent, const void *site) {
  return submit_strided(handle, type, (request){.dst = dst, .src = src, .site = site},
                        (transfer){.rows = {sizeof(weir_plugin_rows), extent, dst_pitch, src_pitch}});
}

weir_status strided_fill(weir_stream handle, weir_buffer dst, size_t offset, weir_pitch pitch, weir_extent extent,
                         const fill_pattern *pattern, const void *site) {
  return submit_strided(handle, extent.rows == 1 && extent.slices == 1 ? &one_row_fill_type : &fill_type,
                        (request){.dst = buffer_reference(dst, offset, 0, WEIR_WRITE), .site = site},
                        (transfer){.rows = {sizeof(weir_plugin_rows), extent, pitch, pitch}, .pattern = *pattern});
}

weir_status weir_upload_strided(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_pitch dst_pitch,
                                const void *src, weir_pitch src_pitch, weir_extent extent) {
  return API(copy(stream, &upload_type, buffer_reference(dst, dst_offset, 0, WEIR_WRITE), dst_pitch,
                  host_reference(src, 0, WEIR_READ), src_pitch, extent, CALL_SITE));
}

weir_status weir_download_strided(weir_stream stream, void *dst, weir_pitch dst_pitch, weir_buffer src,
                                  size_t src_offset, weir_pitch src_pitch, weir_extent extent) {
  return API(copy(stream, &download_type, host_reference(dst, 0, WEIR_WRITE), dst_pitch,
                  buffer_reference(src, src_offset, 0, WEIR_READ), src_pitch, extent, CALL_SITE));
}

weir_status weir_copy_strided(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_pitch dst_pitch,
                              weir_buffer src, size_t src_offset, weir_pitch src_pitch, weir_extent extent) {
  return API(copy(stream, &copy_type, buffer_reference(dst, dst_offset, 0, WEIR_WRITE), dst_pitch,
                  buffer_reference(src, src_offset, 0, WEIR_READ), src_pitch, extent, CALL_SITE));
}
