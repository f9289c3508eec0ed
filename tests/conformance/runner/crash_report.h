/* What a case's process says of itself when it crashes, hangs or exits: the cause, the plugin entries on its threads'
 * stacks, and what its streams are waiting for. */
#ifndef RUNNER_CRASH_REPORT_H
#define RUNNER_CRASH_REPORT_H

#include <signal.h>
#include <weir/plugin.h>

/* Has the process say where it is stuck, and end. */
#define DEADLINE_SIGNAL (SIGRTMAX - 4)

typedef struct findings {
  char cause[160];
  char details[8192]; /* lines, each after a newline */
} findings;

/* `out` is shared with the parent. */
void crash_report_prepare(findings *out);

/* The plugin whose frames are to be recognised. */
void crash_report_watch(const weir_plugin *table);

/* Once the device is open: an exit must be noted before the library's handler ends every wait. */
void crash_report_hear_exit_first(void);

/* From here on, an exit is in order. */
void crash_report_body_returned(void);

/* Never returns if another thread has called exit, whose status a second exit would race with. */
void crash_report_give_way_to_exit(void);

#endif
