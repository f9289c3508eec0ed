/* Living with the interpreter: its lock, its signals, its exceptions, a fork and its exit. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "native.h"

_Thread_local bool calling_with_gil;

static PyObject *make_error;
static PyInterpreterState *interpreter;
static unsigned long main_thread;

/* Weir's threads get and lose their Python state under this lock, so neither a fork nor the exit comes in between. */
static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting;
static atomic_int guests;
static _Thread_local bool is_guest;

/* ---- Exceptions ---- */

PyObject *error_of(weir_status status) {
  return PyObject_CallFunction(make_error, "iN", status, text_of(weir_last_error()));
}

PyObject *raise_status(weir_status status) {
  PyObject *error = PyErr_Occurred() ? NULL : error_of(status);
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

PyObject *refuse(weir_status status, const char *format, ...) {
  char message[256];
  va_list values;
  va_start(values, format);
  (void)vsnprintf(message, sizeof message, format, values);
  va_end(values);
  return raise_status(weir_fail(status, message));
}

/* ---- The wait hooks ---- */

static void *before_wait(void *arg) {
  (void)arg;
  if (!calling_with_gil) return NULL;
  calling_with_gil = false;
  return PyEval_SaveThread();
}

static void after_wait(void *saved, void *arg) {
  (void)arg;
  if (!saved) return;
  PyEval_RestoreThread(saved);
  calling_with_gil = true;
}

/* Serves every caller in the process, with or without the GIL. A handler's exception is left for the caller to raise.
 */
static int run_signal_handlers(void *saved, void *arg) {
  (void)saved, (void)arg;
  if (PyThread_get_thread_ident() != main_thread || !Py_IsInitialized()) return 0;
  PyGILState_STATE state = PyGILState_Ensure();
  bool raised = !PyErr_Occurred() && PyErr_CheckSignals() < 0;
  PyGILState_Release(state);
  return raised;
}

/* ---- Python code on other threads ---- */

static void take_door(void) { pthread_mutex_lock(&door); }
static void drop_door(void) { pthread_mutex_unlock(&door); }

/* Once it is finalizing, Python ends each thread that asks for the GIL. That must not unwind one of Weir's. */
static void sleep_until_exit(void *arg) {
  (void)arg;
  for (;;) pause();
}

static void run_as_guest(PyThreadState *state, void (*function)(void *arg), void *arg) {
  pthread_cleanup_push(sleep_until_exit, NULL);
  PyEval_RestoreThread(state);
  function(arg);
  PyThreadState_Clear(state);
  PyEval_SaveThread();
  pthread_cleanup_pop(0);
}

bool run_in_python(void (*function)(void *arg), void *arg) {
  if (exiting) return false;
  if (PyGILState_GetThisThreadState()) {
    PyGILState_STATE held = PyGILState_Ensure();
    function(arg);
    PyGILState_Release(held);
    return true;
  }
  take_door();
  PyThreadState *state = exiting ? NULL : PyThreadState_New(interpreter);
  guests += is_guest = state != NULL;
  drop_door();
  if (!state) return false;
  run_as_guest(state, function, arg);
  take_door();
  if (!exiting) PyThreadState_Delete(state);
  guests--;
  is_guest = false;
  drop_door();
  return true;
}

/* These two are for os.register_at_fork. A handler of pthread_atfork would come too late, when Python may already hold
 * the lock that a thread at the door needs. */
FUNCTION(before_fork) {
  (void)args;
  PyThreadState *saved = PyEval_SaveThread();
  take_door();
  PyEval_RestoreThread(saved);
  Py_RETURN_NONE;
}

FUNCTION(after_fork_in_parent) {
  (void)args;
  drop_door();
  Py_RETURN_NONE;
}

static void after_fork_in_child(void) {
  pthread_mutex_init(&door, NULL);
  main_thread = PyThread_get_thread_ident();
  guests = is_guest;
  loans_after_fork();
}

FUNCTION(start) {
  weir_wait_hooks hooks = {
      .size = sizeof hooks, .before = before_wait, .after = after_wait, .interrupted = run_signal_handlers};
  PyObject *factory = NULL;
  if (!PyArg_ParseTuple(args, "Ok", &factory, &main_thread)) return NULL;
  if (!make_error && pthread_atfork(NULL, NULL, after_fork_in_child)) return PyErr_NoMemory();
  make_error = Py_NewRef(factory);
  interpreter = PyInterpreterState_Get();
  return none_or_raise(weir_wait_hooks_set(&hooks));
}

/* Code that is running gets a moment to finish, since it may hold a lock that the exit needs, such as that of stdout.
 */
FUNCTION(stop) {
  enum { GRACE_MILLISECONDS = 1000 };
  (void)args;
  PyThreadState *saved = PyEval_SaveThread();
  take_door();
  exiting = true;
  drop_door();
  for (int i = 0; guests && i < GRACE_MILLISECONDS; i++) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  PyEval_RestoreThread(saved);
  Py_RETURN_NONE;
}

PyMethodDef interpreter_functions[] = {ENTRY(start), ENTRY(stop), ENTRY(before_fork), ENTRY(after_fork_in_parent), {0}};
