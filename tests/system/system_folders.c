/* The folders in which every copy of Weir finds a vendor's plugin. No test writes in the real ones. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static void count_cpus(const char *name, const char *path, void *count) {
  (void)path;
  *(int *)count += !strcmp(name, "cpu");
}

TEST(B3_system_folders_come_last_and_list_nothing_that_is_hidden) {
  fixture *early = minimal_fixture("early");
  fixture *first = fixture_at(in_scratch("first/weir-chip.so"));
  const char *hidden[] = {"first/weir-cpu.so", "first/weir-early.so", "second/weir-chip.so"};
  for (size_t i = 0; i < COUNT_OF(hidden); i++) write_file(in_scratch(hidden[i]), "", 0);
  setenv("WEIR_SYSTEM_PLUGIN_PATH", text("%s:%s", in_scratch("first"), in_scratch("second")), 1);
  int cpus = 0;
  OK(weir_backend_scan(count_cpus, &cpus));
  EXPECT_EQUAL(1, cpus);
  expect_works(select_device("cpu"));
  expect_works(select_device("early"));
  expect_works(select_device("chip"));
  EXPECT(early->calls[ENTRY_COPY] && first->calls[ENTRY_COPY], "another file won");
  expect_not_selected("missing", WEIR_NOT_FOUND);
  EXPECT_MESSAGE(in_scratch("second"));
}

TEST(B3_added_folders_come_after_the_librarys_own_and_before_the_systems) {
  fixture *first = fixture_at(in_scratch("a: b/weir-chip.so"));
  const char *hidden[] = {"a: b/weir-cpu.so", "second/weir-chip.so", "system/weir-chip.so"};
  for (size_t i = 0; i < COUNT_OF(hidden); i++) write_file(in_scratch(hidden[i]), "", 0);
  setenv("WEIR_SYSTEM_PLUGIN_PATH", in_scratch("system"), 1);
  OK(weir_plugin_add_folder(in_scratch("a: b")));
  OK(weir_plugin_add_folder(in_scratch("second")));
  OK(weir_plugin_add_folder(text("%s/.", in_scratch("a: b"))));
  EXPECT(!first->host, "adding a folder loaded a plugin");
  expect_works(select_device("cpu"));
  expect_works(select_device("chip"));
  EXPECT(first->calls[ENTRY_COPY], "another file won");
  expect_not_selected("missing", WEIR_NOT_FOUND);
  EXPECT_MESSAGE(text("%s, %s, %s", in_scratch("a: b"), in_scratch("second"), in_scratch("system")));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_plugin_add_folder(text("%s/nowhere", in_scratch("second"))));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_plugin_add_folder(in_scratch(hidden[1])));
}

/* For this process and its children, /usr/local is the scratch folder `local`. */
static void replace_usr_local(void) {
  copy_file(in_scratch("local/lib/weir/weir-chip.so"), fixture_file());
  if (geteuid() != 0 || unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      !strncmp(in_build("."), "/usr/local/", strlen("/usr/local/")) ||
      mount(in_scratch("local"), "/usr/local", NULL, MS_BIND, NULL) != 0)
    skip_test("it needs a mount namespace");
  unsetenv("WEIR_SYSTEM_PLUGIN_PATH");
}

TEST(B3_every_copy_of_weir_looks_in_usr_local) {
  replace_usr_local();
  outcome ran = RUN(in_build("tests/fixtures/static_program"), "chip");
  EXPECT_EXIT_CODE(0, ran);
  expect_works(select_device("chip"));
  ran = RUN("/bin/sh", "-c", "ls \"$(PKG_CONFIG_PATH=$0 pkg-config --variable=systemplugindir weir)\"",
            in_build("lib/pkgconfig"));
  ck_assert_str_eq(ran.out, "weir-chip.so\n");
  setenv("WEIR_SYSTEM_PLUGIN_PATH", "", 1);
  ran = RUN(in_build("tests/fixtures/static_program"), "chip");
  EXPECT_EXIT_CODE(1, ran);
}

TEST(B3_set_uid_program_takes_a_system_folder_that_only_root_can_change) {
  enum { NOBODY = 65534 };
  const char *program = in_scratch("program");
  replace_usr_local();
  const char *folders[] = {in_scratch("local"), in_scratch("local/lib"), in_scratch("local/lib/weir")};
  for (size_t i = 0; i < COUNT_OF(folders); i++) EXPECT_EQUAL(0, chmod(folders[i], 0755));
  copy_file(program, in_build("tests/fixtures/static_program"));
  if (chown(program, NOBODY, 0) != 0) skip_test("there is no other user");
  EXPECT_EQUAL(0, chmod(program, S_ISUID | 0550));
  setenv("WEIR_SYSTEM_PLUGIN_PATH", "", 1); /* which it ignores */
  outcome ran = RUN(program, "chip");
  if (!strstr(ran.out, "ran set-uid")) skip_test("the set-uid bit has no effect here");
  EXPECT_EXIT_CODE(0, ran);
  for (size_t i = 0; i < COUNT_OF(folders); i++) {
    EXPECT_EQUAL(0, chmod(folders[i], 0775));
    ran = RUN(program, "chip");
    EXPECT_EXIT_CODE(1, ran);
    EXPECT_EQUAL(0, chmod(folders[i], 0755));
  }
}
