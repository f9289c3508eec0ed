/* The float math functions that portable kernels get on the CPU backend, each named weir_NAME after its C namesake.
 *
 * A call of libm stops a loop from being vectorised, so these have no calls, branches or tables, and are always
 * inlined. Compile with `-O3 -fno-trapping-math -ffp-contract=off`. They use no fused multiply-add, so every vector
 * width gives the same bits, apart from the sign and payload of a NaN.
 *
 * They take every input, and treat the special ones as Annex F of C11 says. They assume rounding to nearest, leave
 * errno alone, and may raise any floating-point flag. The bound beside each is in units of the last place (ulp).
 * Under -ffast-math they lose those bounds and the special cases, but stay close on ordinary inputs. An angle is
 * ordinary below 2^28. */
#ifndef WEIR_KERNEL_CPU_MATH_H
#define WEIR_KERNEL_CPU_MATH_H

#include "cpu_exp.h"
#include "cpu_log.h"
#include "cpu_trig.h"

#endif
