/* Copies and fills. An array may have any strides; in the buffer its elements lie side by side, in C order. */
#include "native.h"

FAST_FUNCTION(copy) {
  weir_stream stream;
  region dst, src;
  if (!has_count(count, 3) || !to_stream(args[0], &stream) || !to_destination(args[1], &dst) ||
      !to_source(args[2], &src))
    return NULL;
  if (dst.size != src.size)
    return refuse(WEIR_INVALID_ARGUMENT, "the destination has %zu bytes, and the source %zu", dst.size, src.size);
  return none_or_raise(QUICK(weir_copy(stream, dst.buffer, dst.offset, src.buffer, src.offset, dst.size)));
}

static PyObject *fill_with(weir_stream stream, region dst, const void *pattern, size_t size) {
  return none_or_raise(QUICK(weir_fill(stream, dst.buffer, dst.offset, dst.size, pattern, size)));
}

FAST_FUNCTION(fill) {
  weir_stream stream;
  region dst;
  Py_buffer pattern;
  if (!has_count(count, 3) || !to_stream(args[0], &stream) || !to_destination(args[1], &dst)) return NULL;
  if (PyLong_Check(args[2])) {
    int overflow = 0;
    long byte = PyLong_AsLongAndOverflow(args[2], &overflow);
    if (byte >= 0 && byte <= UINT8_MAX) return fill_with(stream, dst, &(uint8_t){(uint8_t)byte}, 1);
    return refuse(WEIR_INVALID_ARGUMENT,
                  "an int fills bytes, so it is from 0 to 255; give a wider pattern as numpy.int32(x), say");
  }
  if (!PyObject_CheckBuffer(args[2])) return wrong_type("a pattern that has a size, such as numpy.float32(x)", args[2]);
  if (PyObject_GetBuffer(args[2], &pattern, PyBUF_SIMPLE) < 0) return NULL;
  PyObject *result = fill_with(stream, dst, pattern.buf, (size_t)pattern.len);
  PyBuffer_Release(&pattern);
  return result;
}

/* In a format, the names of fields stand between colons. */
static bool holds_objects(const char *format) {
  for (bool in_name = false; format && *format; format++) {
    in_name ^= *format == ':';
    if (*format == 'O' && !in_name) return true;
  }
  return false;
}

loan *lend_array(PyObject *array, bool is_written) {
  if (!PyObject_CheckBuffer(array))
    return (loan *)wrong_type("an array, or another object with the buffer protocol", array);
  loan *lent = loan_new(array, PyBUF_RECORDS_RO);
  const char *problem = !lent                              ? NULL
                        : holds_objects(lent->view.format) ? "the array holds Python objects, which are not plain bytes"
                        : is_written && lent->view.readonly ? "the destination is a read-only array"
                        : lent->view.ndim > PyBUF_MAX_NDIM  ? "the array has too many dimensions"
                                                            : NULL;
  if (!problem) return lent;
  loan_free(lent);
  return (loan *)refuse(WEIR_INVALID_ARGUMENT, "%s", problem);
}

/* An array as runs of `width` adjacent bytes, in as few dimensions as will do. The first varies fastest. */
typedef struct layout {
  size_t width;
  int rank;
  Py_ssize_t counts[PyBUF_MAX_NDIM], strides[PyBUF_MAX_NDIM];
} layout;

static void find_layout(const Py_buffer *view, layout *out) {
  bool is_contiguous = !view->len || PyBuffer_IsContiguous(view, 'C');
  out->width = (size_t)(is_contiguous ? view->len : view->itemsize);
  out->rank = 0;
  for (int axis = is_contiguous ? 0 : view->ndim; axis--;) {
    Py_ssize_t count = view->shape[axis], stride = view->strides[axis];
    int last = out->rank - 1;
    if (count == 1) continue;
    if (last < 0 && stride == (Py_ssize_t)out->width) {
      out->width *= (size_t)count;
    } else if (last >= 0 && stride == out->strides[last] * out->counts[last]) {
      out->counts[last] *= count;
    } else {
      out->counts[out->rank] = count;
      out->strides[out->rank++] = stride;
    }
  }
}

/* Whether Weir's strided transfers can take it. Narrow rows go faster if the host packs them. */
static bool is_rows(const layout *shape, weir_extent *out_extent, weir_pitch *out_pitch) {
  enum { NARROWEST_ROW = 64 };
  if (shape->rank < 1 || shape->rank > 2 || shape->width < NARROWEST_ROW ||
      shape->strides[0] < (Py_ssize_t)shape->width)
    return false;
  bool has_slices = shape->rank == 2;
  *out_extent = (weir_extent){shape->width, (size_t)shape->counts[0], has_slices ? (size_t)shape->counts[1] : 1};
  *out_pitch = (weir_pitch){(size_t)shape->strides[0], has_slices ? (size_t)shape->strides[1] : 0};
  return !has_slices || shape->strides[1] >= shape->strides[0] * shape->counts[0];
}

