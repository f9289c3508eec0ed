/* A small eager tensor runtime on the pool, device state and the executor, and a two-layer network on it.
 *
 *   weir build-kernel eager_kernels.c && cc eager.c -lweir -lm && ./a.out eager_kernels
 *
 * Each call returns at once. Behind it the prepare stage allocates, the launch stage queues, and the device runs one
 * batch while the next is uploaded. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

#define TRY(call)                           \
  do {                                      \
    weir_status status_ = (call);           \
    if (status_ != WEIR_OK) return status_; \
  } while (0)

static void check(weir_status status) {
  if (status == WEIR_OK) return;
  (void)fprintf(stderr, "%s\n", weir_last_error());
  exit(EXIT_FAILURE);
}

/* ---- The runtime ---- */

static weir_state state;
static weir_executor executor;
static weir_stream compute, upload;
static weir_kernel dense_kernel;

/* A tensor is also the operation that makes it. Its inputs are dropped only by later operations, so they outlive it. */
typedef struct tensor {
  uint32_t rows, columns;
  weir_buffer buffer;
  weir_stream producer;
  weir_lazy pending;
  const float *host;
  const struct tensor *x, *w, *b;
  float least;
} tensor;

static size_t bytes_of(const tensor *self) { return sizeof(float) * self->rows * self->columns; }

static weir_status allocate(void *arg) {
  tensor *self = arg;
  return weir_state_alloc_buffer(state, self->producer, WEIR_MEMORY_DEVICE, bytes_of(self), &self->buffer);
}

static tensor *make(tensor shape, const char *name, weir_host_fn launch) {
  tensor *self = malloc(sizeof *self);
  if (!self) abort();
  *self = shape;
  uint64_t id = 0;
  weir_operation operation = {sizeof operation, name, allocate, launch, NULL, self};
  check(weir_executor_push(executor, &operation, &id));
  check(weir_lazy_set(&self->pending, executor, id));
  return self;
}

static weir_status launch_upload(void *arg) {
  const tensor *self = arg;
  return weir_upload(upload, self->buffer, 0, self->host, bytes_of(self));
}

static tensor *from_host(const float *host, uint32_t rows, uint32_t columns) {
  return make((tensor){rows, columns, .producer = upload, .host = host}, "from_host", launch_upload);
}

static weir_status launch_dense(void *arg) {
  const tensor *y = arg;
  weir_arg args[] = {weir_arg_buffer(y->buffer, WEIR_WRITE),
                     weir_arg_buffer(y->x->buffer, WEIR_READ),
                     weir_arg_buffer(y->w->buffer, WEIR_READ),
                     weir_arg_buffer(y->b->buffer, WEIR_READ),
                     weir_arg_value(&y->x->columns, 4),
                     weir_arg_value(&y->columns, 4),
                     weir_arg_value(&y->least, 4)};
  /* Each buffer knows its writes, so no event is needed. */
  for (int i = 1; i <= 3; i++) TRY(weir_stream_wait_buffer(compute, args[i].buffer, WEIR_READ));
  weir_grid grid = weir_grid_1d(y->columns, 32);
  grid.groups[1] = y->rows;
  /* The permit keeps the host from running far ahead of the device, and so bounds the memory. */
  TRY(weir_state_acquire_permit(state, WEIR_FOREVER));
  weir_status status = weir_launch(compute, dense_kernel, &grid, args, 7);
  TRY(weir_state_release_permit(state, compute));
  return status;
}

static tensor *dense(const tensor *x, const tensor *w, const tensor *b, float least) {
  return make((tensor){x->rows, w->columns, .producer = compute, .x = x, .w = w, .b = b, .least = least}, "dense",
              launch_dense);
}

static void to_host(tensor *self, float *host) {
  weir_stream download;
  check(weir_lazy_force(&self->pending, WEIR_FOREVER));
  check(weir_state_stream(state, WEIR_STATE_STREAM_DOWNLOAD, &download));
  check(weir_stream_wait_buffer(download, self->buffer, WEIR_READ));
  check(weir_download(download, host, self->buffer, 0, bytes_of(self)));
  check(weir_stream_sync(download, WEIR_FOREVER));
}

