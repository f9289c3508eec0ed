/* An errand is one use of one entry, cut into phases so that a case can arrange what surrounds the call. A job is an
 * errand under way. A desk runs batches of jobs, each in a cell of its memory, and keeps a model of that memory:
 *
 *   desk_begin(&at, cells, size, busy_ns);
 *   job *each = desk_prepare(&at, what);
 *   if (each) job_call(each);
 *   desk_conclude(&at);
 *
 * One thread has a desk at a time, and any thread may. */
#ifndef CONFORMANCE_KIT_DESK_H
#define CONFORMANCE_KIT_DESK_H

#include "conformance/kit/site.h"

typedef enum area { ON_DEVICE, IN_PINNED, ON_HOST, ON_PEER, AREAS } area;

/* The size of every cell is a multiple of this. */
enum { LEAST_CELL = 32 };

typedef struct job job;

typedef struct errand {
  const char *name; /* completes "expected ... to work" */
  size_t entry;     /* its offset in the table; without that entry there is no job */

  /* Each phase runs for all jobs of a batch before the next does, and only `call` must be there. Prepare says whether
   * the job can be done. The memory is compared with its model between check and tidy. */
  bool (*prepare)(job *self);
  void (*call)(job *self);
  void (*use)(job *self);
  void (*check)(job *self);
  void (*tidy)(job *self);

  area to, from;
  weir_memory memory;
  size_t most;   /* in a row in one batch, or zero */
  bool refused;  /* the call gives something other than OK */
  bool costly;   /* it may take a good part of a second */
  bool piles_up; /* the call adds to a queue */
  bool scales;   /* what the call does depends on the size of the cell */
  bool closed;   /* it is for a device that is not open */
  bool guarded;  /* the core puts the thread's state back after it (B7) */
} errand;

#define OF_ENTRY(name) .entry = offsetof(weir_plugin, name)

typedef struct desk {
  site *in;
  lane queue, other; /* the same one, where the device has no more */
  size_t spare_queues, spare_allocations;
  char circumstance[160]; /* completes messages, such as "after a refused call" */

  size_t capacity;
  block areas[AREAS], noise; /* of no size where they cannot be had */
  uint8_t *models[AREAS], *noise_model, *seen;
  uint64_t seed;

  job *jobs;
  size_t cells, size, stride, count, run, queues_taken, allocations_taken;
  bool in_use[AREAS], queue_busy, other_busy;
} desk;

struct job {
  const errand *what;
  desk *at;
  size_t src, dst; /* offsets of at->size bytes, in every area */
  uint64_t random;

  /* The errand's own. */
  void *handles[2];
  block memory;
  uint64_t times[2];
  int64_t answer;
};

typedef struct desk_plan {
  size_t bytes;  /* of each area, if the device has that much */
  size_t shares; /* how many desks the device has; one that is alone also uses the side lanes and the peer */
} desk_plan;

/* It must not move. A site that is closed has a bare desk, for the errands that are marked so. */
void desk_open(desk *self, site *in, desk_plan plan);
void desk_close(desk *self);

/* How many desks the device has queues and allocations for, from 1 up. */
size_t fitting_desks(size_t wanted);

/* How many cells of that size it has. */
size_t desk_cells(const desk *self, size_t size);

/* The cells get their contents in the queue, behind the site's ballast for that long. */
void desk_begin(desk *self, size_t cells, size_t size, uint64_t busy_ns);

/* Whether the plugin has its entry, and the desk its areas. */
bool desk_can_do(const desk *self, const errand *what);

/* NULL if the plugin lacks something, or the desk has no room. */
job *desk_prepare(desk *self, const errand *what);
void desk_conclude(desk *self);

/* The second also checks the thread's state. */
void job_call(job *self);
void job_call_after(job *self, const thread_state *before);

/* ---- For errands ---- */

#define JOB_EXPECT(self, condition, expected) \
  EXPECT(condition, "expected %s %s to %s; saw otherwise", (self)->what->name, (self)->at->circumstance, expected)

void job_ok(const job *self, weir_status status);

/* The status must be that one, and come with a message. Clear the thread's with entry_begin before the call. */
void job_refused(const job *self, weir_status expected, weir_status seen);

/* Each takes one of the desk's spares until the batch ends, if it has one. */
bool job_takes_queue(job *self);
bool job_takes_allocation(job *self);

weir_place desk_place(const desk *self, area in, size_t offset);

/* Gives one of the desk's two lanes, and notes that it has work. */
lane desk_queue(desk *self);
lane desk_other(desk *self);

/* Finishes both, if they have any. */
void desk_settle(desk *self);

/* Copies within the device's area, and in its model. */
void job_copy(const job *self, lane queue, size_t dst, size_t src, size_t size);

/* Whether the plugin takes such a copy only on an idle queue. */
bool needs_idle_queue(area to, area from);

#endif
