// Random numbers come from the CPU's operators, so a generator of the device is a CPU generator under another name.
#ifndef TORCH_GENERATOR_H
#define TORCH_GENERATOR_H

#include <ATen/core/Generator.h>

namespace weir_torch {

at::Generator new_generator(c10::DeviceIndex index);
const at::Generator &default_generator(c10::DeviceIndex index);

// What the CPU's operator takes in its place.
at::Generator cpu_generator_of(const at::Generator &given);

}  // namespace weir_torch

#endif
