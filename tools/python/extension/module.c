/* Puts weir._native together. */
#include "native.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weir._native", .m_size = -1};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base, PyTypeObject **out_type) {
  *out_type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
  return *out_type && PyModule_AddType(module, *out_type) == 0;
}

static bool add_everything(PyObject *module) {
  PyMethodDef *const tables[] = {buffer_functions, comm_functions,   device_functions,    dlpack_functions,
                                 graph_functions,  handle_functions, host_code_functions, interpreter_functions,
                                 launch_functions, stream_functions, transfer_functions};
  for (size_t i = 0; i < sizeof tables / sizeof(PyMethodDef *); i++) {
    if (PyModule_AddFunctions(module, tables[i]) < 0) return false;
  }
  return add_type(module, &handle_spec, NULL, &handle_type) && add_type(module, &grid_spec, NULL, &grid_type) &&
         add_type(module, &range_spec, handle_type, &range_type) &&
         PyModule_AddStringConstant(module, "VERSION", weir_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&definition);
  if (module && !add_everything(module)) Py_CLEAR(module);
  return module;
}
