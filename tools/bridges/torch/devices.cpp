// Device 0 is the one that WEIR_DEVICE selects, and the others of its backend follow in turn.
#include "devices.h"

#include <c10/core/InferenceMode.h>
#include <pybind11/pybind11.h>

#include <array>
#include <atomic>
#include <mutex>

namespace weir_torch {
namespace {

constexpr size_t STREAMS_IN_A_POOL = 32;

struct stream_pool {
  std::array<std::atomic<uint64_t>, STREAMS_IN_A_POOL> ids;
  std::atomic<size_t> next;
};

struct device_slot {
  std::atomic<const device *> opened;
  std::array<stream_pool, 2> pools;
};

// Nothing here has a destructor, since tensors are still freed while the process exits.
std::array<device_slot, MOST_DEVICES> slots;
std::atomic<bool> recovered_any;

struct adopted_streams {
  std::mutex lock;
  std::vector<weir_stream> all;
};

adopted_streams &adopted() {
  static auto *only = new adopted_streams;
  return *only;
}

struct selection {
  weir_device first;
  uint32_t first_index, count;
};

weir_device_info info_of(weir_device handle) {
  weir_device_info info = {};
  info.size = sizeof info;
  check(weir_device_get_info(handle, &info));
  return info;
}

const selection &selected() {
  static const selection chosen = [] {
    selection made = {};
    check(weir_device_select(nullptr, &made.first));
    weir_device_info info = info_of(made.first);
    made.first_index = info.index;
    check(weir_backend_count_devices(info.backend, &made.count));
    return made;
  }();
  return chosen;
}

weir_stream make_stream(weir_device on, const std::string &name, weir_priority priority) {
  weir_stream made = {};
  weir_stream_desc desc = {sizeof desc, name.c_str(), priority, WEIR_ROLE_COMPUTE, 0, 0};
  check(weir_stream_create(on, &desc, &made));
  return lifelong(made);
}

// Each is opened at its first use, since a context costs memory on a device that another process may need. No lock is
// held meanwhile, because Weir may wait and Python's signal handlers may then run.
const device *open_device(c10::DeviceIndex index) {
  const selection &all = selected();
  weir_device handle = {};
  check(weir_device_select_sibling(all.first, (all.first_index + index) % all.count, &handle));
  weir_device_info info = info_of(handle);
  bool is_opaque = !(info.capabilities & WEIR_CAP_ADDRESSES);
  auto made = std::make_unique<device>(device{index, handle, make_stream(handle, "PyTorch's default", 0),
                                              (info.capabilities & WEIR_CAP_HOST_ACCESS) != 0,
                                              info.range_alignment ? info.range_alignment
                                              : is_opaque          ? 256U
                                                                   : 1U});
  const device *earlier = nullptr;
  if (slots[index].opened.compare_exchange_strong(earlier, made.get())) return made.release();
  check(weir_stream_destroy(made->default_stream));
  return earlier;
}

constexpr const char *TOLD_ANOTHER =
    "weir: a stream that had work of this thread has failed; another thread was told why";

std::vector<watched_stream> &downloads() {
  thread_local std::vector<watched_stream> not_awaited;
  return not_awaited;
}

void forget_downloads(weir_stream stream) {
  std::erase_if(downloads(), [&](watched_stream each) { return each.get().id == stream.id; });
}

// The note comes first, so that a thread which finds the stream working again knows to ask about its tensors.
weir_status recover(weir_stream stream) {
  note_lost_work();
  forget_downloads(stream);
  return weir_stream_recover(stream, WEIR_FOREVER);
}

// All zero if the stream is gone.
weir_stream_info info_of(weir_stream stream) {
  weir_stream_info info = {};
  info.size = sizeof info;
  (void)weir_stream_get_info(stream, &info);
  return info;
}

// Returns `status`, with its message, unless it is interrupted.
weir_status recover_failed(c10::ArrayRef<weir_stream> streams, weir_status status, const std::string &message) {
  for (weir_stream each : streams) {
    if (info_of(each).status != WEIR_OK && recover(each) == WEIR_INTERRUPTED) return WEIR_INTERRUPTED;
  }
  return weir_fail(status, message.c_str());
}

bool may_be_failure(weir_status status) { return status != WEIR_OK && status != WEIR_INTERRUPTED; }

std::vector<weir_stream> own_streams(const device &of) {
  std::vector<weir_stream> own = {of.default_stream, current_stream(of)};
  for (const stream_pool &pool : slots[of.index].pools) {
    for (uint64_t id : pool.ids) {
      if (id) own.push_back({id});
    }
  }
  std::lock_guard hold(adopted().lock);
  for (weir_stream each : adopted().all) {
    if (info_of(each).device.id == of.handle.id) own.push_back(each);
  }
  return own;
}

void drop_storages(weir_status /*unused*/, void *kept) { delete static_cast<std::vector<c10::Storage> *>(kept); }

}  // namespace

void check(weir_status status) {
  if (status == WEIR_OK) return;
  std::string message = weir_last_error();
  if (status == WEIR_INTERRUPTED) {
    pybind11::gil_scoped_acquire gil;
    if (PyErr_Occurred()) throw pybind11::error_already_set();
  }
  TORCH_CHECK_WITH(OutOfMemoryError, status != WEIR_OUT_OF_MEMORY, "weir: out of memory: ", message);
  TORCH_CHECK(status != WEIR_FORKED, "weir: ", message, ". Start processes that use the device with 'spawn'");
  TORCH_CHECK(false, "weir: ", message);
}

c10::DeviceIndex device_count() { return static_cast<c10::DeviceIndex>(std::min(selected().count, MOST_DEVICES)); }

const device &device_at(c10::DeviceIndex index) {
  if (index == -1) index = current_device();
  TORCH_CHECK(index >= 0 && index < device_count(), "weir: there is no device weir:", +index, "; the backend has ",
              +device_count());
  const device *found = slots[index].opened;
  return found ? *found : *open_device(index);
}

bool is_open(c10::DeviceIndex index) { return index >= 0 && index < MOST_DEVICES + 0L && slots[index].opened; }

c10::DeviceIndex &current_device() {
  thread_local c10::DeviceIndex index;
  return index;
}

c10::StreamId &current_stream_id(c10::DeviceIndex index) {
  thread_local std::array<c10::StreamId, MOST_DEVICES> ids;
  return ids.at(index);
}

weir_stream handle_of(const c10::Stream &stream) {
  TORCH_CHECK(stream.device_type() == WEIR, "weir: expected a stream of the device weir, but got ", stream);
  return stream.id() ? weir_stream{static_cast<uint64_t>(stream.id())}
                     : device_at(stream.device_index()).default_stream;
}

weir_stream current_stream(const device &of) {
  c10::StreamId id = current_stream_id(of.index);
  return id ? weir_stream{static_cast<uint64_t>(id)} : of.default_stream;
}

c10::Stream pool_stream(c10::DeviceIndex index, bool high_priority) {
  const device &on = device_at(index);
  stream_pool &pool = slots[on.index].pools[high_priority];
  size_t at = pool.next++ % STREAMS_IN_A_POOL;
  if (!pool.ids[at]) {
    weir_stream made = make_stream(on.handle, c10::str("PyTorch's ", high_priority ? "urgent " : "", at + 1),
                                   high_priority ? WEIR_PRIORITY_HIGH : WEIR_PRIORITY_NORMAL);
    uint64_t none = 0;
    if (!pool.ids[at].compare_exchange_strong(none, made.id)) check(weir_stream_destroy(made));
  }
  return c10::Stream(c10::Stream::UNSAFE, {WEIR, on.index}, static_cast<c10::StreamId>(pool.ids[at].load()));
}

void adopt_stream(weir_stream stream) {
  std::lock_guard hold(adopted().lock);
  std::erase_if(adopted().all, [](weir_stream each) { return !info_of(each).device.id; });
  adopted().all.push_back(stream);
}

bool is_capturing(weir_stream stream) {
  uint32_t operation = 0;
  return weir_capture_last_operation(stream, &operation) == WEIR_OK;
}

uint64_t &refusals_of_capture() {
  thread_local uint64_t count;
  return count;
}

void refuse_capture(weir_stream stream, const std::string &what) {
  if (!is_capturing(stream)) return;
  refusals_of_capture()++;
  TORCH_CHECK(false, "weir: a graph cannot capture ", what);
}

bool prefers_queueing(const device &on) {
  return !on.host_access || has_lost_work() || weir_stream_query(current_stream(on)) != WEIR_OK;
}

while_waiting::while_waiting()
    : keys(c10::impl::tls_local_dispatch_key_set().included_,
           c10::impl::tls_local_dispatch_key_set().excluded_ -
               (c10::InferenceMode::is_enabled() ? c10::DispatchKeySet()
                                                 : c10::autograd_dispatch_keyset_with_ADInplaceOrView)),
      thread_state(Py_IsInitialized() && PyGILState_Check() ? PyEval_SaveThread() : nullptr) {}

while_waiting::~while_waiting() {
  if (thread_state) PyEval_RestoreThread(static_cast<PyThreadState *>(thread_state));
}

void finish(weir_stream stream, std::vector<c10::Storage> in_use) {
  weir_status status = weir_stream_query(stream);
  if (status != WEIR_OK) {
    while_waiting waiting;
    if (status == WEIR_NOT_READY) status = weir_stream_sync(stream, WEIR_FOREVER);
    if (may_be_failure(status)) status = recover_failed(stream, status, weir_last_error());
  }
  if (status != WEIR_OK) keep_until_done(stream, std::move(in_use));
  check(status);
  check_downloads();
  forget_downloads(stream);
}

// If the callback is refused, the memory is lost, which is better than a copy into freed memory.
void keep_until_done(weir_stream stream, std::vector<c10::Storage> in_use) noexcept {
  if (in_use.empty()) return;
  (void)weir_stream_notify(stream, drop_storages, new (std::nothrow) std::vector<c10::Storage>(std::move(in_use)));
}

bool has_finished(weir_stream stream) {
  weir_status status = weir_stream_query(stream);
  if (status == WEIR_OK) check_downloads();
  if (status != WEIR_OK && status != WEIR_NOT_READY) finish(stream);
  return status != WEIR_NOT_READY;
}

void finish_all(const device &of) {
  while_waiting waiting;
  weir_status status = weir_device_sync(of.handle, WEIR_FOREVER);
  std::string message = may_be_failure(status) ? weir_last_error() : "";
  check(may_be_failure(status) ? recover_failed(own_streams(of), status, message) : status);
  check_downloads();
  std::erase_if(downloads(), [&](watched_stream each) { return info_of(each.get()).device.id == of.handle.id; });
}

bool has_lost_work() { return recovered_any; }
void note_lost_work() { recovered_any = true; }

watched_stream::watched_stream(weir_stream stream)
    : stream(stream), recoveries(has_lost_work() ? info_of(stream).recoveries : 0) {}

bool watched_stream::was_recovered() const { return has_lost_work() && info_of(stream).recoveries > recoveries; }

void watched_stream::finish(std::vector<c10::Storage> in_use) const {
  weir_torch::finish(stream, std::move(in_use));
  TORCH_CHECK(!was_recovered(), TOLD_ANOTHER);
}

void watch_download(weir_stream stream) {
  if (std::ranges::none_of(downloads(), [&](watched_stream each) { return each.get().id == stream.id; }))
    downloads().emplace_back(stream);
}

void check_downloads() {
  TORCH_CHECK(!std::erase_if(downloads(), [](watched_stream each) { return each.was_recovered(); }), TOLD_ANOTHER);
}

}  // namespace weir_torch
