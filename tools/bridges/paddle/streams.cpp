// Streams, events and callbacks.
#include <new>
#include <string>

#include "bridge.h"
#include "handles.h"
#include "paddle.h"

namespace {

static_assert(sizeof(void *) == sizeof(uint64_t), "a pointer holds a handle");

template <typename Pointer>
Pointer as_pointer(uint64_t id) {
  return reinterpret_cast<Pointer>(id);  // NOLINT(performance-no-int-to-ptr): Paddle only passes it back
}

weir_event event_of(C_Event event) { return {reinterpret_cast<uintptr_t>(event)}; }

// Paddle takes any error for "not yet", and would poll for ever. Failed work is done, and the next sync raises it.
C_Status readiness(weir_status status) { return status == WEIR_NOT_READY ? C_FAILED : C_SUCCESS; }

C_Status create_stream(C_Device device, C_Stream *out_stream) {
  weir_stream made = {};
  weir_status status = weir_stream_create(device_of(device), nullptr, &made);
  note(made);
  *out_stream = as_pointer<C_Stream>(made.id);
  return outcome(status);
}

C_Status create_event(C_Device /*unused*/, C_Event *out_event) {
  weir_event made = {};
  weir_status status = weir_event_create(0, &made);
  if (status == WEIR_OK) status = weir_registry_mark_lifelong(made.id);
  *out_event = as_pointer<C_Event>(made.id);
  return outcome(status);
}

// Paddle may wrap no stream at all as a null one, which has no work.
C_Status sync_stream(C_Device /*unused*/, C_Stream stream) {
  return stream ? outcome(weir_stream_recover(weir_paddle_stream(stream), WEIR_FOREVER)) : C_SUCCESS;
}

struct callback {
  C_Device_st device;
  C_Stream stream;
  C_Callback function;
  void *user_data;
};

weir_status run_callback(void *arg) {
  auto *self = static_cast<callback *>(arg);
  C_Status status = C_SUCCESS;
  self->function(&self->device, self->stream, self->user_data, &status);
  return status == C_SUCCESS ? WEIR_OK : weir_fail(WEIR_FAILED, "a callback of Paddle failed");
}

// A host function, because Paddle counts on a sync of the stream to cover its callbacks. The record is freed apart,
// since a stream that has failed skips the function.
C_Status add_callback(C_Device device, C_Stream stream, C_Callback function, void *user_data) {
  auto *record = new (std::nothrow) callback{*device, stream, function, user_data};
  if (!record) return outcome(weir_fail(WEIR_OUT_OF_MEMORY, "no host memory for a callback"));
  C_Status queued = outcome(weir_stream_call(weir_paddle_stream(stream), run_callback, record));
  outcome(weir_stream_notify(
      weir_paddle_stream(stream), [](weir_status, void *arg) { delete static_cast<callback *>(arg); }, record));
  return queued;
}

}  // namespace

// Paddle has one stream for most of a device's work, which would be of no use after its first failure.
weir_status sync_device(weir_device device) {
  weir_status status = weir_device_sync(device, WEIR_FOREVER);
  if (status == WEIR_OK) return WEIR_OK;
  std::string message = weir_last_error();
  std::unique_lock<std::mutex> hold(alive().lock);
  std::map<uint64_t, size_t> streams = alive().streams;
  hold.unlock();
  for (auto [id, holders] : streams) {
    weir_stream_info info = info_of({id});
    if (info.device.id == device.id && info.status != WEIR_OK) weir_stream_recover({id}, WEIR_FOREVER);
  }
  return weir_fail(status, message.c_str());
}

void add_streams(C_DeviceInterface *table) {
  table->create_stream = create_stream;
  table->destroy_stream = [](C_Device, C_Stream stream) { return outcome(drop(weir_paddle_stream(stream))); };
  table->query_stream = [](C_Device, C_Stream stream) {
    return readiness(weir_stream_query(weir_paddle_stream(stream)));
  };
  table->synchronize_stream = sync_stream;
  table->stream_add_callback = add_callback;
  table->stream_wait_event = [](C_Device, C_Stream stream, C_Event event) {
    return outcome(weir_stream_wait_event(weir_paddle_stream(stream), event_of(event)));
  };
  table->create_event = create_event;
  table->destroy_event = [](C_Device, C_Event event) { return outcome(weir_event_destroy(event_of(event))); };
  table->record_event = [](C_Device, C_Stream stream, C_Event event) {
    return outcome(weir_event_record(event_of(event), weir_paddle_stream(stream)));
  };
  table->query_event = [](C_Device, C_Event event) { return readiness(weir_event_query(event_of(event))); };
  table->synchronize_event = [](C_Device, C_Event event) {
    return outcome(weir_event_sync(event_of(event), WEIR_FOREVER));
  };
}
