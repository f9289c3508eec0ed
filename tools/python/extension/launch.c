/* Modules, kernels and launches. */
#include "native.h"

PyTypeObject *grid_type;

typedef struct grid_object {
  PyObject base;
  weir_grid grid;
} grid_object;

static PyObject *grid_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  weir_grid grid = {.size = sizeof grid};
  uint32_t *groups = grid.groups, *each = grid.group_size;
  (void)keywords;
  if (!PyArg_ParseTuple(args, "(O&O&O&)(O&O&O&)O&", to_u32, groups, to_u32, groups + 1, to_u32, groups + 2, to_u32,
                        each, to_u32, each + 1, to_u32, each + 2, to_u64, &grid.shared_bytes))
    return NULL;
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self) ((grid_object *)self)->grid = grid;
  return self;
}

static PyObject *grid_fields(PyObject *self, PyObject *unused) {
  const weir_grid *grid = &((grid_object *)self)->grid;
  (void)unused;
  return Py_BuildValue("(III)(III)k", grid->groups[0], grid->groups[1], grid->groups[2], grid->group_size[0],
                       grid->group_size[1], grid->group_size[2], grid->shared_bytes);
}

static PyMethodDef grid_methods[] = {{"_fields", grid_fields, METH_NOARGS, NULL}, {0}};
static PyType_Slot grid_slots[] = {{Py_tp_new, grid_new}, {Py_tp_methods, grid_methods}, {0}};
PyType_Spec grid_spec = {"weir._native.Grid", sizeof(grid_object), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                         grid_slots};

int to_grid(PyObject *object, void *out_grid) {
  if (!PyObject_TypeCheck(object, grid_type)) return wrong_type("a LaunchConfig", object) != NULL;
  *(weir_grid *)out_grid = ((grid_object *)object)->grid;
  return 1;
}

FUNCTION(module_load) {
  PyObject *type = NULL;
  weir_device device;
  weir_module loaded;
  Py_buffer image;
  if (!PyArg_ParseTuple(args, "OO&y*", &type, to_device, &device, &image)) return NULL;
  weir_status status = BLOCKING(weir_module_load(device, image.buf, (size_t)image.len, &loaded));
  PyObject *made = handle_made(type, MODULE, status, loaded.id);
  PyBuffer_Release(&image);
  return made;
}

FUNCTION(module_load_file) {
  PyObject *type = NULL;
  weir_device device;
  weir_module loaded;
  const char *path = NULL;
  if (!PyArg_ParseTuple(args, "OO&y", &type, to_device, &device, &path)) return NULL;
  weir_status status = BLOCKING(weir_module_load_file(device, path, &loaded));
  return handle_made(type, MODULE, status, loaded.id);
}

FUNCTION(module_kernel) {
  PyObject *type = NULL, *object = NULL;
  const char *name = NULL;
  weir_kernel kernel;
  weir_kernel_info info = {.size = sizeof info};
  handle *owner = PyArg_ParseTuple(args, "OOs", &type, &object, &name) ? handle_of(object, MODULE) : NULL;
  if (!owner || failed(BLOCKING(weir_module_kernel((weir_module){owner->id}, name, &kernel))) ||
      failed(BLOCKING(weir_kernel_get_info(kernel, &info))))
    return NULL;
  handle *self = handle_new(type, KERNEL, kernel.id, false);
  if (!self) return NULL;
  self->keeps = Py_NewRef(object);
  memcpy(self->group_size, info.suggested_group_size, sizeof self->group_size);
  return &self->base;
}

FUNCTION(kernel_info) {
  PyObject *object = NULL;
  weir_kernel_info info = {.size = sizeof info};
  handle *self = PyArg_ParseTuple(args, "O", &object) ? handle_of(object, KERNEL) : NULL;
  if (!self || failed(BLOCKING(weir_kernel_get_info((weir_kernel){self->id}, &info)))) return NULL;
  const uint32_t *most = info.max_group_size, *good = info.suggested_group_size;
  return Py_BuildValue("k(III)(III)", info.max_group_items, most[0], most[1], most[2], good[0], good[1], good[2]);
}

