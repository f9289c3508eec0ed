/* A stream on the stepped plugin of fixtures/queues.h, with a buffer to work on. */
#ifndef SYSTEM_HARNESS_QUEUED_H
#define SYSTEM_HARNESS_QUEUED_H

#include "process.h"
#include "system/fixtures/queues.h"
#include "work.h"

typedef struct lane {
  weir_stream stream;
  weir_buffer buffer;
  const char *bytes; /* the first 8 of the buffer */
} lane;

/* Installs the plugin as "queues". Weir has not seen it yet. */
queues *queues_fixture(void);

lane new_lane(const char *selector);
void lane_fill(const lane *self, char with);

/* Shuts down, which must end with `expected` and give everything back to the plugin. */
void expect_queues_returned(queues *plugin, weir_status expected);

#endif
