// A Paddle CustomDevice on Weir. A C_Stream or C_Event is the id of Weir's handle.
#ifndef PADDLE_BRIDGE_H
#define PADDLE_BRIDGE_H

#include <paddle/phi/backends/device_ext.h>
#include <weir/weir.h>

#define TRY(expression)                   \
  do {                                    \
    weir_status tried_ = (expression);    \
    if (tried_ != WEIR_OK) return tried_; \
  } while (0)

// Not the backend's name, since Paddle has its own meaning for "cpu".
constexpr const char *DEVICE_TYPE = "weir";

// Paddle rounds the address and the size of each tensor to this.
constexpr int64_t DEVICE_ALIGNMENT = 256;

// A C_Status has no message, so this prints Weir's.
C_Status outcome(weir_status status);

weir_device device_of(C_Device device);

// For the copies and fills that Paddle gives no stream.
weir_status own_stream_of(C_Device device, weir_stream *out_stream);

// Raises a failure once, and leaves the device's streams fit for more work.
weir_status sync_device(weir_device device);

// All zero if the stream is gone.
inline weir_stream_info info_of(weir_stream stream) {
  weir_stream_info info = {};
  info.size = sizeof info;
  weir_stream_get_info(stream, &info);
  return info;
}

// Each sets its own entries of the table.
void add_devices(C_DeviceInterface *table);
void add_streams(C_DeviceInterface *table);
void add_memory(C_DeviceInterface *table);
void add_copies(C_DeviceInterface *table);

// Gives the device each of the CPU's kernels that no other library does.
void add_operators(size_t device_count);

// Selects the devices, and returns the name of their backend. If there are none, it says why.
const char *open_devices();

#endif
