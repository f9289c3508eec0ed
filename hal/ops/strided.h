/* Strided transfers, for the rest of the library. */
#ifndef OPS_STRIDED_H
#define OPS_STRIDED_H

#include "submit/reference.h"

/* The length of `dst` follows from the pitch and the extent. */
weir_status strided_fill(weir_stream handle, reference dst, weir_pitch pitch, weir_extent extent,
                         const fill_pattern *pattern, const void *site);

#endif
