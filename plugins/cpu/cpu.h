/* The CPU plugin: a blocking plugin whose device is the host. */
#ifndef CPU_H
#define CPU_H

#include <stdatomic.h>
#include <weir/plugin.h>

extern const weir_host *host;

/* device.c */
enum { CPU_MOST_DEVICES = 64 };

weir_status cpu_device_count(uint32_t *out_count);
weir_status cpu_device_describe(weir_plugin_device *device, weir_device_info *info);

/* memory.c */
weir_status cpu_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address);
weir_status cpu_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size);
weir_status cpu_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle);

/* transfer.c */
weir_status cpu_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                     size_t size);
weir_status cpu_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size, const void *pattern,
                     size_t pattern_size);
weir_status cpu_copy_strided(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                             const weir_plugin_rows *rows);
weir_status cpu_fill_strided(weir_plugin_device *device, void *queue, const weir_place *dst,
                             const weir_plugin_rows *rows, const void *pattern, size_t pattern_size);

/* module.c */
weir_status cpu_module_load(weir_plugin_device *device, const void *image, size_t size, void **out_module);
weir_status cpu_module_load_file(weir_plugin_device *device, const void *image, size_t size, const char *path,
                                 void **out_module);
weir_status cpu_module_unload(weir_plugin_device *device, void *module);
weir_status cpu_module_kernel(weir_plugin_device *device, void *module, const char *name, void **out_kernel);
weir_status cpu_module_launch(weir_plugin_device *device, void *queue, const weir_plugin_launch *launch);
weir_status cpu_native_handle(weir_plugin_device *device, weir_native_kind kind, void *object, void **out_native);

/* launch.c, for which a kernel is a weir_cpu_kernel */
enum { CPU_MAX_SHARED_BYTES = 65536 };

/* Once `stop` is set, if it is not NULL, the rest of the grid is left out. */
weir_status cpu_launch(const weir_plugin_launch *launch, const atomic_bool *stop);

#endif
