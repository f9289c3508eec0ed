/* Times the layer workloads, and checks their results against plain C. */
#include "layer_workloads.h"

#include <math.h>
#include <stdio.h>

#include "layers.h"

enum { TOKENS = 512, CONTEXT = 1024, MODEL = 768, HIDDEN = 4 * MODEL };

static layer_job job;

/* ---- A row of each result, in doubles ---- */

static void product_row(double *out, size_t row) {
  const float *a = job.in[0].at + row * job.depth, *b = job.in[1].at;
  for (size_t j = 0; j < job.width; j++) out[j] = 0;
  for (size_t k = 0; k < job.depth; k++) {
    for (size_t j = 0; j < job.width; j++) out[j] += (double)a[k] * b[k * job.width + j];
  }
}

static void softmax_row(double *out, size_t row) {
  const float *x = job.in[0].at + row * job.width;
  double sum = 0;
  for (size_t j = 0; j < job.width; j++) sum += out[j] = exp((double)x[j]);
  for (size_t j = 0; j < job.width; j++) out[j] /= sum;
}

static void layernorm_row(double *out, size_t row) {
  const float *x = job.in[0].at + row * job.width, *gain = job.in[1].at, *bias = job.in[2].at;
  double mean = 0, variance = 0;
  for (size_t j = 0; j < job.width; j++) mean += (double)x[j] / job.width;
  for (size_t j = 0; j < job.width; j++) variance += (x[j] - mean) * (x[j] - mean) / job.width;
  for (size_t j = 0; j < job.width; j++) out[j] = (x[j] - mean) / sqrt(variance + EPSILON) * gain[j] + bias[j];
}

static void gelu_row(double *out, size_t row) {
  for (size_t j = 0; j < job.width; j++) {
    double x = job.in[0].at[row * job.width + j];
    out[j] = x / (1 + exp(-sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
  }
}

/* ---- The workloads ---- */

typedef struct layer {
  const char *name;
  uint32_t rows, width, depth;
  uint32_t inputs[MOST_INPUTS];
  int launches; /* in a repeat, so that it lasts long beside the waking of threads */
  void (*expect)(double *out, size_t row);
  double floor; /* a smaller result may be as far off as one of this size, since it comes of terms that cancel */
} layer;

static const layer layers[LAYER_KINDS] = {
    [MATMUL] = {"matmul", TOKENS, MODEL, MODEL, {TOKENS * MODEL, MODEL *MODEL}, 1, product_row, 200},
    [SOFTMAX] = {"softmax", CONTEXT, CONTEXT, 0, {CONTEXT * CONTEXT}, 4, softmax_row, 0},
    [LAYERNORM] = {"layernorm", CONTEXT, MODEL, 0, {CONTEXT * MODEL, MODEL, MODEL}, 16, layernorm_row, 1},
    [GELU] = {"gelu", TOKENS, HIDDEN, 0, {TOKENS * HIDDEN}, 2, gelu_row, 1},
    [MATVEC] = {"matvec", HIDDEN, 1, MODEL, {HIDDEN * MODEL, MODEL}, 16, product_row, 200},
};

static double timed(int n) {
  double start = now();
  layer_run(n);
  return (now() - start) / n;
}

/* Between -4 and 4, with no period that could hide a misplaced row or tile. */
static floats random_floats(size_t count) {
  static uint32_t state = 1;
  floats made = {touched(count * sizeof(float)), count};
  for (size_t i = 0; i < count; i++) {
    state = state * 1664525 + 1013904223;
    made.at[i] = (float)(state >> 8) * 0x1p-21F - 4;
  }
  return made;
}

static void check_results(const layer *chosen) {
  const double tolerance = 1e-5;
  double expected[HIDDEN];
  layer_read();
  for (size_t row = 0; row < job.rows; row++) {
    chosen->expect(expected, row);
    for (size_t j = 0; j < job.width; j++) {
      double found = job.out.at[row * job.width + j];
      if (fabs(found - expected[j]) <= tolerance * (fabs(expected[j]) + chosen->floor)) continue;
      (void)fprintf(stderr, "%s: row %zu, column %zu is %.9g, not %.9g\n", workload, row, j, found, expected[j]);
      exit(1);
    }
  }
}

bool run_layer_workload(void) {
  layer_kind kind = 0;
  while (kind < LAYER_KINDS && !workload_is(layers[kind].name)) kind++;
  if (kind == LAYER_KINDS) return false;
  const layer *chosen = &layers[kind];
  job = (layer_job){.kind = kind, .rows = chosen->rows, .width = chosen->width, .depth = chosen->depth};
  job.out = random_floats((size_t)job.rows * job.width);
  for (int i = 0; i < MOST_INPUTS && chosen->inputs[i]; i++) job.in[i] = random_floats(chosen->inputs[i]);
  layer_open(&job);
  measure(timed, 1, chosen->launches);
  check_results(chosen);
  return true;
}
