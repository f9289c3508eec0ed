/* Telling the user what the checker found. */
#ifndef OBSERVE_FINDING_H
#define OBSERVE_FINDING_H

#include <stdbool.h>
#include <stdint.h>
#include <weir/types.h>

#include "base/text.h"

/* Findings are added to that file, or with NULL go to the standard error. */
weir_status findings_open(const char *path);

/* These tell `weir check` that checking has begun, that the process exits, and that a race may have been missed. */
void findings_begin(void);
void findings_end(void);
void findings_note_forgetting(void);

void findings_after_fork(void);

/* False if this pair of keys, usually call sites, was reported before in either order, or the limit is reached. */
bool finding_is_new(uintptr_t one, uintptr_t other);

/* Adds "at FILE+0xOFFSET", which `weir check` turns into a line of source. It may take the dynamic loader's lock. */
void finding_add_site(text *out, const void *site);

/* Adds, on a new line, "KIND "NAME", operation COUNT of STREAM," and begins the next. The name may be empty. */
void finding_add_operation(text *out, const char *kind, const char *name, uint64_t count, const char *stream);

PRINTF(1) void finding_print(const char *format, ...);

#endif
