/* Reporting the failures of several streams in one message, and keeping those that nobody has seen yet (F5). */
#ifndef TIMELINE_ERROR_SUMMARY_H
#define TIMELINE_ERROR_SUMMARY_H

#include "base/text.h"
#include "timeline/failure.h"

enum { MOST_UNSEEN = 8 };

/* Failures that the program has not been told of. The owner provides the lock. All zero is empty. */
typedef struct unseen_failures {
  failure *kept[MOST_UNSEEN];
  uint32_t count;
  weir_status overflow_status; /* of the first that did not fit; those are only counted */
  uint64_t overflow;
} unseen_failures;

void unseen_add(unseen_failures *unseen, failure *cause);

/* Empties the list without marking its failures seen. */
void unseen_clear(unseen_failures *unseen);

typedef struct error_summary {
  weir_status status; /* of the first */
  uint64_t count, described;
  const failure *first;
  text message;
  char buffer[MESSAGE_SIZE - 256];
} error_summary;

void error_summary_begin(error_summary *self);

/* Adds a failure, which may be NULL, and marks it seen. With `unseen_only`, one that was seen before is passed over. */
void error_summary_add(error_summary *self, failure *cause, bool unseen_only);

/* Adds those that are still unseen, and empties `unseen`. */
void error_summary_take(error_summary *self, unseen_failures *unseen);

/* Makes the summary the thread's error, and returns its status; OK if nothing was added. */
weir_status error_summary_report(error_summary *self);

#endif
