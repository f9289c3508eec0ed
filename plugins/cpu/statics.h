/* Stopping a module's kernels before exit destroys the static objects that they use (R4).
 *
 * Exit runs its handlers newest first, so a module's destructors come before the library's own handler. Those that were
 * registered as the module loaded get a newer handler ahead of them. A static inside a function registers its
 * destructor whenever a kernel first reaches it, so those calls are redirected here. */
#ifndef CPU_STATICS_H
#define CPU_STATICS_H

#include <weir/plugin.h>

typedef struct statics statics;

/* Comes before the rest, and may come again. */
void statics_init(void);

/* Gives NULL for a library that has no destructor and can register none. */
weir_status statics_watch(void *library, statics **out_statics);

/* Launches unless the module has stopped, which is CANCELLED. */
weir_status statics_launch(statics *self, const weir_plugin_launch *launch);

/* Closes the library, unless exit has begun to destroy it. */
void statics_close(statics *self, void *library);

#endif
