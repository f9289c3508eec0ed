/* What makes a 7.1 runtime. */
#include "drivers/hip/driver.h"

const int driver_version = 70100000;

const version_traits version = {
    .no_device_error = hipErrorNoDevice,
    .unknown_range_error = hipErrorNotFound,
    .describes_errors = true,
    .describes_ordinary_memory = true,
    .describes_null = true,
    .keeps_last_error = true,
    .faults_spread = true,
    .launches_on_current_device_only = true,
    .events_read_their_stream = true,
    .keeps_registration_flags = true,
    .takes_one_schedule_only = true,
    .has_wide_3d_copies = true,
    .checks_pitches_first = true,
    .orders_host_rows = true,
    .host_memory_type = 1,
    .device_memory_type = 2,
    .managed_memory_type = 3,
    .unified_memory_type = 11,
};