static bool choose_grid(PyObject *config, const handle *kernel, weir_grid *out_grid) {
  uint64_t items = 0;
  if (!PyIndex_Check(config)) {
    return PyObject_TypeCheck(config, grid_type) ? to_grid(config, out_grid)
                                                 : wrong_type("a LaunchConfig or a number of items", config) != NULL;
  }
  if (!to_u64(config, &items)) return false;
  *out_grid = weir_grid_1d(items, kernel->group_size[0]);
  for (int axis = 1; axis < 3; axis++) {
    if (out_grid->group_size[axis] < kernel->group_size[axis]) out_grid->group_size[axis] = kernel->group_size[axis];
  }
  return true;
}

typedef struct values {
  _Alignas(16) char bytes[WEIR_MAX_VALUE_BYTES];
  size_t used;
} values;

static bool read_value(PyObject *object, Py_ssize_t index, values *room, weir_arg *out_arg) {
  Py_buffer view;
  /* NumPy's float64 is a float too, so the buffer protocol decides. */
  if (!PyObject_CheckBuffer(object)) {
    char wanted[160];
    (void)snprintf(
        wanted, sizeof wanted,
        "a Buffer, None, or a value that has a size, such as numpy.float32(x) or ctypes.c_uint32(x), for the "
        "kernel's argument %zd",
        index);
    return wrong_type(wanted, object) != NULL;
  }
  if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) < 0) return false;
  size_t length = (size_t)view.len;
  bool fits = length <= sizeof room->bytes - room->used;
  if (fits) *out_arg = weir_arg_value(memcpy(room->bytes + room->used, view.buf, length), length);
  room->used += length;
  PyBuffer_Release(&view);
  return fits || refuse(WEIR_LIMIT_EXCEEDED, "with argument %zd the values pass %d bytes; an array must be in a Buffer",
                        index, WEIR_MAX_VALUE_BYTES);
}

static bool read_argument(PyObject *object, Py_ssize_t index, values *room, weir_arg *out_arg) {
  *out_arg = weir_arg_absent();
  if (object == Py_None) return true;
  if (!PyObject_TypeCheck(object, range_type)) return read_value(object, index, room, out_arg);
  handle *self = handle_of(object, BUFFER);
  if (!self) return false;
  /* A length of 0 means all the rest, so an empty range is given as the buffer's end. */
  size_t offset = self->range.size ? self->range.offset : whole_of(self)->range.size;
  *out_arg = weir_arg_range((weir_buffer){self->id}, offset, self->range.size, self->range.access);
  return true;
}

FAST_FUNCTION(launch) {
  enum { FIXED = 3 };
  weir_stream stream;
  weir_grid grid;
  weir_arg given[WEIR_MAX_ARGS];
  values room;
  room.used = 0;
  if (count < FIXED) return PyErr_Format(PyExc_TypeError, "launch() takes a stream, a config and a kernel");
  if (count > FIXED + WEIR_MAX_ARGS)
    return refuse(WEIR_LIMIT_EXCEEDED, "a kernel has at most %d arguments, not %zd", WEIR_MAX_ARGS, count - FIXED);
  handle *kernel = to_stream(args[0], &stream) ? handle_of(args[2], KERNEL) : NULL;
  if (!kernel || !choose_grid(args[1], kernel, &grid)) return NULL;
  for (Py_ssize_t i = 0; i < count - FIXED; i++) {
    if (!read_argument(args[FIXED + i], i, &room, &given[i])) return NULL;
  }
  return none_or_raise(QUICK(weir_launch(stream, (weir_kernel){kernel->id}, &grid, given, (size_t)(count - FIXED))));
}

static const char launch_doc[] =
    "launch(stream, config, kernel, /, *args)\n--\n\n"
    "Queues `kernel` on `stream`.\n\n"
    "`config` is a LaunchConfig, or a number of items to cover with groups of the kernel's suggested size.\n"
    "Each argument is a Buffer or a slice of one, None for an optional buffer that is absent, or a value that has a\n"
    "size: a NumPy or ctypes scalar, or bytes. Values are copied at the call.";

PyMethodDef launch_functions[] = {ENTRY(module_load),
                                  ENTRY(module_load_file),
                                  ENTRY(module_kernel),
                                  ENTRY(kernel_info),
                                  {"launch", (PyCFunction)(void (*)(void))launch, METH_FASTCALL, launch_doc},
                                  {0}};
