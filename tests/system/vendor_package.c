/* A vendor's package: its compiler under `weir build-kernel`, its kernels under the demo and the suite, and its
 * install. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness/kernels.h"
#include "harness/plugins.h"
#include "harness/work.h"

#define WEIR(...) RUN(in_build("bin/weir"), __VA_ARGS__)
#define DEMO(...) WEIR("demo", "--device", "acme", "--chunks", __VA_ARGS__)
#define COMPILER "plugins/weir-acme.abin.compiler"

static const char answer[] = "WEIR_KERNEL(answer, WEIR_BUFFER(int, out)) { WEIR_FOR_X(i, 1) out[i] = ANSWER; }";

static void add_vendor(void) {
  copy_file(plugin_path("acme"), in_build("tests/vendor/weir-acme.so"));
  copy_file(in_scratch(COMPILER), in_build("tests/vendor/weir-acme.abin.compiler"));
  setenv("NVCC", "absent-nvcc", 1);
  setenv("HIPCC", "absent-hipcc", 1);
}

static void replace_compiler(const char *script) {
  write_text(COMPILER, text("#!/bin/sh\n%s\n", script));
  EXPECT_EQUAL(0, chmod(in_scratch(COMPILER), 0755));
}

static bool exists(const char *name) { return access(in_scratch(name), F_OK) == 0; }

static bool has_text(const char *name, const char *wanted) {
  contents file = read_file(in_scratch(name));
  bool found = memmem(file.bytes, file.size, wanted, strlen(wanted));
  free(file.bytes);
  return found;
}

TEST(vendors_compiler_makes_an_image_whose_launches_are_checked) {
  add_vendor();
  outcome ran = BUILD_KERNEL(write_kernels(answer), "--flags", "-DANSWER=6*SEVEN", "--flags", "-DSEVEN=7", "--embed");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, text("acme    %s\n", in_scratch("k.abin")));
  EXPECT(has_text("k.images.h", "{\"abin\", k_image_abin, "), "the image is not embedded");

  int expected = 42;
  weir_device device = select_device("acme");
  weir_stream stream = new_stream(device);
  weir_kernel kernel = load_kernel(device, in_scratch("k"), "answer");
  weir_arg arg = weir_arg_buffer(new_buffer(device, sizeof expected), WEIR_WRITE);
  weir_grid grid = weir_grid_1d(1, 1);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_launch(stream, kernel, &grid, NULL, 0));
  OK(weir_launch(stream, kernel, &grid, &arg, 1));
  expect_holds(stream, arg.buffer, &expected, sizeof expected);
}

TEST_ROWS(vendors_image_is_removed_once_stale_even_without_its_compiler, 2) {
  add_vendor();
  build_kernels(" Acme", "WEIR_KERNEL(k) {}");
  copy_file(in_scratch("k.backup"), in_scratch("k.abin"));
  if (row) EXPECT_EQUAL(0, unlink(plugin_path("acme")));
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "opencl", "--embed");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(exists("k.abin") && has_text("k.images.h", "abin"), "an image of the same source is gone");
  build_kernels("opencl", "WEIR_KERNEL(other) {}");
  EXPECT(!exists("k.abin") && !has_text("k.images.h", "abin"), "a stale image is left");
  EXPECT(exists("k.backup"), "a file of the user's is gone");
}

TEST(vendors_compiler_may_take_opencl_c) {
  add_vendor();
  replace_compiler(
      "[ $1 = build ] || exec printf ' OpenCL\\r\\n'\nimage=$3; { cat \"$2\"; shift 3; echo \"flags: $*.\"; } "
      ">\"$image\"");
  outcome ran = BUILD_KERNEL(write_kernels(answer), "--for", "acme", "--fast-math", "--flags", "-DANSWER=1234",
                             "--vendor-flags", "--chip=2", "--opencl-flags", "-UANSWER");
  EXPECT_EXIT_CODE(0, ran);
  const char *parts[] = {"__kernel", "answer_weir_", "= 1234", "flags: -DWEIR_FAST_MATH=1 --chip=2.",
                         " 1 1\n// kernel answer"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT(has_text("k.abin", parts[i]), "the image lacks %s", parts[i]);
  ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "opencl", "--fast-math", "--flags", "-DANSWER=1234");
  EXPECT(ran.code == 0 && exists("k.abin"), "an image of the same source is gone");
}

static const char *const failures[][2] = {
    {"[ $1 = build ] || exec echo c; echo half >\"$3\"; echo 'out of registers' >&2; exit 3", "out of registers"},
    {"[ $1 = build ] || exec echo c", "wrote no image"},
    {"echo fortran", "must print c or opencl, not 'fortran'"},
};

TEST_ROWS(vendors_compiler_that_fails_shows_why_and_no_image_is_written, COUNT_OF(failures)) {
  add_vendor();
  replace_compiler(failures[row][0]);
  outcome ran = BUILD_KERNEL(write_kernels("WEIR_KERNEL(k) {}"), "--for", "opencl,acme");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, failures[row][1]);
  EXPECT(!exists("k.abin") && !exists("k.cl"), "an image was written");
}

TEST(vendors_compiler_without_its_toolchain_is_left_out_unless_named) {
  add_vendor();
  replace_compiler("echo 'install the Acme SDK' >&2; exit 1");
  outcome ran = BUILD_KERNEL(write_kernels("WEIR_KERNEL(k) {}"));
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, text("acme    left out: %s cannot be used: install the Acme SDK\n", in_scratch(COMPILER)));
  ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "acme");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "install the Acme SDK");
  ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "acne");
  EXPECT_EXIT_CODE(2, ran);
  EXPECT_CONTAINS(ran.err, "hip, acme, not 'acne'");
}

TEST(vendors_with_one_format_are_not_passed_over_in_silence) {
  add_vendor();
  copy_file(plugin_path("rival"), plugin_path("acme"));
  copy_file(in_scratch("plugins/weir-rival.abin.compiler"), in_scratch(COMPILER));
  outcome ran = BUILD_KERNEL(write_kernels("WEIR_KERNEL(k) {}"), "--unchecked", "--for", "rival", "--for", "acme");
  EXPECT_EXIT_CODE(2, ran);
  EXPECT_CONTAINS(ran.err, "acme and rival would both write the .abin file");
  ran = BUILD_KERNEL(in_scratch("k.c"), "--unchecked");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "rival   left out: the .abin file is acme's");
}

TEST(demo_runs_the_module_that_it_is_given) {
  add_vendor();
  outcome ran = DEMO("1");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "share/weir/demo.c as demo.abin");
  ran = DEMO("1", "--module", in_scratch("absent"));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, in_scratch("absent"));
  ran = DEMO("1", "--module",
             build_kernels("acme", "WEIR_KERNEL(triple_plus_one, WEIR_BUFFER(int, v), WEIR_VALUE(int, n)) {}"));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "value 0 is wrong");
}

/* These reopen the device, open its peer, fork, and call the table directly. */
static const char opening_cases[] =
    "description_is_steady,every_counted_device_works,all_devices_keep_their_memory_apart,threads_race_to_open,"
    "forked_child_opens";

