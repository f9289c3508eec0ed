// Stands in front of the CPU's allocator, once a device's memory can be reached by the host.
#include "redirect.h"

#include <c10/core/CPUAllocator.h>

namespace weir_torch {
namespace {

thread_local const device *redirected_to;
c10::Allocator *cpu_allocator;

// oneDNN keeps the pointer alone, so that must be enough to free either kind.
void free_either(void *pointer) {
  weir_buffer found = {};
  if (weir_buffer_find(pointer, &found, nullptr) == WEIR_OK) {
    (void)weir_buffer_release(found);
  } else {
    cpu_allocator->raw_deallocate(pointer);
  }
}

// Shutdown may have released the buffer, so unlike free_either this never takes it for the host's.
void free_redirected(void *pointer) {
  weir_buffer found = {};
  if (weir_buffer_find(pointer, &found, nullptr) == WEIR_OK) (void)weir_buffer_release(found);
}

struct redirecting_allocator final : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    if (!redirected_to || !size) return cpu_allocator->allocate(size);
    const device &on = *redirected_to;
    redirected_allocations for_signal_handlers(nullptr);
    void *pointer = nullptr;
    allocate_buffer(on, size, &pointer);
    c10::DataPtr made = {pointer, pointer, free_redirected, c10::kCPU};
    finish(current_stream(on));  // the stream may still have work for that memory (M5)
    return made;
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_either; }
  void copy_data(void *to, const void *from, size_t size) const override { default_copy_data(to, from, size); }
};

bool install() {
  cpu_allocator = c10::GetCPUAllocator();
  static auto *only = new redirecting_allocator;
  c10::SetCPUAllocator(only);
  return true;
}

}  // namespace

redirected_allocations::redirected_allocations(const device *to) : outer(std::exchange(redirected_to, to)) {
  if (to) [[maybe_unused]]
    static const bool installed = install();
}

redirected_allocations::~redirected_allocations() { redirected_to = outer; }

bool is_redirected(const c10::Storage &on_cpu, const device &to) {
  weir_buffer_info info = {};
  info.size = sizeof info;
  return on_cpu.data_ptr().get_deleter() == free_redirected &&
         weir_buffer_get_info(place_of(on_cpu.data()).buffer, &info) == WEIR_OK && info.device.id == to.handle.id;
}

}  // namespace weir_torch
