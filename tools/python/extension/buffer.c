/* Buffers. One type, Range, stands for a whole buffer or a part of one, and offers the buffer protocol. */
#include "native.h"

/* After Python.h, which it needs. */
#include <structmember.h>

PyTypeObject *range_type;

static int to_region(PyObject *object, weir_access access, region *out_region) {
  handle *self = handle_of(object, BUFFER);
  if (!self) return 0;
  if (access == WEIR_WRITE && !(self->range.access & WEIR_WRITE)) {
    refuse(WEIR_INVALID_ARGUMENT, "the destination is a read-only buffer");
    return 0;
  }
  *out_region = (region){{self->id}, self->range.offset, self->range.size};
  return 1;
}

int to_source(PyObject *object, void *out_region) { return to_region(object, WEIR_READ, out_region); }
int to_destination(PyObject *object, void *out_region) { return to_region(object, WEIR_WRITE, out_region); }

static PyObject *as_whole(PyObject *made, size_t size, weir_access access) {
  if (made) ((handle *)made)->range.size = size;
  if (made) ((handle *)made)->range.access = access;
  return made;
}

/* On a stream, or else on a device. */
FAST_FUNCTION(buffer_alloc) {
  weir_buffer buffer;
  uint64_t size = 0;
  uint32_t memory = 0;
  if (!has_count(count, 4) || !to_u64(args[2], &size) || !to_u32(args[3], &memory)) return NULL;
  bool on_stream = PyObject_TypeCheck(args[1], handle_type) && ((handle *)args[1])->kind == STREAM;
  handle *place = handle_of(args[1], on_stream ? STREAM : DEVICE);
  if (!place) return NULL;
  weir_status status =
      BLOCKING(on_stream ? weir_buffer_alloc_on((weir_stream){place->id}, (weir_memory)memory, size, &buffer)
                         : weir_buffer_alloc((weir_device){place->id}, (weir_memory)memory, size, &buffer));
  return as_whole(handle_made(args[0], BUFFER, status, buffer.id), size, WEIR_READ_WRITE);
}

static PyObject *wrap(PyObject *type, weir_device device, weir_memory memory, void *address, size_t size,
                      bool read_only, loan *owner) {
  weir_buffer buffer;
  weir_status status = BLOCKING(weir_buffer_wrap(device, memory, address, size, loan_return, owner, &buffer));
  PyObject *made = handle_made(type, BUFFER, status, buffer.id);
  if (status != WEIR_OK) loan_free(owner);
  return as_whole(made, size, read_only ? WEIR_READ : WEIR_READ_WRITE);
}

FUNCTION(buffer_wrap_array) {
  PyObject *type = NULL, *array = NULL;
  weir_device device;
  if (!PyArg_ParseTuple(args, "OO&O", &type, to_device, &device, &array)) return NULL;
  loan *lent = lend_array(array, false);
  if (!lent) return NULL;
  if (PyBuffer_IsContiguous(&lent->view, 'C'))
    return wrap(type, device, WEIR_MEMORY_PINNED, lent->view.buf, (size_t)lent->view.len, lent->view.readonly, lent);
  loan_free(lent);
  return refuse(WEIR_INVALID_ARGUMENT, "only a C-contiguous array can be wrapped; upload and download take any");
}

FUNCTION(buffer_wrap_address) {
  PyObject *type = NULL, *owner = NULL;
  weir_device device;
  weir_memory memory = 0;
  void *address = NULL;
  uint64_t size = 0;
  int read_only = 0;
  if (!PyArg_ParseTuple(args, "OO&iO&O&pO", &type, to_device, &device, &memory, to_address, &address, to_u64, &size,
                        &read_only, &owner))
    return NULL;
  loan *lent = loan_new(owner, -1);
  return lent ? wrap(type, device, memory, address, size, read_only, lent) : NULL;
}

FUNCTION(buffer_borrow) {
  PyObject *type = NULL;
  weir_buffer buffer;
  weir_buffer_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "OO&", &type, to_u64, &buffer.id) || failed(QUICK(weir_buffer_get_info(buffer, &info))))
    return NULL;
  return as_whole((PyObject *)handle_new(type, BUFFER, buffer.id, false), info.length, WEIR_READ_WRITE);
}

FUNCTION(buffer_find) {
  void *address = NULL;
  weir_buffer buffer;
  size_t offset = 0;
  if (!PyArg_ParseTuple(args, "O&", to_address, &address) || failed(QUICK(weir_buffer_find(address, &buffer, &offset))))
    return NULL;
  return Py_BuildValue("kk", buffer.id, offset);
}

static PyObject *part_of(handle *self, size_t start, size_t size, weir_access access) {
  handle *part = handle_new((PyObject *)Py_TYPE(&self->base), BUFFER, self->id, false);
  if (!part) return NULL;
  part->keeps = Py_NewRef(&whole_of(self)->base);
  part->range.offset = self->range.offset + start;
  return as_whole(&part->base, size, access);
}

FAST_FUNCTION(buffer_with_access) {
  weir_access access = 0;
  handle *self = has_count(count, 2) && to_u32(args[1], &access) ? handle_of(args[0], BUFFER) : NULL;
  if (!self) return NULL;
  if (access & ~self->range.access & WEIR_WRITE) return refuse(WEIR_INVALID_ARGUMENT, "the buffer is read-only");
  return part_of(self, 0, self->range.size, access);
}

