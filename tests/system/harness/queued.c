/* Makes streams on the stepped plugin, and checks that it got its queues back. */
#include "queued.h"

#include <dlfcn.h>

#include "files.h"
#include "plugins.h"

queues *queues_fixture(void) {
  copy_file(plugin_path("queues"), in_build("tests/plugins/weir-queues.so"));
  void *library = dlopen(plugin_path("queues"), RTLD_NOW | RTLD_LOCAL);
  EXPECT(library, "%s", dlerror());
  return ((queues * (*)(void)) dlsym(library, "queues_controls"))();
}

lane new_lane(const char *selector) {
  weir_device device = select_device(selector);
  lane made = {new_stream(device), new_buffer(device, 8), NULL};
  OK(weir_buffer_address(made.buffer, (void **)&made.bytes));
  return made;
}

void lane_fill(const lane *self, char with) { OK(weir_fill(self->stream, self->buffer, 0, 8, &with, 1)); }

void expect_queues_returned(queues *plugin, weir_status expected) {
  EXPECT_STATUS(expected, weir_shutdown(PATIENCE));
  EXPECT_EQUAL(0, plugin->live_queues);
  EXPECT_EQUAL(0, plugin->live_markers);
  EXPECT_EQUAL(0, plugin->live_blocks);
  EXPECT_EVENTUALLY(count_threads().named == 0, "a thread of the library outlived the shutdown");
}
