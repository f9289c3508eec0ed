/* The files that `weir build-kernel` writes, keeps and removes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/kernels.h"
#include "harness/plugins.h"
#include "harness/work.h"

static const char answer[] =
    "#include \"answer.h\"\nWEIR_KERNEL(answer, WEIR_BUFFER(int, out)) { WEIR_FOR_X(i, 1) out[i] = ANSWER; }";

static bool exists(const char *name) { return access(in_scratch(name), F_OK) == 0; }

static void build_for(const char *backends) {
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", backends);
  EXPECT_EXIT_CODE(0, ran);
}

static void build_answer(int number, const char *backends) {
  write_text("answer.h", text("#define ANSWER %d\n", number));
  build_kernels(backends, answer);
}

static void expect_answer(weir_module module, int expected) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_arg arg = weir_arg_buffer(new_buffer(device, sizeof expected), WEIR_WRITE);
  weir_grid grid = weir_grid_1d(1, 1);
  OK(weir_launch(stream, kernel_of(module, "answer"), &grid, &arg, 1));
  expect_holds(stream, arg.buffer, &expected, sizeof expected);
}

TEST(build_kernel_keeps_an_image_of_the_same_source_and_removes_one_of_another) {
  build_answer(1, "opencl");
  build_for("cpu");
  EXPECT(exists("k.cl") && exists("k.so"), "an image of the same source is gone");
  write_text("answer.h", "#define ANSWER 2\n");
  build_for("opencl");
  EXPECT(!exists("k.so"), "a change in a header left a stale image");
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "cpu", "--fast-math");
  EXPECT_CONTAINS(ran.out, "removed");
  EXPECT(!exists("k.cl"), "a change of flags left a stale image");
}

TEST(build_kernel_removes_an_unmarked_old_image_only_if_it_would_have_replaced_it) {
  write_text("k.ptx", "from 0.1.0, or by hand");
  EXPECT_EQUAL(0, utimensat(AT_FDCWD, in_scratch("k.ptx"), (struct timespec[]){{1000, 0}, {1000, 0}}, 0));
  const char *source = write_kernels("WEIR_KERNEL(k) {}");
  outcome ran = BUILD_KERNEL(source, "--for", "opencl", "--quiet");
  EXPECT_CONTAINS(ran.err, "k.ptx is older");
  EXPECT(exists("k.ptx"), "an image that may be the user's own is gone");
  setenv("NVCC", "absent-nvcc", 1);
  setenv("HIPCC", "absent-hipcc", 1);
  ran = BUILD_KERNEL(source);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(!exists("k.ptx"), "a stale image is left");
}

TEST(build_kernel_writes_no_image_unless_all_build) {
  weir_module module;
  build_answer(1, "cpu,opencl");
  write_text("answer.h", "#define ANSWER 2\n#ifdef WEIR_BACKEND_OPENCL\n#error not here\n#endif\n");
  make_folder(in_scratch("temporary"));
  setenv("TMPDIR", in_scratch("temporary"), 1);
  outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "cpu,opencl");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "not here");
  OK(weir_module_load_file(select_device("cpu"), in_scratch("k"), &module));
  expect_answer(module, 1);
  EXPECT(rmdir(in_scratch("temporary")) == 0, "temporary files are left");
}

TEST(build_kernel_gives_each_compiler_its_own_flags) {
  const char *source = write_kernels(
      "#if ALL != 1 || (WEIR_BACKEND_CPU && OWN != 2) || (WEIR_BACKEND_OPENCL && OWN != 3)\n#error\n#endif\n"
      "#if WEIR_BACKEND_OPENCL && __OPENCL_VERSION__ < 120\n#error\n#endif\nWEIR_KERNEL(k) {}");
  outcome ran = BUILD_KERNEL(source, "--for", "cpu,opencl", "--flags", "-D ALL=1", "--flags=-DMORE", "--cpu-flags",
                             "-DOWN=2 -g", "--opencl-flags", "-DOWN=3");
  EXPECT_EXIT_CODE(0, ran);
}

TEST(build_kernel_without_libclang_says_what_to_install_unless_unchecked) {
  copy_file(in_scratch("bin/weir"), in_build("bin/weir"));
  EXPECT_EQUAL(0, chmod(in_scratch("bin/weir"), 0755));
  EXPECT_EQUAL(0, symlink(in_build("lib"), in_scratch("lib")) | symlink(in_build("include"), in_scratch("include")));
  write_text("answer.h", "#define ANSWER 7\n");
  outcome ran = RUN(in_scratch("bin/weir"), "build-kernel", write_kernels(answer), "--for", "cpu");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, "libclang-dev");
  EXPECT(!exists("k.so"), "an image was written");
  ran = RUN(in_scratch("bin/weir"), "build-kernel", in_scratch("k.c"), "--for", "cpu", "--unchecked");
  EXPECT_EXIT_CODE(0, ran);
  weir_device device = select_device("cpu");
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT,
                launch_one_group(new_stream(device), load_kernel(device, in_scratch("k"), "answer")));
}

/* The header is compiled into a library, where a user would compile it into a program. */
static const weir_image *compile_embedded(const char *library) {
  write_text("holder.c", "#include \"9 lives.images.h\"\nconst weir_image *held = kernels_9_lives_images;\n");
  outcome ran = RUN("/bin/sh", "-c", "cc -std=c11 -pedantic -Wall -Werror -shared -fPIC -I\"$0\" \"$1\" -o \"$2\"",
                    in_build("include"), in_scratch("holder.c"), in_scratch(library));
  EXPECT_EXIT_CODE(0, ran);
  return *(const weir_image **)dlsym(dlopen(in_scratch(library), RTLD_NOW), "held");
}

