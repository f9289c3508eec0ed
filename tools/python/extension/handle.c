/* Handle, the base of every class: one of Weir's objects, which is released when it is closed or collected. */
#include "native.h"

PyTypeObject *handle_type;

static const char *const class_names[] = {"a Device", "a Stream", "an Event", "a Buffer",
                                          "a Module", "a Kernel", "a Graph",  "a Communicator"};

static weir_status release(handle_kind kind, uint64_t id) {
  switch (kind) {
    case STREAM:
      return QUICK(weir_stream_destroy((weir_stream){id}));
    case EVENT:
      return QUICK(weir_event_destroy((weir_event){id}));
    case BUFFER:
      return QUICK(weir_buffer_release((weir_buffer){id}));
    case MODULE:
      return QUICK(weir_module_release((weir_module){id}));
    case GRAPH:
      return QUICK(weir_graph_release((weir_graph){id}));
    case COMM:
      return QUICK(weir_comm_destroy((weir_comm){id}));
    default:
      return WEIR_OK;
  }
}

/* Python need not collect an object before it exits, so one that is alive then is no fault of the program. */
void handle_adopt(handle *self, uint64_t id) {
  self->id = id;
  self->owned = true;
  (void)weir_registry_mark_lifelong(id);
}

handle *handle_new(PyObject *type, handle_kind kind, uint64_t id, bool owned) {
  bool suits = PyType_Check(type) && PyType_IsSubtype((PyTypeObject *)type, kind == BUFFER ? range_type : handle_type);
  handle *self = (handle *)(suits ? PyType_GenericAlloc((PyTypeObject *)type, 0) : wrong_type("Weir's class", type));
  if (!self) {
    if (owned) (void)release(kind, id);
    return NULL;
  }
  self->kind = kind;
  self->id = id;
  if (owned) handle_adopt(self, id);
  return self;
}

PyObject *handle_made(PyObject *type, handle_kind kind, weir_status status, uint64_t id) {
  if (!failed(status)) return (PyObject *)handle_new(type, kind, id, kind != DEVICE);
  (void)release(kind, id);
  return NULL;
}

static bool is_closed(handle *self) { return self->closed || (self->kind == BUFFER && whole_of(self)->closed); }

handle *handle_of(PyObject *object, handle_kind kind) {
  handle *self = (handle *)object;
  if (!PyObject_TypeCheck(object, handle_type) || self->kind != kind)
    return (handle *)wrong_type(class_names[kind], object);
  return is_closed(self) ? (handle *)refuse(WEIR_STALE_HANDLE, "%s was used after it was closed", class_names[kind])
                         : self;
}

static int to_id(PyObject *object, handle_kind kind, uint64_t *out_id) {
  handle *self = handle_of(object, kind);
  if (self) *out_id = self->id;
  return self != NULL;
}

int to_device(PyObject *object, void *out_device) { return to_id(object, DEVICE, out_device); }
int to_stream(PyObject *object, void *out_stream) { return to_id(object, STREAM, out_stream); }
int to_event(PyObject *object, void *out_event) { return to_id(object, EVENT, out_event); }
int to_graph(PyObject *object, void *out_graph) { return to_id(object, GRAPH, out_graph); }
int to_comm(PyObject *object, void *out_comm) { return to_id(object, COMM, out_comm); }

void view_begin(handle *whole) {
  Py_INCREF(&whole->base);
  whole->range.views++;
}

void view_end(handle *whole) {
  if (!--whole->range.views && whole->closed && whole->owned) (void)release(BUFFER, whole->id);
  Py_DECREF(&whole->base);
}

typedef struct abandoned_wrapper {
  weir_stream stream;
  loan *owner;
} abandoned_wrapper;

static void destroy_wrapper(weir_status status, void *arg) {
  abandoned_wrapper *self = arg;
  (void)weir_stream_flush(self->stream, WEIR_FOREVER);
  if (weir_stream_destroy(self->stream) == WEIR_OK) loan_return(status, self->owner);
  free(self);
}

/* Weir still has work for the foreign queue (S5), so its owner has to live until that is done. */
static void destroy_wrapper_later(handle *self) {
  abandoned_wrapper *later = malloc(sizeof *later);
  if (later) *later = (abandoned_wrapper){{self->id}, loan_new(self->keeps, -1)};
  if (later && later->owner && QUICK(weir_stream_notify(later->stream, destroy_wrapper, later)) == WEIR_OK) return;
  Py_XINCREF(self->keeps);
  free(later);
}

static void handle_dealloc(PyObject *object) {
  handle *self = (handle *)object;
  PyTypeObject *type = Py_TYPE(object);
  if (self->kind == STREAM) loans_forget(self);
  if (self->owned && !self->closed && release(self->kind, self->id) == WEIR_NOT_READY) destroy_wrapper_later(self);
  Py_XDECREF(self->keeps);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
  Py_DECREF((PyObject *)type);
}

static PyObject *handle_close(PyObject *object, PyObject *unused) {
  handle *self = (handle *)object;
  (void)unused;
  bool releases = self->owned && !self->closed && !(self->kind == BUFFER && self->range.views);
  if (releases && failed(release(self->kind, self->id))) return NULL;
  self->closed = true;
  if (self->kind == STREAM) Py_CLEAR(self->keeps);
  Py_RETURN_NONE;
}

static PyObject *get_id(PyObject *object, void *unused) {
  (void)unused;
  return PyLong_FromUnsignedLong(((handle *)object)->id);
}

static PyObject *get_closed(PyObject *object, void *unused) {
  (void)unused;
  return PyBool_FromLong(is_closed((handle *)object));
}

static PyGetSetDef properties[] = {
    {"handle", get_id, NULL, "The id of the C handle.", NULL},
    {"_closed", get_closed, NULL, NULL, NULL},
    {0},
};
static PyMethodDef methods[] = {{"_close", handle_close, METH_NOARGS, NULL}, {0}};
static PyType_Slot slots[] = {
    {Py_tp_dealloc, handle_dealloc}, {Py_tp_getset, properties}, {Py_tp_methods, methods}, {0}};
PyType_Spec handle_spec = {"weir._native.Handle", sizeof(handle), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};

/* Buffers and kernels know more than their id, and have functions of their own. */
FUNCTION(borrow) {
  static const char *const names[] = {"device", "stream", "event", "", "module", "", "graph", "comm"};
  PyObject *type = NULL;
  const char *name = NULL;
  uint64_t id = 0;
  if (!PyArg_ParseTuple(args, "OsO&", &type, &name, to_u64, &id)) return NULL;
  for (handle_kind kind = DEVICE; *name && kind <= COMM; kind++) {
    if (!strcmp(name, names[kind])) return (PyObject *)handle_new(type, kind, id, false);
  }
  return refuse(WEIR_INVALID_ARGUMENT, "'%s' is not a kind of object", name);
}

PyMethodDef handle_functions[] = {ENTRY(borrow), {0}};