TEST_ROWS(conform_opens_every_device_with_the_options, 2) {
  add_vendor();
  setenv("ACME_NEEDS_LANES", "/4,5", 1);
  setenv("WEIR_CPU_DEVICES", "2", 1);
  outcome ran = row ? WEIR("conform", plugin_path("acme"), "--options", " Lanes = /4%2c5 ", "--filter", opening_cases)
                    : WEIR("conform", "acme:1?lanes=/4%2C5", "--filter", opening_cases);
  EXPECT_EXIT_CODE(0, ran);
  /* The case that forks does not run under a sanitizer. */
  EXPECT_CONTAINS(ran.out, UNDER_TSAN || UNDER_ASAN ? " 1 skipped" : " 0 skipped");
}

TEST(conform_names_a_mistake_in_options_and_keeps_them_for_a_rerun) {
  add_vendor();
  outcome ran = WEIR("conform", "acme?lames=4");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(text("%s%s", ran.out, ran.err), "no option lames");
  ran = WEIR("conform", "acme?lanes=4,cpu");
  EXPECT_EXIT_CODE(2, ran);
  ran = WEIR("conform", "acme", "--options", "lames=4", "--options", " ", "--options", "lanes=4", "--filter", "S10");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(text("%s%s", ran.out, ran.err), "no option lames");
  write_text("bad.abin", "no image");
  ran = WEIR("conform", "acme?lanes=a b", "--module", in_scratch("bad"), "--filter", "K2", "--fail-fast");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "conform acme --options 'lanes=a b' ");
}

