/* What a program is told when a plugin's extensions or native handles are absent, too old or broken (B8, B9). */
#include <dlfcn.h>

#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

static fixture *plugin;
static weir_status answer;
static const weir_extension graphs = {"chip.graphs", 3, 0};
static const weir_extension odd = {"chip.\"odd\"\n", 1, 0};
static const weir_extension *offered[4] = {&graphs, &odd};

static weir_status list(weir_plugin_device *device, const weir_extension *const **out_list) {
  EXPECT_EQUAL(1, plugin->open[device->index]);
  *out_list = offered;
  return answer == WEIR_OK ? WEIR_OK : (plugin->host->fail)(answer, FIXTURE_ERROR);
}

static weir_status native(weir_plugin_device *device, weir_native_kind kind, void *object, void **out_native) {
  *out_native = object ? object : device;
  return kind != WEIR_NATIVE_CONTEXT || answer == WEIR_OK ? WEIR_OK : (plugin->host->fail)(answer, FIXTURE_ERROR);
}

/* Its second device, which is not open yet. */
static weir_device listed_chip(bool has_entries) {
  weir_device devices[4];
  size_t count = 0;
  hide_real_backends();
  plugin = complete_fixture("chip");
  plugin->table.device_extensions = has_entries ? list : NULL;
  plugin->table.native_handle = has_entries ? native : NULL;
  OK(weir_device_list(devices, COUNT_OF(devices), &count));
  while (strcmp(info_of(devices[--count]).backend, "chip") != 0) continue;
  return devices[count];
}

static void expect_refused(weir_status expected, weir_device device, const char *name, uint32_t version) {
  const void *table = &table;
  weir_plugin_device *inner = &(weir_plugin_device){0};
  EXPECT_STATUS(expected, weir_device_get_extension(device, name, version, &table, &inner));
  EXPECT(!table && !inner, "a refused call left its outputs");
}

TEST(B8_extension_is_found_by_its_whole_name_and_version) {
  weir_device device = listed_chip(true);
  const void *table = NULL;
  weir_plugin_device *inner = NULL;
  OK(weir_device_get_extension(device, "chip.graphs", 2, &table, &inner));
  EXPECT(table == &graphs && inner->index == 1, "another table or device was given");
  expect_refused(WEIR_UNSUPPORTED, device, "chip.graphs", 4);
  EXPECT_MESSAGE("chip:1: its extension \"chip.graphs\" has version 3, not 4");
  expect_refused(WEIR_NOT_FOUND, device, "chip.graph", 1);
  EXPECT_MESSAGE("no extension \"chip.graph\"; it has \"chip.graphs\", \"chip.\\\"odd\\\"\\");
  expect_refused(WEIR_INVALID_ARGUMENT, device, NULL, 1);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_get_extension(device, "chip.graphs", 1, NULL, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_list_extensions(device, NULL));
  OK(weir_shutdown(PATIENCE));
  expect_refused(WEIR_STALE_HANDLE, device, "chip.graphs", 1);
  expect_all_returned(plugin);
}

TEST(B8_plugin_without_the_entries_has_no_extension_or_native_handle) {
  weir_device device = listed_chip(false);
  const weir_extension *const *all = NULL;
  void *handle = &handle;
  OK(weir_device_list_extensions(device, &all));
  EXPECT(all && !*all, "the list is not empty");
  expect_refused(WEIR_NOT_FOUND, device, WEIR_FAULT_EXTENSION, 1);
  EXPECT_MESSAGE("it has none");
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_device_native(device, &handle, NULL));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_kernel_native(any_kernel(device), &handle));
  EXPECT(!handle, "a refused call left its output");
}

TEST(B8_broken_list_of_extensions_is_reported) {
  weir_device device = listed_chip(true);
  offered[2] = &(weir_extension){0};
  expect_refused(WEIR_ABI_MISMATCH, device, "chip.graphs", 1);
  EXPECT_MESSAGE("extension 2 has no name");
  answer = WEIR_DEVICE_LOST;
  expect_refused(WEIR_DEVICE_LOST, device, "chip.graphs", 1);
  EXPECT_MESSAGE("device_extensions failed: " FIXTURE_ERROR);
  expect_not_selected("chip:1", WEIR_DEVICE_LOST);
}

TEST(B9_native_device_is_given_only_with_all_that_was_asked_for) {
  weir_device device = listed_chip(true);
  void *handle = &handle;
  void *context = &context;
  answer = WEIR_FAILED;
  EXPECT_STATUS(WEIR_FAILED, weir_device_native(device, &handle, &context));
  EXPECT_MESSAGE("native_handle failed: " FIXTURE_ERROR);
  EXPECT(!handle && !context, "a refused call left its outputs");
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_native(device, NULL, &context));
  OK(weir_device_native(device, &handle, NULL));
  EXPECT_EQUAL(1, ((weir_plugin_device *)handle)->index);
}

TEST(B9_cpu_gives_its_index_library_and_kernel) {
  setenv("WEIR_CPU_DEVICES", "3", 1);
  weir_device device = select_device("cpu:2");
  weir_module module = load_module(device, "kernels");
  void *index = NULL;
  void *context = &context;
  void *library = NULL;
  void *kernel = NULL;
  OK(weir_device_native(device, &index, &context));
  EXPECT((uintptr_t)index == 2 && !context, "saw %p and %p", index, context);
  OK(weir_module_native(module, &library));
  OK(weir_kernel_native(kernel_of(module, "forward"), &kernel));
  const weir_cpu_kernel *exported = dlsym(library, "weir_cpu_export_forward");
  EXPECT(exported && exported->run == ((weir_cpu_kernel *)kernel)->run, "the kernel is not the library's");
}
