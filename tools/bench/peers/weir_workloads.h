/* What the parts of the Weir contender share. */
#ifndef BENCH_WEIR_WORKLOADS_H
#define BENCH_WEIR_WORKLOADS_H

#include <weir/weir.h>

#include "harness.h"

#define OK(call) ((call) == WEIR_OK ? (void)0 : check_failed(__FILE__, __LINE__, weir_last_error()))

extern weir_device device;

static inline weir_status run_nop(void *arg) { return nop(arg), WEIR_OK; }

static inline weir_stream new_stream(void) {
  weir_stream stream;
  OK(weir_stream_create(device, NULL, &stream));
  return stream;
}

/* From the images that lie beside the program. */
weir_module load_module(const char *name);

/* Each returns false if the workload is not one of its own. */
bool run_rows_workload(void);
bool run_runtime_workload(void);
bool run_scaling_workload(void);

#endif
