/* Communicators and their collectives. */
#include "native.h"

/* From a tuple of the name, the engine and the timeout. */
static int to_desc(PyObject *tuple, void *out_desc) {
  weir_comm_desc *desc = out_desc;
  PyObject *seconds = NULL;
  *desc = (weir_comm_desc){.size = sizeof *desc};
  if (!PyArg_ParseTuple(tuple, "zzO", &desc->name, &desc->engine, &seconds)) return 0;
  if (seconds == Py_None) return 1;
  if (!to_timeout(seconds, &desc->timeout_ns)) return 0;
  return desc->timeout_ns || refuse(WEIR_INVALID_ARGUMENT, "a communicator's timeout is more than 0, or None");
}

FUNCTION(comm_make_id) {
  weir_device device;
  weir_comm_id id;
  if (!PyArg_ParseTuple(args, "O&", to_device, &device) || failed(BLOCKING(weir_comm_make_id(device, &id))))
    return NULL;
  return PyBytes_FromStringAndSize((char *)id.bytes, sizeof id.bytes);
}

FUNCTION(comm_from_id) {
  PyObject *type = NULL;
  weir_device device;
  weir_comm_id id;
  weir_comm_desc desc;
  weir_comm comm;
  const char *bytes = NULL;
  Py_ssize_t length = 0;
  int32_t rank = 0, ranks = 0;
  if (!PyArg_ParseTuple(args, "OO&y#iiO&", &type, to_device, &device, &bytes, &length, &rank, &ranks, to_desc, &desc))
    return NULL;
  if (length != sizeof id) return refuse(WEIR_INVALID_ARGUMENT, "an id has %zu bytes, not %zd", sizeof id, length);
  memcpy(&id, bytes, sizeof id);
  weir_status status = BLOCKING(weir_comm_from_id(device, &id, rank, ranks, &desc, &comm));
  return handle_made(type, COMM, status, comm.id);
}

FUNCTION(comm_from_mpi) {
  PyObject *type = NULL;
  weir_device device;
  weir_comm_desc desc;
  weir_comm comm;
  uintptr_t mpi = 0;
  if (!PyArg_ParseTuple(args, "OO&kO&", &type, to_device, &device, &mpi, to_desc, &desc)) return NULL;
  weir_status status = BLOCKING(weir_comm_from_mpi(device, mpi, &desc, &comm));
  return handle_made(type, COMM, status, comm.id);
}

FUNCTION(comm_split) {
  PyObject *type = NULL;
  weir_comm parent, comm;
  weir_comm_desc desc;
  int32_t color = 0, key = 0;
  if (!PyArg_ParseTuple(args, "OO&iiO&", &type, to_comm, &parent, &color, &key, to_desc, &desc)) return NULL;
  weir_status status = BLOCKING(weir_comm_split(parent, color, key, &desc, &comm));
  return comm.id ? handle_made(type, COMM, status, comm.id) : none_or_raise(status);
}

FUNCTION(comm_abort) {
  weir_comm comm;
  return PyArg_ParseTuple(args, "O&", to_comm, &comm) ? none_or_raise(QUICK(weir_comm_abort(comm))) : NULL;
}

FUNCTION(comm_info) {
  weir_comm comm;
  weir_comm_info info = {.size = sizeof info};
  if (!PyArg_ParseTuple(args, "O&", to_comm, &comm) || failed(QUICK(weir_comm_get_info(comm, &info)))) return NULL;
  return Py_BuildValue("kiiO&", info.device.id, info.rank, info.ranks, text_of, info.engine);
}

typedef struct collective {
  weir_stream stream;
  weir_comm comm;
  region dst, src;
  uint64_t count;
  weir_type type;
  weir_reduction reduction;
  int32_t root;
} collective;

/* Every collective takes the same arguments, and ignores those that it has no use for. A buffer may be None. */
static bool read_collective(PyObject *args, collective *out) {
  PyObject *dst = NULL, *src = NULL;
  *out = (collective){0};
  return PyArg_ParseTuple(args, "O&O&OOO&I|Ii", to_comm, &out->comm, to_stream, &out->stream, &dst, &src, to_u64,
                          &out->count, &out->type, &out->reduction, &out->root) &&
         (dst == Py_None || to_destination(dst, &out->dst)) && (src == Py_None || to_source(src, &out->src));
}

#define COLLECTIVE(name, ...)                                                                               \
  FUNCTION(name) {                                                                                          \
    collective it;                                                                                          \
    if (!read_collective(args, &it)) return NULL;                                                           \
    return none_or_raise(QUICK(weir_##name(it.stream, it.comm, it.dst.buffer, it.dst.offset, it.src.buffer, \
                                           it.src.offset, it.count, __VA_ARGS__)));                         \
  }

COLLECTIVE(all_reduce, it.type, it.reduction)
COLLECTIVE(reduce, it.type, it.reduction, it.root)
COLLECTIVE(broadcast, it.type, it.root)
COLLECTIVE(all_gather, it.type)
COLLECTIVE(reduce_scatter, it.type, it.reduction)
COLLECTIVE(all_to_all, it.type)

FUNCTION(barrier) {
  weir_stream stream;
  weir_comm comm;
  if (!PyArg_ParseTuple(args, "O&O&", to_comm, &comm, to_stream, &stream)) return NULL;
  return none_or_raise(QUICK(weir_barrier(stream, comm)));
}

/* Each message is a tuple of its direction, peer, buffer, count and type. */
FUNCTION(send_receive) {
  weir_stream stream;
  weir_comm comm;
  PyObject *tuple = NULL;
  weir_message messages[WEIR_MAX_MESSAGES] = {0};
  if (!PyArg_ParseTuple(args, "O&O&O!", to_comm, &comm, to_stream, &stream, &PyTuple_Type, &tuple)) return NULL;
  Py_ssize_t count = PyTuple_Size(tuple);
  if (count > WEIR_MAX_MESSAGES)
    return refuse(WEIR_LIMIT_EXCEEDED, "a group has at most %d messages, not %zd", WEIR_MAX_MESSAGES, count);
  for (Py_ssize_t i = 0; i < count; i++) {
    weir_message *each = &messages[i];
    PyObject *buffer = NULL;
    region part;
    if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "IiOO&I", &each->direction, &each->peer, &buffer, to_u64,
                          &each->count, &each->type) ||
        !(each->direction == WEIR_SEND ? to_source : to_destination)(buffer, &part))
      return NULL;
    each->buffer = part.buffer;
    each->offset = part.offset;
  }
  return none_or_raise(QUICK(weir_send_receive(stream, comm, messages, (size_t)count)));
}

PyMethodDef comm_functions[] = {
    ENTRY(comm_make_id),   ENTRY(comm_from_id), ENTRY(comm_from_mpi), ENTRY(comm_split),   ENTRY(comm_abort),
    ENTRY(comm_info),      ENTRY(all_reduce),   ENTRY(reduce),        ENTRY(broadcast),    ENTRY(all_gather),
    ENTRY(reduce_scatter), ENTRY(all_to_all),   ENTRY(barrier),       ENTRY(send_receive), {0}};
