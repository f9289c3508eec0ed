/* Holds each status against what the fault may have caused, and notes a device that says it is lost. */
#include "conformance/kit/scene.h"

static void expect_message(const scene *self, weir_status status, const char *what) {
  const char *message = strstr(weir_last_error(), ": "); /* after the name that ENTRY adds */
  CHECK(self, message && message[2], "a message by host->fail with the %s of %s, saw none", weir_status_name(status),
        what);
}

bool scene_unharmed(scene *self, const weir_plugin_device *device, weir_status status, const char *what) {
  bool is_peer = device != &self->on->device;
  /* With some drivers a kernel's fault takes every device of the process. */
  bool may_be_lost = self->provoked && self->loses && (!is_peer || self->plan.source == KERNEL_FAULTS);
  if (status == WEIR_OK) return true;
  CHECK_STATUS(self, may_be_lost && status == WEIR_DEVICE_LOST, may_be_lost ? "WEIR_OK or WEIR_DEVICE_LOST" : "WEIR_OK",
               what, status);
  expect_message(self, status, what);
  *(is_peer ? &self->peer_lost : &self->lost) = true;
  return false;
}

void scene_expect_the_fault(scene *self, weir_status status, const char *what) {
  CHECK_STATUS(self, fault_explains(self->plan.source, status), fault_status_name(self->plan.source), what, status);
  expect_message(self, status, what);
  self->lost |= status == WEIR_DEVICE_LOST;
}

bool scene_accepted(scene *self, lane queue, weir_status status) {
  if (self->provoked && !self->loses && queue.queue == self->victim.queue && is_queued() &&
      queue.device == self->victim.device && status != WEIR_DEVICE_LOST)
    return status == WEIR_OK;
  return scene_unharmed(self, queue.device, status, "other work than the one that failed");
}
