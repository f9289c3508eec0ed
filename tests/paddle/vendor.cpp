// A vendor's library of operators, as docs/paddle.md describes one. Its tanh of float32 gives 42, to be told from ours.
#include <paddle/phi/backends/custom/custom_context.h>
#include <paddle/phi/backends/device_manager.h>
#include <paddle/phi/core/kernel_registry.h>
#include <weir/weir.h>

#include <cstdio>

#include "bridges/paddle/paddle.h"

template <typename Type, typename Context>
void vendors_tanh(const Context &context, const phi::DenseTensor & /*unused*/, phi::DenseTensor *out) {
  const Type answer = 42;
  weir_buffer buffer;
  size_t offset;
  weir_status status = weir_paddle_buffer(context.template Alloc<Type>(out), &buffer, &offset);
  if (status == WEIR_OK) {
    status = weir_fill(weir_paddle_stream(context.stream()), buffer, offset, out->numel() * sizeof answer, &answer,
                       sizeof answer);
  }
  if (status != WEIR_OK) throw std::runtime_error(weir_last_error());
}

[[gnu::constructor]] static void say_when_loaded() {
  (void)std::fprintf(stderr, "the vendor came %s\n",
                     phi::DeviceManager::GetAllCustomDeviceTypes().empty() ? "first" : "second");
}

// NOLINTNEXTLINE(cert-err58-cpp): it is how Paddle registers
PD_REGISTER_PLUGIN_KERNEL(tanh, weir, ALL_LAYOUT, vendors_tanh, float) {}
