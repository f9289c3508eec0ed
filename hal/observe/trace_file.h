/* The file of this process's trace. Many processes may be given one name, and none may write over another's trace. */
#ifndef OBSERVE_TRACE_FILE_H
#define OBSERVE_TRACE_FILE_H

#include <weir/types.h>

/* In a forked child `path` is NULL, which means the name that the parent was given. */
weir_status trace_file_open(const char *path);

/* The rest need the trace's lock. After a failure, which this reports, nothing more is written. */
void trace_file_write(const char *event);

/* There was no memory to follow an operation. */
void trace_file_note_gap(void);

void trace_file_close(void);

#endif
