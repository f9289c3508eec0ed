/* Numbers and text, from Python and to it. */
#include "native.h"

bool has_count(Py_ssize_t count, Py_ssize_t wanted) {
  if (count != wanted) PyErr_Format(PyExc_TypeError, "expected %zd arguments, not %zd", wanted, count);
  return count == wanted;
}

PyObject *wrong_type(const char *wanted, PyObject *given) {
  PyObject *name = PyType_GetName(Py_TYPE(given));
  if (name) PyErr_Format(PyExc_TypeError, "expected %s, not %U", wanted, name);
  Py_XDECREF(name);
  return NULL;
}

static bool to_bits(PyObject *object, int bits, uint64_t *out_number) {
  PyObject *number = PyNumber_Index(object);
  if (!number) return false;
  *out_number = PyLong_AsUnsignedLong(number);
  bool fits = !PyErr_Occurred() && *out_number <= UINT64_MAX >> (64 - bits);
  if (!fits) {
    PyErr_Clear();
    PyObject *text = PyObject_Str(number);
    const char *digits = text ? PyUnicode_AsUTF8AndSize(text, NULL) : "";
    refuse(WEIR_INVALID_ARGUMENT, "expected a number from 0 to 2**%d - 1, not %s", bits, digits ? digits : "");
    Py_XDECREF(text);
  }
  Py_DECREF(number);
  return fits;
}

int to_u64(PyObject *object, void *out_uint64) { return to_bits(object, 64, out_uint64); }

int to_u32(PyObject *object, void *out_uint32) {
  uint64_t number = 0;
  bool fits = to_bits(object, 32, &number);
  *(uint32_t *)out_uint32 = (uint32_t)number;
  return fits;
}

int to_address(PyObject *object, void *out_pointer) {
  uint64_t number = 0;
  bool fits = to_bits(object, 64, &number);
  memcpy(out_pointer, &number, sizeof(void *));
  return fits;
}

int to_timeout(PyObject *seconds, void *out_nanoseconds) {
  uint64_t *timeout = out_nanoseconds;
  *timeout = WEIR_FOREVER;
  if (seconds == Py_None) return 1;
  double value = PyFloat_AsDouble(seconds);
  if (PyErr_Occurred()) return 0;
  if (!(value >= 0)) {
    refuse(WEIR_INVALID_ARGUMENT, "a timeout is None, or 0 or more seconds, and not %g", value);
    return 0;
  }
  if (value * 1e9 < 0x1p63) *timeout = (uint64_t)(value * 1e9);
  return 1;
}

PyObject *text_of(const void *text) { return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace"); }

bool lines_begin(lines *self) {
  self->file = open_memstream(&self->text, &self->length);
  if (!self->file) PyErr_NoMemory();
  return self->file;
}

void lines_add(const char *line, void *self) { (void)fprintf(((lines *)self)->file, "%s\n", line); }

PyObject *lines_finish(lines *self, weir_status status) {
  bool incomplete = ferror(self->file) | fclose(self->file);
  PyObject *text = failed(status) ? NULL : incomplete ? PyErr_NoMemory() : text_of(self->text);
  free(self->text);
  return text;
}
