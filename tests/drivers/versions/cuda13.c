/* What makes a 13.0 driver, with the calls that 12.0 lacks. */
#include "drivers/cuda/driver.h"

const int driver_version = 13000;
const int newest_ptx = 90;
const bool loads_lazily = true;

CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
  return DRIVER_CALL(NEEDS_CONTEXT, elapsed_time(pMilliseconds, hStart, hEnd));
}

static int describe(const function *self, size_t index, size_t *offset, size_t *size) {
  if (index >= self->parameter_count) return INVALID_VALUE;
  if (size) *size = self->parameters[index].size;
  return PUT(offset, self->parameters[index].offset);
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset, size_t *paramSize) {
  return DRIVER_CALL(NEEDS_INIT, describe(object_of(func, FUNCTION), paramIndex, paramOffset, paramSize));
}
