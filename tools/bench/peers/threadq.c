/* One thread per stream behind a mutex and condition variable, in the style of
 * XLA's HostStream: the worker takes the whole queue at once, a wait blocks the
 * worker, and synchronize enqueues a notification. */
#include <stdatomic.h>

#define HAS_EVENT
#define HAS_ALLOC
typedef struct stream stream_t;
typedef void *buf_t;
#include "streams.h"

struct op {
  op_fn fn;
  void *arg, *src;
  size_t size;
};
struct batch {
  struct op *ops;
  size_t len, cap;
};

struct stream {
  pthread_mutex_t mu;
  pthread_cond_t cv;
  struct batch queue;
  int stop;
  pthread_t thread;
};

struct event {
  pthread_mutex_t mu;
  pthread_cond_t cv;
  int done;
  atomic_int refs;
};

static void *worker(void *p) {
  stream_t *s = p;
  struct batch mine = {0};
  do {
    mine.len = 0;
    pthread_mutex_lock(&s->mu);
    while (!s->queue.len && !s->stop) pthread_cond_wait(&s->cv, &s->mu);
    struct batch full = s->queue;
    s->queue = mine;
    mine = full;
    pthread_mutex_unlock(&s->mu);
    for (struct op *o = mine.ops; o < mine.ops + mine.len; o++) {
      if (o->fn)
        o->fn(o->arg);
      else
        memcpy(o->arg, o->src, o->size);
    }
  } while (mine.len);
  free(mine.ops);
  return NULL;
}

static void push(stream_t *s, struct op o) {
  struct batch *q = &s->queue;
  pthread_mutex_lock(&s->mu);
  if (q->len == q->cap) {
    q->cap = q->cap ? 2 * q->cap : 16;
    struct op *grown = realloc(q->ops, q->cap * sizeof o);
    CHECK(grown);
    q->ops = grown;
  }
  int was_empty = !q->len;
  q->ops[q->len++] = o;
  pthread_mutex_unlock(&s->mu);
  if (was_empty) pthread_cond_signal(&s->cv);
}

static stream_t *stream_new(void) {
  stream_t *s = malloc(sizeof *s);
  CHECK(s);
  *s = (stream_t){.mu = PTHREAD_MUTEX_INITIALIZER, .cv = PTHREAD_COND_INITIALIZER};
  CHECK(!pthread_create(&s->thread, NULL, worker, s));
  return s;
}
static void stream_free(stream_t *s) {
  pthread_mutex_lock(&s->mu);
  s->stop = 1;
  pthread_mutex_unlock(&s->mu);
  pthread_cond_signal(&s->cv);
  pthread_join(s->thread, NULL);
  free(s->queue.ops);
  free(s);
}
static void stream_op(stream_t *s, op_fn fn, void *arg) { push(s, (struct op){.fn = fn, .arg = arg}); }
static buf_t buf_new(size_t n) { return touched(n); }
static void stream_copy(stream_t *s, buf_t dst, buf_t src, size_t n) { push(s, (struct op){NULL, dst, src, n}); }

/* Signal and wait each consume one reference. */
static void event_unref(struct event *e) {
  if (atomic_fetch_sub(&e->refs, 1) == 1) free(e);
}
static void event_signal(void *p) {
  struct event *e = p;
  pthread_mutex_lock(&e->mu);
  e->done = 1;
  pthread_mutex_unlock(&e->mu);
  pthread_cond_broadcast(&e->cv);
  event_unref(e);
}
static void event_wait(void *p) {
  struct event *e = p;
  pthread_mutex_lock(&e->mu);
  while (!e->done) pthread_cond_wait(&e->cv, &e->mu);
  pthread_mutex_unlock(&e->mu);
  event_unref(e);
}
static struct event *event_record(stream_t *s) {
  struct event *e = malloc(sizeof *e);
  CHECK(e);
  *e = (struct event){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 2};
  stream_op(s, event_signal, e);
  return e;
}

static void stream_sync(stream_t *s) { event_wait(event_record(s)); }
static void event_cycle(stream_t *s) { event_unref(event_record(s)); }

static void chain(stream_t *a, stream_t *b, int n, op_fn fn) {
  for (intptr_t i = 0; i < n; i++) {
    stream_t *self = i & 1 ? b : a, *other = i & 1 ? a : b;
    stream_op(self, fn, as_arg(i));
    stream_op(other, event_wait, event_record(self));
  }
  stream_sync(a);
  stream_sync(b);
}

/* No pool: malloc now, free in stream order. */
static void alloc_cycle(stream_t *s, size_t n) {
  void *p = malloc(n);
  CHECK(p);
  stream_op(s, touch, p);
  stream_op(s, free, p);
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "threadq");
  return run_stream_workload();
}
