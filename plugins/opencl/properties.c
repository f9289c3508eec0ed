/* Asks a device for its limits and properties. A question of an extension is put only to a device that has it. */
#include "properties.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By number, since older headers lack cl_khr_device_uuid and cl_khr_pci_bus_info. */
enum { DEVICE_UUID = 0x106a, DEVICE_PCI_BUS_INFO = 0x410f };

weir_status opencl_ask_text(cl_device_id id, cl_device_info question, char **out_text) {
  size_t size = 0;
  TRY(CALL(device_info, id, question, 0, NULL, &size));
  *out_text = calloc(1, size + 1);
  if (!*out_text) return driver_check(CL_OUT_OF_HOST_MEMORY, "calloc");
  weir_status status = CALL(device_info, id, question, size, *out_text, NULL);
  if (status != WEIR_OK) free(*out_text);
  return status;
}

static bool has(const char *extensions, const char *name) {
  size_t length = strlen(name);
  for (const char *at = extensions; (at = strstr(at, name)); at += length) {
    if ((at == extensions || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
  }
  return false;
}

static weir_status describe_limits(cl_device_id id, weir_device_info *info) {
  cl_ulong largest = 0;
  size_t parameters = 0;
  cl_uint alignment_bits = 0;
  bool has_svm = info->capabilities & WEIR_CAP_ADDRESSES;
  TRY(ASK(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest));
  TRY(ASK(id, CL_DEVICE_MAX_PARAMETER_SIZE, parameters));
  TRY(ASK(id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits));
  info->max_allocation_bytes = has_svm && largest > OPENCL_SVM_PADDING ? largest - OPENCL_SVM_PADDING : largest;
  /* A CPU's driver takes more than it states: PoCL says 1,024 bytes. */
  if (info->kind != WEIR_DEVICE_CPU && parameters <= UINT32_MAX) info->max_value_bytes = (uint32_t)parameters;
  /* Without addresses, a range is a sub-buffer. */
  if (!has_svm) info->range_alignment = alignment_bits / 8;
  return WEIR_OK;
}

static weir_status describe_formats(cl_device_id id, const char *extensions, weir_device_info *info) {
  char profile[32] = "";
  cl_device_fp_config doubles = 0;
  TRY(CALL(device_info, id, CL_DEVICE_PROFILE, sizeof profile - 1, profile, NULL));
  if (has(extensions, "cl_khr_fp64")) TRY(ASK(id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles));
  bool has_int64 = !strcmp(profile, "FULL_PROFILE") || has(extensions, "cles_khr_int64");
  info->number_formats = WEIR_FORMAT_FLOAT32 | (doubles ? WEIR_FORMAT_FLOAT64 : 0) |
                         (has_int64 ? WEIR_FORMAT_INT64 : 0) |
                         (has(extensions, "cl_khr_fp16") ? WEIR_FORMAT_FLOAT16 : 0);
  return WEIR_OK;
}

/* OpenCL itself has a subgroup's size only for each kernel, and no name for an architecture. */
static weir_status describe_cores(cl_device_id id, const char *extensions, weir_device_info *info) {
  TRY(ASK(id, CL_DEVICE_MAX_COMPUTE_UNITS, info->compute_units));
  if (info->kind != WEIR_DEVICE_GPU) return WEIR_OK;
  if (has(extensions, "cl_amd_device_attribute_query")) {
    TRY(ASK(id, CL_DEVICE_WAVEFRONT_WIDTH_AMD, info->subgroup_size));
    /* ROCm names a device by its architecture and features. */
    size_t length = strcspn(info->name, ":");
    if (!strncmp(info->name, "gfx", 3) && length < sizeof info->architecture)
      memcpy(info->architecture, info->name, length);
  }
  if (!has(extensions, "cl_nv_device_attribute_query")) return WEIR_OK;
  cl_uint major = 0;
  cl_uint minor = 0;
  TRY(ASK(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, major));
  TRY(ASK(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, minor));
  (void)snprintf(info->architecture, sizeof info->architecture, "sm_%u%u", major, minor);
  return ASK(id, CL_DEVICE_WARP_SIZE_NV, info->subgroup_size);
}

/* Several platforms may drive one device. Its UUID then names the first of them. */
static weir_status describe_uuid(const cl_device_id *all, uint32_t index, weir_device_info *info) {
  TRY(ASK(all[index], DEVICE_UUID, info->uuid));
  for (uint32_t earlier = 0; earlier < index; earlier++) {
    uint8_t uuid[sizeof info->uuid];
    if (driver.device_info(all[earlier], DEVICE_UUID, sizeof uuid, uuid, NULL) != CL_SUCCESS) continue;
    if (!memcmp(uuid, info->uuid, sizeof uuid)) memset(info->uuid, 0, sizeof uuid);
  }
  return WEIR_OK;
}

static weir_status describe_pci_address(cl_device_id id, weir_device_info *info) {
  cl_uint parts[4] = {0};
  TRY(ASK(id, DEVICE_PCI_BUS_INFO, parts));
  (void)snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.%x", parts[0], (uint8_t)parts[1],
                 (uint8_t)parts[2], (uint8_t)parts[3]);
  return WEIR_OK;
}

/* A driver may list an extension and yet not know one of its questions, which must not cost the program the device. */
static weir_status unless_unknown(weir_status status) { return status == WEIR_INVALID_ARGUMENT ? WEIR_OK : status; }

static weir_status describe_with(const char *extensions, const cl_device_id *all, uint32_t index,
                                 weir_device_info *info) {
  TRY(describe_limits(all[index], info));
  TRY(describe_formats(all[index], extensions, info));
  TRY(unless_unknown(describe_cores(all[index], extensions, info)));
  if (has(extensions, "cl_khr_device_uuid")) TRY(unless_unknown(describe_uuid(all, index, info)));
  return has(extensions, "cl_khr_pci_bus_info") ? unless_unknown(describe_pci_address(all[index], info)) : WEIR_OK;
}

weir_status opencl_describe_properties(const cl_device_id *all, uint32_t index, weir_device_info *info) {
  char *extensions = NULL;
  TRY(opencl_ask_text(all[index], CL_DEVICE_EXTENSIONS, &extensions));
  weir_status status = describe_with(extensions, all, index, info);
  free(extensions);
  return status;
}
