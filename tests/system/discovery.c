/* Where plugins are looked for, which one wins, and when they are loaded. */
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static void search_in(const char *path) { setenv("WEIR_PLUGIN_PATH", path, 1); }

static void expect_listed_as_duplicate(const char *path) {
  weir_backend_info listed = listing_of(path);
  EXPECT(listed.status != WEIR_OK && *listed.reason, "%s is listed as usable, or without a reason", path);
}

TEST_ROWS(B3_cpu_is_found_beside_the_library, 2) {
  unsetenv("WEIR_PLUGIN_PATH");
  if (row) search_in("");
  EXPECT_EQUAL(0, chdir("/"));
  expect_works(select_device("cpu"));
  EXPECT(is_mapped(in_build("lib/weir/weir-cpu.so")), "cpu came from somewhere else");
}

TEST(B3_first_folder_with_the_file_wins) {
  fixture *winner = fixture_at(in_scratch("z/weir-chip.so"));
  fixture *loser = fixture_at(in_scratch("a/weir-chip.so"));
  fixture_at(in_scratch("a/weir-other.so"));
  search_in(text("%s:%s:%s/:%s", in_scratch("absent"), plugin_folder(), in_scratch("z"), in_scratch("a")));
  expect_works(select_device("chip"));
  expect_works(select_device("other"));
  EXPECT(winner->calls[ENTRY_COPY] > 0 && loser->all_calls == 0, "the later folder won");
  expect_listed_as_duplicate(in_scratch("a/weir-chip.so"));
}

TEST(B3_variable_comes_before_the_folder_beside_the_library) {
  fixture *own_cpu = minimal_fixture("cpu");
  expect_works(select_device("cpu"));
  EXPECT(own_cpu->calls[ENTRY_COPY] > 0, "the built-in folder won");
}

TEST(B3_first_file_wins_even_if_it_is_broken) {
  write_file(plugin_path("cpu"), "", 0);
  expect_not_selected("cpu", WEIR_ABI_MISMATCH);
  EXPECT_MESSAGE(plugin_path("cpu"));
}

static void refuse_chip(const weir_backend_info *info, void *arg) {
  (void)arg;
  EXPECT(strcmp(info->name, "chip") != 0, "%s was listed", info->path);
}

static const char *const paths_to_nowhere[] = {NULL, "",  ":", "::", ":/absent", "/absent:", "/absent::/absent",
                                               ".",  "./"};

TEST_ROWS(B3_current_directory_is_never_searched, COUNT_OF(paths_to_nowhere)) {
  fixture *here = minimal_fixture("chip");
  fixture *below = fixture_at(in_scratch("plugins/weir/weir-chip.so"));
  EXPECT_EQUAL(0, chdir(plugin_folder()));
  unsetenv("WEIR_PLUGIN_PATH");
  if (paths_to_nowhere[row]) search_in(paths_to_nowhere[row]);
  expect_not_selected("chip", WEIR_NOT_FOUND);
  OK(weir_backend_list(refuse_chip, NULL));
  EXPECT(!here->host && !below->host, "a plugin was loaded from the current directory");
  expect_selects("cpu", "cpu:0");
}

TEST(B3_entries_after_an_empty_one_are_searched) {
  minimal_fixture("chip");
  search_in(text("::%s:", plugin_folder()));
  expect_selects("chip", "chip:0");
}

TEST(B3_only_files_named_as_plugins_count) {
  const char *others[] = {"chip.so", "libweir-chip.so", "weir-chip.so.bak", "weir-chip", "weir_chip.so"};
  for (size_t i = 0; i < COUNT_OF(others); i++) copy_file(text("%s/%s", plugin_folder(), others[i]), fixture_file());
  expect_not_selected("chip", WEIR_NOT_FOUND);
  OK(weir_backend_list(refuse_chip, NULL));
  EXPECT(!is_mapped(plugin_folder()), "a file that is not named as a plugin was loaded");
}

