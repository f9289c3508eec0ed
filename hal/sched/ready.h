/* The jobs that wait for a worker, in a list for each priority (S7). All of this needs the pool's lock. */
#ifndef SCHED_READY_H
#define SCHED_READY_H

#include "sched/pool_state.h"

void ready_push(job *ready);

/* Puts a job ahead of the others of its priority. */
void ready_push_first(job *ready);

void ready_remove(job *ready);

/* Takes the next job, of which there must be one, and begins the worker's turn. */
job *ready_pop(worker *taker);

#endif
