// A copy on the host of the device's memory, for the time of one kernel. It has the shape of the original: tensors that
// share an allocation share its copy, at the same offsets. So a CPU kernel sees just what it would on Paddle's cpu.
#ifndef PADDLE_MIRROR_H
#define PADDLE_MIRROR_H

#include <paddle/phi/backends/custom/custom_context.h>
#include <paddle/phi/core/dense_tensor.h>
#include <weir/weir.h>

#include <list>
#include <map>

#include "kept_stream.h"
#include "runs.h"

class mirror {
 public:
  // A HOST_OUTPUT that the kernel gives new memory keeps it.
  enum class use { INPUT, OUTPUT, HOST_OUTPUT };

  // Only the part of an allocation that a tensor spans is fetched, unless `whole`.
  mirror(const phi::CustomContext &context, bool whole) : context(context), whole(whole) {}
  mirror(const mirror &) = delete;
  mirror &operator=(const mirror &) = delete;
  ~mirror();

  // The tensor must outlive `store`.
  void add(phi::DenseTensor *tensor, use as);
  // Makes the copies, and points each tensor at its own.
  void fetch();
  // Writes what changed to where it came from, and points each output at the device.
  void store();

 private:
  using holder = std::shared_ptr<phi::Allocation>;

  struct copy {
    holder device, host;
    // As fetched, to tell what the kernel wrote.
    holder before;
    std::vector<range> fetched;
  };

  struct member {
    phi::DenseTensor *tensor;
    copy *first_copy;
    use as;
  };

  copy *copy_with(holder copy::*side, const holder &wanted);
  bool widens(const member &output) const;
  void transfer(const copy &of, range bytes, bool to_device);
  bool store_at_once(const copy &of, const runs &all, range span);
  void store_changes(const member &of);
  holder on_device(const holder &host);
  weir_status finish();

  const phi::CustomContext &context;
  bool whole;
  std::list<copy> copies;
  std::vector<member> members;
  // By device, those with transfers under way.
  std::map<int, kept_stream> streams;
};

#endif
