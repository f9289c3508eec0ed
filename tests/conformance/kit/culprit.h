/* Tells what the plugin's own code does from what its driver does. A driver may print or abort at a fault, and no
 * plugin can stop it (H5). */
#ifndef CONFORMANCE_KIT_CULPRIT_H
#define CONFORMANCE_KIT_CULPRIT_H

#include <stdbool.h>
#include <weir/plugin.h>

/* Takes the plugin's own table, since some entries of the target's are the suite's. */
void culprit_suspect(const weir_plugin *table);

/* In a handler of a signal or of exit: whether it was the plugin's file that called the C library. False if the stack
 * cannot be read. */
bool plugin_is_the_caller(void);

/* Drops all output until the second, which returns whether the plugin printed on a thread that takes signals. */
void hush_begin(void);
bool hush_end(void);

#endif
