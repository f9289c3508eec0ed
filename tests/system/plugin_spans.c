/* A plugin's own spans in the trace. */
#include <jansson.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static const weir_host *host;

static void start_tracing(void) {
  fixture *chip = minimal_fixture("chip");
  setenv("WEIR_TRACE", in_scratch("trace.json"), 1);
  select_device("chip");
  host = chip->host;
  EXPECT(host->tracing(), "the plugin is not told of the trace");
}

/* The trace of a process that is still running lacks its end. */
static json_t *read_trace(const char *path, const char *end) {
  json_error_t error;
  contents file = read_file(path);
  json_t *trace = json_loads(text("%s%s", file.bytes, end), 0, &error);
  EXPECT(trace, "line %d of the trace: %s", error.line, error.text);
  free(file.bytes);
  return trace;
}

static const char *string_at(const json_t *event, const char *key) {
  return json_string_value(json_object_get(event, key));
}
static double number_at(const json_t *event, const char *key) { return json_number_value(json_object_get(event, key)); }

static json_t *span_named(json_t *trace, const char *name) {
  json_t *each = NULL;
  size_t index = 0;
  json_array_foreach(trace, index, each) {
    if (!strcmp(string_at(each, "ph"), "X") && !strcmp(string_at(each, "name"), name)) return each;
  }
  EXPECT(false, "the trace has no span %s", name);
  return NULL;
}

static const char *track_of(json_t *trace, const char *span) {
  double track = number_at(span_named(trace, span), "tid");
  json_t *each = NULL;
  size_t index = 0;
  json_array_foreach(trace, index, each) {
    if (!strcmp(string_at(each, "name"), "thread_name") && number_at(each, "tid") == track)
      return string_at(json_object_get(each, "args"), "name");
  }
  return "";
}

TEST(plugin_spans_are_on_their_own_tracks_and_keep_their_names) {
  static const char odd[] = "\"},{\\ %s\n\xc3\xa9";
  start_tracing();
  uint64_t now = now_ns();
  host->trace_span("dma", "first", now, now + 1500);
  host->trace_span("dma", "crossing", now + 1000, now + 3000);
  host->trace_span("dma", "later", now + 2000, now + 4000);
  host->trace_span(odd, odd, now, now);
  host->trace_span(NULL, NULL, 0, 0);
  host->trace_span(text("%9999s", "long"), "backwards", now + 5, now);
  host->trace_span("\xff", text("%9999s", "long"), now, UINT64_MAX);
  json_t *trace = read_trace(in_scratch("trace.json"), "]");
  json_t *first = span_named(trace, "first"), *later = span_named(trace, "later");
  EXPECT(number_at(first, "dur") == 1.5, "the span has the wrong length");
  EXPECT_EQUAL(2, (int)(number_at(later, "ts") - number_at(first, "ts") + 0.5));
  EXPECT(number_at(first, "tid") == number_at(later, "tid"), "spans of one track are apart");
  EXPECT(number_at(first, "tid") != number_at(span_named(trace, "crossing"), "tid"), "spans cross on one track");
  ck_assert_str_eq(track_of(trace, "crossing"), "dma");
  ck_assert_str_eq(track_of(trace, odd), odd);
  EXPECT(number_at(span_named(trace, "span"), "ts") == 0, "a span from before the trace is not at its start");
  EXPECT(number_at(span_named(trace, "backwards"), "dur") == 0, "a span ends before it begins");
  json_decref(trace);
}

TEST(plugin_spans_that_arrive_newest_first_share_a_track_unless_they_cross) {
  static const uint64_t order[] = {2, 1, 0, 5, 4, 3};
  start_tracing();
  uint64_t now = now_ns();
  for (size_t i = 0; i < COUNT_OF(order); i++)
    host->trace_span("dma", text("span %zu", i), now + order[i] * 100, now + order[i] * 100 + 90);
  host->trace_span("dma", "crossing", now + 350, now + 450);
  json_t *trace = read_trace(in_scratch("trace.json"), "]");
  double track = number_at(span_named(trace, "span 0"), "tid");
  for (size_t i = 1; i < COUNT_OF(order); i++)
    EXPECT(number_at(span_named(trace, text("span %zu", i)), "tid") == track, "span %zu is on another track", i);
  EXPECT(number_at(span_named(trace, "crossing"), "tid") != track, "spans cross on one track");
  json_decref(trace);
}

TEST(plugin_spans_do_nothing_without_a_trace) {
  fixture *chip = minimal_fixture("chip");
  setenv("WEIR_CHAOS", "1", 1);
  select_device("chip");
  EXPECT(!chip->host->tracing(), "the plugin is told of a trace");
  chip->host->trace_span("dma", "copy", 1, 2);
}

TEST(plugin_spans_past_the_last_track_share_it) {
  start_tracing();
  for (int i = 0; i < 300; i++) host->trace_span(text("track %d", i), text("span %d", i), now_ns(), now_ns());
  json_t *trace = read_trace(in_scratch("trace.json"), "]");
  ck_assert_str_eq(track_of(trace, "span 254"), "track 254");
  ck_assert_str_eq(track_of(trace, "span 299"), "other tracks of plugins");
  json_decref(trace);
}

static atomic_int spans_given;

static void *give_spans(void *unused) {
  /* Bounded, so that the trace stays small however long the exit takes to come. */
  while (++spans_given < 10000) host->trace_span("driver", "busy", now_ns(), now_ns());
  return unused;
}

static void start_driver_thread(void) {
  pthread_detach(start_thread(give_spans, NULL));
  while (spans_given < 10) sched_yield();
}

static void exit_among_spans(void) {
  start_tracing();
  start_driver_thread();
  exit(0);
}

TEST(plugin_spans_from_a_drivers_thread_leave_the_trace_whole_at_exit) {
  expect_child_exits(exit_among_spans, 0);
  json_t *trace = read_trace(in_scratch("trace.json"), "");
  ck_assert_str_eq(track_of(trace, "busy"), "driver");
  json_decref(trace);
}

static void trace_in_child(void) {
  host->trace_span("driver", "before the child has a trace", now_ns(), now_ns());
  select_device("cpu");
  host->trace_span("driver", "in the child", now_ns(), now_ns());
  json_t *trace = read_trace(text("%s.%d", in_scratch("trace.json"), (int)getpid()), "]");
  ck_assert_str_eq(track_of(trace, "in the child"), "driver");
  json_decref(trace);
}

TEST(plugin_spans_of_a_forked_child_go_to_its_own_trace) {
  if (UNDER_TSAN) skip_test("ThreadSanitizer cannot start threads after a fork of several");
  start_tracing();
  start_driver_thread();
  expect_child_exits(trace_in_child, 0);
  contents parents = read_file(in_scratch("trace.json"));
  EXPECT(!strstr(parents.bytes, "child"), "the child wrote in its parent's trace");
  free(parents.bytes);
}
