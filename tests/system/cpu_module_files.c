/* What a module of the cpu plugin gains by being loaded from a file: $ORIGIN, and names in perf and gdb. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/modules.h"
#include "harness/plugins.h"
#include "harness/process.h"

static const char *fixture_path(const char *name) { return in_build(text("tests/fixtures/%s", name)); }

static const char *install(const char *path, const char *fixture_name) {
  copy_file(in_scratch(path), fixture_path(fixture_name));
  return in_scratch(path);
}

static weir_module load(const char *path) {
  weir_module module;
  OK(weir_module_load_file(select_device("cpu"), path, &module));
  return module;
}

/* ---- $ORIGIN ---- */

enum { LINKED_ANSWER = 123 };

static void install_libraries(const char *folder, const char *kind_of_middle) {
  install(text("%s/libmiddle.so", folder), text("linking/%s/libmiddle.so", kind_of_middle));
  install(text("%s/libleaf.so", folder), "linking/lib/libleaf.so");
}

static const struct {
  const char *module, *libraries, *kind_of_middle;
} layouts[] = {
    {"bare", "bin", "lib"}, {"braced", "bin", "lib"}, {"above", "lib", "lib"}, {"inherited", "bin", "plain"}};

static const char *const folders[] = {"plain", "with two spaces", "a:colon", "$LIB and $ORIGIN", "new\nline"};

TEST_ROWS(K1_module_finds_its_libraries_through_origin, COUNT_OF(layouts) * COUNT_OF(folders)) {
  const char *folder = folders[row / COUNT_OF(layouts)];
  size_t layout = row % COUNT_OF(layouts);
  install_libraries(text("%s/%s", folder, layouts[layout].libraries), layouts[layout].kind_of_middle);
  const char *path = install(text("%s/bin/k.so", folder), text("linking/%s.so", layouts[layout].module));
  select_device("cpu");
  int before = open_descriptors();
  weir_module module = load(path);
  EXPECT_EQUAL(before, open_descriptors());
  write_file(path, "", 0);
  EXPECT_EQUAL(LINKED_ANSWER, answer_of(module));
  EXPECT(is_mapped("libleaf.so") && !is_mapped("weir-stub"), "expected the libraries to stay, and the stub to go");
  OK(weir_shutdown(PATIENCE));
  EXPECT(!is_mapped("libleaf.so") && !is_mapped("weir-module"), "the module or its libraries are still loaded");
}

TEST_ROWS(K1_origin_of_a_relative_path_is_its_folder, 3) {
  const char *from[] = {"top/bin", "top", "top/bin"}, *paths[] = {"k", "bin/k.so", "../bin/./k"};
  install_libraries("top/bin", "lib");
  install("top/bin/k.so", "linking/bare.so");
  EXPECT_EQUAL(0, chdir(in_scratch(from[row])));
  EXPECT_EQUAL(LINKED_ANSWER, answer_of(load(paths[row])));
}

TEST_ROWS(K1_origin_of_a_link_is_its_own_folder_and_then_its_targets, 3) {
  make_folder(in_scratch("links"));
  EXPECT_EQUAL(0, symlink(install("real/k.so", "linking/bare.so"), in_scratch("links/k.so")));
  if (row != 0) install_libraries("links", "lib");
  if (row != 1) install_libraries("real", "lib");
  EXPECT_EQUAL(LINKED_ANSWER, answer_of(load(in_scratch("links/k.so"))));
  EXPECT(is_mapped(in_scratch(row ? "links/libmiddle.so" : "real/libmiddle.so")), "the other library was taken");
}

TEST_ROWS(K1_library_that_is_not_at_origin_is_named, 2) {
  const char *missing = row ? "libleaf.so" : "libmiddle.so";
  install_libraries("a:b", "lib");
  EXPECT_EQUAL(0, unlink(in_scratch(text("a:b/%s", missing))));
  weir_device device = select_device("cpu");
  weir_module module;
  int before = open_descriptors();
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load_file(device, install("a:b/k.so", "linking/bare.so"), &module));
  EXPECT_MESSAGE(missing);
  EXPECT_EQUAL(before, open_descriptors());
  EXPECT(!is_mapped("weir-module"), "the module is still loaded");
}

TEST(K1_origin_leaves_the_stack_unexecutable) {
  install_libraries("bin", "lib");
  load(install("bin/k.so", "linking/bare.so"));
  EXPECT(!is_mapped(" rwxp "), "some memory is both writable and executable");
}

TEST(K1_cut_short_file_that_uses_origin_is_invalid) {
  install_libraries("bin", "lib");
  contents image = read_file(fixture_path("linking/bare.so"));
  for (size_t length = 1; length < image.size; length += length / 6 + 1) {
    weir_module module;
    write_file(in_scratch("bin/k.so"), image.bytes, length);
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load_file(select_device("cpu"), in_scratch("bin/k.so"), &module));
    EXPECT_MESSAGE("cut short");
  }
  free(image.bytes);
}

/* ---- The module is still a copy ---- */

