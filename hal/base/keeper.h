/* A process lasts until its last thread ends, and the library's threads neither end nor take signals. So once the
 * program may have no thread left, the keeper looks after the process (H7): it takes the signals that nobody else
 * would, and exits when there is no more work. */
#ifndef BASE_KEEPER_H
#define BASE_KEEPER_H

#include <stdbool.h>
#include <stdint.h>

/* Notes the calling thread of the program; call it before starting a thread. The keeper starts only once every noted
 * thread, and the one that loaded the library, has ended. */
void keeper_watch_caller(void);

/* `is_idle` says whether all work is done, and gives a number that changes whenever new work comes. */
void keeper_ask(bool (*is_idle)(uint64_t *out_serial));

/* Stops the keeper if it is the library's last thread. Call it after joining a thread. */
void keeper_stop_if_alone(void);

void keeper_after_fork(void);

#endif