TEST(K1_embedded_images_load_without_their_files_and_follow_a_rebuild) {
  weir_module module;
  weir_device device = select_device("cpu");
  write_kernels(answer);
  for (int number = 1; number <= 2; number++) {
    write_text("answer.h", text("#define ANSWER %d\n", number));
    outcome ran = BUILD_KERNEL(in_scratch("k.c"), "--for", "opencl,cpu", "-o", in_scratch("9 lives"),
                               number == 1 ? "--embed" : "--quiet");
    EXPECT_EXIT_CODE(0, ran);
    EXPECT_EQUAL(0, unlink(in_scratch("9 lives.so")));
    const weir_image *images = compile_embedded(text("holder%d.so", number));
    OK(weir_module_load_embedded(device, images, &module));
    expect_answer(module, number);
    EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_load_embedded(device, images + 1, &module));
    EXPECT_MESSAGE("format, so");
  }
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load_embedded(device, NULL, &module));
}

TEST(K5_manifest_outlasts_strip) {
  build_answer(1, "cpu");
  outcome ran = RUN("/bin/sh", "-c", "strip \"$0\"", in_scratch("k.so"));
  EXPECT_EXIT_CODE(0, ran);
  weir_device device = select_device("cpu");
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT,
                launch_one_group(new_stream(device), load_kernel(device, in_scratch("k"), "answer")));
  EXPECT_MESSAGE("before out");
}

TEST(K1_damaged_or_newer_manifest_is_refused) {
  static const char whole[] =
      "\n// weir-manifest 1 00 1 1\n// kernel k 0 0 1 1 0 1 1 0 2\n//   buffer y 0\n//   value n 4\n// weir-end\n";
  weir_module module;
  complete_fixture("chip");
  weir_device device = select_device("chip");
  OK(weir_module_load(device, whole, sizeof whole, &module));
  for (size_t cut = strlen("\n// weir-manifest 1 "); cut < strlen(whole) - strlen("4\n// weir-end\n"); cut++) {
    const char *image = text("%.*s\n// weir-end\n", (int)cut, whole);
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(device, image, strlen(image), &module));
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(device, whole, cut, &module));
    EXPECT_MESSAGE("manifest is damaged");
  }
  const char newer[] = "\n// weir-manifest 2 00 1 0\n// weir-end\n";
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_module_load(device, newer, sizeof newer, &module));
}

/* The compiler ends the command that started it. */
TEST(build_kernel_that_is_told_to_end_leaves_no_temporary_files) {
  write_text("cc", "kill -TERM $PPID; exec sleep 60\n");
  setenv("CC", text("/bin/sh %s", in_scratch("cc")), 1);
  make_folder(in_scratch("temporary"));
  setenv("TMPDIR", in_scratch("temporary"), 1);
  outcome ran =
      RUN("/bin/sh", "-c", "\"$0\" build-kernel --unchecked \"$1\"; exit $?", in_build("bin/weir"), write_kernels(""));
  EXPECT_EXIT_CODE(128 + SIGTERM, ran);
  EXPECT(rmdir(in_scratch("temporary")) == 0, "temporary files are left");
}
