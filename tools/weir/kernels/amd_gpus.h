/* The AMD GPUs that kernels are built for by default. A code object runs only on a GPU that it was built for. */
#ifndef AMD_GPUS_H
#define AMD_GPUS_H

/* Those of the current GPUs that this hipcc, a command with its arguments, can build for; separated by commas, in
 * static memory. If it can build for none, all of them, so that building shows the compiler's own complaint. */
const char *amd_gpus_for(const char *hipcc);

#endif
