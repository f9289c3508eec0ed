/* Launches the kernels of layers.c, on `cpu` or on an OpenCL driver. */
#include "layer_workloads.h"
#include "layers.h"
#include "weir_workloads.h"

enum { DEFAULT_GROUP_SIZE = 256, MOST_SIZES = 2 };

static const layer_job *job;
static weir_stream stream;
static weir_kernel kernel;
static weir_grid grid;
static weir_arg args[1 + MOST_INPUTS + MOST_SIZES];
static size_t arg_count;

static void add_buffer(floats values, weir_access access) {
  weir_buffer buffer;
  OK(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, values.count * sizeof(float), &buffer));
  OK(weir_upload(stream, buffer, 0, values.at, values.count * sizeof(float)));
  args[arg_count++] = weir_arg_buffer(buffer, access);
}

static void add_size(const uint32_t *size) { args[arg_count++] = weir_arg_value(size, sizeof *size); }

static weir_grid group_for_each_row(uint32_t items) { return weir_grid_1d((uint64_t)job->rows * items, items); }

/* For a kernel without a shape. */
static uint32_t group_size(void) {
  const char *given = getenv("BENCH_GROUP_SIZE");
  return given ? (uint32_t)strtoul(given, NULL, 10) : DEFAULT_GROUP_SIZE;
}

static void add_sizes_and_grid(void) {
  static uint32_t count;
  switch (job->kind) {
    case MATMUL:
      add_size(&job->width);
      add_size(&job->depth);
      grid = (weir_grid){.size = sizeof grid,
                         .groups = {job->width / TILE, job->rows / TILE, 1},
                         .group_size = {SIDE, SIDE, 1},
                         .shared_bytes = sizeof(float) * TILE * TILE * 2};
      break;
    case SOFTMAX:
    case LAYERNORM:
      add_size(&job->width);
      grid = group_for_each_row(job->kind == SOFTMAX ? SOFTMAX_ITEMS : LAYERNORM_ITEMS);
      break;
    case MATVEC:
      add_size(&job->depth);
      grid = group_for_each_row(MATVEC_ITEMS);
      break;
    default:
      count = job->rows * job->width;
      add_size(&count);
      grid = weir_grid_1d(count, group_size());
  }
}

void layer_open(const layer_job *opened) {
  job = opened;
  stream = new_stream();
  OK(weir_module_kernel(load_module("layers"), workload, &kernel));
  add_buffer(job->out, WEIR_READ_WRITE);
  for (int i = 0; i < MOST_INPUTS && job->in[i].count; i++) add_buffer(job->in[i], WEIR_READ);
  add_sizes_and_grid();
}

void layer_run(int times) {
  while (times--) OK(weir_launch(stream, kernel, &grid, args, arg_count));
  OK(weir_stream_sync(stream, WEIR_FOREVER));
}

void layer_read(void) {
  OK(weir_download(stream, job->out.at, args[0].buffer, 0, job->out.count * sizeof(float)));
  OK(weir_stream_sync(stream, WEIR_FOREVER));
}
