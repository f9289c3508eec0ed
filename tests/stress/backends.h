/* The backends that the stress tests run on. */
#ifndef STRESS_BACKENDS_H
#define STRESS_BACKENDS_H

enum { CPU, QUEUED, CUDA, HIP, OPENCL, BACKENDS };

/* Sets up the environment in which the backend has two devices, and returns its name. Does not call Weir. */
const char *backend_prepare(int backend);

/* Turns on the race checker and the trace, with their output in the scratch folder. */
void observers_prepare(void);

#endif
