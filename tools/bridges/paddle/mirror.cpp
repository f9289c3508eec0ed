// Fetches a kernel's tensors to the host, points them at the copy, and stores the changes back.
#include "mirror.h"

#include <paddle/phi/backends/context_pool.h>
#include <sys/mman.h>

#include <algorithm>

#include "bridge.h"
#include "paddle.h"
#include "pause.h"

namespace {

// Above this, a copy only reserves addresses: a row of a tensor that is larger than the host's memory costs a row.
constexpr size_t LARGEST_FROM_HEAP = size_t{32} << 20;
constexpr std::align_val_t ALIGNMENT{256};

// What a small transfer costs on a typical driver, in time and in the bytes that a large one moves in that time.
constexpr std::chrono::microseconds TIME_OF_A_RUN{20};
constexpr int64_t BYTES_OF_A_RUN = 16 << 10;
// Fewer runs than this cost less than a pause.
constexpr int64_t MANY_RUNS = 128;

void require(weir_status status) {
  if (status != WEIR_OK) PADDLE_THROW(common::errors::External("weir: %s", weir_last_error()));
}

std::shared_ptr<phi::Allocation> host_memory(size_t size) {
  auto own = [size](void *start, phi::Allocation::DeleterFnPtr release) {
    return std::make_shared<phi::Allocation>(start, size, release, phi::CPUPlace());
  };
  if (!size) return own(nullptr, nullptr);
  if (size <= LARGEST_FROM_HEAP)
    return own(operator new(size, ALIGNMENT), [](phi::Allocation *self) { operator delete(self->ptr(), ALIGNMENT); });
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return own(start, [](phi::Allocation *self) { munmap(self->ptr(), self->size()); });
}

char *bytes_of(const std::shared_ptr<phi::Allocation> &holder) { return static_cast<char *>(holder->ptr()); }

// Where Paddle needs only a tensor's shape, it leaves a holder with no memory.
range all_of(const std::shared_ptr<phi::Allocation> &holder) {
  return {0, holder->ptr() ? static_cast<int64_t>(holder->size()) : 0};
}

// An output may have a shape that its memory is too small for, until the kernel gives it more.
range within(range bytes, range limit) { return {std::max(bytes.start, limit.start), std::min(bytes.end, limit.end)}; }

runs runs_of(const phi::DenseTensor &tensor) {
  const phi::DDim &dims = tensor.dims();
  bool has_strides = tensor.strides().size() == dims.size();
  runs all = {static_cast<int64_t>(tensor.offset()), static_cast<int64_t>(phi::SizeOf(tensor.dtype())), {}};
  int64_t packed = all.length;
  for (int index = dims.size() - 1; index >= 0; packed *= dims[index--]) {
    // Only the kernel knows this shape.
    if (dims[index] < 0) return {0, all_of(tensor.Holder()).end, {}};
    all.axes.push_back({dims[index], has_strides ? tensor.strides()[index] * all.length : packed});
  }
  return simplified(std::move(all));
}

// From the first byte that differs to the last.
range changed_part(range bytes, const char *now, const char *before) {
  constexpr int64_t STEP = 256;
  auto is_same = [=](int64_t start) { return !std::memcmp(now + start, before + start, STEP); };
  while (bytes.end - bytes.start >= STEP && is_same(bytes.start)) bytes.start += STEP;
  while (bytes.end - bytes.start >= STEP && is_same(bytes.end - STEP)) bytes.end -= STEP;
  while (bytes.start < bytes.end && now[bytes.start] == before[bytes.start]) bytes.start++;
  while (bytes.start < bytes.end && now[bytes.end - 1] == before[bytes.end - 1]) bytes.end--;
  return bytes;
}

// With the old holder gone, Paddle does not ask whether the shape fits the new one.
void repoint(phi::DenseTensor *tensor, const std::shared_ptr<phi::Allocation> &holder) {
  tensor->MoveMemoryHolder();
  tensor->ResetHolder(holder);
}

}  // namespace

// After an exception, transfers may still be using the host's memory.
mirror::~mirror() { finish(); }

weir_status mirror::finish() {
  weir_status failure = WEIR_OK;
  for (const auto &each : std::exchange(streams, {})) {
    weir_status status = each.second.finish();
    if (status != WEIR_OK) failure = status;
  }
  return failure;
}

mirror::copy *mirror::copy_with(holder copy::*side, const holder &wanted) {
  auto found = std::find_if(copies.begin(), copies.end(), [&](const copy &each) { return each.*side == wanted; });
  return found == copies.end() ? nullptr : &*found;
}

void mirror::transfer(const copy &of, range bytes, bool to_device) {
  if (bytes.start >= bytes.end) return;
  weir_buffer buffer;
  size_t offset;
  require(weir_buffer_find(bytes_of(of.device) + bytes.start, &buffer, &offset));
  const phi::Place &place = of.device->place();
  int number = static_cast<uint8_t>(place.GetDeviceId());
  if (!streams.count(number)) {
    // A tensor of another device was made by that device's stream.
    const auto *owner = place == context.GetPlace() ? &context : phi::DeviceContextPool::Instance().Get(place);
    streams.try_emplace(number, number, static_cast<const phi::CustomContext *>(owner)->stream());
  }
  weir_stream stream = streams.at(number).get();
  char *host = bytes_of(of.host) + bytes.start;
  auto size = static_cast<size_t>(bytes.end - bytes.start);
  require(to_device ? weir_upload(stream, buffer, offset, host, size)
                    : weir_download(stream, host, buffer, offset, size));
}

