/* Collectives: operations that several processes do together, each on a stream of its own device.
 *
 * Every rank queues the same collectives on a communicator in the same order, with the same count, type, reduction and
 * root. They run in that order, on whichever streams they are (N3). The stream and the buffers are of the
 * communicator's device. Offsets are in bytes, and multiples of the type's size; counts are in elements. `dst` and
 * `src` are either in place, as each call says, or apart. Anything else is INVALID_ARGUMENT. One with a count of 0
 * moves nothing, but takes its place.
 *
 * An operation that fails, times out or is skipped fails its communicator for good (N6). */
#ifndef WEIR_COMM_H
#define WEIR_COMM_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

#define WEIR_MAX_COMMS 65536
#define WEIR_MAX_RANKS 65536
#define WEIR_MAX_MESSAGES 128 /* of one weir_send_receive */
#define WEIR_MAX_ENGINE_NAME 31

/* Ten minutes. */
#define WEIR_COMM_DEFAULT_TIMEOUT UINT64_C(600000000000)

typedef uint32_t weir_type;
enum {
  WEIR_INT8 = 1,
  WEIR_UINT8 = 2,
  WEIR_INT32 = 3,
  WEIR_UINT32 = 4,
  WEIR_INT64 = 5,
  WEIR_UINT64 = 6,
  WEIR_FLOAT16 = 7, /* IEEE 754's binary16 */
  WEIR_BFLOAT16 = 8,
  WEIR_FLOAT32 = 9,
  WEIR_FLOAT64 = 10,
};

/* In bytes; 0 for a number that is no type. */
static inline size_t weir_type_size(weir_type type) {
  static const unsigned char sizes[] = {0, 1, 1, 4, 4, 8, 8, 2, 2, 4, 8};
  return type < sizeof sizes ? sizes[type] : 0;
}

/* Integers wrap round, and their average is that sum divided by the number of ranks, towards zero (N2). */
typedef uint32_t weir_reduction;
enum { WEIR_SUM = 1, WEIR_PRODUCT = 2, WEIR_MIN = 3, WEIR_MAX = 4, WEIR_AVERAGE = 5 };

typedef struct weir_comm_desc {
  size_t size;
  const char *name;    /* copied; shows in errors and the trace */
  const char *engine;  /* insists on one, in any letter case, such as "mpi" or "nccl"; NULL or "" leaves the choice to
                          the ranks (N5) */
  uint64_t timeout_ns; /* how long it waits for the others with nothing moving; 0 is the default, or the parent's */
} weir_comm_desc;

/* The calls that make a communicator block until every rank has made the same call. A NULL desc means the defaults.
 * They fail with TIMED_OUT, with UNAVAILABLE if the ranks have no engine in common, and in a host function with
 * WOULD_DEADLOCK. */

/* Makes a communicator with the ranks of an MPI communicator, given as `(uintptr_t)MPI_COMM_WORLD`. It must be
 * valid, since MPI does not always check. Weir works on a duplicate. MPI must have been started with
 * MPI_THREAD_MULTIPLE, or else this is UNSUPPORTED. */
WEIR_API weir_status weir_comm_from_mpi(weir_device device, uintptr_t mpi_comm, const weir_comm_desc *desc,
                                        weir_comm *out_comm);

/* The name of the plugin's own engine, such as "nccl", which lasts until weir_shutdown. Fails with UNAVAILABLE, and
 * says why, if there is none that can be used; the device's collectives then need MPI (N5). */
WEIR_API weir_status weir_device_get_engine(weir_device device, const char **out_name);

/* Plain bytes, which the program passes to the other ranks in any way that it likes. */
typedef struct weir_comm_id {
  unsigned char bytes[512];
} weir_comm_id;

/* One of the ranks calls this, once for each communicator. Fails with UNAVAILABLE if there is no engine. */
WEIR_API weir_status weir_comm_make_id(weir_device device, weir_comm_id *out_id);

/* Makes a communicator of the `ranks` callers that give this id, each with a rank of its own, from 0. Unless their
 * devices share an engine, they must be all the processes of one MPI job; Weir starts MPI if the program has not (N1).
 */
WEIR_API weir_status weir_comm_from_id(weir_device device, const weir_comm_id *id, int32_t rank, int32_t ranks,
                                       const weir_comm_desc *desc, weir_comm *out_comm);

