/* Picks a source of faults for a case, or says why there is none. */
#include "conformance/kit/fault.h"

fault_effect fault_effects[FAULT_SOURCES];
bool peer_has_the_hook;

bool fault_is_reported(fault_source source) { return fault_effects[source] >= FAULT_FAILS_WORK; }

bool fault_loses_device(fault_source source) { return fault_effects[source] == FAULT_LOSES_DEVICE; }

fault_source need_fault_that(fault_effect effect) {
  for (fault_source each = 0; each < FAULT_SOURCES; each++) {
    if (fault_effects[each] == effect) return each;
  }
  case_untested(effect == FAULT_LOSES_DEVICE ? "a lost device" : "work that fails on a device that goes on",
                "offer the extension " WEIR_FAULT_EXTENSION ", as the queued scaffold does");
}

void need_fault(fault_source source) {
  if (fault_is_reported(source)) return;
  if (source == KERNEL_FAULTS) case_skip("test kernels, and a driver that reports their faults");
  need_fault_that(source == HOOK_FAILS_WORK ? FAULT_FAILS_WORK : FAULT_LOSES_DEVICE);
  case_skip("the extension %s", WEIR_FAULT_EXTENSION);
}

weir_fault fault_of(fault_source source) {
  return source == HOOK_FAILS_WORK ? WEIR_FAULT_OPERATION : WEIR_FAULT_DEVICE;
}

bool fault_explains(fault_source source, weir_status status) {
  if (fault_loses_device(source)) return status == WEIR_DEVICE_LOST;
  if (source == HOOK_FAILS_WORK) return status == WEIR_FAILED;
  return status != WEIR_OK && status != WEIR_NOT_READY && status != WEIR_DEVICE_LOST;
}

const char *fault_status_name(fault_source source) {
  if (fault_loses_device(source)) return "WEIR_DEVICE_LOST";
  return source == HOOK_FAILS_WORK ? "WEIR_FAILED" : "a failure other than WEIR_DEVICE_LOST";
}