/* A cleanup runs even after a failure. The pool keeps the memory until every stream is done with it. */
static void release(weir_status status, void *arg) {
  (void)status;
  (void)weir_state_release_buffer(state, ((tensor *)arg)->buffer);
  free(arg);
}

static void drop(tensor *self) {
  check(weir_executor_push(executor, &(weir_operation){.size = sizeof(weir_operation), .cleanup = release, .arg = self},
                           NULL));
}

static void start_runtime(weir_device device, const char *kernels) {
  weir_module module;
  weir_state_desc desc = {.size = sizeof desc, .max_in_flight = 4, .allocation_model = WEIR_ALLOCATION_ASYNCHRONOUS};
  check(weir_state_create(device, &desc, &state));
  check(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute));
  check(weir_state_stream(state, WEIR_STATE_STREAM_UPLOAD, &upload));
  check(weir_executor_create(&(weir_executor_desc){.size = sizeof(weir_executor_desc), .capacity = 16}, &executor));
  check(weir_module_load_file(device, kernels, &module));
  check(weir_module_kernel(module, "dense", &dense_kernel));
}

/* ---- The network ---- */

enum { BATCHES = 100, ROWS = 32, INPUTS = 200, HIDDEN = 100, OUTPUTS = 10 };

static float inputs[BATCHES][ROWS * INPUTS], w1[INPUTS * HIDDEN], b1[HIDDEN], w2[HIDDEN * OUTPUTS], b2[OUTPUTS];

static void scatter(float *values, size_t count) {
  static uint32_t bits = 1;
  for (size_t i = 0; i < count; i++) values[i] = (float)((bits = bits * 1664525 + 1013904223) >> 8) / (1 << 24) - 0.5F;
}

static void reference(float *y, const float *x, const float *w, const float *b, size_t from, size_t to, float least) {
  for (size_t at = 0; at < ROWS * to; at++) {
    float sum = b[at % to];
    for (size_t i = 0; i < from; i++) sum += x[at / to * from + i] * w[i * to + at % to];
    y[at] = fmaxf(sum, least);
  }
}

static size_t count_wrong(tensor *result, const float *batch) {
  float hidden[ROWS * HIDDEN], expected[ROWS * OUTPUTS], seen[ROWS * OUTPUTS];
  size_t wrong = 0;
  reference(hidden, batch, w1, b1, INPUTS, HIDDEN, 0);
  reference(expected, hidden, w2, b2, HIDDEN, OUTPUTS, -INFINITY);
  to_host(result, seen);
  for (size_t i = 0; i < ROWS * OUTPUTS; i++) wrong += !(fabsf(seen[i] - expected[i]) < 1e-3F);
  return wrong;
}

int main(int argc, char **argv) {
  weir_device device;
  check(weir_device_select(NULL, &device));
  start_runtime(device, argc > 1 ? argv[1] : "eager_kernels");
  scatter(w1, INPUTS * HIDDEN), scatter(b1, HIDDEN), scatter(w2, HIDDEN * OUTPUTS), scatter(b2, OUTPUTS);
  tensor *weights[] = {from_host(w1, INPUTS, HIDDEN), from_host(b1, 1, HIDDEN), from_host(w2, HIDDEN, OUTPUTS),
                       from_host(b2, 1, OUTPUTS)};

  tensor *results[BATCHES];
  for (size_t batch = 0; batch < BATCHES; batch++) {
    scatter(inputs[batch], ROWS * INPUTS);
    tensor *x = from_host(inputs[batch], ROWS, INPUTS);
    tensor *hidden = dense(x, weights[0], weights[1], 0);
    results[batch] = dense(hidden, weights[2], weights[3], -INFINITY);
    drop(x);
    drop(hidden);
  }

  size_t wrong = 0;
  for (size_t batch = 0; batch < BATCHES; batch++) {
    wrong += count_wrong(results[batch], inputs[batch]);
    drop(results[batch]);
  }
  for (size_t i = 0; i < 4; i++) drop(weights[i]);
  check(weir_executor_join(executor, WEIR_FOREVER));
  check(weir_executor_destroy(executor));
  check(weir_state_destroy(state, WEIR_FOREVER));
  check(weir_shutdown(WEIR_FOREVER));
  printf("%d batches: %zu of %d outputs differ from the reference\n", BATCHES, wrong, BATCHES * ROWS * OUTPUTS);
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
