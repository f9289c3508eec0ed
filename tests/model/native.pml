/* A native queue: hal/native/issue.h, issue.c, mark.c, poll.c and native.c, with queue_cancel and close_locked. Names
 * are the code's.
 *
 * The program queues work for the driver, and then more work, a wait for a hold or a host function. It sleeps until its
 * first count is complete, and only then signals the hold and closes the stream. Meanwhile another thread queues work,
 * records an event and sleeps on that; or it cancels the stream and syncs it. With SERIAL the plugin takes one call at
 * a time, and its turn may be busy whenever a caller tries for it.
 *
 * Anything under the markers' lock is one step, and so is a call of the driver. Waking a timeline's waiters is taken on
 * trust from queue.pml, and the pool from pool.pml. A lost marker or poll shows as a state in which nothing can move,
 * or in which only the watcher does. Left out: waits in the driver, exposed queues, failures other than cancelling,
 * exit and fork. Each NO_ switch takes one step of the protocol away. */
#if defined(NO_WORKER_FOR_BUSY_TURN) || defined(NO_TURN_FOR_POLL)
#define SERIAL
#endif
#define PROGRAM 0
#define OTHER 1
#define WORKER 2
#define WATCHER 3
#define POOL 4 /* has the queue while it is ready or parked */
#define NOBODY 5
#define me _pid

#define COUNTS 4
mtype = { WORK, WAIT, HOST, CANCEL };

/* The stream and its queue. Sets of counts are bits. */
byte lock = NOBODY, tail, reached, mark_first;
mtype kind[COUNTS + 1];
bool scheduled, ready, closing, let_go, cancellation, signalled, ended;
mtype parked; /* the operation that it has stopped at */

/* The native queue. A marker goes by its first_count. */
byte submitted, marked, marker_promised, open, placed, covered, wanted, polling = NOBODY;
bool marker_owed, failed, enlisted;

/* The driver: its unfinished work, and which of that each marker follows. */
byte turn = NOBODY, in_driver, follows[COUNTS + 1];

/* For the assertions alone. */
byte submitter = NOBODY, issued, promises, cancelled_from = COUNTS + 1;
bool other_cancels, other_done;

#define bit(count) (1 << (count))
#define up_to(count) (bit((count) + 1) - 1)
#define oldest (placed & bit(1) -> 1 : (placed & bit(2) -> 2 : (placed & bit(3) -> 3 : 4)))
#define has_front (submitted < tail || closing)
#define is_wanted (placed && reached < wanted)

#define take_lock lock == NOBODY -> lock = me
inline drop_lock() { assert(lock == me && (scheduled || !marker_owed)); lock = NOBODY }

/* ---- The driver ---- */

#ifdef SERIAL
#define has_turn (turn == me)
/* Only the library's own threads may wait for the turn. */
#define enter_driver assert(lock != me && (has_turn || me >= WORKER)); (turn == NOBODY || has_turn)
inline turn_take(taken) {
  atomic {
    if
    :: has_turn || turn == NOBODY -> taken = 1 + has_turn; turn = me
    :: !has_turn -> taken = 0
    fi
  }
}
inline turn_drop(taken) { d_step { turn = (taken == 1 -> NOBODY : turn); taken = 0 } }
#else
#define enter_driver assert(lock != me)
inline turn_take(taken) { taken = 1 }
inline turn_drop(taken) { taken = 0 }
#endif

inline add_work() {
  atomic {
    enter_driver;
    assert(submitter == me && !let_go);
    assert(submitted + 1 > issued && submitted + 1 < cancelled_from);
    assert(!(promises & up_to(submitted) & ~up_to(marked))); /* no promised marker comes after later work */
    issued = submitted + 1; in_driver = in_driver | bit(issued)
  }
}

/* ---- The queue ---- */

inline become_submitter() { assert(submitter == NOBODY); submitter = me; scheduled = true }
inline pool_submit() { assert(submitter == me && !ready); submitter = POOL; ready = true }
inline resume_if(condition) { if :: condition -> parked = 0; assert(!ready); ready = true :: else fi }
inline go_idle() { assert(submitter == me && marked >= marker_promised); submitter = NOBODY; scheduled = false }

inline pop() {
  assert(submitter == me && (kind[submitted + 1] != WORK || issued == submitted + 1 || failed));
  submitted++; kind[submitted] = 0; mark_first = mark_first & ~bit(submitted)
}

/* ---- poll.c ---- */

inline native_watch(count) {
  wanted = (count > wanted -> count : wanted);
  enlisted = enlisted || is_wanted
}

