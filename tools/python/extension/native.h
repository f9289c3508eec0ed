/* What the parts of weir._native share. The module is flat functions over a few small types; the classes that programs
 * see are in Python, and _native.pyi gives each function's signature. */
#ifndef WEIR_PYTHON_NATIVE_H
#define WEIR_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

/* A function of the module. The fast kind is for calls that programs make very often. */
#define FUNCTION(name) static PyObject *name(PyObject *module __attribute__((unused)), PyObject *args)
#define FAST_FUNCTION(name) \
  static PyObject *name(PyObject *module __attribute__((unused)), PyObject *const *args, Py_ssize_t count)
#define ENTRY(name) \
  { #name, name, METH_VARARGS, NULL }
#define FAST_ENTRY(name) \
  { #name, (PyCFunction)(void (*)(void))(name), METH_FASTCALL, NULL }

extern PyMethodDef buffer_functions[], comm_functions[], device_functions[], dlpack_functions[], graph_functions[],
    handle_functions[], host_code_functions[], interpreter_functions[], launch_functions[], stream_functions[],
    transfer_functions[];

/* ---- interpreter.c: the GIL, signals, exceptions and exit ---- */

/* Whether this thread is in a call that this module made with the GIL. Other callers of Weir may not have it. */
extern _Thread_local bool calling_with_gil;

static inline weir_status end_call(weir_status status) {
  calling_with_gil = false;
  return status;
}

/* For a call that is usually quick. The wait hooks let go of the GIL if it has to wait. */
#define QUICK(call) (calling_with_gil = true, end_call(call))

/* For a call that may block in a driver, of which the hooks know nothing. */
#define BLOCKING(call)                          \
  __extension__({                               \
    PyThreadState *saved = PyEval_SaveThread(); \
    weir_status outcome = (call);               \
    PyEval_RestoreThread(saved);                \
    outcome;                                    \
  })

/* The exception for a status and this thread's latest failure. */
PyObject *error_of(weir_status status);

/* Raises the exception for `status`, unless a signal handler has raised one during the call. Returns NULL. */
PyObject *raise_status(weir_status status);
PyObject *refuse(weir_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool failed(weir_status status) {
  if (status != WEIR_OK) raise_status(status);
  return status != WEIR_OK || PyErr_Occurred();
}

static inline PyObject *none_or_raise(weir_status status) { return failed(status) ? NULL : Py_NewRef(Py_None); }

/* Runs `function` with the GIL, from any thread. False if it was not run, because Python is exiting. */
bool run_in_python(void (*function)(void *arg), void *arg);

/* ---- convert.c: arguments and results. Those that return int suit "O&". ---- */

bool has_count(Py_ssize_t count, Py_ssize_t wanted);
int to_u64(PyObject *object, void *out_uint64);
int to_u32(PyObject *object, void *out_uint32);
int to_address(PyObject *object, void *out_pointer);
int to_timeout(PyObject *seconds, void *out_nanoseconds);
PyObject *wrong_type(const char *wanted, PyObject *given);

/* A driver's text need not be UTF-8. */
PyObject *text_of(const void *text);

/* The text that a call such as weir_registry_dump writes, which needs no GIL until it is finished. */
typedef struct lines {
  FILE *file;
  char *text;
  size_t length;
} lines;
bool lines_begin(lines *self);
void lines_add(const char *line, void *self);
PyObject *lines_finish(lines *self, weir_status status);

/* ---- handle.c: the base of every class ---- */

typedef enum handle_kind { DEVICE, STREAM, EVENT, BUFFER, MODULE, KERNEL, GRAPH, COMM } handle_kind;

typedef struct loan loan;

typedef struct handle {
  PyObject base;
  uint64_t id;
  handle_kind kind;
  bool owned, closed;
  PyObject *keeps; /* a kernel's module, a wrapped stream's owner, or a range's whole buffer */
  union {
    struct {
      loan *oldest, *newest;
    } loans;                /* of a stream */
    uint32_t group_size[3]; /* that a kernel suggests */
    struct {
      size_t offset, size;
      weir_access access;
      size_t views; /* of a whole buffer; while there are any, its release is put off */
    } range;
  };
} handle;

extern PyTypeObject *handle_type, *range_type, *grid_type;
extern PyType_Spec handle_spec, range_spec, grid_spec;

static inline handle *whole_of(handle *range) { return range->keeps ? (handle *)range->keeps : range; }

/* An instance of the class `type`. If it cannot be made, an owned object is released. */
handle *handle_new(PyObject *type, handle_kind kind, uint64_t id, bool owned);
void handle_adopt(handle *self, uint64_t id);

/* The owning instance for what a call has just made, or that call's exception. */
PyObject *handle_made(PyObject *type, handle_kind kind, weir_status status, uint64_t id);

/* NULL, with an exception, unless `object` is of that kind and open. */
handle *handle_of(PyObject *object, handle_kind kind);
int to_device(PyObject *object, void *out_device);
int to_stream(PyObject *object, void *out_stream);
int to_event(PyObject *object, void *out_event);
int to_graph(PyObject *object, void *out_graph);
int to_comm(PyObject *object, void *out_comm);

/* Something else has come to point into the memory of a whole buffer, or has stopped. */
void view_begin(handle *whole);
void view_end(handle *whole);

/* ---- buffer.c ---- */

typedef struct region {
  weir_buffer buffer;
  size_t offset, size;
} region;

int to_source(PyObject *object, void *out_region);
int to_destination(PyObject *object, void *out_region);

/* ---- transfer.c ---- */

/* A loan of an array whose elements are plain bytes, with any strides. */
loan *lend_array(PyObject *array, bool is_written);

/* ---- launch.c ---- */

int to_grid(PyObject *object, void *out_grid);

/* ---- loan.c: what Python lends to queued work ---- */

struct loan {
  Py_buffer view;
  PyObject *object;
  char *packed; /* a strided array's elements, side by side */

  weir_buffer token;
  handle *stream; /* whose list it is in, if any */
  loan *older, *newer, *next_returned;
  uint64_t serial;
  bool recorded;
};

/* Holds `object`, which may be NULL, and with `flags` other than -1 its memory too. */
loan *loan_new(PyObject *object, int flags);
void loan_free(loan *self);

/* A weir_callback that frees the loan. */
void loan_return(weir_status status, void *self);

/* Between these two, the caller queues the work that needs the loan. It is freed when that work is over, or when the
 * graph that recorded it is. If the first fails, it frees the loan and raises. */
bool loan_begin(loan *self, handle *stream);
PyObject *loan_end(loan *self, handle *stream, weir_status queued);

/* A sync lets go of what was lent before it began, so that the program may then resize or unmap those objects. */
uint64_t loans_so_far(void);
void loans_settle(handle *stream, uint64_t so_far);
void loans_forget(handle *stream);
void loans_after_fork(void);

#endif
