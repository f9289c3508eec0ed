/* Backends, devices and the registry. */
#include "native.h"

FUNCTION(plugin_add_folder) {
  const char *folder = NULL;
  return PyArg_ParseTuple(args, "y", &folder) ? none_or_raise(BLOCKING(weir_plugin_add_folder(folder))) : NULL;
}

FUNCTION(plugin_load) {
  const char *path = NULL;
  return PyArg_ParseTuple(args, "y", &path) ? none_or_raise(BLOCKING(weir_plugin_load(path))) : NULL;
}

static void append_backend(const weir_backend_info *info, void *list) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *row = PyErr_Occurred() ? NULL
                                   : Py_BuildValue("O&yIO&", text_of, info->name, info->path, info->device_count,
                                                   text_of, info->reason);
  if (row) PyList_Append(list, row);
  Py_XDECREF(row);
  PyGILState_Release(state);
}

FUNCTION(backend_list) {
  (void)args;
  PyObject *list = PyList_New(0);
  if (list && failed(BLOCKING(weir_backend_list(append_backend, list)))) Py_CLEAR(list);
  return list;
}

FUNCTION(backend_count_devices) {
  const char *name = NULL;
  uint32_t count = 0;
  if (!PyArg_ParseTuple(args, "s", &name) || failed(BLOCKING(weir_backend_count_devices(name, &count)))) return NULL;
  return PyLong_FromUnsignedLong(count);
}

FUNCTION(device_select) {
  PyObject *type = NULL;
  const char *selector = NULL;
  weir_device device;
  if (!PyArg_ParseTuple(args, "Oz", &type, &selector)) return NULL;
  weir_status status = BLOCKING(weir_device_select(selector, &device));
  return handle_made(type, DEVICE, status, device.id);
}

FUNCTION(device_select_sibling) {
  PyObject *type = NULL;
  weir_device device, sibling;
  uint32_t index = 0;
  if (!PyArg_ParseTuple(args, "OO&O&", &type, to_device, &device, to_u32, &index)) return NULL;
  weir_status status = BLOCKING(weir_device_select_sibling(device, index, &sibling));
  return handle_made(type, DEVICE, status, sibling.id);
}

/* The ids, packed as uint64. */
FUNCTION(device_list) {
  (void)args;
  size_t capacity = 0, count = 0;
  if (failed(BLOCKING(weir_device_list(NULL, 0, &capacity)))) return NULL;
  weir_device *devices = calloc(capacity + 1, sizeof *devices);
  if (!devices) return PyErr_NoMemory();
  PyObject *ids = NULL;
  if (!failed(BLOCKING(weir_device_list(devices, capacity, &count))))
    ids = PyBytes_FromStringAndSize((char *)devices,
                                    (Py_ssize_t)((count < capacity ? count : capacity) * sizeof *devices));
  free(devices);
  return ids;
}

#define NUMBER(field) #field, (unsigned long long)info.field
#define TEXT(field) #field, text_of, info.field
#define TRIPLE(field) #field, info.field[0], info.field[1], info.field[2]
#define BYTES(field) #field, info.field, (Py_ssize_t)sizeof info.field

FUNCTION(device_info) {
  weir_device device;
  weir_device_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&", to_device, &device) || failed(BLOCKING(weir_device_get_info(device, &info))))
    return NULL;
  return Py_BuildValue("{sO&sO&sO&sO&sO&sO& sKsKsKsKsKsKsKsKsKsKsKsKsKsK s(III)s(III) sy#sy# si}", TEXT(backend),
                       TEXT(name), TEXT(driver_version), TEXT(module_format), TEXT(architecture), TEXT(pci_address),
                       NUMBER(index), NUMBER(kind), NUMBER(capabilities), NUMBER(memory_total), NUMBER(memory_free),
                       NUMBER(max_group_items), NUMBER(max_shared_bytes), NUMBER(max_allocation_bytes),
                       NUMBER(max_allocations), NUMBER(max_queues), NUMBER(range_alignment), NUMBER(number_formats),
                       NUMBER(compute_units), NUMBER(subgroup_size), TRIPLE(max_groups), TRIPLE(max_group_size),
                       BYTES(uuid), BYTES(peers), "numa_node", info.numa_node);
}

