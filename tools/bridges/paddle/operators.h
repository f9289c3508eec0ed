// Paddle's CPU kernels as kernels of the device.
#ifndef PADDLE_OPERATORS_H
#define PADDLE_OPERATORS_H

#include <paddle/phi/core/kernel_context.h>
#include <paddle/phi/core/kernel_factory.h>

#include "entries.h"

struct host_kernel {
  std::string name;
  // A copy, since Paddle's table moves its kernels as it grows.
  phi::Kernel cpu;
};

// Runs the kernel on the host, for a call whose context and tensors are the device's.
void run_on_host(const host_kernel &kernel, phi::KernelContext *call);

// Whether `read_call` knows every parameter.
bool can_read_call(const phi::KernelArgsDef &signature);

// Puts the arguments of a bare call in the form that serves every kernel.
void read_call(const phi::KernelArgsDef &signature, arguments &given, phi::KernelContext *out_call);

#endif
