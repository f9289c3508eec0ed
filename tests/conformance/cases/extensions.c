/* B8, B9, P18: a plugin's extensions and its driver's handles. */
#include "conformance/kit/direct.h"
#include "conformance/kit/kernels.h"

enum { MOST_EXTENSIONS = 1024 };

static const weir_extension *const *extensions_of(rig *on) {
  const weir_extension *const *list = NULL;
  OK(ENTRY(device_extensions, &on->device, &list));
  EXPECT(list, "expected a list of extensions that ends with NULL, saw no list");
  return list;
}

static size_t count_well_formed(const weir_extension *const *list) {
  size_t count = 0;
  for (const weir_extension *each = NULL; (each = list[count]); count++) {
    EXPECT(count < MOST_EXTENSIONS, "expected the list of extensions to end with NULL, saw no end");
    EXPECT(each->name && each->name[0], "expected extension %zu to have a name, saw none", count);
    EXPECT(each->version, "expected the version of \"%.99s\" to be 1 or later, saw 0", each->name);
    for (size_t i = 0; i < count; i++)
      EXPECT(strcmp(list[i]->name, each->name) != 0, "expected one extension \"%.99s\", saw two", each->name);
    EXPECT(strcmp(each->name, WEIR_FAULT_EXTENSION) != 0 || ((const weir_fault_extension *)each)->fail_next,
           "expected " WEIR_FAULT_EXTENSION " to have its function, saw NULL");
  }
  return count;
}

/* A program keeps the first list while others ask for theirs, of this device and of another. */
static void expect_steady_lists(rig *on, rig *other) {
  static const weir_extension *tables[MOST_EXTENSIONS + 1];
  static weir_extension headers[MOST_EXTENSIONS];
  const weir_extension *const *first = extensions_of(on);
  size_t count = count_well_formed(first);
  for (size_t i = 0; i < count; i++) headers[i] = *(tables[i] = first[i]);
  tables[count] = NULL;
  for (int round = 0; round < 20; round++) {
    const weir_extension *const *later = round % 2 ? extensions_of(on) : (extensions_of(other), first);
    for (size_t i = 0; i <= count; i++) {
      EXPECT(first[i] == tables[i], "expected the list of extensions to last, saw its entry %zu change", i);
      bool same = i == count ? !later[i]
                             : later[i] && later[i]->name && !strcmp(later[i]->name, headers[i].name) &&
                                   later[i]->version == headers[i].version;
      EXPECT(same, "expected the same extensions when asked again, saw another at place %zu", i);
    }
  }
}

static void expect_steady_list(rig *on) { expect_steady_lists(on, on); }

CASE(P18, extensions_have_names_and_versions_and_are_steady, PLUGIN, .entries = "device_extensions") {
  NEED_ENTRY(device_extensions);
  on_target_device(expect_steady_list);
}

CASE(P18, extensions_of_one_device_outlast_asking_another, PLUGIN, .entries = "device_extensions", .needs_peer = true) {
  NEED_ENTRY(device_extensions);
  on_both_devices(expect_steady_lists);
}

typedef struct native {
  weir_status status;
  void *handle;
} native;

static native native_of(rig *on, weir_native_kind kind, void *object) {
  native first = {0};
  for (int round = 0; round < 4; round++) {
    static char unset;
    native now = {.handle = &unset};
    now.status = ENTRY(native_handle, &on->device, kind, object, &now.handle);
    if (now.status != WEIR_UNSUPPORTED) OK(now.status);
    if (now.status != WEIR_OK) now.handle = NULL;
    EXPECT(now.handle != &unset, "expected a native handle of kind %u, saw its place left as it was", kind);
    if (!round) first = now;
    EXPECT(now.status == first.status && now.handle == first.handle,
           "expected the native handle of kind %u to stay %p, saw %p", kind, first.handle, now.handle);
  }
  return first;
}

static void expect_known_kinds_only(rig *on) {
  native_of(on, WEIR_NATIVE_DEVICE, NULL);
  native_of(on, WEIR_NATIVE_CONTEXT, NULL);
  EXPECT(native_of(on, 0x7000, NULL).status == WEIR_UNSUPPORTED,
         "expected WEIR_UNSUPPORTED for a kind of native handle that does not exist, saw WEIR_OK");
}

