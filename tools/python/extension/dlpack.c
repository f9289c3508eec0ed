/* DLPack's capsules, both ways, in the versioned form of 1.0 and in the older one. */
#include "native.h"

typedef struct tensor {
  void *data;
  int32_t device_type, device_id;
  int32_t rank;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides; /* in elements; no strides means C order */
  uint64_t byte_offset;
} tensor;

typedef struct plain_tensor {
  tensor tensor;
  void *context;
  void (*deleter)(struct plain_tensor *self);
} plain_tensor;

typedef struct versioned_tensor {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct versioned_tensor *self);
  uint64_t flags;
  tensor tensor;
} versioned_tensor;

enum { UNSIGNED_INTEGER = 1 };
enum { FLAG_READ_ONLY = 1, FLAG_COPIED = 2 };

static const char plain_name[] = "dltensor", versioned_name[] = "dltensor_versioned";

/* A consumer renames the capsule that it takes, so one that still has its first name owns its tensor. */
static void delete_unless_taken(PyObject *capsule) {
  PyObject *type = NULL, *value = NULL, *trace = NULL;
  PyErr_Fetch(&type, &value, &trace);
  if (PyCapsule_IsValid(capsule, plain_name)) {
    plain_tensor *plain = PyCapsule_GetPointer(capsule, plain_name);
    if (plain->deleter) plain->deleter(plain);
  } else if (PyCapsule_IsValid(capsule, versioned_name)) {
    versioned_tensor *versioned = PyCapsule_GetPointer(capsule, versioned_name);
    if (versioned->deleter) versioned->deleter(versioned);
  }
  PyErr_Restore(type, value, trace);
}

/* ---- Giving ---- */

typedef struct exported {
  plain_tensor plain;
  versioned_tensor versioned;
  int64_t size, stride;
  handle *whole;
} exported;

static void end_export(void *arg) {
  view_end(((exported *)arg)->whole);
  free(arg);
}

static void delete_plain(plain_tensor *self) { run_in_python(end_export, self->context); }
static void delete_versioned(versioned_tensor *self) { run_in_python(end_export, self->context); }

FUNCTION(dlpack_export) {
  PyObject *object = NULL;
  tensor bytes = {.rank = 1, .type_code = UNSIGNED_INTEGER, .bits = 8, .lanes = 1};
  int is_versioned = 0, is_copy = 0;
  if (!PyArg_ParseTuple(args, "O(ii)pp", &object, &bytes.device_type, &bytes.device_id, &is_versioned, &is_copy))
    return NULL;
  handle *range = handle_of(object, BUFFER);
  if (!range || failed(QUICK(weir_buffer_address((weir_buffer){range->id}, &bytes.data)))) return NULL;
  exported *self = malloc(sizeof *self);
  if (!self) return PyErr_NoMemory();
  if (bytes.data) bytes.data = (char *)bytes.data + range->range.offset;
  bytes.shape = &self->size;
  bytes.strides = &self->stride;
  uint64_t flags = (range->range.access & WEIR_WRITE ? 0 : FLAG_READ_ONLY) | (is_copy ? FLAG_COPIED : 0);
  *self = (exported){.plain = {bytes, self, delete_plain},
                     .versioned = {1, 0, self, delete_versioned, flags, bytes},
                     .size = (int64_t)range->range.size,
                     .stride = 1,
                     .whole = whole_of(range)};
  view_begin(self->whole);
  PyObject *capsule = is_versioned ? PyCapsule_New(&self->versioned, versioned_name, delete_unless_taken)
                                   : PyCapsule_New(&self->plain, plain_name, delete_unless_taken);
  if (!capsule) end_export(self);
  return capsule;
}

/* ---- Taking ---- */

/* NULL if its bytes lie side by side. */
static const char *measure(const tensor *given, uint64_t *out_size) {
  uint64_t elements = 1;
  bool has_gaps = false;
  for (int axis = given->rank; axis-- > 0; elements *= (uint64_t)given->shape[axis])
    has_gaps |= given->strides && given->shape[axis] != 1 && (uint64_t)given->strides[axis] != elements;
  *out_size = elements * (given->bits * given->lanes / 8);
  if (given->bits * given->lanes % 8) return "its elements are not whole bytes";
  return has_gaps && elements ? "it is not C-contiguous" : NULL;
}

/* Gives the address, the size, whether it is read-only, and an object that owns the tensor from now on. */
FUNCTION(dlpack_import) {
  PyObject *capsule = NULL;
  if (!PyArg_ParseTuple(args, "O", &capsule)) return NULL;
  bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
  const char *name = is_versioned ? versioned_name : plain_name;
  if (!PyCapsule_IsValid(capsule, name)) return wrong_type("a DLPack capsule that nobody has taken", capsule);
  void *managed = PyCapsule_GetPointer(capsule, name);
  versioned_tensor *versioned = managed;
  if (is_versioned && versioned->major != 1)
    return PyErr_Format(PyExc_BufferError, "the tensor is of DLPack %u, and Weir reads version 1", versioned->major);
  const tensor *given = is_versioned ? &versioned->tensor : &((plain_tensor *)managed)->tensor;
  uint64_t size = 0;
  const char *problem = measure(given, &size);
  if (problem) return PyErr_Format(PyExc_BufferError, "the tensor cannot be a buffer, because %s", problem);
  PyObject *owner = PyCapsule_New(managed, name, delete_unless_taken);
  if (!owner) return NULL;
  PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
  return Py_BuildValue("kkNN", (uintptr_t)given->data + given->byte_offset, size,
                       PyBool_FromLong(is_versioned && versioned->flags & FLAG_READ_ONLY), owner);
}

PyMethodDef dlpack_functions[] = {ENTRY(dlpack_export), ENTRY(dlpack_import), {0}};