TEST(K1_loads_of_one_file_share_nothing_with_each_other_or_the_program) {
  const char *path = install("k.so", "busy_module.so");
  weir_module first = load(path), second = load(path);
  EXPECT(!is_mapped(path), "the file is mapped");
  EXPECT(!dlopen(path, RTLD_NOW | RTLD_NOLOAD), "dlopen takes a module for the file");
  int writer = open(path, O_WRONLY | O_TRUNC | O_NONBLOCK);
  EXPECT(writer >= 0, "the file is still leased");
  close(writer);
  EXPECT_EQUAL(11, answer_of(first));
  EXPECT_EQUAL(12, answer_of(first));
  EXPECT_EQUAL(11, answer_of(second));
  OK(weir_shutdown(PATIENCE));
}

static atomic_bool done_rewriting;

static void *rewrite_in_place(void *path) {
  contents image = read_file(path);
  while (!done_rewriting) {
    int file = open(path, O_WRONLY | O_TRUNC);
    EXPECT(file >= 0 && write(file, image.bytes, image.size) == (ssize_t)image.size, "cannot rewrite the file");
    close(file);
    nap(MILLISECOND / 4);
  }
  free(image.bytes);
  return NULL;
}

TEST(K1_file_may_be_rewritten_while_its_module_loads_and_runs) {
  const char *path = install("k.so", "busy_module.so");
  weir_device device = select_device("cpu");
  pthread_t writer = start_thread(rewrite_in_place, (void *)path);
  for (int loaded = 0; loaded < 100;) {
    weir_module module;
    if (weir_module_load_file(device, path, &module) != WEIR_OK) continue;
    if (++loaded % 10 == 0) EXPECT_EQUAL(11, answer_of(module));
    OK(weir_module_release(module));
  }
  done_rewriting = true;
  pthread_join(writer, NULL);
  OK(weir_shutdown(PATIENCE));
}

/* ---- Names ---- */

static int count_names_of_file(struct dl_phdr_info *object, size_t size, void *count) {
  static const char *previous = "";
  (void)size;
  char *real = realpath(object->dlpi_name, NULL);
  if (real && strstr(real, "/named.so")) {
    EXPECT(strcmp(previous, object->dlpi_name) != 0, "two modules are called %s", previous);
    previous = object->dlpi_name;
    ++*(int *)count;
  }
  free(real);
  return 0;
}

TEST_ROWS(loaders_list_leads_to_the_file_of_a_module, 2) {
  const char *folder = row ? text("%0200d/%0200d", 1, 2) : "short";
  install(text("%s/named.so", folder), "kernels.so");
  EXPECT_EQUAL(0, chdir(in_scratch(folder)));
  load("named");
  load("named");
  EXPECT_EQUAL(0, chdir("/"));
  int count = 0;
  dl_iterate_phdr(count_names_of_file, &count);
  EXPECT_EQUAL(2, count);
}

#define PERF(...) RUN("/usr/bin/env", "perf", __VA_ARGS__)
#define PERF_RECORD(...) PERF("record", "-q", "-N", "-e", "cpu-clock:u", "-o", in_scratch("samples"), __VA_ARGS__)

TEST_ROWS(perf_names_a_kernel, 2) {
  if (PERF_RECORD("true").code != 0) skip_test("perf is missing or not permitted");
  const char *module = install("k.so", row ? "inspected_constructed.so" : "inspected.so");
  outcome ran = PERF_RECORD(fixture_path("launching_program"), module, "hot");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(PERF("report", "-i", in_scratch("samples"), "--stdio", "--sort", "sym").out, "weir_cpu_run_hot");
}

static int occurrences(const char *whole, const char *part) {
  int count = 0;
  for (const char *at = whole; (at = strstr(at, part)); at++) count++;
  return count;
}

/* Each unload in between has gdb read the loader's list again. */
TEST(gdb_stops_at_a_pending_breakpoint_in_each_launch) {
  need_gdb();
  outcome ran = GDB("-ex", "set breakpoint pending on", "-ex", "break weir_cpu_run_hot", "-ex", "run", "-ex", "x/i $pc",
                    "-ex", "continue", "-ex", "continue", "-ex", "continue", "--args",
                    fixture_path("launching_program"), fixture_path("inspected.so"), "hot");
  EXPECT_EQUAL(3, occurrences(ran.out, "hit Breakpoint 1"));
  EXPECT_CONTAINS(ran.out, "exited normally");
  EXPECT(!strstr(ran.out, "int3") && !strstr(ran.out, "\tbrk"), "gdb takes its breakpoint for code: %.1000s", ran.out);
  EXPECT(!strstr(ran.err, "Can't read data"), "gdb lost the file: %.1000s", ran.err);
}

TEST(gdb_names_a_kernel_in_a_core_dump) {
  if (UNDER_ASAN || UNDER_TSAN) skip_test("a sanitizer's core dump is huge");
  need_gdb();
  const char *program = fixture_path("launching_program"), *core = in_scratch("core");
  GDB("-ex", "run", "-ex", text("gcore %s", core), "--args", program, fixture_path("inspected.so"), "crash");
  EXPECT_CONTAINS(GDB("-ex", "backtrace", program, core).out, "weir_cpu_run_crash");
}

TEST(gdb_that_attaches_later_names_a_kernel) {
  need_gdb();
  load(fixture_path("inspected.so"));
  prctl(PR_SET_PTRACER, getpid(), 0, 0, 0); /* for Yama, which otherwise keeps a child from attaching */
  outcome ran = GDB("-p", text("%d", getpid()), "-ex", "info address weir_cpu_run_hot");
  if (strstr(ran.err, "ptrace:")) skip_test("gdb may not attach");
  EXPECT_CONTAINS(ran.out, "is a function at address");
}
