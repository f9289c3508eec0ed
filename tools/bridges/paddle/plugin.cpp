// What Paddle looks for in the library.
#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <cstdio>
#include <utility>

#include "bridge.h"

C_Status outcome(weir_status status) {
  if (status == WEIR_OK) return C_SUCCESS;
  (void)std::fprintf(stderr, "weir: %s\n", weir_last_error());
  return status == WEIR_INVALID_ARGUMENT || status == WEIR_STALE_HANDLE ? C_ERROR : C_FAILED;
}

// Paddle's table and classes change between releases while the version in `params` stays. The size of its library
// tells one build from another.
static bool is_same_paddle() {
  link_map *library = nullptr;
  struct stat file = {};
  void *handle = dlopen("libphi_core.so", RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return false;
  bool found = !dlinfo(handle, RTLD_DI_LINKMAP, &library) && !stat(library->l_name, &file);
  dlclose(handle);
  return found && file.st_size == PADDLE_LIBRARY_SIZE;
}

WEIR_API void InitPlugin(CustomRuntimeParams *params) {
  // Paddle finds this again through each library that links the bridge. If it got a second device it would drop it,
  // and unload that library with its kernels still registered.
  static bool was_called;
  if (std::exchange(was_called, true)) return;
  if (params->size != sizeof *params || params->interface->size != sizeof *params->interface || !is_same_paddle()) {
    (void)std::fputs("weir: the bridge was built for another release of Paddle; run `make paddle` again\n", stderr);
    return;
  }
  params->version = {PADDLE_CUSTOM_RUNTIME_MAJOR_VERSION, PADDLE_CUSTOM_RUNTIME_MINOR_VERSION,
                     PADDLE_CUSTOM_RUNTIME_PATCH_VERSION};
  // Paddle only reads these.
  params->device_type = const_cast<char *>(DEVICE_TYPE);
  params->sub_device_type = const_cast<char *>(open_devices());
  add_devices(params->interface);
  add_streams(params->interface);
  add_memory(params->interface);
  add_copies(params->interface);
  size_t device_count = 0;
  params->interface->get_device_count(&device_count);
  add_operators(device_count);
}
