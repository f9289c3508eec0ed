/* Data-parallel training in small: each layer's gradient is summed over the ranks while later layers compute.
 *
 *   weir build-kernel allreduce_kernels.c && mpicc allreduce.c -lweir
 *   WEIR_DEVICE=cpu:local WEIR_CPU_DEVICES=2 mpiexec -n 2 ./a.out allreduce_kernels
 *
 * The last rank is as slow as can be: it starts only when rank 0 has computed everything. If a stuck all-reduce could
 * stall a compute stream, that would never be. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

enum { LAYERS = 8, WIDTH = 1 << 16, BYTES = WIDTH * sizeof(float) };

static int rank, ranks;
static weir_stream compute, communication;
static weir_kernel backward;
static weir_event reducing; /* pending until the first all-reduce has begun */
static float *sums[LAYERS];

static void expect(int holds, const char *otherwise) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d: %s\n", rank, otherwise);
  exit(EXIT_FAILURE);
}

static void check(weir_status status) { expect(status == WEIR_OK, weir_last_error()); }

/* A host function may block: that holds its own stream and no other (S2). */
static weir_status reduce(void *values) {
  if (values == sums[0]) check(weir_event_signal(reducing, WEIR_OK));
  int code = MPI_Allreduce(MPI_IN_PLACE, values, WIDTH, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  return code == MPI_SUCCESS ? WEIR_OK : weir_fail(WEIR_FAILED, "MPI_Allreduce failed");
}

static void queue_layer(uint32_t layer) {
  weir_buffer gradient;
  float scale = (float)((rank + 1) * (layer + 1));
  check(weir_buffer_alloc_on(compute, WEIR_MEMORY_DEVICE, BYTES, &gradient));
  weir_grid grid = weir_grid_1d(WIDTH, 64);
  weir_arg args[] = {weir_arg_buffer(gradient, WEIR_WRITE), weir_arg_value(&scale, sizeof scale),
                     weir_arg_value(&(uint32_t){WIDTH}, sizeof(uint32_t))};
  check(weir_launch(compute, backward, &grid, args, 3));

  check(weir_stream_wait_buffer(communication, gradient, WEIR_READ));
  check(weir_download(communication, sums[layer], gradient, 0, BYTES));
  check(weir_stream_call(communication, reduce, sums[layer]));
  /* The pool never makes compute wait for this memory, because of the other stream's role (M6). */
  check(weir_buffer_release(gradient));
}

static void start(const char *kernels) {
  weir_device device;
  weir_module module;
  weir_stream_desc desc = {.size = sizeof desc, .name = "all-reduce", .role = WEIR_ROLE_COMMUNICATION};
  check(weir_device_select(getenv("WEIR_DEVICE") ? NULL : "gpu:local", &device));
  check(weir_stream_create(device, NULL, &compute));
  check(weir_stream_create(device, &desc, &communication));
  check(weir_module_load_file(device, kernels, &module));
  check(weir_module_kernel(module, "backward", &backward));
  check(weir_event_create(0, &reducing));
  check(weir_event_hold(reducing));
  for (int layer = 0; layer < LAYERS; layer++) {
    weir_buffer pinned;
    check(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, BYTES, &pinned));
    check(weir_buffer_address(pinned, (void **)&sums[layer]));
  }
  weir_device_info info = {.size = sizeof info};
  check(weir_device_get_info(device, &info));
  printf("rank %d: on %s:%u\n", rank, info.backend, info.index);
}

static int count_wrong(void) {
  int wrong = 0;
  int rank_sum = ranks * (ranks + 1) / 2;
  for (int layer = 0; layer < LAYERS; layer++) {
    for (int i = 0; i < WIDTH; i++) wrong += sums[layer][i] != (float)(rank_sum * (layer + 1) * (i % 100));
  }
  return wrong;
}

int main(int argc, char **argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  expect(threading == MPI_THREAD_MULTIPLE, "host functions run on Weir's threads, which this MPI does not allow");
  expect(ranks > 1, "start this with mpiexec -n 2");
  start(argc > 1 ? argv[1] : "allreduce_kernels");

  if (rank == ranks - 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  queue_layer(0);
  if (rank == 0) check(weir_event_sync(reducing, WEIR_FOREVER));
  for (uint32_t layer = 1; layer < LAYERS; layer++) queue_layer(layer);
  check(weir_stream_sync(compute, WEIR_FOREVER));
  if (rank == 0) {
    expect(weir_stream_query(communication) == WEIR_NOT_READY, "the all-reduce did not wait for the slow rank");
    printf("rank 0: computed %d layers while the first all-reduce waited for rank %d\n", LAYERS, ranks - 1);
    MPI_Send(NULL, 0, MPI_BYTE, ranks - 1, 0, MPI_COMM_WORLD);
  }

  check(weir_stream_sync(communication, WEIR_FOREVER));
  int wrong = count_wrong();
  printf("rank %d: %d of %d sums are wrong\n", rank, wrong, LAYERS * WIDTH);
  check(weir_shutdown(WEIR_FOREVER));
  MPI_Finalize();
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
