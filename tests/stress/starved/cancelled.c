/* Takes the tour on a thread that has been cancelled, and so would end at any cancellation point in a call (H1). */
#include "stress/backends.h"
#include "stress/starved/tour.h"
#include "system/harness/plugins.h"
#include "system/harness/queued.h"

enum { ON_CPU, ON_BLOCKING, ON_QUEUED, OBSERVED, SETUPS };

static const char *backend;
static bool got_through;
static weir_plugin plain;

static void in_entry(fixture_entry entry) { (void)entry, pthread_testcancel(); }

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
#define WITH_POINT(entry, parameters, arguments) \
  static weir_status cancelling_##entry parameters { return pthread_testcancel(), plain.entry arguments; }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef weir_plugin_device device;
typedef const weir_place place;
WITH_POINT(copy, (device * on, void *queue, place *dst, place *src, size_t size), (on, queue, dst, src, size))
WITH_POINT(fill, (device * on, void *queue, place *dst, size_t size, const void *pattern, size_t width),
           (on, queue, dst, size, pattern, width))
WITH_POINT(queue_create, (device * on, weir_priority priority, void **out), (on, priority, out))
WITH_POINT(queue_wait, (device * on, void *queue, device *owner, void *marker), (on, queue, owner, marker))
WITH_POINT(marker_record, (device * on, void *queue, uint64_t flags, void **marker), (on, queue, flags, marker))
WITH_POINT(marker_query, (device * on, void *marker), (on, marker))

/* The core goes on to poll after this. */
static weir_status cancelling_marker_wait_for(device *on, void *marker, uint64_t timeout) {
  return (void)on, (void)marker, (void)timeout, pthread_testcancel(), WEIR_UNSUPPORTED;
}

static void add_cancellation_points(weir_plugin *table) {
  plain = *table;
  table->copy = cancelling_copy;
  table->fill = cancelling_fill;
  table->queue_create = cancelling_queue_create;
  table->queue_wait = cancelling_queue_wait;
  table->marker_record = cancelling_marker_record;
  table->marker_query = cancelling_marker_query;
  table->marker_wait_for = cancelling_marker_wait_for;
}

static void *tour_while_cancelled(void *unused) {
  pthread_cancel(pthread_self());
  got_through = tour(backend);
  tour_end();
  return unused;
}

TEST_ROWS(cancelled, SETUPS) {
  void *result = NULL;
  hide_real_backends();
  backend = row == ON_BLOCKING ? "minimal" : row == ON_CPU ? "cpu" : "queues";
  backend_prepare(CPU);
  if (row == ON_BLOCKING) minimal_fixture(backend)->inside_entry = in_entry;
  if (row >= ON_QUEUED) add_cancellation_points(&queues_fixture()->table);
  if (row == OBSERVED) observers_prepare();
  pthread_join(start_thread(tour_while_cancelled, NULL), &result);
  EXPECT(got_through && result != PTHREAD_CANCELED, "the thread ended inside a call");
}
