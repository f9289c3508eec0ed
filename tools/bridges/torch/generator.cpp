// A device's generators.
#include "generator.h"

#include <ATen/CPUGeneratorImpl.h>

#include "devices.h"

namespace weir_torch {
namespace {

class device_generator final : public c10::GeneratorImpl {
 public:
  device_generator(c10::DeviceIndex index, at::Generator on_cpu)
      : c10::GeneratorImpl({WEIR, index}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        inner(std::move(on_cpu)) {}

  const at::Generator &on_cpu() const { return inner; }
  void set_current_seed(uint64_t seed) override { locked()->set_current_seed(seed); }
  // The CPU's has no offset, but a copy of a generator asks for it.
  void set_offset(uint64_t offset) override { TORCH_CHECK(!offset, "weir: a generator has no offset"); }
  uint64_t get_offset() const override { return 0; }
  uint64_t current_seed() const override { return locked()->current_seed(); }
  uint64_t seed() override { return locked()->seed(); }
  void set_state(const c10::TensorImpl &state) override { locked()->set_state(state); }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override { return locked()->get_state(); }

 private:
  // Callers lock this generator, but the CPU's operators lock the inner one.
  struct locked_generator {
    std::unique_lock<std::mutex> hold;
    c10::GeneratorImpl *impl;
    c10::GeneratorImpl *operator->() const { return impl; }
  };

  locked_generator locked() const {
    c10::GeneratorImpl *impl = inner.unsafeGetGeneratorImpl();
    return {std::unique_lock(impl->mutex_), impl};
  }

  device_generator *clone_impl() const override {
    return new device_generator(device().index(), at::Generator(locked()->clone()));
  }

  at::Generator inner;
};

}  // namespace

at::Generator new_generator(c10::DeviceIndex index) {
  return at::make_generator<device_generator>(index < 0 ? current_device() : index, at::detail::createCPUGenerator());
}

const at::Generator &default_generator(c10::DeviceIndex index) {
  static const auto *all = [] {
    auto made = std::make_unique<std::vector<at::Generator>>();
    for (c10::DeviceIndex each = 0; each < device_count(); each++) {
      made->push_back(new_generator(each));
      made->back().seed();
    }
    return made.release();
  }();
  TORCH_CHECK(index < device_count(), "weir: there is no device weir:", +index, "; the backend has ", +device_count());
  return (*all)[index < 0 ? current_device() : index];
}

at::Generator cpu_generator_of(const at::Generator &given) {
  return given.device().type() == WEIR ? given.get<device_generator>()->on_cpu() : given;
}

}  // namespace weir_torch
