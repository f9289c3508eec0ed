/* Telling the user what the checker found. */
#ifndef OBSERVE_FINDING_H
#define OBSERVE_FINDING_H

#include <stdbool.h>
#include <weir/types.h>

#include "base/text.h"

/* Findings are added to that file, or with NULL go to the standard error. */
weir_status findings_open(const char *path);

/* With the checker's lock. False if these two calls have been reported, or too many others. */
bool finding_is_new(const void *site, const void *other_site);

/* Adds "at FILE+0xOFFSET", which `weir check` turns into a line of source. It may take the dynamic loader's lock. */
void finding_add_site(text *out, const void *site);

PRINTF(1) void finding_print(const char *format, ...);

#endif
