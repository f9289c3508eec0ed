// The PyTorch device `weir`. This is the one file that is compiled, since PyTorch's headers take far longer to read
// than all the rest. weir/torch/_build.py does that, for the PyTorch that is installed.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "autocast.cpp"
#include "composites.cpp"
#include "copies.cpp"
#include "ddp_timer.cpp"
#include "devices.cpp"
#include "elementwise.cpp"
#include "fallback.cpp"
#include "generator.cpp"
#include "graph.cpp"
#include "guard.cpp"
#include "hooks.cpp"
#include "memory.cpp"
#include "mirror.cpp"
#include "profiler.cpp"
#include "redirect.cpp"
#include "tensors.cpp"
#include "transfer.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace weir_torch {
namespace {

// A registration lasts as long as its library, and tensors are still used while the process exits.
torch::Library &library(const char *space, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, space, key, __FILE__, __LINE__);
}

c10::DeviceIndex as_index(int64_t number) {
  TORCH_CHECK(number >= -1 && number < device_count(), "weir: there is no device weir:", number, "; the backend has ",
              +device_count());
  return static_cast<c10::DeviceIndex>(number);
}

// What the Python side calls, as torch.ops.weir.NAME.
void define_helpers() {
  torch::Library &helpers = *new torch::Library(torch::Library::FRAGMENT, "weir", std::nullopt, __FILE__, __LINE__);
  helpers.def("device_count", []() -> int64_t { return device_count(); });
  helpers.def("device_handle",
              [](int64_t index) { return static_cast<int64_t>(device_at(as_index(index)).handle.id); });
  helpers.def("default_stream_handle",
              [](int64_t index) { return static_cast<int64_t>(device_at(as_index(index)).default_stream.id); });
  helpers.def("default_generator", [](int64_t index) { return default_generator(as_index(index)); });
  helpers.def("engine", [](int64_t index) {
    const char *name = nullptr;
    return std::string(weir_device_get_engine(device_at(as_index(index)).handle, &name) == WEIR_OK ? name : "");
  });
  helpers.def("adopt_stream", [](int64_t id) { adopt_stream({static_cast<uint64_t>(id)}); });
  helpers.def("mark_as_number",
              [](const at::Tensor &number) { number.unsafeGetTensorImpl()->set_wrapped_number(true); });
  helpers.def("note_lost_work", [] { note_lost_work(); });
  helpers.def("has_lost_work", [] { return has_lost_work(); });
  helpers.def("fallbacks", [](bool reset) { return list_fallbacks(reset); });
  helpers.def("add_elementwise",
              [](const std::string &op, c10::ScalarType type, const std::string &path, const std::string &kernel,
                 bool is_example) { add_elementwise(op, type, path, kernel, is_example); });
}

void register_everything() {
  torch::Library &aten = library("aten", c10::DispatchKey::PrivateUse1);
  torch::Library &with_autograd = library("aten", c10::DispatchKey::AutogradPrivateUse1);
  register_guard();
  register_allocators();
  register_hooks();
  register_graphs();
  register_ddp_timer();
  register_profiler();
  register_tensors(aten, with_autograd);
  register_copies(aten);
  register_composites(aten, with_autograd);
  register_fallback(aten, library("_", c10::DispatchKey::PrivateUse1),
                    library("aten", c10::DispatchKey::NestedTensorPrivateUse1));
  register_autocast(library("aten", c10::DispatchKey::AutocastPrivateUse1),
                    library("_", c10::DispatchKey::AutocastPrivateUse1));
  define_helpers();
}

}  // namespace
}  // namespace weir_torch

// NULL, or why it failed. An exception from a library's constructor would end the process.
extern "C" WEIR_API const char *weir_torch_register() try {
  weir_torch::register_everything();
  return nullptr;
} catch (const std::exception &error) {
  return strdup(error.what());
}
