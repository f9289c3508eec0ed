/* StarPU: stream = void data handle that every task takes RW (sequential consistency). */
#include <starpu.h>

#define HAS_EVENT
#define HAS_ALLOC
typedef struct _starpu_data_state stream_t;
typedef void *buf_t;
#include "streams.h"

/* Arguments ride in spare task fields, which saves an allocation per task. */
static void run_op(void **bufs, void *arg) {
  (void)bufs;
  ((op_fn)starpu_task_get_current()->callback_arg)(arg);
}
static void run_copy(void **bufs, void *dst) {
  (void)bufs;
  struct starpu_task *t = starpu_task_get_current();
  memcpy(dst, t->callback_arg, t->cl_arg_size);
}
static void run_touch(void **bufs, void *arg) {
  (void)arg;
  touch(as_arg((intptr_t)STARPU_VECTOR_GET_PTR(bufs[1])));
}

static struct starpu_codelet cl_op = {.cpu_funcs = {run_op}, .nbuffers = 1, .modes = {STARPU_RW}};
static struct starpu_codelet cl_copy = {.cpu_funcs = {run_copy}, .nbuffers = 1, .modes = {STARPU_RW}};
static struct starpu_codelet cl_hop = {.cpu_funcs = {run_op}, .nbuffers = 2, .modes = {STARPU_RW, STARPU_R}};
static struct starpu_codelet cl_touch = {.cpu_funcs = {run_touch}, .nbuffers = 2, .modes = {STARPU_RW, STARPU_W}};
static struct starpu_codelet cl_record = {.where = STARPU_NOWHERE, .nbuffers = 2, .modes = {STARPU_RW, STARPU_W}};

static void submit(struct starpu_codelet *cl, stream_t *s, starpu_data_handle_t other, void *extra, void *arg,
                   size_t size) {
  struct starpu_task *t = starpu_task_create();
  t->cl = cl;
  t->handles[0] = s;
  t->handles[1] = other;
  t->callback_arg = extra;
  t->cl_arg = arg;
  t->cl_arg_size = size;
  CHECK(!starpu_task_submit(t));
}

static stream_t *stream_new(void) {
  starpu_data_handle_t h;
  starpu_void_data_register(&h);
  return h;
}
static void stream_free(stream_t *s) { starpu_data_unregister(s); }
static void stream_op(stream_t *s, op_fn fn, void *arg) { submit(&cl_op, s, NULL, fn, arg, 0); }
static void stream_sync(stream_t *s) {
  CHECK(!starpu_data_acquire(s, STARPU_R));
  starpu_data_release(s);
}
static buf_t buf_new(size_t n) { return touched(n); }
static void stream_copy(stream_t *s, buf_t dst, buf_t src, size_t n) { submit(&cl_copy, s, NULL, src, dst, n); }

/* One task per hop: reading the other stream's handle replaces record and wait. */
static void chain(stream_t *a, stream_t *b, int n, op_fn fn) {
  for (intptr_t i = 0; i < n; i++) submit(&cl_hop, i & 1 ? b : a, i & 1 ? a : b, fn, as_arg(i), 0);
  starpu_task_wait_for_all();
}

/* Event = a handle written by a task that runs nowhere. */
static void event_cycle(stream_t *s) {
  starpu_data_handle_t e = stream_new();
  submit(&cl_record, s, e, NULL, NULL, 0);
  starpu_data_unregister_submit(e);
}

/* Temporary data: allocated when the task starts, recycled through StarPU's cache. */
static void alloc_cycle(stream_t *s, size_t n) {
  starpu_data_handle_t h;
  starpu_vector_data_register(&h, -1, 0, n, 1);
  submit(&cl_touch, s, h, NULL, NULL, 0);
  starpu_data_unregister_submit(h);
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "starpu");
  CHECK(!starpu_init(NULL));
  int status = run_stream_workload();
  starpu_task_wait_for_all();
  starpu_shutdown();
  return status;
}
