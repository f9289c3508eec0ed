/* Each thread's last error, and names for the codes that the stand-in returns. */
#include "drivers/hip/driver.h"

static const error_row errors[] = {
    ERROR_ROW(hipSuccess, "no error"),
    ERROR_ROW(hipErrorInvalidValue, "invalid argument"),
    ERROR_ROW(hipErrorOutOfMemory, "out of memory"),
    ERROR_ROW(hipErrorNotInitialized, "not initialized"),
    ERROR_ROW(hipErrorDeinitialized, "driver shutting down"),
    ERROR_ROW(hipErrorInvalidPitchValue, "invalid pitch"),
    ERROR_ROW(hipErrorInvalidDevicePointer, "invalid device pointer"),
    ERROR_ROW(hipErrorInvalidMemcpyDirection, "invalid copy direction"),
    ERROR_ROW(hipErrorInsufficientDriver, "the driver is too old for the runtime"),
    ERROR_ROW(hipErrorNoDevice, "no device was detected"),
    ERROR_ROW(hipErrorInvalidDevice, "invalid device ordinal"),
    ERROR_ROW(hipErrorInvalidImage, "invalid kernel image"),
    ERROR_ROW(hipErrorNoBinaryForGpu, "no kernel image suits the device"),
    ERROR_ROW(hipErrorOperatingSystem, "an operating system call failed"),
    ERROR_ROW(hipErrorInvalidHandle, "invalid handle"),
    ERROR_ROW(hipErrorNotFound, "named symbol not found"),
    ERROR_ROW(hipErrorNotReady, "not ready"),
    ERROR_ROW(hipErrorIllegalAddress, "illegal memory access"),
    ERROR_ROW(hipErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    ERROR_ROW(hipErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    ERROR_ROW(hipErrorHostMemoryNotRegistered, "the memory is not registered"),
    ERROR_ROW(hipErrorLaunchFailure, "the launch failed"),
    ERROR_ROW(hipErrorNotSupported, "not supported"),
    ERROR_ROW(hipErrorUnknown, "unknown error"),
};

static _Thread_local int last_error;

/* Before 7.0 every outcome overwrites the last error, even success and hipErrorNotReady. */
hipError_t remember(int status) {
  if (!version.keeps_last_error || (status != SUCCESS && status != NOT_READY)) last_error = status;
  return status;
}

int unless_faulted(int status) {
  for (int device = 0; version.faults_spread && device < machine.device_count; device++) TRY(device_status(device));
  return status;
}

hipError_t hipPeekAtLastError(void) { return DRIVER_CALL(ANY_TIME, unless_faulted(last_error)); }

hipError_t hipGetLastError(void) {
  int status = DRIVER_CALL(ANY_TIME, unless_faulted(last_error));
  last_error = SUCCESS;
  return status;
}

static error_row row_of(int code) {
  error_row row = error_among(errors, COUNT(errors), code);
  return row.name ? row : error_among(errors, COUNT(errors), hipErrorUnknown);
}

const char *vendor_error_name(int code) { return row_of(code).name; }

const char *hipGetErrorName(hipError_t hip_error) { return row_of(hip_error).name; }

const char *hipGetErrorString(hipError_t hipError) {
  return version.describes_errors ? row_of(hipError).text : row_of(hipError).name;
}
