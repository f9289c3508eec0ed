/* Chooses a name for the trace that no other process is using, and appends events to that file. */
#include "observe/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "observe/output.h"

static output trace;
static tally *counts;
static char shared_name[PATH_MAX];
static off_t whole_size; /* up to the end of the last event that was written in full */

/* Makes NAME.PID, or NAME.PID.2 and so on: a process may exec, have two copies of the library, or reuse an id. */
static int open_numbered(output *made, const char *name, long process) {
  int error = EEXIST;
  for (unsigned turn = 1; error == EEXIST; turn++) {
    char path[PATH_MAX];
    int length = turn == 1 ? snprintf(path, sizeof path, "%s.%ld", name, process)
                           : snprintf(path, sizeof path, "%s.%ld.%u", name, process, turn);
    error = length < PATH_MAX ? output_open(made, path, O_RDWR | O_CREAT | O_EXCL) : ENAMETOOLONG;
  }
  return error;
}

static int move_aside(long writer) {
  char real[PATH_MAX];
  output reserved = {0};
  int error = realpath(shared_name, real) ? open_numbered(&reserved, real, writer) : errno;
  output_close(&reserved);
  if (error || rename(real, reserved.path) == 0) return error;
  error = errno;
  (void)unlink(reserved.path);
  return error;
}

/* Opens the shared name, or gives EBUSY if another process has it. `weir trace` empties the file for each run, so a
 * trace in it is of this run. Without the command it may be an earlier run's, and is moved aside. */
static int take_shared_name(void) {
  for (;;) {
    int error = output_open(&trace, shared_name, O_RDWR | O_CREAT);
    if (error) return error;
    if (flock(trace.file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return EBUSY;
    if (!output_is_in_place(&trace)) continue;
    long writer = writer_of_trace(trace.file);
    if (!writer) return ftruncate(trace.file, 0) == 0 ? 0 : errno;
    if (counts) return EBUSY;
    if ((error = move_aside(writer))) return error;
  }
}

/* A mapping keeps the lock on the file even if the program closes every descriptor. */
static void keep_lock(void) {
  (void)flock(trace.file, LOCK_EX | LOCK_NB);
  void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, trace.file, 0);
  if (page != MAP_FAILED) (void)madvise(page, 1, MADV_DONTFORK);
}

static int open_own_file(bool forked) {
  struct stat named;
  if (stat(shared_name, &named) == 0 && !S_ISREG(named.st_mode)) return output_open(&trace, shared_name, O_WRONLY);
  int error = forked ? EBUSY : take_shared_name();
  return error == EBUSY ? open_numbered(&trace, shared_name, getpid()) : error;
}

weir_status trace_file_open(const char *path) {
  char opening[128];
  TRY(tally_map(TRACE_TALLY_VARIABLE, &counts));
  whole_size = snprintf(opening, sizeof opening,
                        TRACE_OPENING "%d,\"name\":\"process_name\",\"args\":{\"name\":\"Weir\"}}", (int)getpid());
  int error = path ? output_whole_path(path, shared_name) : 0;
  if (!error) error = open_own_file(!path);
  if (!error) error = output_write(&trace, opening);
  if (error) {
    output_close(&trace);
    if (counts) counts->error = error;
    return error_set(WEIR_INVALID_ARGUMENT, "WEIR_TRACE names %.1024s: %s", path ? path : shared_name, strerror(error));
  }
  if (S_ISREG(trace.identity.st_mode)) keep_lock();
  if (counts) counts->started++;
  return WEIR_OK;
}

/* Half an event would keep the rest from being opened, so it is taken back. */
static void give_up(int error) {
  LOCAL_TEXT(complaint, MESSAGE_SIZE);
  bool trimmed = output_is_in_place(&trace) && truncate(trace.path, whole_size) == 0;
  output_close(&trace);
  text_add(&complaint, "weir trace: cannot write %.1024s: %s%s\n", trace.path, strerror(error),
           trimmed ? "; it is cut short" : "");
  if (counts) counts->error = error;
  if (!counts) output_to_user(complaint.data);
}

void trace_file_write(const char *event) {
  int error = trace.is_open ? output_write(&trace, event) : 0;
  if (error) give_up(error);
  whole_size += (off_t)strlen(event);
}

void trace_file_note_gap(void) {
  if (counts) counts->error = ENOMEM;
}

void trace_file_close(void) {
  trace_file_write(TRACE_ENDING);
  output_close(&trace);
  if (counts) counts->exited++;
}
