/* Calls Weir as a framework's bridge does: past the extension, and with no GIL. */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <weir/weir.h>

WEIR_API weir_status sync_without_gil(uint64_t stream, uint64_t timeout_ns);

weir_status sync_without_gil(uint64_t stream, uint64_t timeout_ns) {
  PyThreadState *saved = PyEval_SaveThread();
  weir_status status = weir_stream_sync((weir_stream){stream}, timeout_ns);
  PyEval_RestoreThread(saved);
  return status;
}