static outcome make(const char *folder, const char *goal) {
  return RUN("/bin/sh", "-c", "unset MAKEFLAGS CC CFLAGS; make -s -C \"$2\" \"$0\" PREFIX=/opt/a DESTDIR=\"$1\"", goal,
             in_scratch("it's a $tage"), folder);
}

TEST(scaffold_installs_a_package_whose_kernels_the_demo_and_the_suite_find) {
  const char *installed = in_scratch("it's a $tage/opt/a/lib/weir");
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  outcome ran = WEIR("new-plugin", "acme");
  EXPECT_EXIT_CODE(0, ran);
  copy_file(in_scratch("acme/weir-acme.so"), in_build("tests/vendor/weir-acme.so")); /* newer, so make keeps it */
  copy_file(in_scratch("acme/weir-acme.abin.compiler"), in_build("tests/vendor/weir-acme.abin.compiler"));
  write_text("acme/kernels/acme/demo.cl", "which must not replace Weir's own");
  write_file(text("%s/kernels/demo.cl", installed), "Weir's", 6);
  ran = make("acme", "install");
  EXPECT_EXIT_CODE(0, ran);

  /* Another vendor with the same format comes and goes. */
  ran = WEIR("new-plugin", "rival");
  EXPECT_EXIT_CODE(0, ran);
  write_text("rival/weir-rival.so", "newer, so make keeps it");
  write_text("rival/kernels/rival/demo.abin", "no image");
  write_text("rival/kernels/rival/conformance.abin", "no image");
  ran = make("rival", "install");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_EQUAL(0, access(text("%s/kernels/rival/demo.abin", installed), F_OK));
  ran = make("rival", "uninstall");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(access(text("%s/kernels/rival", installed), F_OK) != 0, "a folder of kernels is left");

  setenv("WEIR_SYSTEM_PLUGIN_PATH", installed, 1);
  ran = WEIR("trace", "--", in_build("bin/weir"), "demo", "--device", "acme", "--chunks", "1");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(has_text("weir-trace.json", "triple_plus_one") && has_text("weir-trace.json", "acme loader"), "no kernel ran");
  ran = WEIR("conform", "acme", "--filter", "K2.kernel_covers_odd_counts");
  EXPECT_EXIT_CODE(0, ran); /* which it is not if the case is skipped */
  ran = WEIR("conform", "acme", "--filter", "P8.bad_images_and_unknown_kernels"); /* which calls module_load itself */
  EXPECT_EXIT_CODE(0, ran);
  ran = WEIR("build-kernel", "--unchecked", "--for", "acme", write_kernels("WEIR_KERNEL(k) {}"));
  EXPECT_EXIT_CODE(0, ran);

  ran = make("acme", "uninstall");
  EXPECT_EXIT_CODE(0, ran);
  ran = RUN("/bin/sh", "-c", "find \"$0\" -type f -exec cat {} +", installed);
  ck_assert_str_eq(ran.out, "Weir's");
  ran = make("acme", "uninstall");
  EXPECT_CONTAINS(ran.err, "not installed");
}