TEST(B3_loaded_file_goes_by_its_declared_name_ahead_of_the_search_path) {
  fixture *searched = minimal_fixture("chip");
  fixture *loaded = fixture_at(in_scratch("anything.bin"));
  loaded->table.name = "chip";
  OK(weir_plugin_load(in_scratch("anything.bin")));
  EXPECT_EQUAL(0, loaded->all_calls);
  expect_works(select_device("chip"));
  EXPECT(loaded->calls[ENTRY_COPY] > 0 && searched->all_calls == 0, "the search path won");
  ck_assert_str_eq(listing_of(in_scratch("anything.bin")).name, "chip");
}

TEST(B4_selecting_one_backend_opens_no_other) {
  copy_file(plugin_path("alpha"), fixture_file());
  copy_file(plugin_path("zeta"), fixture_file());
  expect_works(select_device("cpu"));
  expect_selects("cpu,alpha", "cpu:0");
  EXPECT(!is_mapped(plugin_folder()), "selecting cpu loaded another plugin");
  expect_selects("zeta", "zeta:0");
  EXPECT(is_mapped(plugin_path("zeta")) && !is_mapped(plugin_path("alpha")), "expected zeta alone to be loaded");
}

TEST(B4_listing_opens_no_device_and_use_opens_only_its_own) {
  hide_real_backends();
  fixture *chip = complete_fixture("chip");
  weir_device devices[3];
  size_t count = 0;
  OK(weir_device_list(devices, COUNT_OF(devices), &count));
  EXPECT_EQUAL(3, count);
  EXPECT_EQUAL(2, listing_of(plugin_path("chip")).device_count);
  weir_device second = {0};
  for (size_t i = 0; i < count; i++) {
    if (info_of(devices[i]).index == 1) second = devices[i];
  }
  EXPECT_EQUAL(0, chip->calls[ENTRY_OPEN]);
  expect_works(second);
  EXPECT_EQUAL(second.id, select_device("chip:1").id);
  EXPECT_EQUAL(0, chip->open[0]);
  EXPECT_EQUAL(1, chip->open[1]);
}

TEST(B4_loading_one_file_twice_is_ok_by_any_path) {
  minimal_fixture("chip");
  weir_device device = select_device("chip");
  EXPECT_EQUAL(0, symlink(plugin_path("chip"), in_scratch("link.so")));
  OK(weir_plugin_load(plugin_path("chip")));
  OK(weir_plugin_load(plugin_path("chip")));
  OK(weir_plugin_load(in_scratch("plugins/../plugins/weir-chip.so")));
  OK(weir_plugin_load(in_scratch("link.so")));
  EXPECT_EQUAL(device.id, select_device("chip").id);
  OK(listing_of(plugin_path("chip")).status);
}

TEST(B4_folder_named_twice_makes_no_duplicate) {
  minimal_fixture("chip");
  search_in(text("%s:%s", plugin_folder(), plugin_folder()));
  OK(listing_of(plugin_path("chip")).status);
}

TEST(B4_second_file_with_one_name_fails_alone) {
  const char *second_path = in_scratch("second/weir-chip.so");
  fixture *second = fixture_at(second_path);
  minimal_fixture("chip");
  OK(weir_plugin_load(plugin_path("chip")));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_plugin_load(second_path));
  EXPECT_MESSAGE(second_path);
  expect_listed_as_duplicate(second_path);
  expect_works(select_device("chip"));
  EXPECT_EQUAL(0, second->all_calls);
}

static void select_and_append_name(const weir_backend_info *info, void *names) {
  if (info->status != WEIR_OK) return;
  select_device(info->name);
  *(const char **)names = text("%s%s ", *(const char **)names, info->name);
}

