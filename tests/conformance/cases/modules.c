/* Loading modules, finding their kernels, and releasing them. */
#include "conformance/kit/kit.h"

static void expect_module_works(weir_device device, weir_module module) {
  SCOPED_STREAM stream = stream_on(device);
  SCOPED_MIRROR out = mirror_in(device, WEIR_MEMORY_DEVICE, KIB);
  mirror_iota(stream, module, &out, 0, 200, 32);
  mirror_check(stream, &out);
}

CASE(K1, image_is_not_needed_after_the_load, PLUGIN, .checks = "P11", .entries = "module_load, module_kernel",
     .needs = WEIR_CAP_KERNELS) {
  size_t size;
  SCOPED_BYTES *image = read_test_file(&size);
  SCOPED_MODULE module = {0};
  OK(weir_module_load(target.device, image, size, &module));
  randomize(image, size);
  expect_module_works(target.device, module);
}

CASE(K1, bad_image_is_refused_with_a_reason, PLUGIN, .checks = "P8", .entries = "module_load",
     .needs = WEIR_CAP_KERNELS) {
  static const char prose[] = "This is no module, in any format.";
  size_t size;
  SCOPED_BYTES *image = read_test_file(&size), *noise = random_bytes(4 * KIB);
  /* A first byte of zero would be an empty program, where images are text. */
  noise[0] = '}';
  weir_module module = {1};
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(target.device, prose, sizeof prose - 1, &module));
  EXPECT_MESSAGE("weir_module_load");
  EXPECT_EQUAL(0, module.id);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(target.device, noise, 4 * KIB, &module));
  EXPECT_EQUAL(0, object_counts().modules);

  SCOPED_MODULE good = {0};
  OK(weir_module_load(target.device, image, size, &good));
  expect_module_works(target.device, good);
}

CASE(K1, missing_file_is_not_found, CORE, .needs = WEIR_CAP_KERNELS) {
  char path[4200];
  (void)snprintf(path, sizeof path, "%s.absent", target.module);
  weir_module module;
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_load_file(target.device, path, &module));
  EXPECT_MESSAGE(".absent");
}

CASE(K1, missing_kernel_is_not_found, PLUGIN, .checks = "P8", .entries = "module_kernel", .needs = WEIR_CAP_KERNELS) {
  /* Near misses, and a symbol that a loader might find outside the module. */
  static const char *const names[] = {"no_such_kernel", "iot", "iota2", "IOTA", "malloc"};
  SCOPED_MODULE module = test_module();
  kernel_of(module, "iota");
  for (size_t i = 0; i < COUNT(names); i++) {
    weir_kernel kernel = {1};
    EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_kernel(module, names[i], &kernel));
    EXPECT_MESSAGE(names[i]);
    EXPECT_EQUAL(0, kernel.id);
  }
  expect_module_works(target.device, module);
}

CASE(K1, one_name_gives_one_kernel, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_MODULE module = test_module(), twin = test_module();
  char name[] = "iota";
  weir_kernel first = kernel_of(module, name);
  explicit_bzero(name, sizeof name);
  EXPECT(first.id != kernel_of(module, "mix_in").id, "expected different kernels for different names");
  EXPECT(first.id != kernel_of(twin, "iota").id, "expected different kernels from different modules");
  EXPECT_EQUAL(first.id, kernel_of(module, "iota").id);
}

CASE(K1, modules_are_unsupported_unless_declared, CORE, .lacks = WEIR_CAP_KERNELS) {
  weir_module module = {1};
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_module_load(target.device, "image", 5, &module));
  EXPECT_EQUAL(0, module.id);
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_module_load_file(target.device, "/proc/self/exe", &module));
}

CASE(K1, each_device_runs_its_own_module, PLUGIN, .checks = "P1, P11", .entries = "module_load, launch",
     .needs = WEIR_CAP_KERNELS, .needs_peer = true) {
  need_kernels_on_peer();
  SCOPED_MODULE near = test_module(), far = test_module_on(target.peer);
  expect_module_works(target.device, near);
  OK(weir_module_release(near));
  expect_module_works(target.peer, far);
}

CASE(K3, releasing_a_module_spares_its_twin, PLUGIN, .checks = "P9, P11", .entries = "module_load, module_unload",
     .needs = WEIR_CAP_KERNELS) {
  weir_module older = test_module();
  for (int round = 0; round < 6; round++) {
    weir_module newer = test_module();
    expect_module_works(target.device, older);
    OK(weir_module_release(older));
    OK(weir_device_trim(target.device));
    older = newer;
  }
  expect_module_works(target.device, older);
  drop_module(&older);
}

CASE(K3, held_launches_outlive_their_module, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM first = new_stream(), second = new_stream();
  SCOPED_MIRROR out = new_mirror(4 * range_start(256) + KIB);
  weir_module module = test_module();
  SCOPED_EVENT first_hold = hold_stream(first), second_hold = hold_stream(second);
  mirror_iota(first, module, &out, 0, 256, 32);
  mirror_iota(second, module, &out, range_start(256), 256, 32);
  OK(weir_module_release(module));
  LET_GO(second_hold);
  FINISH(second);
  OK(weir_device_trim(target.device));
  EXPECT_PENDING(first);
  LET_GO(first_hold);
  mirror_check(first, &out);
}

