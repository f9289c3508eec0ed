/* Callbacks and the executor, which no peer has. They are as many in a row as in `enqueue`, their yardstick. */
#include "weir_workloads.h"

static weir_stream stream;
static weir_executor executor;

static void notified(weir_status status, void *arg) {
  OK(status);
  nop(arg);
}

static double callbacks(int n) {
  double start = now();
  for (int i = 0; i < n; i++) OK(weir_stream_notify(stream, notified, NULL));
  OK(weir_stream_sync_callbacks(stream, WEIR_FOREVER));
  return (now() - start) / n;
}

static double both_stages(int n) {
  const weir_operation operation = {.size = sizeof operation, .prepare = run_nop, .launch = run_nop};
  double start = now();
  for (int i = 0; i < n; i++) OK(weir_executor_push(executor, &operation, NULL));
  OK(weir_executor_wait(executor, WEIR_FOREVER));
  return (now() - start) / n;
}

bool run_runtime_workload(void) {
  if (workload_is("callback")) {
    stream = new_stream();
    return measure(callbacks, 2000, 200000);
  }
  if (!workload_is("executor")) return false;
  OK(weir_executor_create(NULL, &executor));
  measure(both_stages, 2000, 200000);
  OK(weir_executor_destroy(executor));
  return true;
}
