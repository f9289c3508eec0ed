/* The limits and properties that OpenCL and its extensions tell of a device. */
#ifndef OPENCL_PROPERTIES_H
#define OPENCL_PROPERTIES_H

#include "opencl.h"

#define ASK(id, question, answer) CALL(device_info, id, question, sizeof(answer), &(answer), NULL)

/* The caller frees it. */
weir_status opencl_ask_text(cl_device_id id, cl_device_info question, char **out_text);

/* Of the device at `index` among `all`. Its kind and capabilities are filled in already. */
weir_status opencl_describe_properties(const cl_device_id *all, uint32_t index, weir_device_info *info);

#endif
