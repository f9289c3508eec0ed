/* Writing the manifest that the library reads from an image. docs/architecture.md gives the format. */
#ifndef KERNELS_MANIFEST_H
#define KERNELS_MANIFEST_H

#include <stdint.h>

#include "request.h"
#include "workspace.h"

/* `listing` is from outline_list, and `report` from check_source. With no listing, no kernel is listed. */
const char *manifest_text(const char *listing, const char *report, uint64_t fingerprint, bool ends_symbols);

/* False if the image has no manifest. */
bool manifest_fingerprint(contents image, uint64_t *out_fingerprint);

#endif