FUNCTION(device_memory_stats) {
  weir_device device;
  weir_memory memory = 0;
  weir_memory_stats info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&i", to_device, &device, &memory) ||
      failed(BLOCKING(weir_device_get_memory_stats(device, memory, &info))))
    return NULL;
  return Py_BuildValue("{sKsKsKsKsKsKsKsKsKsKsKsKsK}", NUMBER(in_use), NUMBER(pending), NUMBER(cached),
                       NUMBER(peak_in_use), NUMBER(peak_reserved), NUMBER(driver_allocs), NUMBER(driver_frees),
                       NUMBER(cap), NUMBER(limit), NUMBER(total_allocated), NUMBER(total_released),
                       NUMBER(total_reserved), NUMBER(total_returned));
}

static PyObject *set_on_memory(PyObject *args, weir_status (*set)(weir_device, weir_memory, uint64_t)) {
  weir_device device;
  weir_memory memory = 0;
  uint64_t value = 0;
  if (!PyArg_ParseTuple(args, "O&iO&", to_device, &device, &memory, to_u64, &value)) return NULL;
  return none_or_raise(BLOCKING(set(device, memory, value)));
}

FUNCTION(device_reset_memory_stats) { return set_on_memory(args, weir_device_reset_memory_stats); }
FUNCTION(device_set_memory_cap) { return set_on_memory(args, weir_device_set_memory_cap); }
FUNCTION(device_set_memory_limit) { return set_on_memory(args, weir_device_set_memory_limit); }

static PyObject *do_to_device(PyObject *args, weir_status (*action)(weir_device)) {
  weir_device device;
  return PyArg_ParseTuple(args, "O&", to_device, &device) ? none_or_raise(BLOCKING(action(device))) : NULL;
}

FUNCTION(device_trim) { return do_to_device(args, weir_device_trim); }
FUNCTION(device_push) { return do_to_device(args, weir_device_push); }
FUNCTION(device_pop) { return do_to_device(args, weir_device_pop); }

FUNCTION(device_sync) {
  weir_device device;
  uint64_t timeout = 0;
  if (!PyArg_ParseTuple(args, "O&O&", to_device, &device, to_timeout, &timeout)) return NULL;
  return none_or_raise(QUICK(weir_device_sync(device, timeout)));
}

FUNCTION(registry_counts) {
  (void)args;
  weir_registry_counts info = {.size = sizeof info};
  if (failed(QUICK(weir_registry_get_counts(&info)))) return NULL;
  return Py_BuildValue("{sKsKsKsKsKsKsK}", NUMBER(devices), NUMBER(streams), NUMBER(events), NUMBER(buffers),
                       NUMBER(modules), NUMBER(graphs), NUMBER(comms));
}

FUNCTION(registry_dump) {
  (void)args;
  lines text;
  return lines_begin(&text) ? lines_finish(&text, BLOCKING(weir_registry_dump(lines_add, &text))) : NULL;
}

PyMethodDef device_functions[] = {ENTRY(plugin_add_folder),
                                  ENTRY(plugin_load),
                                  ENTRY(backend_list),
                                  ENTRY(backend_count_devices),
                                  ENTRY(device_select),
                                  ENTRY(device_select_sibling),
                                  ENTRY(device_list),
                                  ENTRY(device_info),
                                  ENTRY(device_memory_stats),
                                  ENTRY(device_reset_memory_stats),
                                  ENTRY(device_set_memory_cap),
                                  ENTRY(device_set_memory_limit),
                                  ENTRY(device_trim),
                                  ENTRY(device_push),
                                  ENTRY(device_pop),
                                  ENTRY(device_sync),
                                  ENTRY(registry_counts),
                                  ENTRY(registry_dump),
                                  {0}};
