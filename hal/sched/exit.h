/* Stopping the library when the process exits (R4). */
#ifndef SCHED_EXIT_H
#define SCHED_EXIT_H

/* Makes sure that the exit handler is registered. Called before any work can be queued. */
void exit_guard_once(void);

/* Registers it again, so that it runs before the handlers of a driver that has just started. */
void exit_guard_again(void);

#endif
