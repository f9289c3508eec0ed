/* The worker pool: hal/sched/pool.c, worker.c, monitor.c, stuck.c, and the searching in spin.c. Names are the code's.
 *
 * Three jobs must all run. SLEEPER blocks its worker until LAST has run. WAKER wakes LAST, and may then block for it
 * too. Anything under the pool's lock is one step; a futex's wake-up is a later step. Every timer and every choice
 * that pacing makes may go either way. A lost wake-up shows as a state in which nothing can move, or in which only
 * the monitor does. A worker that stays in one turn may seem to run at first, and is found stuck later; kernels that
 * run for long end by themselves, as any job does. With SURGE, the monitor may once admit a worker too many, and once
 * take a stuck one for running again. Left out: shutdown, exit and fork. Each NO_ switch takes one step of the protocol
 * away. */
#if defined(ONE_CORE) || defined(SURGE)
#define CPUS 1
#else
#define CPUS 2
#endif
#ifdef SURGE
#define TWO_WORKERS
#endif
#ifdef TWO_WORKERS /* and so only one job that blocks */
#define WORKERS 2
#else
#define WORKERS 3
#endif
#define MONITOR WORKERS
#define NOBODY (WORKERS + 1)
#define MONITOR_TICKS 2
#define me _pid

#define SLEEPER 1
#define WAKER 2
#define LAST 4

byte ready, done; /* sets of jobs: any order of the ready list is allowed for */
byte awake = 1, searching = 1, stuck, lenders, ticks_left, unstarted, threads = 1, admitted = CPUS;
bool called; /* monitor_calls differs from what the monitor read */
byte parked[WORKERS], parked_count;
bool alive[WORKERS], is_awake[WORKERS], is_searching[WORKERS], is_stuck[WORKERS], turned[WORKERS];
bool is_running[WORKERS], suspect[WORKERS]; /* MARK_RUNNING; and in the same turn as when the survey began */
bool asleep[WORKERS + 1]; /* in the kernel */
byte vain_ticks;

#define busy_workers (awake - stuck)
#define eager_workers (CPUS - (CPUS > 1 && !lenders))
#define spin_is_allowed (busy_workers < CPUS)

inline call_monitor() { called = true; to_wake = MONITOR }

inline add_searcher() {
  awake++; searching++;
  if
  :: parked_count ->
    parked_count--; to_wake = parked[parked_count]; parked[parked_count] = 0;
    is_searching[to_wake] = true; is_awake[to_wake] = true
  :: else -> unstarted++; call_monitor()
  fi
}

inline recruit(limit) {
  if
  :: !searching && ready && busy_workers < limit -> add_searcher()
  :: !searching && ready && busy_workers >= limit ->
#ifndef NO_CALL_TO_MONITOR
    if :: !ticks_left -> call_monitor() :: else fi;
#endif
    ticks_left = MONITOR_TICKS
  :: else
  fi
}

inline wake() {
  if
  :: to_wake == NOBODY
#ifdef NO_FUTEX_WAKE
  :: to_wake < MONITOR -> to_wake = NOBODY
#endif
  :: else -> d_step { asleep[to_wake] = false; to_wake = NOBODY }
  fi
}

inline submit(job) { d_step { ready = ready | job; recruit(eager_workers) }; wake() }

inline set_searching(now) {
  searching = searching + now - is_searching[me]; stuck = stuck - is_stuck[me];
  lenders = lenders - is_running[me]; is_running[me] = false;
#ifndef NO_CHECK_OF_TURNS
  suspect[me] = false;
#endif
  is_searching[me] = now; is_stuck[me] = false; turned[me] = !now
}

inline take(wanted) { (ready & wanted) -> job = wanted }

inline retire() {
  for (i : 0 .. WORKERS - 2) {
    if :: parked[i] == me && i + 1 < parked_count -> parked[i] = parked[i + 1]; parked[i + 1] = me :: else fi
  };
  i = 0; parked_count--; parked[parked_count] = 0;
  threads--; alive[me] = false; call_monitor()
}

