/* The workloads that run a layer of GPT-2. A contender links layer_workloads.c, and defines the layer_ functions. */
#ifndef BENCH_LAYER_WORKLOADS_H
#define BENCH_LAYER_WORKLOADS_H

#include "harness.h"

typedef enum layer_kind { MATMUL, SOFTMAX, LAYERNORM, GELU, MATVEC, LAYER_KINDS } layer_kind;

enum { MOST_INPUTS = 3 };

typedef struct floats {
  float *at;
  size_t count;
} floats;

/* The result has `rows` by `width` elements. In a product, each is a sum of `depth` terms. */
typedef struct layer_job {
  layer_kind kind;
  uint32_t rows, width, depth;
  floats out, in[MOST_INPUTS]; /* the inputs that it lacks are empty */
} layer_job;

/* The job outlives the other calls. */
void layer_open(const layer_job *opened);

/* Launches it so many times, and waits. */
void layer_run(int times);

/* Brings the results to the job's `out`. */
void layer_read(void);

/* False if the workload is not one of these. */
bool run_layer_workload(void);

#endif
