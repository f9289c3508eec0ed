/* What each vendor.h provides besides its types, constants and inline functions. It includes this after its lists. */
#ifndef GPU_VENDOR_API_H
#define GPU_VENDOR_API_H

#define EACH_VENDOR_CALL(X) VENDOR_CALLS(X) VENDOR_RENAMED_CALLS(X) VENDOR_OPTIONAL_CALLS(X)

extern struct driver { EACH_VENDOR_CALL(DRIVER_POINTER) } driver;

EACH_VENDOR_CALL(DRIVER_NAME)

/* Opens and starts the driver. */
weir_status vendor_start(int *out_device_count);

void vendor_describe_version(int version, char *out_text, size_t size);

weir_status vendor_context_open(int ordinal, vendor_context *out_context);
weir_status vendor_context_close(int ordinal);

/* ---- With the device current ---- */

/* Where kernels reach that host memory; NULL if it is not pinned. */
void *vendor_pinned_address(void *address);

weir_status vendor_check_stream(vendor_context context, vendor_stream stream);

weir_status vendor_peer_copy(void *dst, vendor_context to, const void *src, vendor_context from, size_t size,
                             vendor_stream stream);

/* Appends the compiler's log to the message, where the driver has one. */
weir_status vendor_module_load(const void *image, vendor_module *out_module);

/* Lets the function have as much scratch memory as the device allows. */
weir_status vendor_function_prepare(vendor_function function, int ordinal);

/* The size of a parameter; 0 past the last, and SIZE_MAX where the driver cannot say. */
size_t vendor_parameter_size(vendor_function function, size_t index);

#endif