active [WORKERS] proctype worker() {
  byte to_wake = NOBODY, job, carried, i;
  bool paused, spun_out;

end_unstarted:
  alive[me];

find_job:
  atomic {
    ready = ready | carried; carried = 0;
    i = is_searching[me]; set_searching(i); i = 0; paused = false;
look: /* with the lock */
    if
    :: CPUS > 1 && ready && !paused -> /* spin_pause_is_due */
      if :: spin_is_allowed -> set_searching(true); paused = true; goto spin :: else -> goto sleep fi
    :: ready && busy_workers <= admitted ->
      set_searching(false);
      if :: take(SLEEPER) :: take(WAKER) :: take(LAST) fi;
      ready = ready & ~job; vain_ticks = 0; spun_out = false; paused = false;
#ifndef NO_RECRUIT_AFTER_POP
      if :: true -> recruit(1) :: true -> recruit(eager_workers) fi;
#endif
      goto take_turn
    :: !ready && !spun_out && spin_is_allowed -> set_searching(true); paused = false; goto spin
    :: CPUS > 1 && !ready && turned[me] && busy_workers == CPUS -> /* spin_may_await_loop, after a helper's turn */
      set_searching(true); paused = false; goto spin
    :: (ready && busy_workers > admitted) || (!ready && (spun_out || !spin_is_allowed)) ->
sleep:
      set_searching(false); awake--; is_awake[me] = false; turned[me] = false; spun_out = false; paused = false;
      parked[parked_count] = me; parked_count++;
#ifndef NO_RECRUIT_BEFORE_SLEEP
      recruit(1);
#endif
      goto unlock_and_park
    fi
  };

spin:
  atomic { if :: !paused -> spun_out = true :: ready || paused fi; goto look };

unlock_and_park:
  wake();
park:
  if
  :: d_step { asleep[me] = !is_awake[me] };
end_parked:
    !asleep[me]
  :: threads > CPUS /* a spare worker's second is over */
  fi;
  atomic {
    if
    :: is_awake[me] -> goto look
    :: !is_awake[me] && threads > CPUS -> retire()
    :: else -> goto park
    fi
  };
  wake();
  goto end_unstarted;

take_turn:
  wake();
  if /* spin_for_commands, with the queue's next command still to come */
  :: atomic { CPUS > 1 && job == SLEEPER -> set_searching(false); i = spin_is_allowed; set_searching(i); i = 0 };
    d_step { /* spin_resume */
      if
      :: is_searching[me] ->
        set_searching(false);
#ifndef NO_RECRUIT_ON_RESUME
        recruit(eager_workers)
#endif
      :: else
      fi
    };
    wake()
  :: skip
  fi;
  if
  :: job == SLEEPER -> done & LAST
  :: job == WAKER -> carried = LAST /* pool_continue */
  :: job == WAKER ->
#ifndef NO_HAND_OFF
    submit(LAST);
#endif
    done & LAST
  :: job == LAST
  fi;
  atomic {
    done = done | job; job = 0;
    if
    :: carried -> job = carried; carried = 0; goto take_turn
    :: CPUS > 1 && !carried -> set_searching(false); i = spin_is_allowed; set_searching(i); i = 0 /* lingers in vain */
    :: skip
    fi
  };
  goto find_job
}

inline find_suspects() {
  for (i : 0 .. WORKERS - 1) {
    suspect[i] = ready && is_awake[i] && !is_searching[i] && (is_stuck[i] || !turned[i]);
    turned[i] = false
  };
  i = 0
}

inline mark_suspects() {
  for (i : 0 .. WORKERS - 1) {
    assert(!suspect[i] || (is_awake[i] && !is_searching[i]));
    if
    :: suspect[i] && !is_stuck[i] ->
      if
      :: CPUS > 1 && !is_running[i] -> is_running[i] = true; lenders++
#ifdef NO_STUCK_MARK
      :: else
#else
      :: lenders = lenders - is_running[i]; is_running[i] = false; is_stuck[i] = true; stuck++
#endif
      fi
    :: suspect[i] && is_stuck[i] ->
      if
#ifdef SURGE
      :: may_unmark -> may_unmark = false; is_stuck[i] = false; stuck--; is_running[i] = true; lenders++
#endif
      :: skip
      fi
    :: else
    fi;
    suspect[i] = false
  };
  i = 0
}

active proctype monitor() {
  byte to_wake = NOBODY, to_start, i;
  bool due, timed, may_fail = true, may_surge = true, may_unmark = true;
  do
  :: atomic { if :: ticks_left && due -> d_step { find_suspects() } :: else -> due = false fi };
    atomic { /* the lock was dropped for the survey */
      if
      :: due ->
        mark_suspects();
        admitted = CPUS;
        if
#ifdef SURGE
        :: may_surge && ready -> /* the ticks go on */
          may_surge = false; admitted++;
          if :: busy_workers < admitted -> add_searcher() :: skip fi;
          recruit(CPUS)
#endif
        :: if :: true -> recruit(CPUS) :: true -> recruit(eager_workers) fi; ticks_left--
        fi
      :: else
      fi;
      due = false; called = false; timed = ticks_left > 0; to_start = unstarted; unstarted = 0
    };
    wake();
    do
    :: atomic {
        to_start -> to_start--;
        i = (!alive[0] -> 0 : (!alive[1] -> 1 : WORKERS - 1));
        if
        :: !alive[i] -> alive[i] = true; is_awake[i] = true; is_searching[i] = true; threads++
        :: alive[i] || may_fail -> /* the thread cannot be started */
          may_fail = may_fail && alive[i]; awake--; searching--;
#ifndef NO_RECRUIT_AFTER_FAILED_START
          recruit(0)
#endif
        fi;
        i = 0
      };
      wake()
    :: else -> break
    od;
#ifdef NO_READ_OF_CALLS_UNDER_LOCK
    called = false;
#endif
    if
    :: atomic { timed || called -> due = true; timed = false; vain_ticks = 0 } /* the time for a tick has come */
    :: d_step { asleep[MONITOR] = !called };
end_asleep:
      atomic {
        if
        :: !asleep[MONITOR]
        :: timed && timeout ->
          asleep[MONITOR] = false; due = true; vain_ticks = (ready -> vain_ticks + 1 : 0);
          assert(vain_ticks < 7)
        fi;
        timed = false
      }
    fi
  od
}

active proctype program() {
  byte to_wake = NOBODY;
  d_step { alive[0] = true; is_awake[0] = true; is_searching[0] = true };
#ifdef TWO_WORKERS
  if
  :: done = WAKER; submit(SLEEPER); submit(LAST)
  :: done = SLEEPER; submit(WAKER)
  fi;
#else
  submit(SLEEPER);
  submit(WAKER);
#endif
  if
  :: d_step { lenders++; recruit(eager_workers) }; wake() /* pool_lend_core */
  :: skip
  fi;
  done == (SLEEPER | WAKER | LAST)
}
