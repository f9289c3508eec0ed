/* Every way in which work can read or write one buffer, the subject. A driver has an engine or a path for each, and a
 * plugin can get the order of any one wrong. */
#ifndef CONFORMANCE_KIT_BENCH_H
#define CONFORMANCE_KIT_BENCH_H

#include "conformance/kit/mirror.h"

typedef enum work_kind {
  WORK_COPY_IN,
  WORK_COPY_OUT,
  WORK_FROM_PINNED,
  WORK_TO_PINNED,
  WORK_UPLOAD,
  WORK_DOWNLOAD,
  WORK_FROM_PEER,
  WORK_TO_PEER,
  WORK_FILL_1,
  WORK_FILL_2,
  WORK_FILL_4,
  WORK_FILL_8,
  WORK_LAUNCH,
  WORK_KINDS,
} work_kind;

/* Sets of kinds. */
#define WORK_ON_DEVICE (1U << WORK_COPY_IN | 1U << WORK_COPY_OUT | 1U << WORK_FROM_PINNED | 1U << WORK_TO_PINNED)
#define WORK_WITH_HOST (1U << WORK_UPLOAD | 1U << WORK_DOWNLOAD)
#define WORK_WITH_PEER (1U << WORK_FROM_PEER | 1U << WORK_TO_PEER)
#define WORK_FILLS (1U << WORK_FILL_1 | 1U << WORK_FILL_2 | 1U << WORK_FILL_4 | 1U << WORK_FILL_8)
#define WORK_LAUNCHES (1U << WORK_LAUNCH)

/* The first kind in `set` from `from` on, or WORK_KINDS. */
work_kind next_kind(unsigned set, work_kind from);

typedef struct bench {
  mirror subject, origin, device, pinned, far;
  uint8_t *host, *host_model;
  weir_module module;
  weir_stream reader;
} bench;

/* Has what the kinds in `set` need. WORK_WITH_PEER takes a case with needs_peer. */
#define SCOPED_BENCH __attribute__((cleanup(drop_bench))) bench
bench new_bench(size_t size, unsigned set);
void drop_bench(bench *self);

/* Each takes a range of the subject that suits the kind. Refresh gives it new contents by a plain copy. */
void bench_refresh(bench *self, weir_stream stream, size_t offset, size_t size);
void bench_work(bench *self, weir_stream stream, work_kind kind, size_t offset, size_t size);

/* The same from offset 0, but with the model worked out beforehand, so that it returns the moment the stream is done.
 */
void bench_work_and_sync(bench *self, weir_stream stream, work_kind kind, size_t size);

/* Compares a range of whatever `kind` writes, by a stream that waits for no other. `when` completes the message. */
void bench_check(bench *self, work_kind kind, size_t offset, size_t size, const char *when);

#endif
