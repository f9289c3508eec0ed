// torch.accelerator.Graph, where the installed PyTorch has it.
#include "devices.h"

#if __has_include(<ATen/core/GraphImplInterface.h>)
#include <ATen/core/GraphImplInterface.h>

#include <fstream>

namespace weir_torch {
namespace {

// A graph keeps the tensors that it uses and plans its own temporaries, so it needs no memory pool.
class captured_graph final : public at::GraphImplInterface {
 public:
  explicit captured_graph(const at::GraphImplArgs & /*unused*/) {}
  captured_graph(const captured_graph &) = delete;
  captured_graph &operator=(const captured_graph &) = delete;
  ~captured_graph() override { reset(); }

  void capture_begin(at::MempoolId_t /*unused*/, at::GraphCaptureMode /*unused*/) override {
    TORCH_CHECK(!graph.id && !capturing.id, "weir: this graph already has a capture; call reset() first");
    on = &device_at(-1);
    weir_capture_desc desc = {sizeof desc, "PyTorch's graph", 0};
    check(weir_capture_begin(current_stream(*on), &desc));
    capturing = current_stream(*on);
    refusals_before = refusals_of_capture();
  }

  void capture_end() override {
    TORCH_CHECK(capturing.id, "weir: this graph is not capturing");
    check(weir_capture_end(std::exchange(capturing, {}), &graph));
    lifelong(graph);
    // The refusal is probably being raised just now, and says more than another error would.
    if (refusals_of_capture() != refusals_before) reset();
  }

  void instantiate() override { (void)captured(); }

  void replay() override {
    weir_graph launched = captured();
    check(weir_graph_launch(current_stream(*on), launched));
  }

  void reset() override {
    if (capturing.id) (void)weir_capture_end(std::exchange(capturing, {}), &graph);
    (void)weir_graph_release(std::exchange(graph, {}));
  }

  at::MempoolId_t pool() const override { return {captured().id, 0}; }
  void enable_debug_mode() override {}

  void debug_dump(const std::string &path) override {
    weir_graph dumped = captured();
    std::ofstream out(path);
    check(weir_graph_write_dot(
        dumped, [](const char *line, void *to) { *static_cast<std::ofstream *>(to) << line << '\n'; }, &out));
    TORCH_CHECK(out.flush(), "weir: cannot write ", path);
  }

 private:
  weir_graph captured() const {
    TORCH_CHECK(graph.id, "weir: this graph has captured nothing, or its capture had an error");
    return graph;
  }

  const device *on = nullptr;
  weir_stream capturing = {};
  weir_graph graph = {};
  uint64_t refusals_before = 0;
};

}  // namespace

void register_graphs() {
  at::GraphImplRegistry()->Register(c10::DeviceTypeName(WEIR, false),
                                    [](at::GraphImplArgs args) { return std::make_unique<captured_graph>(args); });
}

}  // namespace weir_torch
#else
namespace weir_torch {
void register_graphs() {}
}  // namespace weir_torch
#endif
