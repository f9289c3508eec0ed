/* `weir new-plugin`, and plugins built for the first ABI. */
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static outcome shell(const char *command, const char *argument) {
  return RUN("/bin/sh", "-c", text("unset MAKEFLAGS CC CFLAGS; %s", command), "sh", argument);
}

static size_t lines_of(const char *path) {
  contents file = read_file(path);
  size_t lines = 0;
  for (size_t i = 0; i < file.size; i++) lines += file.bytes[i] == '\n';
  free(file.bytes);
  return lines;
}

TEST_ROWS(new_plugin_builds_without_warnings_and_conforms, 2) {
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  outcome ran = RUN(in_build("bin/weir"), "new-plugin", " My-Chip_2/", row ? "--queued" : NULL);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(lines_of("my-chip_2/my-chip_2.c") <= (row ? 300 : 100), "the template is too long");
  ran = shell("make -s -C \"$1\" conform ARGS='--filter S1.*order*'", "my-chip_2");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "Conforms");
  ck_assert_str_eq(ran.err, "");

  setenv("WEIR_PLUGIN_PATH", in_scratch("my-chip_2"), 1);
  weir_device device = select_device("my-chip_2");
  EXPECT_EQUAL(row, (info_of(device).capabilities & WEIR_CAP_NATIVE_QUEUES) != 0);
  expect_works(device);
}

TEST(new_plugin_works_from_a_moved_tree_with_an_odd_name) {
  const char *tree = in_scratch("it's $(a) \\#tree \"here\"");
  make_folder(tree);
  EXPECT_EQUAL(0, chdir(tree));
  outcome ran = shell(
      "cp -a \"$1\"/bin \"$1\"/include \"$1\"/lib \"$1\"/libexec . && bin/weir new-plugin chip &&"
      "make -s -C chip conform ARGS='--filter S1.*order*'",
      in_build("."));
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "Conforms");
}

TEST(new_plugin_overwrites_nothing) {
  write_file(in_scratch("chip/chip.c"), "mine", 4);
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  outcome ran = RUN(in_build("bin/weir"), "new-plugin", "chip");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "exists already");
  contents kept = read_file("chip/chip.c");
  ck_assert_str_eq(kept.bytes, "mine");
  free(kept.bytes);
  EXPECT(access("chip/Makefile", F_OK) != 0, "a Makefile was added to the folder");
}

static const char *const bad_names[] = {NULL, "", "a b", "../up", "q\"uote", "GPU", "abcdefghijklmnopqrstuvwxyz012345"};

TEST_ROWS(new_plugin_refuses_a_name_that_cannot_work, COUNT_OF(bad_names)) {
  EXPECT_EQUAL(0, chdir(plugin_folder()));
  outcome ran = RUN(in_build("bin/weir"), "new-plugin", bad_names[row]);
  EXPECT_EXIT_CODE(2, ran);
  EXPECT_CONTAINS(ran.err, "name");
  EXPECT(rmdir(plugin_folder()) == 0, "something was written");
}

TEST_ROWS(B5_plugin_built_from_the_first_header_works, 2) {
  OK(weir_plugin_load(in_build(row ? "tests/abi-1.0/queued.so" : "tests/abi-1.0/blocking.so")));
  weir_device device = select_device("example");
  EXPECT_CONTAINS(info_of(device).name, "Simulated device 0");
  EXPECT_EQUAL(row, (info_of(device).capabilities & WEIR_CAP_NATIVE_QUEUES) != 0);
  expect_works(device);
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 6);
  OK(weir_fill(stream, buffer, 0, 6, "ab", 2));
  OK(weir_fill(stream, buffer, 2, 2, "c", 1));
  expect_holds(stream, buffer, "abccab", 6);
  OK(weir_shutdown(PATIENCE));
}
