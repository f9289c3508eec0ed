/* Streams and events. */
#include "native.h"

/* With an `owner` other than None, it wraps that object's queue `native`. */
FUNCTION(stream_create) {
  PyObject *type = NULL, *owner = NULL;
  weir_device device;
  weir_stream stream;
  weir_stream_desc desc = {.size = sizeof desc};
  void *native = NULL;
  if (!PyArg_ParseTuple(args, "OO&ziikO&OO&", &type, to_device, &device, &desc.name, &desc.priority, &desc.role,
                        &desc.flags, to_u64, &desc.max_pending, &owner, to_address, &native))
    return NULL;
  weir_status status = BLOCKING(owner == Py_None ? weir_stream_create(device, &desc, &stream)
                                                 : weir_stream_wrap(device, native, &desc, &stream));
  PyObject *made = handle_made(type, STREAM, status, stream.id);
  if (made && owner != Py_None) ((handle *)made)->keeps = Py_NewRef(owner);
  return made;
}

FUNCTION(stream_info) {
  weir_stream stream;
  weir_stream_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&", to_stream, &stream) || failed(QUICK(weir_stream_get_info(stream, &info))))
    return NULL;
  return Py_BuildValue("kO&iikkkk", info.device.id, text_of, info.name, info.priority, info.role,
                       info.pending_operations, info.pending_callbacks, info.capturing, info.recoveries);
}

FUNCTION(stream_native) {
  weir_stream stream;
  void *native = NULL;
  if (!PyArg_ParseTuple(args, "O&", to_stream, &stream) || failed(BLOCKING(weir_stream_native(stream, &native))))
    return NULL;
  return PyLong_FromVoidPtr(native);
}

static PyObject *wait_for_stream(PyObject *const *args, Py_ssize_t count, weir_status (*wait)(weir_stream, uint64_t)) {
  weir_stream stream;
  uint64_t timeout = 0;
  if (!has_count(count, 2) || !to_stream(args[0], &stream) || !to_timeout(args[1], &timeout)) return NULL;
  return none_or_raise(QUICK(wait(stream, timeout)));
}

FAST_FUNCTION(stream_flush) { return wait_for_stream(args, count, weir_stream_flush); }
FAST_FUNCTION(stream_recover) { return wait_for_stream(args, count, weir_stream_recover); }
FAST_FUNCTION(stream_sync_callbacks) { return wait_for_stream(args, count, weir_stream_sync_callbacks); }

FAST_FUNCTION(stream_sync) {
  uint64_t so_far = loans_so_far();
  PyObject *result = wait_for_stream(args, count, weir_stream_sync);
  if (result) loans_settle((handle *)args[0], so_far);
  return result;
}

static PyObject *is_done(weir_status status) {
  if (status == WEIR_NOT_READY) Py_RETURN_FALSE;
  return failed(status) ? NULL : Py_NewRef(Py_True);
}

FAST_FUNCTION(stream_query) {
  weir_stream stream;
  return has_count(count, 1) && to_stream(args[0], &stream) ? is_done(QUICK(weir_stream_query(stream))) : NULL;
}

FAST_FUNCTION(stream_wait) {
  weir_stream stream, other;
  weir_event event;
  if (!has_count(count, 2) || !to_stream(args[0], &stream)) return NULL;
  handle_kind kind = PyObject_TypeCheck(args[1], handle_type) ? ((handle *)args[1])->kind : DEVICE;
  if (kind == EVENT)
    return to_event(args[1], &event) ? none_or_raise(QUICK(weir_stream_wait_event(stream, event))) : NULL;
  if (kind != STREAM) return wrong_type("an Event or a Stream", args[1]);
  return to_stream(args[1], &other) ? none_or_raise(QUICK(weir_stream_wait_stream(stream, other))) : NULL;
}

FUNCTION(stream_cancel) {
  weir_stream stream;
  return PyArg_ParseTuple(args, "O&", to_stream, &stream) ? none_or_raise(QUICK(weir_stream_cancel(stream))) : NULL;
}

FAST_FUNCTION(event_create) {
  weir_event event;
  int timing = has_count(count, 2) ? PyObject_IsTrue(args[1]) : -1;
  if (timing < 0) return NULL;
  weir_status status = QUICK(weir_event_create(timing ? WEIR_EVENT_TIMING : 0, &event));
  return handle_made(args[0], EVENT, status, event.id);
}

FAST_FUNCTION(event_record) {
  weir_event event;
  weir_stream stream;
  if (!has_count(count, 2) || !to_event(args[0], &event) || !to_stream(args[1], &stream)) return NULL;
  return failed(QUICK(weir_event_record(event, stream))) ? NULL : Py_NewRef(args[0]);
}

FAST_FUNCTION(event_query) {
  weir_event event;
  return has_count(count, 1) && to_event(args[0], &event) ? is_done(QUICK(weir_event_query(event))) : NULL;
}

FAST_FUNCTION(event_sync) {
  weir_event event;
  uint64_t timeout = 0;
  if (!has_count(count, 2) || !to_event(args[0], &event) || !to_timeout(args[1], &timeout)) return NULL;
  return none_or_raise(QUICK(weir_event_sync(event, timeout)));
}

FUNCTION(event_hold) {
  weir_event event;
  return PyArg_ParseTuple(args, "O&", to_event, &event) ? none_or_raise(QUICK(weir_event_hold(event))) : NULL;
}

FUNCTION(event_signal) {
  weir_event event;
  weir_status status = WEIR_OK;
  const char *message = NULL;
  if (!PyArg_ParseTuple(args, "O&iy", to_event, &event, &status, &message)) return NULL;
  return none_or_raise(QUICK(weir_event_signal(event, status == WEIR_OK ? status : weir_fail(status, message))));
}

FUNCTION(event_elapsed) {
  weir_event start, end;
  int64_t nanoseconds = 0;
  if (!PyArg_ParseTuple(args, "O&O&", to_event, &start, to_event, &end) ||
      failed(BLOCKING(weir_event_elapsed(start, end, &nanoseconds))))
    return NULL;
  return PyLong_FromLong(nanoseconds);
}

PyMethodDef stream_functions[] = {
    ENTRY(stream_create),     ENTRY(stream_info),         ENTRY(stream_native),
    FAST_ENTRY(stream_flush), FAST_ENTRY(stream_recover), FAST_ENTRY(stream_sync_callbacks),
    FAST_ENTRY(stream_sync),  FAST_ENTRY(stream_query),   FAST_ENTRY(stream_wait),
    ENTRY(stream_cancel),     FAST_ENTRY(event_create),   FAST_ENTRY(event_record),
    FAST_ENTRY(event_query),  FAST_ENTRY(event_sync),     ENTRY(event_hold),
    ENTRY(event_signal),      ENTRY(event_elapsed),       {0}};
