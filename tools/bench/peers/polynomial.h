/* The compute-bound kernel's arithmetic: 64 steps of Horner's rule, with no inner loop for a compiler to treat apart.
 */
#ifndef BENCH_POLYNOMIAL_H
#define BENCH_POLYNOMIAL_H

#define HORNER_2(sum, x) fmaf(fmaf(sum, x, 0.25F), x, 0.5F)
#define HORNER_8(sum, x) HORNER_2(HORNER_2(HORNER_2(HORNER_2(sum, x), x), x), x)
#define HORNER_32(sum, x) HORNER_8(HORNER_8(HORNER_8(HORNER_8(sum, x), x), x), x)
#define POLYNOMIAL(x) HORNER_32(HORNER_32(1.0F, x), x)

#endif