#define WEIR_NO_COLOR (-1)

/* Makes a communicator of the ranks that give the same `color`, which is not negative, in the order of `key` and then
 * of their ranks. A rank that gives WEIR_NO_COLOR gets a zero handle. It first waits for what is queued on `parent`. */
WEIR_API weir_status weir_comm_split(weir_comm parent, int32_t color, int32_t key, const weir_comm_desc *desc,
                                     weir_comm *out_comm);

/* Returns at once. Fails the communicator with CANCELLED, and cancels each stream that has yet to finish one of its
 * operations (N6). It must still be destroyed. */
WEIR_API weir_status weir_comm_abort(weir_comm comm);

/* Returns at once. Queued operations still run, and graphs keep it. */
WEIR_API weir_status weir_comm_destroy(weir_comm comm);

typedef struct weir_comm_info {
  size_t size;
  weir_device device;
  int32_t rank, ranks;
  char engine[WEIR_MAX_ENGINE_NAME + 1]; /* the same on every rank */
  char name[WEIR_MAX_NAME + 1];
  uint64_t timeout_ns;
  uint64_t collectives;   /* that have started, which is the number of the latest; messages are not counted */
  uint64_t staging_bytes; /* that it keeps for moving data (N5), apart from its engine's own */
  weir_status status;     /* OK, or its failure */
  uint32_t reserved;
} weir_comm_info;

/* Describes a live communicator as it is now. */
WEIR_API weir_status weir_comm_get_info(weir_comm comm, weir_comm_info *out_info);

/* Every rank's `dst` gets the reduction of all their `src`. In place, the two are the same. */
WEIR_API weir_status weir_all_reduce(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                     weir_buffer src, size_t src_offset, size_t count, weir_type type,
                                     weir_reduction reduction);

/* The same for the root's `dst` alone. Other ranks' `dst` is ignored, and may be zero. */
WEIR_API weir_status weir_reduce(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                 weir_buffer src, size_t src_offset, size_t count, weir_type type,
                                 weir_reduction reduction, int32_t root);

/* Every rank's `dst` gets the root's `src`. Other ranks' `src` is ignored, and may be zero. In place, the two are the
 * same. */
WEIR_API weir_status weir_broadcast(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                    weir_buffer src, size_t src_offset, size_t count, weir_type type, int32_t root);

/* `dst` has a block of `count` elements for each rank, and gets that rank's `src` there. In place, `src` is this rank's
 * block of `dst`. */
WEIR_API weir_status weir_all_gather(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                     weir_buffer src, size_t src_offset, size_t count, weir_type type);

/* `src` has a block of `count` elements for each rank, whose `dst` gets the reduction of that block. In place, `dst` is
 * this rank's block of `src`. */
WEIR_API weir_status weir_reduce_scatter(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                         weir_buffer src, size_t src_offset, size_t count, weir_type type,
                                         weir_reduction reduction);

/* Both have a block of `count` elements for each rank. Block j of rank i's `src` goes to block i of rank j's `dst`. In
 * place, the two are the same. */
WEIR_API weir_status weir_all_to_all(weir_stream stream, weir_comm comm, weir_buffer dst, size_t dst_offset,
                                     weir_buffer src, size_t src_offset, size_t count, weir_type type);

/* Later work on the stream waits until every rank's stream has reached its barrier. The caller does not. */
WEIR_API weir_status weir_barrier(weir_stream stream, weir_comm comm);

typedef uint32_t weir_direction;
enum { WEIR_SEND = 1, WEIR_RECEIVE = 2 };

/* Passed in arrays, so it has spare room in place of a size. */
typedef struct weir_message {
  weir_direction direction;
  int32_t peer; /* which may be this rank, if the same group has the other end */
  weir_buffer buffer;
  size_t offset, count;
  weir_type type;
  uint32_t reserved[3];
} weir_message;

/* Sends and receives a group of messages at once, as one operation that only their peers take part in. Messages from
 * one rank to another match in order, and must agree in count and type. A send may wait for its receive, so ranks that
 * swap data put both in one group. What is received may overlap nothing else in the group. */
WEIR_API weir_status weir_send_receive(weir_stream stream, weir_comm comm, const weir_message *messages, size_t count);

WEIR_END_DECLS

#endif
