/* The layers of a transformer, as a user would write them once for a GPU and a CPU. `make test-bench` checks that each
 * loop marked "hot" is vectorised. */
#include "layers.h"

#include <weir/kernel.h>

// NOLINTBEGIN(clang-analyzer-core.*): it does not see that every loop over items has the same count

enum { EACH = TILE / SIDE };

WEIR_FUNCTION void fetch_tile(WEIR_GROUP_PARAMETER, WEIR_LOCAL float *tile, WEIR_GLOBAL const float *from,
                              size_t pitch) {
  for (size_t i = 0; i < TILE; i += SIDE) {
    WEIR_FOR_LOCAL (x, y) {
      for (size_t j = 0; j < TILE; j += SIDE) tile[(i + y) * TILE + j + x] = from[(i + y) * pitch + j + x];
    }
  }
}

/* An item's columns are SIDE apart, so that neighbouring items touch neighbouring elements. */
WEIR_FUNCTION void add_to_row(float *sums, float left, WEIR_LOCAL const float *right) {
  for (size_t j = 0; j < EACH; j++) sums[j] = fmaf(left, right[j * SIDE], sums[j]);
}

WEIR_FUNCTION void store_row(WEIR_GLOBAL float *to, const float *sums) {
  for (size_t j = 0; j < EACH; j++) to[j * SIDE] = sums[j];
}

/* An item sums four rows of four results. Each row is a variable, because a CPU shuffles a private array into vectors
 * and back at every turn, and a long one costs more. The sizes are multiples of TILE, and the grid's shared_bytes holds
 * two tiles. */
WEIR_SHAPED_KERNEL(matmul, SIDE, SIDE, 1, WEIR_RESTRICT_BUFFER(float, c), WEIR_BUFFER(const float, a),
                   WEIR_BUFFER(const float, b), WEIR_VALUE(uint32_t, width), WEIR_VALUE(uint32_t, depth)) {
  WEIR_LOCAL float *left = WEIR_SCRATCH(float), *right = left + (size_t)TILE * TILE;
  WEIR_PRIVATE(float, row0)[EACH];
  WEIR_PRIVATE(float, row1)[EACH];
  WEIR_PRIVATE(float, row2)[EACH];
  WEIR_PRIVATE(float, row3)[EACH];
  WEIR_FOR_GROUP (column, row) {
    WEIR_FOR_LOCAL (x, y) {
      for (size_t j = 0; j < EACH; j++)
        WEIR_OWN(row0)[j] = WEIR_OWN(row1)[j] = WEIR_OWN(row2)[j] = WEIR_OWN(row3)[j] = 0;
    }
    for (size_t first = 0; first < depth; first += TILE) {
      fetch_tile(WEIR_GROUP_ARGUMENT, left, a + row * TILE * depth + first, depth);
      fetch_tile(WEIR_GROUP_ARGUMENT, right, b + first * width + column * TILE, width);
      WEIR_BARRIER();
      WEIR_FOR_LOCAL (x, y) { /* hot */
        for (size_t k = 0; k < TILE; k++) {
          add_to_row(WEIR_OWN(row0), left[(y * EACH + 0) * TILE + k], right + k * TILE + x);
          add_to_row(WEIR_OWN(row1), left[(y * EACH + 1) * TILE + k], right + k * TILE + x);
          add_to_row(WEIR_OWN(row2), left[(y * EACH + 2) * TILE + k], right + k * TILE + x);
          add_to_row(WEIR_OWN(row3), left[(y * EACH + 3) * TILE + k], right + k * TILE + x);
        }
      }
      WEIR_BARRIER();
    }
    WEIR_GLOBAL float *tile = c + row * TILE * width + column * TILE;
    WEIR_FOR_LOCAL (x, y) store_row(tile + (y * EACH + 0) * width + x, WEIR_OWN(row0));
    WEIR_FOR_LOCAL (x, y) store_row(tile + (y * EACH + 1) * width + x, WEIR_OWN(row1));
    WEIR_FOR_LOCAL (x, y) store_row(tile + (y * EACH + 2) * width + x, WEIR_OWN(row2));
    WEIR_FOR_LOCAL (x, y) store_row(tile + (y * EACH + 3) * width + x, WEIR_OWN(row3));
  }
}

