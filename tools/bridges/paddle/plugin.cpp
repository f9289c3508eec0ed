// What Paddle looks for in the library.
#include <cstdio>

#include "bridge.h"

C_Status outcome(weir_status status) {
  if (status == WEIR_OK) return C_SUCCESS;
  (void)std::fprintf(stderr, "weir: %s\n", weir_last_error());
  return status == WEIR_INVALID_ARGUMENT || status == WEIR_STALE_HANDLE ? C_ERROR : C_FAILED;
}

WEIR_API void InitPlugin(CustomRuntimeParams *params) {
  // Entries move between releases while the version stays, so only the size shows a mismatch.
  if (params->size != sizeof *params || params->interface->size != sizeof *params->interface) {
    (void)std::fputs("weir: the bridge was built for another release of Paddle; run `make paddle` again\n", stderr);
    return;
  }
  params->version = {PADDLE_CUSTOM_RUNTIME_MAJOR_VERSION, PADDLE_CUSTOM_RUNTIME_MINOR_VERSION,
                     PADDLE_CUSTOM_RUNTIME_PATCH_VERSION};
  // Not the backend's name, since Paddle has its own meaning for "cpu". It only reads these.
  params->device_type = const_cast<char *>("weir");
  params->sub_device_type = const_cast<char *>(open_devices());
  add_devices(params->interface);
  add_streams(params->interface);
  add_memory(params->interface);
  add_copies(params->interface);
}
