// Paddle's own fallback to the host moves each result to new memory, so an in-place operator parts a tensor from its
// views; and some of Paddle's code never falls back. So the device gets a kernel wherever the CPU has one.
#include "operators.h"

#include <paddle/phi/core/custom_kernel.h>
#include <paddle/phi/core/generator.h>
#include <paddle/phi/core/selected_rows.h>

#include <cstdio>
#include <set>

#include "bridge.h"

namespace {

// By the number of their entry. Never destroyed, since Paddle keeps pointers to them.
const host_kernel *by_entry[ENTRY_COUNT];
size_t entries_used;

phi::Backend backend() { return phi::TransToPhiBackend(phi::CustomPlace(DEVICE_TYPE, 0)); }

// With some of its kernels missing, the device would lose writes.
[[noreturn]] void give_up(const char *why) noexcept {
  (void)std::fprintf(stderr, "weir: %s\n", why);
  std::abort();
}

// The job of these is to put a tensor in a certain place, which need not be the device.
bool chooses_a_place(const std::string &name) {
  static const std::set<std::string> names = {"data",       "fetch",       "memcpy",        "memcpy_d2h",
                                              "memcpy_h2d", "shadow_feed", "shadow_output", "shadow_feed_tensors"};
  return names.count(name);
}

phi::Kernel on_device(const std::string &name, const phi::Kernel &cpu) {
  const auto *kernel = by_entry[entries_used] = new host_kernel{name, cpu};
  phi::Kernel made([kernel](phi::KernelContext *call) { run_on_host(*kernel, call); }, entries[entries_used++]);
  phi::KernelArgsDef &signature = *made.mutable_args_def() = cpu.args_def();
  // An input on the host is taken where it is, so it is still the same tensor as the output that updates it.
  for (auto &input : signature.input_defs()) input.backend = phi::Backend::ALL_BACKEND;
  for (auto &output : signature.output_defs())
    if (output.type_index != typeid(phi::SelectedRows *)) output.backend = backend();
  made.get_kerneltype_forvar_fn_ = cpu.get_kerneltype_forvar_fn_;
  return made;
}

void fill_gaps(const std::string &name, phi::KernelKeyMap *kernels) {
  // A copy, since the map grows.
  for (const auto &[key, cpu] : phi::KernelKeyMap(*kernels)) {
    if (key.backend() != phi::Backend::CPU || key.layout() != phi::DataLayout::ALL_LAYOUT) continue;
    if (cpu.GetKernelRegisteredType() != phi::KernelRegisteredType::FUNCTION || !can_read_call(cpu.args_def()))
      continue;
    phi::KernelKey ours(backend(), key.layout(), key.dtype());
    // CUSTOM stands for every custom device.
    if (kernels->count(ours) || kernels->count({phi::Backend::CUSTOM, key.layout(), key.dtype()})) continue;
    if (entries_used == ENTRY_COUNT) give_up("this Paddle has more kernels than ENTRY_COUNT");
    kernels->emplace(ours, on_device(name, cpu));
  }
}

// Paddle refuses a second kernel for a key, so ours must come after those of every library in the folder, and it has
// no call for that moment. But it collects the libraries' kernels in one map, which it copies to its table and then
// clears. This rides in that map on a kernel that nothing selects, and acts when the original is destroyed.
class marker {
 public:
  static constexpr const char *NAME = "full";
  static phi::KernelKey key() { return {backend(), phi::DataLayout::ALL_LAYOUT, phi::DataType::NUM_DATA_TYPES}; }

  marker() = default;
  marker(const marker & /*unused*/) {}
  marker &operator=(const marker &) = delete;
  bool operator()(const phi::KernelContext * /*unused*/) const { return false; }
  void arm() { armed = true; }

  ~marker() try {
    phi::KernelNameMap &table = phi::KernelFactory::Instance().kernels();
    if (!armed || !table[NAME].erase(key())) return;
    for (auto &[name, kernels] : table)
      if (!chooses_a_place(name)) fill_gaps(name, &kernels);
  } catch (...) {
    give_up("no memory to register the kernels");
  }

 private:
  bool armed = false;
};

}  // namespace

void on_entry(size_t number, const uint64_t *registers, const uint64_t *stack) {
  arguments given = arguments_in(registers, stack);
  phi::KernelContext call;
  read_call(by_entry[number]->cpu.args_def(), given, &call);
  run_on_host(*by_entry[number], &call);
}

void add_operators(size_t device_count) {
  auto &seat = phi::CustomKernelMap::Instance().Kernels()[marker::NAME][marker::key()].check_if_onednn_kernel_support_;
  seat = marker();
  seat.target<marker>()->arm();

  // CPU kernels draw from the CPU's generator, so that is the one whose state the device must save and restore.
  // Otherwise a block that is recomputed for its gradients would get another dropout mask.
  for (size_t number = 0; number < device_count; number++) {
    const auto &generator = phi::DefaultCustomDeviceGenerator({DEVICE_TYPE, static_cast<int8_t>(number)});
    const_cast<std::shared_ptr<phi::Generator> &>(generator) = phi::DefaultCPUGenerator();
  }
}
