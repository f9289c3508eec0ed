// What PyTorch asks of an accelerator outside its operators.
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include "generator.h"
#include "memory.h"

namespace weir_torch {
namespace {

struct hooks final : at::PrivateUse1HooksInterface {
  static const c10::impl::DeviceGuardImplInterface &guard() { return *c10::impl::getDeviceGuardImpl(WEIR); }

  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return deviceCount() > 0; }
  bool hasPrimaryContext(c10::DeviceIndex index) const override { return is_open(index); }
  c10::DeviceIndex deviceCount() const override { return guard().deviceCount(); }
  c10::DeviceIndex getCurrentDevice() const override { return current_device(); }
  void setCurrentDevice(c10::DeviceIndex index) const override { guard().setDevice({WEIR, index}); }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex index) const override { return exchangeDevice(index); }
  bool isPinnedPtr(const void *pointer) const override { return is_pinned(pointer); }
  c10::Allocator *getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  at::Generator getNewGenerator(c10::DeviceIndex index) const override { return new_generator(index); }
  const at::Generator &getDefaultGenerator(c10::DeviceIndex index) const override { return default_generator(index); }
  void resizePrivateUse1Bytes(const c10::Storage &resized, size_t size) const override {
    resize_storage(resized, size);
  }

  c10::DeviceIndex exchangeDevice(c10::DeviceIndex index) const override {
    return index < 0 ? index : guard().exchangeDevice({WEIR, index}).index();
  }

  c10::Device getDeviceFromPtr(void *pointer) const override {
    weir_buffer_info info = {};
    info.size = sizeof info;
    check(weir_buffer_get_info(place_of(pointer).buffer, &info));
    for (c10::DeviceIndex index = 0; index < device_count(); index++) {
      if (is_open(index) && device_at(index).handle.id == info.device.id) return {WEIR, index};
    }
    TORCH_CHECK(false, "weir: that memory is on a device which PyTorch has not used");
  }
};

}  // namespace

void register_hooks() { at::RegisterPrivateUse1HooksInterface(new hooks); }

}  // namespace weir_torch
