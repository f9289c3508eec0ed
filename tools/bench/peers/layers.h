/* What the layers' kernels, their launches and their OpenMP loops agree on. */
#ifndef BENCH_LAYERS_H
#define BENCH_LAYERS_H

/* The matrix product works on squares of TILE by TILE elements, with SIDE by SIDE items for each. */
enum { TILE = 64, SIDE = 16 };

/* The items that share a row. */
enum { SOFTMAX_ITEMS = 256, LAYERNORM_ITEMS = 128, MATVEC_ITEMS = 64 };

#define EPSILON 1e-5F

/* In GPT-2's form. */
#define GELU_OF(x) (0.5F * (x) * (1 + tanhf(0.7978845608F * ((x) + 0.044715F * (x) * (x) * (x)))))

#endif
