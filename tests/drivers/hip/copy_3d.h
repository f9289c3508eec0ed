/* HIP_MEMCPY3D in both of its layouts, whichever one the installed header has. 6.0 widened its numbers. */
#ifndef DRIVERS_HIP_COPY_3D_H
#define DRIVERS_HIP_COPY_3D_H

#include <stddef.h>

#define COPY_3D(number)                                          \
  struct {                                                       \
    number srcXInBytes, srcY, srcZ, srcLOD;                      \
    int srcMemoryType;                                           \
    const void *srcHost, *srcDevice, *srcArray;                  \
    number srcPitch, srcHeight, dstXInBytes, dstY, dstZ, dstLOD; \
    int dstMemoryType;                                           \
    const void *dstHost, *dstDevice, *dstArray;                  \
    number dstPitch, dstHeight, WidthInBytes, Height, Depth;     \
  }

typedef COPY_3D(unsigned) narrow_copy_3d;
typedef COPY_3D(size_t) wide_copy_3d;

#endif
