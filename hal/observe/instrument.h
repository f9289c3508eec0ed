/* The instrumentation hooks, through which the race checker, the trace and chaos hear of everything. Call nothing here
 * but observe_start unless observing() is true. An observer's locks come last, and it calls nothing back. */
#ifndef OBSERVE_INSTRUMENT_H
#define OBSERVE_INSTRUMENT_H

#include <weir/types.h>

#include "base/atomic.h"
#include "base/compiler.h"
#include "base/span.h"
#include "base/text.h"

extern struct observers {
  _Alignas(CACHE_LINE) atomic_bool any;
  bool check, trace, chaos;
} observers INTERNAL;

static inline bool observing(void) { return UNLIKELY(load_acquire(&observers.any)); }

/* Reads the environment, until that succeeds once. */
weir_status observe_start(void);

/* A forked child is observed as its parent was, from its own observe_start on. */
void observe_after_fork(void);

/* In a public function, or one that is always inlined into it: where the program called it. */
#define CALL_SITE __builtin_return_address(0)

/* A line is the observers' record of a stream or a hold. Without memory it is NULL, which every call accepts. */
typedef struct observed_line observed_line;

typedef struct observed_point {
  observed_line *line;
  uint64_t count;
} observed_point;

/* Makes the line of a stream, or with no `description` that of a hold. */
observed_line *observe_line(uint64_t number, const char *description);

/* Makes the line of a graph's branch, which has no track in the trace. The description ends with that of its stream,
 * from `stream_at` on. */
observed_line *observe_branch(uint64_t number, const char *description, size_t stream_at);

/* The line's last count has passed, or for a hold is about to. */
void observe_line_ended(observed_line *observed);
/* Its stream has done or dropped all that it was given, and goes on (F7). */
void observe_line_recovered(observed_line *observed);
void observe_line_release(observed_line *line);

typedef struct observed_access {
  uint64_t space; /* the buffer that owns the bytes, or 0 for an address */
  uint64_t start, size;
  row_layout rows;         /* those of the bytes that it touches */
  uint64_t buffer, offset; /* as the program named them; with no buffer, an address */
  bool writes;
  bool declared; /* by weir_buffer_use, with no exact time or range: waits cover it, but it never races */
} observed_access;

typedef struct observed_operation {
  observed_point at;
  const char *kind;     /* static */
  const char *name;     /* the program's, or NULL */
  bool name_needs_kind; /* the name is that of its communicator, so a trace gives both */
  const void *site;
  uint32_t number;         /* in its graph, which a finding gives in place of the count; or 0 */
  const void *launch_site; /* of that graph */
  bool has_no_count;       /* it advances no timeline, so `at` is the count before it */
  bool continues;          /* it only adds waits to the operation before */
  const observed_access *accesses;
  size_t access_count;
  observed_point source;          /* what it waits for, if anything */
  const observed_access *awaited; /* it waits for the writes to these bytes, and if it `writes` for the reads */
  observed_point origin;          /* the host function that queued it, if any */
} observed_operation;

/* With the stream's lock. */
void observe_queued(const observed_operation *queued);

/* observe_started may be repeated for a count, and chaos may delay a worker in it. Finishing covers earlier counts. */
void observe_started(observed_point at, bool by_worker, bool in_driver);
void observe_finished(observed_point at);

/* The program has been told that the point has passed. */
void observe_seen(observed_point at);

/* The program has been told that the work of all ended streams has passed. */
void observe_ended_seen(void);

/* Wrapped memory has gone back to the program, so its accesses are forgotten. */
void observe_returned(const observed_access *bytes);

/* Work has written just outside a buffer, or with no buffer, outside its scratch memory. */
typedef struct observed_overrun {
  observed_point at;
  const char *kind, *name;
  const void *site;
  uint64_t buffer, size;
  int64_t first, last; /* bytes, counted from its start */
  uint32_t argument;
  bool had_company; /* other work ran on the buffer meanwhile */
} observed_overrun;

void observe_overrun(const observed_overrun *found);

/* A kernel runs where a write outside its buffers would not be seen. */
void observe_unguarded(void);

void observe_unrecorded_wait(observed_line *stream, uint64_t event, const void *site);
void observe_exit(const char *objects_alive);

void observe_memory(const char *heap, uint64_t in_use, uint64_t reserved);

/* An operation of an executor is pushed, and then begins and ends each of the two stages. */
void observe_pushed(uint64_t executor, uint64_t id, const char *name);
void observe_stage(uint64_t executor, bool launch, uint64_t id, const char *name, bool begins);

/* What a trace calls an operation. The name may be NULL. */
phrase observe_title(const char *kind, const char *name, bool name_needs_kind);

/* An operation of a graph has run from `begin` until now. */
void observe_replayed(const char *branch, const char *name, uint32_t number, uint64_t begin);

/* The `tracing` and `trace_span` that plugins are given. Any thread may call them at any time. */
int observe_is_tracing(void);
void observe_span(const char *track_name, const char *name, uint64_t begin, uint64_t end);

#endif
