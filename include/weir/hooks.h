/* Hooks around blocking waits, with which a host language lets go of its global lock and answers Ctrl-C. */
#ifndef WEIR_HOOKS_H
#define WEIR_HOOKS_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

typedef struct weir_wait_hooks {
  size_t size;
  void *(*before)(void *arg);            /* on the waiting thread, when a call finds that it has to wait */
  void (*after)(void *token, void *arg); /* before that call returns, with what `before` returned */
  void *arg;

  /* Called between those two, about every 20 ms, on a thread of the program. If it returns nonzero, the call stops
   * waiting and fails with INTERRUPTED (H8). Unlike the others, it may call anything. */
  int (*interrupted)(void *token, void *arg);
} weir_wait_hooks;

/* Replaces the hooks of the whole process with a copy of `hooks`, or removes them if it is NULL. A wait that has begun
 * ends with the hooks that it began with. They stay through shutdown and fork. Each is optional. `before` and `after`
 * must not wait on Weir. */
WEIR_API weir_status weir_wait_hooks_set(const weir_wait_hooks *hooks);

WEIR_END_DECLS

#endif
