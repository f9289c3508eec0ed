/* Gives the tests a real offload bundle. The stand-ins run the kernel's host twin, so it needs no body. */
#include <hip/hip_runtime.h>

extern "C" __global__ void iota(unsigned *, unsigned, unsigned) {}
