/* Queues and timelines: hal/sched/queue.c and wait.c, and hal/timeline/timeline.c. Names are the code's.
 *
 * The program queues two commands on stream A. On stream B it queues a wait for A, which may be for a count that never
 * comes, and then cancels that. Then it sleeps on each stream, at first with a timeout. Each load and store that other
 * threads can see without a lock is a step, in sequential consistency. The pool is taken on trust from pool.pml.
 * A lost wake-up shows as a state in which nothing can move. Each NO_ switch takes one step of the protocol away. */
#define A 0
#define B 1
#define STALL 0   /* B's waiter */
#define SLEEPER 1 /* the program's */
#define NONE 9

/* Queues, and their timelines. */
bool queue_lock[2], scheduled[2], submitted[2], lock[2], cancellation;
byte tail[2], reached[2], wake_at[2] = NONE;
byte awaited; /* the count of A that B waits for */

/* Waiters. */
byte on[2] = NONE, start[2];
bool linked[2], interrupted[2], fired;

#define take(word) atomic { !word -> word = true }
#define waits_on(w, line) (linked[w] && on[w] == line)
#define start_on(w, line) (waits_on(w, line) -> start[w] : NONE)
#define least(a, b) (a < b -> a : b)

inline pool_submit(q) { d_step { assert(!submitted[q]); submitted[q] = true } }

inline remove_waiter(w, line) {
  linked[w] = false; on[w] = NONE;
  wake_at[line] = least(start_on(STALL, line), start_on(SLEEPER, line))
}

inline take_if_due(w, line) {
  if :: start_on(w, line) <= reached[line] -> remove_waiter(w, line); due[w] = true :: else fi
}

inline timeline_advance(line) {
#ifndef NO_FENCE_IN_ADVANCE
  reached[line]++;
#endif
#ifndef NO_LOOK_AT_LOCK
  result = lock[line];
#endif
  result = result || count >= wake_at[line];
#ifdef NO_FENCE_IN_ADVANCE
  reached[line]++; /* a plain store may stay in the store buffer past the loads */
#endif
  if
  :: result -> /* timeline_wake */
    take(lock[line]);
    take_if_due(STALL, line);
    take_if_due(SLEEPER, line);
    lock[line] = false;
    if :: due[STALL] -> pool_submit(B) :: else fi;
    if :: due[SLEEPER] -> fired = true :: else fi;
    d_step { due[STALL] = false; due[SLEEPER] = false; result = false }
  :: else
  fi
}

inline timeline_watch(w, line, target) {
  if
  :: reached[line] >= target -> result = false
  :: else ->
    on[w] = line;
    take(lock[line]);
#ifdef NO_SECOND_LOOK
    result = true;
#else
    result = reached[line] < target;
#endif
#ifndef NO_LOOK_AT_INTERRUPTED
    result = result && !interrupted[w];
#endif
    if
    :: result ->
      d_step { start[w] = target; linked[w] = true };
#ifndef NO_WAKE_AT
      wake_at[line] = least(target, wake_at[line])
#endif
    :: else -> on[w] = NONE
    fi;
    lock[line] = false
  fi
}

inline waiter_interrupt(w) {
  interrupted[w] = true;
  seen = on[w];
  if
  :: seen == NONE -> result = false
  :: else ->
    take(lock[seen]);
    result = waits_on(w, seen);
    if :: result -> remove_waiter(w, seen) :: else fi;
    lock[seen] = false
  fi;
  seen = 0
}

/* run_commands, on whichever worker has the queue. */
active [2] proctype runner() {
#define me _pid
  bool result, due[2];
  byte count;
end_idle:
  atomic { submitted[me] -> submitted[me] = false; result = false };
  do
  :: reached[me] < tail[me] ->
    do /* queue_await */
    :: me == B && reached[B] == 0 && !cancellation ->
      timeline_watch(STALL, A, awaited);
      if :: result -> goto end_idle :: else fi;
      if :: reached[A] >= awaited -> break :: else -> interrupted[STALL] = false fi
    :: else -> break
    od;
    count++;
    timeline_advance(me)
  :: else -> /* go_idle */
    take(queue_lock[me]);
    if
#ifndef NO_LOOK_BEFORE_IDLE
    :: reached[me] < tail[me] -> queue_lock[me] = false
    :: else ->
#else
    ::
#endif
#ifndef NO_CLEARING_OF_SCHEDULED
      scheduled[me] = false;
#endif
      queue_lock[me] = false;
      goto end_idle
    fi
  od
}

inline enqueue(q) {
  take(queue_lock[q]);
  tail[q]++;
  d_step { result = !scheduled[q]; scheduled[q] = true };
  queue_lock[q] = false;
  if :: result -> pool_submit(q) :: else fi
}

inline sleep_until(line, may_time_out) {
  d_step { fired = false; interrupted[SLEEPER] = false };
  timeline_watch(SLEEPER, line, tail[line]);
  if
  :: result -> fired
  :: result && may_time_out ->
    waiter_interrupt(SLEEPER);
    result || fired
  :: else
  fi;
  assert(!linked[SLEEPER] && (may_time_out || reached[line] == tail[line]))
}

active proctype program() {
  bool result;
  byte seen;
  enqueue(A);
  select(awaited : 1 .. 3);
  enqueue(B);
  enqueue(A);
  if
  :: awaited < 3 -> enqueue(B)
  :: take(queue_lock[B]); /* queue_cancel */
    cancellation = true;
    result = false;
    if
    :: reached[B] < tail[B] ->
      tail[B]++;
#ifndef NO_INTERRUPT_ON_CANCEL
      waiter_interrupt(STALL)
#endif
    :: else
    fi;
    queue_lock[B] = false;
    if :: result -> pool_submit(B) :: else fi
  fi;
  sleep_until(A, true);
  sleep_until(A, false);
  sleep_until(B, false)
}
