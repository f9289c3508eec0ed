/* Defines the process's exit flag and epoch, and the error that calls give at exit. */
#include "base/life.h"

#include "base/error.h"

struct life life;

weir_status life_check(void) {
  return life_is_exiting() ? error_set(WEIR_CANCELLED, "the process is exiting") : WEIR_OK;
}
