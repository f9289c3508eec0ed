/* Names for the codes that the stand-in returns and that a real cuInit may. */
#include "drivers/cuda/driver.h"

static const error_row errors[] = {
    ERROR_ROW(CUDA_SUCCESS, "no error"),
    ERROR_ROW(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_ROW(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_ROW(CUDA_ERROR_NOT_INITIALIZED, "not initialized"),
    ERROR_ROW(CUDA_ERROR_DEINITIALIZED, "driver shutting down"),
    ERROR_ROW(CUDA_ERROR_STUB_LIBRARY, "the driver is a stub library"),
    ERROR_ROW(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    ERROR_ROW(CUDA_ERROR_NO_DEVICE, "no device was detected"),
    ERROR_ROW(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR_ROW(CUDA_ERROR_INVALID_IMAGE, "invalid kernel image"),
    ERROR_ROW(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR_ROW(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image suits the device"),
    ERROR_ROW(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "peer access is not supported"),
    ERROR_ROW(CUDA_ERROR_INVALID_PTX, "PTX compilation failed"),
    ERROR_ROW(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is too new for the driver"),
    ERROR_ROW(CUDA_ERROR_OPERATING_SYSTEM, "an operating system call failed"),
    ERROR_ROW(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR_ROW(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ERROR_ROW(CUDA_ERROR_NOT_READY, "not ready"),
    ERROR_ROW(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    ERROR_ROW(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    ERROR_ROW(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ERROR_ROW(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    ERROR_ROW(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    ERROR_ROW(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    ERROR_ROW(CUDA_ERROR_SYSTEM_NOT_READY, "the system is not ready"),
    ERROR_ROW(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the kernel driver is of another version"),
    ERROR_ROW(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "forward compatibility is not supported"),
    ERROR_ROW(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static error_row row_of(int code) { return error_among(errors, COUNT(errors), code); }

const char *vendor_error_name(int code) { return row_of(code).name; }

static CUresult give(const char **out, const char *text) {
  return PUT(out, text) || !text ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) { return give(pStr, row_of(error).name); }

CUresult cuGetErrorString(CUresult error, const char **pStr) { return give(pStr, row_of(error).text); }
