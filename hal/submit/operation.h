/* An operation is one step of a stream: a copy, a launch, a wait. A call describes it in a request, and submit turns
 * that into a record in the stream's queue. Nothing changes a record once it is written, and running one does not use
 * it up. docs/architecture.md shows how to add an operation. */
#ifndef SUBMIT_OPERATION_H
#define SUBMIT_OPERATION_H

#include "submit/reference.h"

typedef struct request {
  reference dst, src;
  reference *arguments;
  size_t argument_count;
  const char *name; /* the program's name for it, or NULL */
  const void *site; /* CALL_SITE */
  size_t size;      /* of the record, unless the type gives one */
  bool empty;       /* it is checked like any other, but nothing is queued */
  bool awaited;     /* something waits for this very count */
} request;

/* The functions get the request with its references resolved, and the `details` that submit was given. They run with
 * the stream's lock. */
typedef struct operation_type {
  command_type command; /* its name, and how its record runs */

  /* Optional: the last step that can refuse the call. It may find that the request is empty after all. */
  weir_status (*prepare)(stream *on, request *asked, void *details);

  /* Fills in the record after its header. */
  void (*write)(stream *on, const request *asked, void *details, void *record);

  bool notes_itself;           /* `write` tells the observers of it, since they need more than its references */
  const command_type *guarded; /* optional: takes its place under the checker, as submit/guard.h describes */
} operation_type;

#endif
