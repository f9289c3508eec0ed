/* The odd device's entry point and table. */
#include "odd.h"

const weir_host *services;
const weir_plugin *cpu;

static bool has_traits;

static weir_status device_count(uint32_t *out_count) {
  if (!has_traits) return services->fail(WEIR_INVALID_ARGUMENT, "set ODD_DEVICE to traits that traits.h lists");
  weir_status status = cpu->device_count(out_count);
  *out_count = (uint32_t)traits_of->devices;
  return status;
}

const weir_plugin *weir_plugin_entry(const weir_host *host) {
  static weir_plugin table;
  services = host;
  cpu = cpu_plugin_entry(host);
  has_traits = traits_read();
  table = (weir_plugin){WEIR_PLUGIN_HEADER("odd"),
                        .flags = traits_of->serial ? 0 : WEIR_PLUGIN_CONCURRENT,
                        .device_count = device_count,
                        .device_describe = odd_describe,
                        .alloc = odd_alloc,
                        .free = odd_free,
                        .copy = odd_copy,
                        .fill = odd_fill,
                        .launch = odd_launch,
                        .device_open = cpu->device_open,
                        .wrap = traits_of->opaque ? NULL : cpu->wrap,
                        .module_load = cpu->module_load,
                        .module_load_file = cpu->module_load_file,
                        .module_unload = cpu->module_unload,
                        .module_kernel = cpu->module_kernel,
                        .device_extensions = cpu->device_extensions};
  if (traits_of->queued) queues_offer(&table);
  return &table;
}