inline poll_markers(polled_up_to) {
  do
  :: atomic {
      complete = (placed -> oldest - 1 : covered);
#ifdef NO_STOP_AT_OLDEST
      complete = covered;
#endif
      if
      :: complete <= reached && (!placed || reached >= polled_up_to) ->
        complete = 0;
#ifndef NO_DROP_OF_POLLING_UNDER_LOCK
        polling = NOBODY;
#endif
        break
      :: else
      fi
    };
    atomic {
      if
      :: complete > reached -> /* timeline_advance */
        assert(complete <= submitted && !(in_driver & up_to(complete)));
        reached = complete; complete = 0;
        resume_if(parked == HOST && reached >= submitted)
      :: else -> /* settle */
        complete = 0;
        enter_driver;
        if
        :: in_driver = in_driver & ~follows[oldest]; follows[oldest] = 0; placed = placed & ~bit(oldest)
        :: in_driver & follows[oldest] -> polling = NOBODY; break
        fi
      fi
    }
  od;
#ifdef NO_DROP_OF_POLLING_UNDER_LOCK
  polling = (polling == me -> NOBODY : polling)
#endif
}

/* Without patience. With it, a poll that is refused calls native_watch, which every wait here does next anyway. */
inline poll_within(count) {
  if
  :: atomic { polling == NOBODY -> polling = me };
#ifdef NO_TURN_FOR_POLL
    may_ask = 2;
#else
    turn_take(may_ask);
#endif
    poll_markers((may_ask > 0) * count);
    atomic { if :: may_ask -> turn_drop(may_ask) :: else -> native_watch(count) fi }
  :: polling != NOBODY
  fi
}

/* ---- mark.c ---- */

inline record() {
  atomic {
    if
    :: open && open <= marking ->
      enter_driver;
      assert(submitter == me && !ended);
      follows[open] = in_driver; marker = open; open = 0
    :: else
    fi
  }
}

inline publish() {
  d_step {
    if
    :: marking != marked -> /* native_note_marker */
      placed = placed | (marker -> bit(marker) : 0); covered = marking;
#ifndef NO_ENLIST_IN_NOTE
      enlisted = enlisted || is_wanted;
#endif
#ifndef NO_POLL_WITHOUT_MARKER
      to_poll = (placed -> to_poll : marking);
#endif
      marked = marking
    :: else -> assert(!marker)
    fi;
    marker = 0; marking = 0
  }
}

inline poll_if_due() { if :: to_poll -> poll_within(to_poll); to_poll = 0 :: else fi }

inline native_mark() { marking = submitted; record(); publish(); poll_if_due() }

/* Called with the lock. Sets `idle`. */
inline native_rest() {
  do
  :: atomic {
      marker_owed && !has_front -> marking = submitted;
#ifndef NO_CLEARING_BEFORE_RECORD
      marker_owed = false;
#endif
#ifndef NO_UNLOCK_FOR_RECORD
      drop_lock()
#endif
    };
    record();
    atomic {
#ifndef NO_UNLOCK_FOR_RECORD
      take_lock;
#endif
#ifdef NO_CLEARING_BEFORE_RECORD
      marker_owed = false;
#endif
      publish()
    }
  :: atomic {
      !marker_owed || has_front ->
#ifdef NO_LOOK_BEFORE_IDLE
      idle = true;
#else
      idle = !has_front;
#endif
      if :: idle -> go_idle() :: else fi;
      drop_lock()
    };
    break
  od;
  poll_if_due()
}

inline rest_or_submit() { native_rest(); atomic { if :: idle -> idle = false :: else -> pool_submit() fi } }

inline native_want_marker() {
  if
  :: !let_go -> marker_owed = marker_owed || tail > marked; marker_promised = tail; promises = promises | bit(tail)
  :: else
  fi
}

/* native_cover, or with `count` 0 the capture of an event or a sync, which sets it; and then native_unlock. */
inline want_marker_and_unlock(count) {
  atomic {
    if
    :: count && (count <= marker_promised || count <= marked)
    :: else ->
      take_lock;
      native_want_marker();
      count = (count -> count : tail);
      first = marker_owed && !scheduled;
      if :: first -> become_submitter() :: else fi;
#ifdef SERIAL
      drop_lock()
#else
      if :: !first -> drop_lock() :: else fi
#endif
    fi
  };
  if
  :: first ->
    first = false;
#ifdef SERIAL
    turn_take(entered); /* native_enter */
    if
    :: entered -> atomic { take_lock }; rest_or_submit(); turn_drop(entered) /* native_leave */
#ifdef NO_WORKER_FOR_BUSY_TURN
    :: else
#else
    :: else -> d_step { pool_submit() }
#endif
    fi
#else
    rest_or_submit()
#endif
  :: else
  fi
}

/* ---- issue.h ---- */

inline native_begin_work() {
  d_step { assert(submitter == me); open = (open -> open : submitted + 1) };
  add_work()
}

