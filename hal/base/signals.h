/* The two signal masks of the library's threads (H5): every asynchronous signal, or what the program blocks.
 *
 * A child of posix_spawn or system gets its parent thread's mask, and no handler runs that could change it. So host
 * code must run with the program's mask. A program that takes a signal by sigwait or signalfd blocks it in all its
 * threads, so the mask of any one of them will do, as long as it is recent. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

#include <stdbool.h>
#include <stdint.h>

/* Signal 1 is bit 0. */
typedef uint64_t signal_mask;

/* Every signal but faults, which must reach the program's handler from a kernel or host function too. */
signal_mask signals_asynchronous(void);

/* Sets this thread's mask, and returns the one before. */
signal_mask signals_block(signal_mask blocked);

signal_mask signals_of_program(void);

/* Records this thread's mask as the program's. The caller is a thread of the program. */
void signals_learn_from_caller(void);

/* Adds what the main thread blocks by now, unless the program's mask was learnt in the last 10 ms. */
void signals_learn_from_main_thread(uint64_t now);

/* True for the mask of a thread that wants no signal at all, such as a library's own. */
bool signals_shut_out(signal_mask blocked);

#endif
