/* The manifest's reader must stay in bounds, and every kernel that it lists must be found, whole (K5). */
#include "resource/manifest.h"

#include <string.h>

#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *image = calloc(1, size + 1);
  manifest read;
  REQUIRE(image);
  weir_status status = manifest_read(memcpy(image, data, size), size, &read);
  size_t bare = manifest_bare_size(image, size);
  REQUIRE(bare == size || (bare < size && image[bare] == '\n'));
  free(image);
  REQUIRE(status == WEIR_OK || status == WEIR_INVALID_ARGUMENT || status == WEIR_UNSUPPORTED);
  for (size_t i = 0; status == WEIR_OK && i < read.count; i++) {
    const signature *found = manifest_find(&read, read.signatures[i].name);
    REQUIRE(found && found->parameter_count <= WEIR_MAX_ARGS);
    for (const parameter *each = found->parameters; each < found->parameters + found->parameter_count; each++)
      REQUIRE(*each->name && (each->kind == PARAMETER_VALUE) == (each->size != 0));
  }
  manifest_free(&read);
  return 0;
}
