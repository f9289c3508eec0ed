/* OpenMP: stream = an address that every task names in depend(inout).
 * libgomp runs tasks on the submitting thread in taskwait, and also once
 * 64 x threads tasks are pending, so submission can block. There are no events. */
typedef char stream_t;
typedef void *buf_t;
#include "kernel_workloads.h"
#include "layer_workloads.h"
#include "streams.h"

static stream_t *stream_new(void) { return malloc(1); }
static void stream_free(stream_t *s) { free(s); }
static buf_t buf_new(size_t n) { return touched(n); }

static void stream_op(stream_t *s, op_fn fn, void *arg) {
  (void)s;                                                /* compilers do not count a dependence as a use */
#pragma omp task depend(inout : *s) firstprivate(fn, arg) /* the default, but clang 14 crashes without it */
  fn(arg);
}

static void stream_copy(stream_t *s, buf_t dst, buf_t src, size_t n) {
  (void)s;
#pragma omp task depend(inout : *s)
  memcpy(dst, src, n);
}

static void stream_sync(stream_t *s) {
  (void)s;
#pragma omp taskwait depend(in : *s)
}

static void chain(stream_t *a, stream_t *b, int n, op_fn fn) {
  for (intptr_t i = 0; i < n; i++) {
    stream_t *self = i & 1 ? b : a, *other = i & 1 ? a : b;
    (void)self, (void)other;
#pragma omp task depend(inout : *self) depend(in : *other) firstprivate(fn)
    fn(as_arg(i));
  }
#pragma omp taskwait
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "openmp");
  if (run_kernel_workload() || run_layer_workload()) return 0;
  int status = 0;
#pragma omp parallel
#pragma omp master
  status = run_stream_workload();
  return status;
}
