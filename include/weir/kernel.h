/* One C file of kernels for every backend. `weir build-kernel FILE` builds it, and weir_module_load_file loads it.
 *
 *   WEIR_KERNEL(saxpy, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
 *               WEIR_VALUE(uint32_t, count)) {
 *     WEIR_FOR_X (i, count) y[i] += a * x[i];
 *   }
 *
 * A kernel means what it means on a GPU, where each item has its own variables (K4). The manual's page on kernels
 * teaches the language. These declare:
 *
 *   WEIR_KERNEL(name, parameters...)   begins a kernel of up to 24 parameters, each one of the four below
 *   WEIR_SHAPED_KERNEL(name, x, y, z, parameters...)   the same, for groups of just that size
 *   WEIR_BUFFER(type, name)            a buffer argument, seen as a pointer to `type`
 *   WEIR_RESTRICT_BUFFER(type, name)   one that overlaps no other, unless both are only read
 *   WEIR_OPTIONAL_BUFFER(type, name)   one that may be weir_arg_absent(), and is then NULL
 *   WEIR_VALUE(type, name)             a value argument
 *   WEIR_FUNCTION                      begins a function that kernels call
 *   WEIR_TABLE                         begins a constant at file scope: WEIR_TABLE float weights[] = {1, 2, 1};
 *   WEIR_GLOBAL, WEIR_LOCAL, WEIR_CONSTANT   begin the type of a pointer into a buffer, scratch memory and a table
 *
 * A loop over items visits those that are this call's to do: one on a GPU, and a run of them on the CPU. Each index is
 * a uint64_t. `continue` ends an item's turn.
 *
 *   WEIR_FOR_X(i, count), _Y, _Z       the items along an axis whose position in the grid, `i`, is below `count`
 *   WEIR_FOR_LOCAL(x), (x, y), (x, y, z)   the items of the group, by their position in it
 *   WEIR_FOR_STRIDED(i, count)         each `i` below `count`; item t of the group takes t, t + WEIR_GROUP_ITEMS, ...
 *   WEIR_GROUPS(axis)                  the number of groups along axis 0, 1 or 2
 *   WEIR_GROUP_SIZE(axis)              the items of a group along it; WEIR_GROUP_ITEMS is the product of the three
 *
 * For the items of a group to work together. All but the last two stand outside the loops over items:
 *
 *   WEIR_FOR_GROUP(x), (x, y), (x, y, z)   gives the next statement the position of the group
 *   WEIR_BARRIER()                     every item has come here, and sees what the others wrote
 *   WEIR_PRIVATE(type, name);          a variable of each item, which outlasts a loop; `[4]` after it makes an array
 *   WEIR_GROUP_SUM(value), _MIN, _MAX  of a value of each item, such as WEIR_OWN(name); it is a barrier too
 *   WEIR_GROUP_SCAN(WEIR_OWN(name))    adds to each item's value those of the items before it, and gives the total
 *   WEIR_OWN(name)                     the item's own variable, in WEIR_FOR_LOCAL and WEIR_FOR_STRIDED
 *   WEIR_SCRATCH(type)                 a pointer to the group's shared_bytes
 *
 * A function can use all of the above if it takes WEIR_GROUP_PARAMETER, for which its caller passes
 * WEIR_GROUP_ARGUMENT. A private variable is passed with WEIR_PRIVATE_PARAMETER(type, name) and
 * WEIR_PRIVATE_ARGUMENT(name).
 *
 * The atomics take a pointer into a buffer or scratch memory, to an integer of 32 or 64 bits. Each gives the old value,
 * and orders no other access.
 *
 *   WEIR_ATOMIC_ADD(pointer, value), _MIN, _MAX, _EXCHANGE   these also take a float
 *   WEIR_ATOMIC_AND(pointer, value), _OR, _XOR
 *   WEIR_ATOMIC_COMPARE_EXCHANGE(pointer, expected, value)
 *
 * Halves and bfloat16s are stored in uint16_t, and computed with as floats. A store rounds to the nearest, ties to
 * even.
 *
 *   WEIR_LOAD_HALF(pointer, index), WEIR_STORE_HALF(pointer, index, value)
 *   WEIR_LOAD_BFLOAT16(pointer, index), WEIR_STORE_BFLOAT16(pointer, index, value)
 *   weir_float_bits(value), weir_bits_float(bits)   between a float and the uint32_t of the same bits
 *
 * One of WEIR_BACKEND_CPU, WEIR_BACKEND_OPENCL, WEIR_BACKEND_CUDA and WEIR_BACKEND_HIP is defined as 1, and with
 * --fast-math so is WEIR_FAST_MATH. Other names that begin with weir_ or WEIR_ are the header's workings, and may
 * change. */
#ifndef WEIR_KERNEL_H
#define WEIR_KERNEL_H

#include <weir/kernel/groups.h>
#include <weir/kernel/parameters.h>

#if defined(__OPENCL_VERSION__)
#define WEIR_BACKEND_OPENCL 1
#elif defined(__HIPCC__)
#define WEIR_BACKEND_HIP 1
#elif defined(__CUDACC__)
#define WEIR_BACKEND_CUDA 1
#else
#define WEIR_BACKEND_CPU 1
#endif

#if defined(WEIR_OUTLINE)
#include <weir/kernel/outline.h>
#elif defined(WEIR_BACKEND_OPENCL)
#include <weir/kernel/opencl.h>
#elif defined(WEIR_BACKEND_CPU)
#include <weir/kernel/cpu.h>
#else
#include <weir/kernel/cuda.h>
#endif

#endif
