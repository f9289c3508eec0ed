/* The shared objects that make up a loaded module, and the functions that they import. */
#ifndef CPU_OBJECTS_H
#define CPU_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct object {
  uintptr_t base;
  const ElfW(Dyn) * dynamic;
  char *start, *end;
  char *sealed_start, *sealed_end; /* the pages that the loader made read-only after it had filled them in */
} object;

typedef struct object_list {
  object *all;
  size_t count;
} object_list;

/* The library, and then all that it links, directly or not. False if memory ran out. The caller frees `all`. */
bool objects_of(void *library, object_list *out_list);

static inline bool object_holds(const object *self, const void *address) {
  return (uintptr_t)address >= (uintptr_t)self->start && (uintptr_t)address < (uintptr_t)self->end;
}

/* Whether it has a function with the attribute `destructor`. */
bool object_has_finalizer(const object *self);

/* Sends the object's later calls of the function `name` to `replacement`. False if it does not import that name.
 * Only one thread at a time may call this. */
bool object_redirect(const object *self, const char *name, void (*replacement)(void));

#endif
