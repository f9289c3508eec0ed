/* What `weir build-kernel` was asked for, and the backends that it builds for. */
#ifndef KERNELS_REQUEST_H
#define KERNELS_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

#define BLANKS " \t\r\n"

typedef enum backend { CPU, OPENCL, CUDA, HIP, BACKENDS } backend;

static const struct {
  const char *name, *format;
  const char *variable, *compiler;
  const char *macros; /* by which a source knows that it is being built for this backend */
} backends[BACKENDS] = {
    {"cpu", "so", "CC", "cc", ""},
    {"opencl", "cl", "CC", "cc", "-D__OPENCL_VERSION__=120 -D__OPENCL_C_VERSION__=120 -DCL_VERSION_1_2=120"},
    {"cuda", "ptx", "NVCC", "nvcc", "-D__CUDACC__ -D__NVCC__ -D__CUDA_ARCH__=750"},
    {"hip", "hsaco", "HIPCC", "hipcc", "-D__HIPCC__ -D__HIP__ -D__HIP_DEVICE_COMPILE__"},
};

/* An image that the source may have. */
typedef struct product {
  const char *name, *format; /* of its backend */
  bool is_vendors;
  backend built_in;     /* unless it is a vendor's */
  const char *compiler; /* a vendor's; NULL if only an earlier image was found */
  bool chosen;
  const char *made; /* the new image in the workspace, or NULL */
} product;

typedef struct request {
  const char *source, *output;
  const char *include; /* the folder of Weir's headers */
  const char *flags, *own_flags[BACKENDS], *cuda_arch, *hip_arch, *vendor_flags;
  product *products; /* each of another format */
  size_t product_count;
  const char *passed_over; /* lines of the summary, for vendors whose format an earlier backend has */
  bool named;              /* the backends were, so each must be built */
  bool quiet, unchecked, fast_math, embed;
} request;

#endif
