/* Tests a plugin's own ordering. A held stream never reaches the plugin, so this keeps the queue busy with real copies:
 *
 *   for (trial t = trial_begin(); trial_next(&t);) {
 *     trial_occupy(&t, stream);
 *     ...queue work that must come after it...
 *     trial_confirm(&t);
 *     ...check the results...
 *   }
 *
 * The loop lengthens the copies until several attempts were confirmed as still busy, and fails if none can be. */
#ifndef CONFORMANCE_KIT_BUSY_H
#define CONFORMANCE_KIT_BUSY_H

#include "conformance/kit/busy_work.h"
#include "conformance/kit/mirror.h"

typedef struct trial {
  /* Of one size, with new contents in each attempt. Copies between them are never held back by the core. */
  mirror source, middle, result, pinned;

  weir_buffer busy_work;
  weir_event busy_work_done;
  busy_work_level level;
} trial;

trial trial_begin(void);
bool trial_next(trial *self);

/* `stream` is of target.device. */
void trial_occupy(trial *self, weir_stream stream);

/* Returns whether the busy work is still pending. */
bool trial_confirm(trial *self);

#endif
