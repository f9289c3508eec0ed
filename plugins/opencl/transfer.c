/* Copies and fills, plain and strided. */
#include "common/boxes.h"
#include "opencl.h"

static weir_status copy(opencl_queue *queue, const weir_place *dst, const weir_place *src, size_t size) {
  if (queue->device->has_svm)
    return ENQUEUE_SPARINGLY(queue, queue->device->has_sure_transfers, svm_copy, CL_FALSE, dst->address, src->address,
                             size, 0, NULL);
  if (!src->device)
    return ENQUEUE(queue, buffer_write, dst->handle, CL_FALSE, dst->offset, size, src->address, 0, NULL);
  if (!dst->device) return ENQUEUE(queue, buffer_read, src->handle, CL_FALSE, src->offset, size, dst->address, 0, NULL);
  return ENQUEUE(queue, buffer_copy, src->handle, dst->handle, src->offset, dst->offset, size, 0, NULL);
}

weir_status opencl_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                        size_t size) {
  (void)device;
  return copy(queue, dst, src, size);
}

static weir_status fill(opencl_queue *queue, const weir_place *dst, size_t size, const void *pattern,
                        size_t pattern_size) {
  if (queue->device->has_svm)
    return ENQUEUE_SPARINGLY(queue, queue->device->has_sure_transfers, svm_fill, dst->address, pattern, pattern_size,
                             size, 0, NULL);
  return ENQUEUE(queue, buffer_fill, dst->handle, pattern, pattern_size, dst->offset, size, 0, NULL);
}

weir_status opencl_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size,
                        const void *pattern, size_t pattern_size) {
  (void)device;
  return fill(queue, dst, size, pattern, pattern_size);
}

/* One end of a rectangular call. */
typedef struct rect {
  cl_mem buffer; /* NULL for host memory */
  size_t origin[3];
  size_t row, slice;
} rect;

static const size_t at_pointer[3] = {0};

/* The offset is given as rows and bytes, because drivers judge overlap by the origin's coordinates. */
static rect rect_of(opencl_device *self, const weir_place *place, weir_pitch pitch, weir_extent extent) {
  size_t offset = 0;
  cl_mem buffer = place->device ? opencl_view_of(self, place, &offset) : NULL;
  return (rect){buffer, {offset % pitch.row, offset / pitch.row, 0}, pitch.row, extent.slices > 1 ? pitch.slice : 0};
}

static weir_status copy_rect(opencl_device *self, opencl_queue *queue, const weir_place *dst, const weir_place *src,
                             const weir_plugin_rows *rows) {
  if (!rows_have_whole_slices(rows)) return WEIR_UNSUPPORTED;
  const size_t region[3] = {rows->extent.width, rows->extent.rows, rows->extent.slices};
  rect to = rect_of(self, dst, rows->dst, rows->extent);
  rect from = rect_of(self, src, rows->src, rows->extent);
  if ((dst->device && !to.buffer) || (src->device && !from.buffer)) return WEIR_UNSUPPORTED;
  /* Within one buffer object a copy must keep its pitches. Where all memory is the host's, many of Weir's buffers share
   * one, and a read does the same work with no such rule. */
  if (to.buffer == from.buffer && self->is_all_fine_grained) to.buffer = NULL;
  if (to.buffer == from.buffer && (to.row != from.row || to.slice != from.slice)) return WEIR_UNSUPPORTED;

  cl_event event = NULL;
  cl_int code = CL_SUCCESS;
  const char *call = !from.buffer ? rect_write_symbol : !to.buffer ? rect_read_symbol : rect_copy_symbol;
  if (!from.buffer) {
    code = driver.rect_write(queue->native, to.buffer, CL_FALSE, to.origin, at_pointer, region, to.row, to.slice,
                             from.row, from.slice, src->address, 0, NULL, &event);
  } else if (!to.buffer) {
    code = driver.rect_read(queue->native, from.buffer, CL_FALSE, from.origin, at_pointer, region, from.row, from.slice,
                            to.row, to.slice, dst->address, 0, NULL, &event);
  } else {
    code = driver.rect_copy(queue->native, from.buffer, to.buffer, from.origin, to.origin, region, from.row, from.slice,
                            to.row, to.slice, 0, NULL, &event);
  }
  /* The specification's test for overlap takes some rows that only interleave for overlapping. */
  if (code == CL_MEM_COPY_OVERLAP) return WEIR_UNSUPPORTED;
  TRY(opencl_accepted(queue, code, call));
  return history_add(queue, event, call, NULL);
}

weir_status opencl_copy_strided(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                                const weir_plugin_rows *rows) {
  return copy_rect(opencl_of(device), queue, dst, src, rows);
}

typedef struct filling {
  opencl_device *device;
  opencl_queue *queue;
  const weir_place *dst;
} filling;

static weir_place further_on(weir_place place, size_t offset) {
  place.offset += offset;
  if (place.address) place.address = (char *)place.address + offset;
  return place;
}

static weir_status copy_filled(const void *context, size_t dst_offset, size_t src_offset, const weir_plugin_rows *box) {
  const filling *job = context;
  weir_place dst = further_on(*job->dst, dst_offset);
  weir_place src = further_on(*job->dst, src_offset);
  if (rows_are_one(box->extent)) return copy(job->queue, &dst, &src, box->extent.width);
  return copy_rect(job->device, job->queue, &dst, &src, box);
}

/* OpenCL has no rectangular fill. */
weir_status opencl_fill_strided(weir_plugin_device *device, void *queue, const weir_place *dst,
                                const weir_plugin_rows *rows, const void *pattern, size_t pattern_size) {
  TRY(fill(queue, dst, rows->extent.width, pattern, pattern_size));
  return box_fill_by_doubling(copy_filled, &(filling){opencl_of(device), queue, dst}, rows, 1);
}