static inline char *move_runs(char *packed, char *spread, Py_ssize_t count, Py_ssize_t stride, size_t width,
                              bool packs) {
  for (Py_ssize_t i = 0; i < count; i++, packed += width)
    memcpy(packs ? packed : spread + i * stride, packs ? spread + i * stride : packed, width);
  return packed;
}

static char *move_axis(const layout *shape, int axis, char *packed, char *spread, bool packs) {
  Py_ssize_t count = shape->counts[axis], stride = shape->strides[axis];
  /* With a constant width, each memcpy becomes one move. */
  if (!axis && shape->width == 4) return move_runs(packed, spread, count, stride, 4, packs);
  if (!axis && shape->width == 8) return move_runs(packed, spread, count, stride, 8, packs);
  if (!axis) return move_runs(packed, spread, count, stride, shape->width, packs);
  for (Py_ssize_t i = 0; i < count; i++) packed = move_axis(shape, axis - 1, packed, spread + i * stride, packs);
  return packed;
}

static weir_status move_elements(const loan *lent, bool packs) {
  layout shape;
  find_layout(&lent->view, &shape);
  if (shape.rank) move_axis(&shape, shape.rank - 1, lent->packed, lent->view.buf, packs);
  return WEIR_OK;
}

/* Host functions, so that the array is read and written in stream order. They need no GIL. */
static weir_status pack(void *lent) { return move_elements(lent, true); }
static weir_status unpack(void *lent) { return move_elements(lent, false); }

static weir_status queue_packed(weir_stream stream, region part, loan *lent, bool uploads) {
  lent->packed = malloc(part.size);
  if (!lent->packed) return weir_fail(WEIR_OUT_OF_MEMORY, "the host has no memory in which to pack the array");
  weir_status status = uploads ? weir_stream_call(stream, pack, lent)
                               : weir_download(stream, lent->packed, part.buffer, part.offset, part.size);
  if (status != WEIR_OK) return status;
  return uploads ? weir_upload(stream, part.buffer, part.offset, lent->packed, part.size)
                 : weir_stream_call(stream, unpack, lent);
}

static weir_status queue_transfer(weir_stream stream, region part, loan *lent, bool uploads) {
  layout shape;
  weir_extent extent;
  weir_pitch pitch;
  void *host = lent->view.buf;
  find_layout(&lent->view, &shape);
  if (!shape.rank) {
    return uploads ? weir_upload(stream, part.buffer, part.offset, host, part.size)
                   : weir_download(stream, host, part.buffer, part.offset, part.size);
  }
  if (!is_rows(&shape, &extent, &pitch)) return queue_packed(stream, part, lent, uploads);
  weir_pitch dense = {extent.width, extent.width * extent.rows};
  return uploads ? weir_upload_strided(stream, part.buffer, part.offset, dense, host, pitch, extent)
                 : weir_download_strided(stream, host, pitch, part.buffer, part.offset, dense, extent);
}

static loan *lend_array_for(region part, PyObject *array, bool is_written) {
  loan *lent = lend_array(array, is_written);
  size_t size = lent ? (size_t)lent->view.len : 0;
  if (!lent || size == part.size) return lent;
  loan_free(lent);
  return (loan *)refuse(WEIR_INVALID_ARGUMENT, "the array has %zu bytes, and the buffer %zu", size, part.size);
}

static PyObject *transfer(PyObject *on, region part, PyObject *array, bool uploads) {
  handle *stream = handle_of(on, STREAM);
  loan *lent = stream ? lend_array_for(part, array, !uploads) : NULL;
  if (!lent || !loan_begin(lent, stream)) return NULL;
  return loan_end(lent, stream, QUICK(queue_transfer((weir_stream){stream->id}, part, lent, uploads)));
}

FAST_FUNCTION(upload) {
  region dst;
  return has_count(count, 3) && to_destination(args[1], &dst) ? transfer(args[0], dst, args[2], true) : NULL;
}

FAST_FUNCTION(download) {
  region src;
  return has_count(count, 3) && to_source(args[2], &src) ? transfer(args[0], src, args[1], false) : NULL;
}

static weir_status stage(weir_stream stream, region dst, loan *lent) {
  if (lent->packed) pack(lent);
  return weir_upload_staged(stream, dst.buffer, dst.offset, lent->packed ? lent->packed : lent->view.buf, dst.size);
}

FAST_FUNCTION(upload_staged) {
  weir_stream stream;
  region dst;
  layout shape;
  if (!has_count(count, 3) || !to_stream(args[0], &stream) || !to_destination(args[1], &dst)) return NULL;
  loan *lent = lend_array_for(dst, args[2], false);
  if (!lent) return NULL;
  find_layout(&lent->view, &shape);
  if (shape.rank) lent->packed = malloc(dst.size);
  PyObject *result = shape.rank && !lent->packed ? PyErr_NoMemory() : none_or_raise(BLOCKING(stage(stream, dst, lent)));
  loan_free(lent);
  return result;
}

PyMethodDef transfer_functions[] = {FAST_ENTRY(copy),     FAST_ENTRY(fill),          FAST_ENTRY(upload),
                                    FAST_ENTRY(download), FAST_ENTRY(upload_staged), {0}};