void mirror::add(phi::DenseTensor *tensor, use as) {
  const holder &device = tensor->Holder();
  copy *own = nullptr;
  if (device && device->place().GetType() == phi::AllocationType::CUSTOM) {
    own = copy_with(&copy::device, device);
    if (!own) own = &copies.emplace_back(copy{device, nullptr, nullptr, {}});
  }
  members.push_back({tensor, own, as});
}

// As `cast_` may. Whether its output fits where the input was is for the kernel to find out.
bool mirror::widens(const member &output) const {
  return output.as != use::INPUT && std::any_of(members.begin(), members.end(), [&](const member &input) {
           return input.as == use::INPUT && input.first_copy == output.first_copy &&
                  input.tensor->offset() == output.tensor->offset() &&
                  phi::SizeOf(input.tensor->dtype()) < phi::SizeOf(output.tensor->dtype());
         });
}

void mirror::fetch() {
  for (const member &each : members) {
    if (!each.first_copy || (!whole && widens(each))) continue;
    range all = all_of(each.first_copy->device);
    each.first_copy->fetched.push_back(whole ? all : within(span_of(runs_of(*each.tensor)), all));
  }
  for (copy &each : copies) {
    each.fetched = merged(std::move(each.fetched));
    // The device rounds sizes up, and the CPU does not. A kernel that found room in that padding would widen a tensor's
    // type in place, and spoil views that the CPU leaves alone.
    int64_t least = std::max(all_of(each.device).end - DEVICE_ALIGNMENT + 1, int64_t{0});
    auto size = static_cast<size_t>(std::max(least, each.fetched.empty() ? 0 : each.fetched.back().end));
    each.host = host_memory(size);
    each.before = host_memory(size);
    for (range bytes : each.fetched) transfer(each, bytes, false);
  }
  for (const member &each : members)
    if (each.first_copy) repoint(each.tensor, each.first_copy->host);
  require(finish());
  for (const copy &each : copies)
    for (range bytes : each.fetched)
      std::copy(bytes_of(each.host) + bytes.start, bytes_of(each.host) + bytes.end,
                bytes_of(each.before) + bytes.start);
}

// The bytes between a view's elements may be another stream's to write. So they are fetched again and written back
// only while every stream is stopped. If that does not pay, or a stream is busy, the caller goes run by run.
bool mirror::store_at_once(const copy &of, const runs &all, range span) {
  int64_t count = count_of(all);
  if (count < MANY_RUNS || (span.end - span.start) / count > BYTES_OF_A_RUN) return false;
  require(finish());
  weir_buffer buffer;
  size_t offset;
  weir_buffer_info info = {};
  info.size = sizeof info;
  require(weir_buffer_find(bytes_of(of.device) + span.start, &buffer, &offset));
  require(weir_buffer_get_info(buffer, &info));
  std::vector<char> latest(span.end - span.start);
  stream_pause pause(std::min(count, int64_t{10000}) * TIME_OF_A_RUN);
  if (!pause.holds()) return false;

  weir_stream own;
  require(weir_stream_create(info.device, nullptr, &own));
  weir_status status = weir_download(own, latest.data(), buffer, offset, latest.size());
  if (status == WEIR_OK) status = weir_stream_sync(own, WEIR_FOREVER);
  for_each_run(all, [&](range whole_run) {
    range run = within(whole_run, span);
    if (run.start >= run.end) return;
    std::copy(bytes_of(of.host) + run.start, bytes_of(of.host) + run.end, &latest[run.start - span.start]);
    std::copy(bytes_of(of.host) + run.start, bytes_of(of.host) + run.end, bytes_of(of.before) + run.start);
  });
  if (status == WEIR_OK) status = weir_upload(own, buffer, offset, latest.data(), latest.size());
  if (status == WEIR_OK) status = weir_stream_sync(own, WEIR_FOREVER);
  weir_stream_destroy(own);
  require(status);
  return true;
}

void mirror::store_changes(const member &of) {
  const copy *own = copy_with(&copy::host, of.tensor->Holder());
  if (!own) return;
  runs all = runs_of(*of.tensor);
  range limit = all_of(own->host);
  range span = within(span_of(all), limit);
  auto covers = [=](range bytes) { return bytes.start <= span.start && span.end <= bytes.end; };
  if (std::any_of(own->fetched.begin(), own->fetched.end(), covers)) {
    char *now = bytes_of(own->host);
    char *before = bytes_of(own->before);
    span = changed_part(span, now, before);
    if (span.start >= span.end || store_at_once(*own, all, span)) return;
    for_each_run(all, [&](range run) {
      range changed = changed_part(within(run, span), now, before);
      if (changed.start >= changed.end) return;
      transfer(*own, changed, true);
      std::copy(now + changed.start, now + changed.end, before + changed.start);
    });
  } else if (of.as != use::INPUT && own == of.first_copy) {
    // The kernel made its output larger, and filled it.
    for_each_run(all, [&](range run) { transfer(*own, within(run, limit), true); });
  }
}

mirror::holder mirror::on_device(const holder &host) {
  if (const copy *known = copy_with(&copy::host, host)) return known->device;
  range bytes = all_of(host);
  phi::DenseTensor room;
  room.Resize({bytes.end});
  context.Alloc(&room, phi::DataType::UINT8);
  transfer(copies.emplace_back(copy{room.Holder(), host, nullptr, {}}), bytes, true);
  return room.Holder();
}

void mirror::store() {
  // Inputs too, since some kernels keep their state in one.
  for (const member &each : members) store_changes(each);
  for (const member &each : members) {
    const holder &host = each.tensor->Holder();
    if (each.as == use::INPUT || !host || (each.as == use::HOST_OUTPUT && !copy_with(&copy::host, host))) continue;
    repoint(each.tensor, on_device(host));
  }
  require(finish());
}
