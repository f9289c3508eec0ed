/* Capturing, launching and updating graphs. */
#include "native.h"

FUNCTION(capture_begin) {
  weir_stream stream;
  weir_capture_desc desc = {.size = sizeof desc};
  if (!PyArg_ParseTuple(args, "O&zk", to_stream, &stream, &desc.name, &desc.flags)) return NULL;
  return none_or_raise(QUICK(weir_capture_begin(stream, &desc)));
}

/* Gives the graph to an instance that has none yet, which a `with` statement has already named. */
FUNCTION(capture_end) {
  weir_stream stream;
  weir_graph graph;
  PyObject *object = NULL;
  if (!PyArg_ParseTuple(args, "O&O!", to_stream, &stream, handle_type, &object)) return NULL;
  weir_status status = BLOCKING(weir_capture_end(stream, &graph));
  handle *self = failed(status) ? NULL : handle_of(object, GRAPH);
  if (self) handle_adopt(self, graph.id);
  if (!self) (void)QUICK(weir_graph_release(graph));
  return self ? Py_NewRef(Py_None) : NULL;
}

FUNCTION(capture_last_operation) {
  weir_stream stream;
  uint32_t operation = 0;
  if (!PyArg_ParseTuple(args, "O&", to_stream, &stream) ||
      failed(QUICK(weir_capture_last_operation(stream, &operation))))
    return NULL;
  return PyLong_FromUnsignedLong(operation);
}

FAST_FUNCTION(graph_launch) {
  weir_stream stream;
  weir_graph graph;
  if (!has_count(count, 2) || !to_graph(args[0], &graph) || !to_stream(args[1], &stream)) return NULL;
  return none_or_raise(QUICK(weir_graph_launch(stream, graph)));
}

FUNCTION(graph_set_buffer) {
  weir_graph graph;
  weir_buffer recorded;
  region replacement;
  if (!PyArg_ParseTuple(args, "O&O&O&", to_graph, &graph, to_u64, &recorded.id, to_source, &replacement)) return NULL;
  return none_or_raise(QUICK(weir_graph_set_buffer(graph, recorded, replacement.buffer)));
}

FUNCTION(graph_set_value) {
  weir_graph graph;
  uint32_t operation = 0;
  uint64_t argument = 0;
  Py_buffer value;
  if (!PyArg_ParseTuple(args, "O&O&O&y*", to_graph, &graph, to_u32, &operation, to_u64, &argument, &value)) return NULL;
  PyObject *result =
      none_or_raise(QUICK(weir_graph_set_value(graph, operation, argument, value.buf, (size_t)value.len)));
  PyBuffer_Release(&value);
  return result;
}

FUNCTION(graph_set_grid) {
  weir_graph graph;
  uint32_t operation = 0;
  weir_grid grid;
  if (!PyArg_ParseTuple(args, "O&O&O&", to_graph, &graph, to_u32, &operation, to_grid, &grid)) return NULL;
  return none_or_raise(QUICK(weir_graph_set_grid(graph, operation, &grid)));
}

FUNCTION(graph_info) {
  weir_graph graph;
  weir_graph_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&", to_graph, &graph) || failed(QUICK(weir_graph_get_info(graph, &info)))) return NULL;
  return Py_BuildValue("IIkk", info.operations, info.branches, info.temporary_bytes, info.native_launches);
}

FUNCTION(graph_to_dot) {
  weir_graph graph;
  lines text;
  if (!PyArg_ParseTuple(args, "O&", to_graph, &graph) || !lines_begin(&text)) return NULL;
  return lines_finish(&text, BLOCKING(weir_graph_write_dot(graph, lines_add, &text)));
}

PyMethodDef graph_functions[] = {ENTRY(capture_begin),          ENTRY(capture_end),
                                 ENTRY(capture_last_operation), FAST_ENTRY(graph_launch),
                                 ENTRY(graph_set_buffer),       ENTRY(graph_set_value),
                                 ENTRY(graph_set_grid),         ENTRY(graph_info),
                                 ENTRY(graph_to_dot),           {0}};