FUNCTION(buffer_info) {
  region part;
  weir_buffer_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&", to_source, &part) || failed(QUICK(weir_buffer_get_info(part.buffer, &info))))
    return NULL;
  return Py_BuildValue("ki", info.device.id, info.memory);
}

FUNCTION(buffer_pointer) {
  region part;
  void *pointer = NULL;
  if (!PyArg_ParseTuple(args, "O&", to_source, &part) || failed(QUICK(weir_buffer_pointer(part.buffer, &pointer))))
    return NULL;
  return PyLong_FromUnsignedLong((uintptr_t)pointer + part.offset);
}

FUNCTION(buffer_use) {
  region part;
  weir_stream stream;
  weir_access access = 0;
  if (!PyArg_ParseTuple(args, "O&O&I", to_source, &part, to_stream, &stream, &access)) return NULL;
  return none_or_raise(QUICK(weir_buffer_use(part.buffer, stream, access)));
}

FUNCTION(buffer_use_until_release) {
  region part;
  weir_stream stream;
  if (!PyArg_ParseTuple(args, "O&O&", to_source, &part, to_stream, &stream)) return NULL;
  return none_or_raise(QUICK(weir_buffer_use_until_release(part.buffer, stream)));
}

FUNCTION(stream_wait_buffer) {
  region part;
  weir_stream stream;
  weir_access access = 0;
  if (!PyArg_ParseTuple(args, "O&O&I", to_stream, &stream, to_source, &part, &access)) return NULL;
  return none_or_raise(QUICK(weir_stream_wait_buffer(stream, part.buffer, access)));
}

PyMethodDef buffer_functions[] = {
    FAST_ENTRY(buffer_alloc), ENTRY(buffer_wrap_array),        ENTRY(buffer_wrap_address), ENTRY(buffer_borrow),
    ENTRY(buffer_find),       FAST_ENTRY(buffer_with_access),  ENTRY(buffer_info),         ENTRY(buffer_pointer),
    ENTRY(buffer_use),        ENTRY(buffer_use_until_release), ENTRY(stream_wait_buffer),  {0}};

/* ---- The type ---- */

static PyObject *slice_range(PyObject *object, PyObject *slice) {
  Py_ssize_t start = 0, stop = 0, step = 0;
  handle *self = handle_of(object, BUFFER);
  if (!self) return NULL;
  if (!PySlice_Check(slice)) return wrong_type("a slice of bytes, as in buffer[16:32]", slice);
  if (PySlice_Unpack(slice, &start, &stop, &step) < 0) return NULL;
  if (step != 1) return refuse(WEIR_INVALID_ARGUMENT, "a slice of a buffer has no step");
  Py_ssize_t size = PySlice_AdjustIndices((Py_ssize_t)self->range.size, &start, &stop, 1);
  return part_of(self, (size_t)start, (size_t)size, self->range.access);
}

static bool find_host_address(handle *self, char **out_address) {
  weir_buffer_info info = {.size = sizeof info};
  weir_device_info device = {.size = sizeof device};
  if (failed(QUICK(weir_buffer_get_info((weir_buffer){self->id}, &info)))) return false;
  *out_address = info.address ? (char *)info.address + self->range.offset : "";
  if (info.memory != WEIR_MEMORY_DEVICE) return true;
  if (failed(BLOCKING(weir_device_get_info(info.device, &device)))) return false;
  if (device.capabilities & WEIR_CAP_HOST_ACCESS) return true;
  PyErr_Format(PyExc_BufferError, "the host cannot reach the memory of %s:%u; download it, or allocate pinned memory",
               device.backend, device.index);
  return false;
}

static int begin_view(PyObject *object, Py_buffer *view, int flags) {
  char *address = NULL;
  view->obj = NULL;
  handle *self = handle_of(object, BUFFER);
  if (!self) return -1;
  view_begin(whole_of(self));
  bool read_only = !(self->range.access & WEIR_WRITE);
  if (find_host_address(self, &address) &&
      PyBuffer_FillInfo(view, object, address, (Py_ssize_t)self->range.size, read_only, flags) == 0)
    return 0;
  view_end(whole_of(self));
  return -1;
}

static void end_view(PyObject *object, Py_buffer *view) {
  (void)view;
  view_end(whole_of((handle *)object));
}

static PyObject *get_is_whole(PyObject *object, void *unused) {
  (void)unused;
  return PyBool_FromLong(((handle *)object)->range.size == whole_of((handle *)object)->range.size);
}

static PyGetSetDef properties[] = {{"_is_whole", get_is_whole, NULL, NULL, NULL}, {0}};
static PyMemberDef members[] = {
    {"offset", T_ULONG, offsetof(handle, range.offset), READONLY, "Where it starts in the whole buffer, in bytes."},
    {"size", T_ULONG, offsetof(handle, range.size), READONLY, "Its length in bytes."},
    {"_access", T_UINT, offsetof(handle, range.access), READONLY, NULL},
    {0},
};
static PyType_Slot slots[] = {{Py_mp_subscript, slice_range},  {Py_bf_getbuffer, begin_view},
                              {Py_bf_releasebuffer, end_view}, {Py_tp_members, members},
                              {Py_tp_getset, properties},      {0}};
PyType_Spec range_spec = {"weir._native.Range", sizeof(handle), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
