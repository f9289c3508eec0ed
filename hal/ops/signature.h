/* Whether a launch fits what the manifest says of its kernel (K5). */
#ifndef OPS_SIGNATURE_H
#define OPS_SIGNATURE_H

#include "resource/manifest.h"
#include "submit/reference.h"

/* `args` have passed arguments_read and become `arguments`, and `grid` has no group size of zero. */
weir_status signature_check(const signature *self, const weir_grid *grid, const weir_arg *args,
                            const reference *arguments, size_t count);

#endif