/* Queues an operation of `type` and sets `queued` to its count, unless the handle is stale. */
inline native_commit() {
  atomic {
    take_lock;
    if
    :: !closing ->
#ifdef NO_LOOK_AT_SCHEDULED
      first = tail == submitted;
#else
      first = !scheduled;
#endif
      tail++; kind[tail] = type; queued = tail;
      if
      :: first -> assert(!marker_owed); become_submitter()
#ifndef NO_MARK_FIRST
      :: else -> mark_first = mark_first | (marker_owed -> bit(tail) : 0); marker_owed = false
#else
      :: else
#endif
      fi
    :: else
    fi;
    drop_lock()
  };
  if
  :: first ->
    atomic { first = false; turn_take(entered) };
    if
    :: entered && (type == WORK || (type == HOST && failed)) -> /* the hold is not signalled yet */
      if :: failed :: else -> native_begin_work() fi;
      atomic {
        take_lock;
        pop();
#ifdef NO_LOOK_AT_OWED
        marker_owed = marker_owed && has_front;
#endif
      };
      rest_or_submit();
      turn_drop(entered)
    :: else -> turn_drop(entered); d_step { pool_submit() }
    fi
  :: else
  fi
}

#define LOCALS byte marking, marker, to_poll, complete, may_ask; bool first, idle

inline queue_cancel() {
  atomic {
    take_lock;
    cancellation = true; tail++; cancelled_from = tail;
    if
    :: submitted + 1 == tail ->
#ifndef NO_FAILURE_OF_IDLE_QUEUE
      failed = true;
#endif
      submitted++
    :: else -> kind[tail] = CANCEL; resume_if(parked)
    fi;
    drop_lock()
  }
}

inline close_locked() {
  atomic {
    take_lock;
    closing = true;
#ifndef NO_SCHEDULING_FOR_CLOSE
    if :: !scheduled -> become_submitter(); pool_submit() :: else fi;
#endif
    drop_lock()
  }
}

/* The program and the other thread share their code, which halves the time to compile the search. */
active [2] proctype caller() {
  LOCALS;
  byte queued, count, entered;
  mtype type = WORK;
  if
  :: atomic { me == OTHER && !signalled -> other_cancels = true; type = 0 }; queue_cancel()
  :: skip
  fi;
  do
  :: type ->
    native_commit();
    atomic {
      if
      :: me == PROGRAM && !count -> count = queued; if :: type = WORK :: type = WAIT :: type = HOST fi
      :: else -> type = 0
      fi;
      queued = 0
    }
  :: else -> break
  od;
  want_marker_and_unlock(count);
  if :: reached < count -> poll_within(count); d_step { native_watch(count) } :: else fi;
  atomic { reached >= count -> count = 0; other_done = other_done || me == OTHER };
  if
  :: me == PROGRAM ->
    atomic { if :: other_cancels -> cancellation :: else -> signalled = true; resume_if(parked == WAIT) fi };
    if :: skip :: skip -> other_done fi;
    close_locked();
    ended
  :: else
  fi
}

/* native_run_backlog, on whichever worker has the queue. */
active proctype worker() {
  LOCALS;
#define front kind[submitted + 1]
#define may_go_on (front == WAIT -> signalled : reached >= submitted)
end_idle:
  atomic { ready -> ready = false; assert(submitter == POOL); submitter = me };
  do
  :: !has_front ->
    atomic { take_lock };
    native_rest();
    if :: atomic { idle -> idle = false; goto end_idle } :: else fi
  :: submitted == tail && closing -> break
  :: submitted < tail ->
    if :: mark_first & bit(submitted + 1) -> native_mark() :: else fi;
    failed = failed || cancellation; /* native_admit */
    if
    :: front == WORK && !failed -> native_begin_work()
    :: (front == WAIT || (front == HOST && !failed)) && !may_go_on -> /* native_hold_until */
#ifndef NO_MARK_BEFORE_HOLD
      native_mark();
#endif
      if :: front == HOST -> poll_within(submitted); d_step { native_watch(submitted) } :: else fi;
      atomic { /* queue_await */
        if
        :: cancellation -> failed = true
        :: !cancellation && !may_go_on -> parked = front; submitter = POOL; goto end_idle
        :: else
        fi
      }
    :: else
    fi;
    d_step { assert(front != HOST || failed || !in_driver); pop() }
  od;

  atomic { take_lock; let_go = true; drop_lock() }; /* backlog_ended */
#ifndef NO_MARK_AT_CLOSE
  native_mark();
#endif
  if :: reached < tail -> poll_within(tail); d_step { native_watch(tail) } :: else fi;
  atomic { reached == tail && polling == NOBODY -> assert(!in_driver && !placed && !open); ended = true }
}

active proctype watcher() {
  byte count, complete, vain_looks;
end_asleep:
  atomic { enlisted -> count = wanted }; /* native_look */
  if
  :: atomic { polling == NOBODY -> polling = me }; poll_markers(count)
  :: polling != NOBODY
  fi;
  atomic {
    count = 0; enlisted = is_wanted;
    if :: vain_looks = 0; goto end_asleep :: enlisted fi
  };
  atomic { timeout -> in_driver = 0; vain_looks++; assert(vain_looks < COUNTS + 1); goto end_asleep }
}
