/* What makes a 12.0 driver. */
#include "drivers/cuda/driver.h"

const int driver_version = 12000;
const int newest_ptx = 80;
const bool loads_lazily = false;
