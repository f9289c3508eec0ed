/* Host functions and callbacks that are written in Python. */
#include "native.h"

typedef struct host_call {
  PyObject *function;
  weir_status status;
} host_call;

/* The Python layer catches what the program's function raises, and returns None or a status with a message. */
static void call_host_function(void *arg) {
  host_call *call = arg;
  const char *message = NULL;
  call->status = WEIR_OK;
  PyObject *result = PyObject_CallNoArgs(call->function);
  if (!result || (result != Py_None && !PyArg_ParseTuple(result, "iy", &call->status, &message))) {
    PyErr_WriteUnraisable(call->function);
    call->status = WEIR_FAILED;
  }
  if (call->status != WEIR_OK) call->status = weir_fail(call->status, message);
  Py_XDECREF(result);
}

static weir_status run_host_function(void *function) {
  host_call call = {function, WEIR_OK};
  return run_in_python(call_host_function, &call) ? call.status : weir_fail(WEIR_CANCELLED, "Python is exiting");
}

FUNCTION(stream_call) {
  PyObject *object = NULL, *function = NULL;
  weir_task task = {.size = sizeof task, .host_fn = run_host_function};
  if (!PyArg_ParseTuple(args, "OOy", &object, &function, &task.name)) return NULL;
  handle *stream = handle_of(object, STREAM);
  loan *lent = stream ? loan_new(function, -1) : NULL;
  if (!lent || !loan_begin(lent, stream)) return NULL;
  task.arg = function;
  return loan_end(lent, stream, QUICK(weir_stream_submit((weir_stream){stream->id}, &task)));
}

static void call_callback(void *arg) {
  host_call *call = arg;
  PyObject *error = call->status == WEIR_OK ? Py_NewRef(Py_None) : error_of(call->status);
  PyObject *result = error ? PyObject_CallFunctionObjArgs(call->function, error, NULL) : NULL;
  if (!result) PyErr_WriteUnraisable(call->function);
  Py_XDECREF(result);
  Py_XDECREF(error);
  Py_DECREF(call->function);
}

static void run_callback(weir_status status, void *function) {
  run_in_python(call_callback, &(host_call){function, status});
}

static int to_callback(PyObject *object, void *out_callback) {
  *(PyObject **)out_callback = object;
  return PyCallable_Check(object) || wrong_type("a function", object);
}

static PyObject *notice_queued(weir_status status, PyObject *callback) {
  if (status != WEIR_OK) raise_status(status);
  if (status != WEIR_OK) Py_DECREF(callback);
  return none_or_raise(status);
}

FUNCTION(stream_notify) {
  weir_stream stream;
  PyObject *callback = NULL;
  if (!PyArg_ParseTuple(args, "O&O&", to_stream, &stream, to_callback, &callback)) return NULL;
  return notice_queued(QUICK(weir_stream_notify(stream, run_callback, Py_NewRef(callback))), callback);
}

FUNCTION(event_notify) {
  weir_event event;
  PyObject *callback = NULL;
  if (!PyArg_ParseTuple(args, "O&O&", to_event, &event, to_callback, &callback)) return NULL;
  return notice_queued(QUICK(weir_event_notify(event, run_callback, Py_NewRef(callback))), callback);
}

PyMethodDef host_code_functions[] = {ENTRY(stream_call), ENTRY(stream_notify), ENTRY(event_notify), {0}};
