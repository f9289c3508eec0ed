/* A device's supply of the driver's queues. Each stream gets one of its own while there are enough. After that, those
 * who need one stand in line, and the queues that are lent out are recalled (S13). A queue changes hands only when it
 * is idle, so a plugin cannot tell that it is shared. */
#ifndef DEVICE_QUEUE_SUPPLY_H
#define DEVICE_QUEUE_SUPPLY_H

#include <weir/stream.h>

#include "base/park.h"
#include "device/device.h"

typedef struct hardware_queue {
  void *handle;   /* the plugin's */
  void *exported; /* the driver's */
  void *marker;   /* for work that a worker waits for; NULL until there is some */

  /* Under the supply's lock. */
  list_link link;
  timeline *borrower; /* of the stream that has it, while it is in `lent` */
  void (*recall)(timeline *borrower);
  bool kept;
} hardware_queue;

/* The queue that a stream has taken out of sharing. Whoever is refused a queue because of that can see it here. */
typedef struct queue_keeper {
  device *owner;
  _Atomic(hardware_queue *) kept;
  turn lent; /* to one worker at a time as a side queue, since the branches of a graph may all need it */
} queue_keeper;

/* A place in the line. Its answer may be NULL, which means that the claim must be made again. */
typedef struct queue_claim {
  list_link link;
  job *waiting;      /* is submitted with the answer; or NULL, and a thread sleeps on `in_line` */
  park_word in_line; /* may be read without the lock */
  bool withdrawn;
  hardware_queue *answer;
} queue_claim;

static inline bool supply_has_no_more(weir_status status) {
  return status == WEIR_LIMIT_EXCEEDED || status == WEIR_OUT_OF_MEMORY;
}

/* A stream's start, its last claim, and its end. It starts with no queue if it must share. `held` may be NULL. */
weir_status supply_join(device *owner, const weir_stream_desc *stream, hardware_queue **out_queue);
void supply_stop_claiming(device *owner, hardware_queue *held);
void supply_leave(device *owner, hardware_queue *held, bool spoiled);

/* OK with an answer at once, NOT_READY if the claim is in line, or a failure if there is no queue to wait for. */
weir_status supply_claim(device *owner, const weir_stream_desc *stream, queue_claim *claim);

/* Answers the claim with NULL if it is in line. From now on it gets CANCELLED in place of NOT_READY. */
void supply_withdraw(device *owner, queue_claim *claim);

/* Lets a claim that was withdrawn stand in line again. */
void supply_restore(device *owner, queue_claim *claim);

/* As supply_claim, for a thread that waits. With `may_wait` false it gives WOULD_DEADLOCK instead. */
weir_status supply_await(device *owner, const weir_stream_desc *stream, bool may_wait, hardware_queue **out_queue);

/* Until it is called with NULL, has this thread call `pause` again and again in place of that sleep. A failure from it
 * ends the wait. */
typedef weir_status supply_pause_fn(void *arg, bool is_first);
void supply_poll_with(supply_pause_fn *pause, void *arg);

/* Lets a stream have the queue until `recall` is called, with no lock held. False if somebody is in line already. */
bool supply_lend(device *owner, hardware_queue *held, timeline *borrower, void (*recall)(timeline *borrower));

/* The queue is idle. One that is `spoiled` by a failure is destroyed, since a driver may fail all its later work. */
void supply_give_back(device *owner, hardware_queue *held, bool spoiled);

/* Takes the queue out of sharing until its stream stops claiming. False if other streams would have none:
 * supply_add_spare then makes one if it can, after which the caller tries again. */
bool supply_keep(queue_keeper *keeper, hardware_queue *held);
weir_status supply_add_spare(device *owner);

/* Nothing uses the device any more. */
void supply_close(device *owner);

#endif
