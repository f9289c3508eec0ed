/* The layers as OpenMP loops. `make test-bench` checks that each loop marked "hot" is vectorised. Those that call libm
 * are so only under -ffast-math. */
#include <math.h>

#include "layer_workloads.h"
#include "layers.h"

static const layer_job *job;

/* A lane keeps this many sums in registers, which was the fastest block with gcc 12. A plain nest of three loops takes
 * two to three times as long. */
enum { HIGH = 8, WIDE = 2, LANES = TILE / WIDE };

static inline void add_block(float sum[restrict HIGH][TILE], float left[HIGH][TILE], float right[TILE][TILE],
                             size_t x) {
  float own[HIGH][WIDE];
  for (size_t i = 0; i < HIGH; i++) {
    for (size_t j = 0; j < WIDE; j++) own[i][j] = sum[i][j * LANES + x];
  }
  for (size_t k = 0; k < TILE; k++) {
    for (size_t i = 0; i < HIGH; i++) {
      for (size_t j = 0; j < WIDE; j++) own[i][j] += left[i][k] * right[k][j * LANES + x];
    }
  }
  for (size_t i = 0; i < HIGH; i++) {
    for (size_t j = 0; j < WIDE; j++) sum[i][j * LANES + x] = own[i][j];
  }
}

static void matmul(float *restrict c, const float *a, const float *b, size_t rows, size_t width, size_t depth) {
#pragma omp parallel for collapse(2)
  for (size_t row = 0; row < rows; row += TILE) {
    for (size_t column = 0; column < width; column += TILE) {
      _Alignas(64) float sum[TILE][TILE] = {0}, left[TILE][TILE], right[TILE][TILE];
      for (size_t first = 0; first < depth; first += TILE) {
        for (size_t i = 0; i < TILE; i++) memcpy(left[i], &a[(row + i) * depth + first], sizeof left[i]);
        for (size_t k = 0; k < TILE; k++) memcpy(right[k], &b[(first + k) * width + column], sizeof right[k]);
        for (size_t i = 0; i < TILE; i += HIGH) {
#pragma omp simd
          for (size_t x = 0; x < LANES; x++) add_block(&sum[i], &left[i], right, x); /* hot */
        }
      }
      for (size_t i = 0; i < TILE; i++) memcpy(&c[(row + i) * width + column], sum[i], sizeof sum[i]);
    }
  }
}

static void softmax(float *restrict y, const float *x, size_t rows, size_t width) {
#pragma omp parallel for
  for (size_t row = 0; row < rows; row++) {
    size_t first = row * width;
    float most = x[first], sum = 0;
#pragma omp simd reduction(max : most)
    for (size_t j = 0; j < width; j++) most = x[first + j] > most ? x[first + j] : most; /* hot */
#pragma omp simd reduction(+ : sum)
    for (size_t j = 0; j < width; j++) sum += y[first + j] = expf(x[first + j] - most);
    float scale = 1 / sum;
#pragma omp simd
    for (size_t j = 0; j < width; j++) y[first + j] *= scale; /* hot */
  }
}

static void layernorm(float *restrict y, const float *x, const float *gain, const float *bias, size_t rows,
                      size_t width) {
#pragma omp parallel for
  for (size_t row = 0; row < rows; row++) {
    size_t first = row * width;
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t j = 0; j < width; j++) sum += x[first + j]; /* hot */
    float mean = sum / (float)width;
#pragma omp simd reduction(+ : squares)
    for (size_t j = 0; j < width; j++) squares += (x[first + j] - mean) * (x[first + j] - mean); /* hot */
    float scale = 1 / sqrtf(squares / (float)width + EPSILON);
#pragma omp simd
    for (size_t j = 0; j < width; j++) y[first + j] = (x[first + j] - mean) * scale * gain[j] + bias[j]; /* hot */
  }
}

static void gelu(float *restrict y, const float *x, size_t count) {
#pragma omp parallel for simd
  for (size_t i = 0; i < count; i++) y[i] = GELU_OF(x[i]);
}

static void matvec(float *restrict y, const float *matrix, const float *x, size_t rows, size_t depth) {
#pragma omp parallel for
  for (size_t row = 0; row < rows; row++) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t k = 0; k < depth; k++) sum += matrix[row * depth + k] * x[k]; /* hot */
    y[row] = sum;
  }
}

void layer_open(const layer_job *opened) { job = opened; }

void layer_run(int times) {
  float *out = job->out.at;
  const floats *in = job->in;
  while (times--) {
    if (job->kind == MATMUL) matmul(out, in[0].at, in[1].at, job->rows, job->width, job->depth);
    if (job->kind == SOFTMAX) softmax(out, in[0].at, job->rows, job->width);
    if (job->kind == LAYERNORM) layernorm(out, in[0].at, in[1].at, in[2].at, job->rows, job->width);
    if (job->kind == GELU) gelu(out, in[0].at, job->out.count);
    if (job->kind == MATVEC) matvec(out, in[0].at, in[1].at, job->rows, job->depth);
  }
}

void layer_read(void) {}
