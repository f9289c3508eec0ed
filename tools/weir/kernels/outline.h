/* Reading a source with the host's C compiler, as weir/kernel/outline.h presents it. */
#ifndef KERNELS_OUTLINE_H
#define KERNELS_OUTLINE_H

#include <stdint.h>

#include "command_line.h"
#include "request.h"

/* Starts `line` with the compiler of `target`. */
void line_add_compiler(command_line *line, backend target);
const char *compiler_of(backend target);

/* Those of `flags` that define macros or find headers. */
const char *outline_preprocessor_flags(const char *flags);

/* Adds what makes a source see that backend in the outline: its macros, the flags of the request, and the headers. */
void outline_add_flags(command_line *line, const request *asked, backend target);

/* Expands the source as `cpu` sees it into the file at `path`, and shows the compiler's errors. */
run_result outline_expand(const request *asked, const char *path);

/* The assembly in which each kernel lists its parameters, or NULL if the source does not compile. */
const char *outline_list(const request *asked, backend target, bool silent);

/* A hash of the source, of what it includes, and of the flags that all backends get. */
uint64_t outline_fingerprint(const request *asked, backend target);

#endif