TEST(B4_listing_is_in_order_of_name_and_may_call_weir) {
  hide_real_backends();
  minimal_fixture("zeta");
  minimal_fixture("alpha");
  fixture_at(in_scratch("weir-mid.so"));
  OK(weir_plugin_load(in_scratch("weir-mid.so")));
  const char *names = "";
  OK(weir_backend_list(select_and_append_name, (void *)&names));
  ck_assert_str_eq(names, "alpha cpu mid zeta ");

  weir_backend_info listed = listing_of(plugin_path("alpha"));
  ck_assert_str_eq(listed.reason, "");
  EXPECT_EQUAL(WEIR_ABI_MAJOR, listed.abi_major);
  EXPECT_EQUAL(WEIR_ABI_MINOR, listed.abi_minor);
}

static void append_path(const char *name, const char *path, void *lines) {
  *(const char **)lines = text("%s%s in %s\n", *(const char **)lines, name, path);
}

static void append_backend(const weir_backend_info *info, void *lines) { append_path(info->name, info->path, lines); }

static void append_device(const weir_device_info *info, void *lines) { append_path(info->name, info->backend, lines); }

TEST(B4_scan_loads_nothing_and_a_probe_one_plugin) {
  const char *lines = "";
  fixture *chip = complete_fixture("chip");
  copy_file(plugin_path("other"), fixture_file());
  OK(weir_backend_scan(append_path, (void *)&lines));
  EXPECT_CONTAINS(lines, text("other in %s\n", plugin_path("other")));
  EXPECT_EQUAL(0, chip->all_calls);
  lines = "";
  OK(weir_backend_probe(plugin_path("chip"), append_backend, append_device, (void *)&lines));
  ck_assert_str_eq(lines,
                   text("Fixture device 0 in chip\nFixture device 1 in chip\nchip in %s\n", plugin_path("chip")));
  EXPECT_EQUAL(0, chip->calls[ENTRY_OPEN]);
  EXPECT(!is_mapped(plugin_path("other")), "another plugin was loaded");
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_backend_probe(fixture_file(), append_backend, NULL, (void *)&lines));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_backend_probe(NULL, append_backend, NULL, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_backend_probe(plugin_path("chip"), NULL, NULL, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_backend_scan(NULL, NULL));
}

static void append_verdict(const weir_backend_info *info, void *lines) {
  append_path(weir_status_name(info->status), info->reason, lines);
}

TEST_ROWS(B4_probe_says_why_a_device_cannot_be_described, 2) {
  const char *lines = "";
  fixture *chip = minimal_fixture("chip");
  for (int index = 0; index <= row; index++) chip->failure[ENTRY_DESCRIBE][index] = WEIR_FAILED;
  OK(weir_backend_probe(plugin_path("chip"), append_verdict, append_device, (void *)&lines));
  EXPECT_CONTAINS(lines, row ? "WEIR_FAILED in chip:0: " : "Fixture device 1 in chip\nWEIR_OK in chip:0: ");
  EXPECT_CONTAINS(lines, FIXTURE_ERROR);
}

static void *select_chip(void *out_device) {
  *(weir_device *)out_device = select_device("chip");
  return NULL;
}

TEST(B4_threads_that_select_at_once_share_one_open_device) {
  fixture *chip = complete_fixture("chip");
  weir_device devices[8];
  pthread_t threads[COUNT_OF(devices)];
  for (size_t i = 0; i < COUNT_OF(devices); i++) threads[i] = start_thread(select_chip, &devices[i]);
  for (size_t i = 0; i < COUNT_OF(devices); i++) pthread_join(threads[i], NULL);
  for (size_t i = 1; i < COUNT_OF(devices); i++) EXPECT_EQUAL(devices[0].id, devices[i].id);
  EXPECT_EQUAL(1, chip->calls[ENTRY_OPEN]);
}

TEST(B5_loaded_plugin_is_never_unmapped) {
  copy_file(plugin_path("chip"), fixture_file());
  expect_works(select_device("chip"));
  OK(weir_shutdown(PATIENCE));
  EXPECT(is_mapped(plugin_path("chip")), "shutdown unmapped the plugin");
}
