/* Installs that are joined in a tree of symbolic links, as Stow, Spack and Nix make them. */
#include <unistd.h>

#include "harness/copy.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static void make_link(const char *name, const char *target) {
  const char *path = in_scratch(name);
  make_folder(text("%.*s", (int)(strrchr(path, '/') - path), path));
  EXPECT_EQUAL(0, symlink(target, path));
}

/* The file is in Weir's own package, and linked from a view, which is linked from a profile. */
static void install(const char *built, const char *place) {
  copy_file(in_scratch(text("store/%s", place)), in_build(built));
  make_link(text("view/%s", place), text("../../store/%s", place));
  make_link(text("profile/%s", place), in_scratch(text("view/%s", place)));
}

/* Each tree has a plugin that the others lack. */
static const char *const backends[] = {"cpu", "viewed", "profiled"};

static void install_all(void) {
  install("lib/libweir.so", "lib/libweir.so.0");
  install("bin/weir", "bin/weir");
  install("tests/fixtures/static_program", "bin/program");
  copy_file(in_scratch("store/lib/weir/weir-cpu.so"), in_build("lib/weir/weir-cpu.so"));
  copy_file(in_scratch("vendor/a.so"), fixture_file());
  copy_file(in_scratch("vendor/b.so"), fixture_file());
  make_link("view/lib/weir/weir-viewed.so", in_scratch("vendor/a.so"));
  make_link("profile/lib/weir/weir-profiled.so", in_scratch("vendor/b.so"));
  unsetenv("LD_LIBRARY_PATH");
}

TEST(B3_plugins_are_found_beside_each_link_to_the_library) {
  install_all();
  EXPECT_EQUAL(0, chdir(in_scratch("profile")));
  void *copy = open_copy("lib/libweir.so.0");
  EXPECT_EQUAL(0, chdir("/"));
  for (size_t i = 0; i < COUNT_OF(backends); i++) OK_IN(copy, weir_device_select, backends[i], &(weir_device){0});
}

TEST(B3_static_program_finds_plugins_beside_each_link_to_it) {
  install_all();
  for (size_t i = 0; i < COUNT_OF(backends); i++) {
    outcome ran = RUN(in_scratch("profile/bin/program"), backends[i]);
    EXPECT_EXIT_CODE(0, ran);
  }
  outcome outside = RUN(in_scratch("view/bin/program"), "profiled");
  EXPECT_EXIT_CODE(1, outside);
}

TEST(B3_command_finds_the_plugins_of_the_tree_that_it_was_started_from) {
  install_all();
  install("libexec/weir-conform", "libexec/weir-conform");
  outcome listed = RUN(in_scratch("profile/bin/weir"), "devices");
  EXPECT_EXIT_CODE(0, listed);
  for (size_t i = 0; i < COUNT_OF(backends); i++) EXPECT_CONTAINS(listed.out, text("%s:0", backends[i]));
  outcome tested = RUN(in_scratch("profile/bin/weir"), "conform", "profiled", "--filter", "E2");
  EXPECT_EXIT_CODE(0, tested);
}

TEST(B3_package_of_the_library_comes_before_the_trees_that_link_it) {
  install_all();
  write_file(in_scratch("profile/lib/weir/weir-cpu.so"), "", 0);
  OK_IN(open_copy(in_scratch("profile/lib/libweir.so.0")), weir_device_select, "cpu", &(weir_device){0});
}

TEST_ROWS(B3_linked_plugin_finds_its_libraries_beside_the_link_or_the_file, 2) {
  copy_file(in_scratch("vendor/weir-chip.so"), in_build("tests/fixtures/needs_library_beside.so"));
  copy_file(in_scratch(row ? "vendor/libabsent-driver.so" : "plugins/libabsent-driver.so"),
            in_build("obj/tests/system/fixtures/libabsent-driver.so"));
  make_link("plugins/weir-chip.so", in_scratch("vendor/weir-chip.so"));
  expect_works(select_device("chip"));
}