WEIR_SHAPED_KERNEL(softmax, SOFTMAX_ITEMS, 1, 1, WEIR_RESTRICT_BUFFER(float, y), WEIR_BUFFER(const float, x),
                   WEIR_VALUE(uint32_t, width)) {
  WEIR_PRIVATE(float, part);
  WEIR_FOR_GROUP (row) {
    size_t first = row * width;
    WEIR_FOR_LOCAL (t) WEIR_OWN(part) = -INFINITY;
    WEIR_FOR_STRIDED (j, width) WEIR_OWN(part) = fmaxf(WEIR_OWN(part), x[first + j]); /* hot */
    float most = WEIR_GROUP_MAX(WEIR_OWN(part));
    WEIR_FOR_LOCAL (t) WEIR_OWN(part) = 0;
    WEIR_FOR_STRIDED (j, width) WEIR_OWN(part) += y[first + j] = expf(x[first + j] - most); /* hot */
    float scale = 1 / WEIR_GROUP_SUM(WEIR_OWN(part));
    WEIR_FOR_STRIDED (j, width) y[first + j] *= scale; /* hot */
  }
}

WEIR_SHAPED_KERNEL(layernorm, LAYERNORM_ITEMS, 1, 1, WEIR_RESTRICT_BUFFER(float, y), WEIR_BUFFER(const float, x),
                   WEIR_BUFFER(const float, gain), WEIR_BUFFER(const float, bias), WEIR_VALUE(uint32_t, width)) {
  WEIR_PRIVATE(float, sum);
  WEIR_FOR_GROUP (row) {
    size_t first = row * width;
    WEIR_FOR_LOCAL (t) WEIR_OWN(sum) = 0;
    WEIR_FOR_STRIDED (j, width) WEIR_OWN(sum) += x[first + j]; /* hot */
    float mean = WEIR_GROUP_SUM(WEIR_OWN(sum)) / (float)width;
    WEIR_FOR_LOCAL (t) WEIR_OWN(sum) = 0;
    WEIR_FOR_STRIDED (j, width) WEIR_OWN(sum) = fmaf(x[first + j] - mean, x[first + j] - mean, WEIR_OWN(sum)); /* hot */
    float scale = 1 / sqrtf(WEIR_GROUP_SUM(WEIR_OWN(sum)) / (float)width + EPSILON);
    WEIR_FOR_STRIDED (j, width) y[first + j] = fmaf((x[first + j] - mean) * scale, gain[j], bias[j]); /* hot */
  }
}

WEIR_KERNEL(gelu, WEIR_RESTRICT_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) y[i] = GELU_OF(x[i]); /* hot */
}

WEIR_SHAPED_KERNEL(matvec, MATVEC_ITEMS, 1, 1, WEIR_RESTRICT_BUFFER(float, y), WEIR_BUFFER(const float, matrix),
                   WEIR_BUFFER(const float, x), WEIR_VALUE(uint32_t, depth)) {
  WEIR_PRIVATE(float, sum);
  WEIR_FOR_GROUP (row) {
    WEIR_FOR_LOCAL (t) WEIR_OWN(sum) = 0;
    WEIR_FOR_STRIDED (k, depth) WEIR_OWN(sum) = fmaf(matrix[row * depth + k], x[k], WEIR_OWN(sum)); /* hot */
    float total = WEIR_GROUP_SUM(WEIR_OWN(sum));
    WEIR_FOR_LOCAL (t) {
      if (t == 0) y[row] = total;
    }
  }
}

// NOLINTEND(clang-analyzer-core.*)
