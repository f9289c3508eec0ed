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

/* Appends the manifest to a vendor's image of `size` bytes, and then a line by which the library takes it off again. */
void manifest_append_with_trailer(const char *path, const char *manifest, const char *format, size_t size);

/* Whether the file ends in that line, for that format. */
bool manifest_has_trailer(const char *path, const char *format);

#endif