CASE(P18, native_device_is_steady_and_an_unknown_kind_is_unsupported, PLUGIN, .entries = "native_handle") {
  NEED_ENTRY(native_handle);
  on_target_device(expect_known_kinds_only);
}

static void expect_devices_differ(rig *one, rig *other) {
  native first = native_of(one, WEIR_NATIVE_DEVICE, NULL);
  native second = native_of(other, WEIR_NATIVE_DEVICE, NULL);
  EXPECT(first.status != WEIR_OK || second.status != WEIR_OK || first.handle != second.handle,
         "expected devices %u and %u to have a native handle each, saw %p for both", one->device.index,
         other->device.index, first.handle);
}

CASE(P18, native_devices_differ, PLUGIN, .entries = "native_handle", .needs_peer = true) {
  NEED_ENTRY(native_handle);
  on_both_devices(expect_devices_differ);
}

/* A driver may give one module for two loads of an image, so only kernels are told apart. */
CASE(B9, native_module_and_kernels_are_steady_and_differ, PLUGIN, .checks = "P18", .entries = "native_handle",
     .needs = WEIR_CAP_KERNELS) {
  static const char *const names[] = {"iota", "nothing"};
  SCOPED_MODULE module = test_module();
  weir_kernel kernels[2];
  native seen[2][3];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 3; i++) {
      native *now = &seen[round][i];
      if (!round && i < 2) kernels[i] = kernel_of(module, names[i]);
      now->status = i < 2 ? weir_kernel_native(kernels[i], &now->handle) : weir_module_native(module, &now->handle);
      if (!target.plugin.native_handle) EXPECT_STATUS(WEIR_UNSUPPORTED, now->status);
      if (now->status != WEIR_UNSUPPORTED) OK(now->status);
      EXPECT(now->status == WEIR_OK || !now->handle, "expected no handle from a refused call, saw %p", now->handle);
      EXPECT(now->handle == seen[0][i].handle, "expected the native handle of %s to stay %p, saw %p",
             i < 2 ? names[i] : "the module", seen[0][i].handle, now->handle);
    }
  }
  EXPECT(seen[0][0].status != WEIR_OK || seen[0][0].handle != seen[0][1].handle,
         "expected two kernels to have a native handle each, saw %p for both", seen[0][0].handle);
  OK(weir_module_release(module));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_module_native(module, &seen[0][0].handle));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_kernel_native(kernels[0], &seen[0][0].handle));
}

CASE(B9, native_device_is_the_same_each_time_or_unsupported, CORE) {
  void *handles[2] = {&handles, &handles};
  void *again = &again;
  weir_status status = weir_device_native(target.device, &handles[0], &handles[1]);
  if (!target.plugin.native_handle) EXPECT_STATUS(WEIR_UNSUPPORTED, status);
  if (status == WEIR_UNSUPPORTED) {
    EXPECT(!handles[0] && !handles[1], "expected no handles from a refused call, saw %p and %p", handles[0],
           handles[1]);
    return;
  }
  OK(status);
  OK(weir_device_native(target.device, &again, NULL));
  EXPECT(again == handles[0], "expected the native device to stay %p, saw %p", handles[0], again);
}

CASE(B8, each_listed_extension_is_found_by_name_up_to_its_version, CORE) {
  const weir_extension *const *list = NULL;
  const void *table = NULL;
  weir_plugin_device *inner = NULL;
  OK(weir_device_list_extensions(target.device, &list));
  for (const weir_extension *each = NULL; (each = *list); list++) {
    OK(weir_device_get_extension(target.device, each->name, 1, &table, NULL));
    OK(weir_device_get_extension(target.device, each->name, each->version, &table, &inner));
    EXPECT(!strcmp(((const weir_extension *)table)->name, each->name), "expected the table of \"%.99s\"", each->name);
    EXPECT_EQUAL(target.info.index, inner->index);
    if (each->version == UINT32_MAX) continue;
    EXPECT_STATUS(WEIR_UNSUPPORTED,
                  weir_device_get_extension(target.device, each->name, each->version + 1, &table, &inner));
    EXPECT(!table && !inner, "expected no table from a refused call, saw %p", table);
  }
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_device_get_extension(target.device, "weir.no-such-thing", 1, &table, NULL));
}