CASE(K3, launches_on_a_busy_queue_outlive_their_module, PLUGIN, .checks = "P6, P11",
     .entries = "module_unload, launch, marker_record, marker_query", .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_module module = test_module();
    /* A driver may load a kernel when it is first looked up, and wait for the device to do so. */
    kernel_of(module, "mix_in");
    trial_occupy(&t, stream);
    mirror_mix(stream, module, &t.result, 0, &t.source, 0, 1024);
    OK(weir_module_release(module));
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

CASE(K3, release_makes_the_kernels_stale, CORE, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  weir_module module = test_module();
  weir_kernel kernel = kernel_of(module, "nothing"), none;
  weir_grid grid = weir_grid_1d(1, 1);
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_launch(stream, kernel, &grid, NULL, 0));
  OK(weir_module_release(module));
  OK(weir_module_release(module));
  SCOPED_MODULE successor = test_module();
  kernel_of(successor, "nothing");
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_launch(stream, kernel, &grid, NULL, 0));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_module_kernel(module, "nothing", &none));
  LET_GO(hold);
  FINISH(stream);
}

CASE(R3, shutdown_unloads_modules, PLUGIN, .checks = "P9", .entries = "module_unload, device_close, module_load",
     .needs = WEIR_CAP_KERNELS) {
  weir_module old = test_module();
  weir_kernel kernel = kernel_of(old, "nothing");
  weir_grid grid = weir_grid_1d(1, 1);
  OK(weir_launch(new_stream(), kernel, &grid, NULL, 0));
  OK(weir_shutdown(WEIR_FOREVER));
  reselect_device();
  SCOPED_MODULE module = test_module();
  SCOPED_STREAM stream = new_stream();
  expect_module_works(target.device, module);
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_launch(stream, kernel, &grid, NULL, 0));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_module_kernel(old, "nothing", &kernel));
}

CASE(K2, launch_takes_only_objects_of_its_device, ARGUMENT, .needs = WEIR_CAP_KERNELS, .needs_peer = true) {
  need_kernels_on_peer();
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE near = test_module(), far = test_module_on(target.peer);
  SCOPED_BUFFER far_buffer = buffer_of(target.peer, WEIR_MEMORY_DEVICE, 64);
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg arg = weir_arg_buffer(far_buffer, WEIR_WRITE);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel_of(far, "nothing"), &grid, NULL, 0));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel_of(near, "positions"), &grid, &arg, 1));
  FINISH(stream);
}

CASE(K2, launch_limits_its_arguments, ARGUMENT, .needs = WEIR_CAP_KERNELS) {
  static const char bytes[WEIR_MAX_VALUE_BYTES];
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  weir_kernel kernel = kernel_of(module, "nothing");
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg args[WEIR_MAX_ARGS + 1];
  for (size_t i = 0; i < COUNT(args); i++) args[i] = weir_arg_value(bytes, 1);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel, &grid, args, COUNT(args)));
  args[1].length = sizeof bytes;
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel, &grid, args, 2));
  args[1].length = SIZE_MAX;
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_launch(stream, kernel, &grid, args, 2));
  FINISH(stream);
}

CASE(H4, launch_refuses_bad_arguments, ARGUMENT, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  SCOPED_MIRROR out = new_mirror(64);
  weir_kernel kernel = kernel_of(module, "positions");
  weir_grid grid = weir_grid_1d(1, 1);
  const weir_arg invalid[] = {weir_arg_range(out.buffer, 65, 0, 0), weir_arg_range(out.buffer, 4, 61, 0),
                              weir_arg_range(out.buffer, 8, SIZE_MAX - 3, 0), weir_arg_value(NULL, 4)};
  for (size_t i = 0; i < COUNT(invalid); i++) {
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, &grid, &invalid[i], 1));
  }
  weir_arg arg = weir_arg_buffer(out.buffer, WEIR_WRITE);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, NULL, &arg, 1));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, &grid, NULL, 1));
  EXPECT_REFUSED(weir_launch(stream, (weir_kernel){0}, &grid, &arg, 1));
  EXPECT_REFUSED(weir_launch(stream, (weir_kernel){module.id}, &grid, &arg, 1));
  EXPECT_REFUSED(weir_launch((weir_stream){0}, kernel, &grid, &arg, 1));
  arg.reserved[2] = 1;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_launch(stream, kernel, &grid, &arg, 1));
  mirror_check(stream, &out);
}

CASE(H4, grid_follows_the_rules_for_structs, ARGUMENT, .needs = WEIR_CAP_KERNELS) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MODULE module = test_module();
  weir_kernel kernel = kernel_of(module, "nothing");
  NEWER(weir_grid) grid = {.known = weir_grid_1d(1, 1)};
  grid.known.size = sizeof grid;
  OK(weir_launch(stream, kernel, &grid.known, NULL, 0));
  grid.tail[sizeof grid.tail - 1] = 1;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_launch(stream, kernel, &grid.known, NULL, 0));
  grid.known.size = sizeof grid.known;
  grid.known.flags = UINT64_C(1) << 63;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_launch(stream, kernel, &grid.known, NULL, 0));
  grid.known.size = offsetof(weir_grid, flags);
  OK(weir_launch(stream, kernel, &grid.known, NULL, 0));
  grid.known.size = 0;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, &grid.known, NULL, 0));
  FINISH(stream);
}

CASE(H2, module_calls_refuse_bad_arguments, ARGUMENT, .needs = WEIR_CAP_KERNELS) {
  SCOPED_MODULE module = test_module();
  weir_module none;
  weir_kernel kernel;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(target.device, NULL, 8, &none));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(target.device, "image", 5, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load_file(target.device, NULL, &none));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load_file(target.device, target.module, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_kernel(module, NULL, &kernel));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_kernel(module, "iota", NULL));
  EXPECT_REFUSED(weir_module_kernel((weir_module){0}, "iota", &kernel));
  EXPECT_REFUSED(weir_module_release((weir_module){kernel_of(module, "iota").id}));
  EXPECT_EQUAL(1, object_counts().modules);
}
