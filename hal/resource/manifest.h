/* The manifest of an image: what `weir build-kernel` knows of its kernels. It is text, anywhere in the image, so that
 * it can be a comment in OpenCL C and PTX, and a string in a shared object. docs/architecture.md gives the format. */
#ifndef RESOURCE_MANIFEST_H
#define RESOURCE_MANIFEST_H

#include <stdbool.h>
#include <weir/launch.h>

typedef enum parameter_kind {
  PARAMETER_VALUE,
  PARAMETER_BUFFER,
  PARAMETER_RESTRICT,
  PARAMETER_OPTIONAL
} parameter_kind;

typedef struct parameter {
  size_t size; /* of a value; zero for a buffer */
  const char *name;
  parameter_kind kind;
} parameter;

typedef struct signature {
  const char *name;
  const parameter *parameters;
  size_t parameter_count;
  bool has_restrict;
  uint32_t shape[3];      /* the size that a group must have along each axis, or zero */
  bool has_shape;         /* the source gave all three; otherwise a 1 there says that it has no loop for that axis */
  uint32_t max_groups[3]; /* 1 along an axis that it has no loop for */
  uint64_t max_items;
} signature;

/* All zero for an image without one. */
typedef struct manifest {
  char *text;            /* which the names point into */
  const char *ending;    /* of each kernel's symbol */
  signature *signatures; /* in order of name */
  size_t count;
  parameter *parameters;
} manifest;

/* The image has a NUL after it. The caller frees the result, after a failure too. */
weir_status manifest_read(const char *image, size_t size, manifest *out);
void manifest_free(manifest *self);

/* The size of the image as a vendor's compiler wrote it, since a format of theirs may allow nothing after its end. For
 * any other image it is `size`. */
size_t manifest_bare_size(const char *image, size_t size);

/* NULL for a kernel that is not listed. */
const signature *manifest_find(const manifest *self, const char *name);

#endif
