/* What a selector means, and what its failure says. */
#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

static fixture *backend_of_kind(const char *name, uint32_t kind) {
  fixture *plugin = complete_fixture(name);
  plugin->kind = kind;
  return plugin;
}

TEST(B1_case_and_surrounding_space_do_not_matter) {
  minimal_fixture("my_chip-2");
  const char *spellings[] = {"cpu", "CPU", "cPu:0", " cpu", "cpu  ", "\tcpu\t", "cpu\n", "cpu:0\r\n", " \r\n\tCpu "};
  for (size_t i = 0; i < COUNT_OF(spellings); i++) {
    expect_selects(spellings[i], "cpu:0");
    EXPECT_EQUAL(select_device("cpu").id, select_device(spellings[i]).id);
  }
  expect_selects("My_Chip-2", "my_chip-2:0");
  expect_selects(" MY_CHIP-2:1 ", "my_chip-2:1");
}

TEST(B1_first_usable_item_of_a_list_wins) {
  minimal_fixture("chip");
  minimal_fixture("nodriver");
  minimal_fixture("bare")->device_count = 0;
  expect_selects("chip:1,cpu", "chip:1");
  expect_selects("cpu,chip", "cpu:0");
  expect_selects("missing , chip:1 ,\tcpu\r\n", "chip:1");
  expect_selects("chip:2,chip:1", "chip:1");
  expect_selects("nodriver,bare,missing,cpu", "cpu:0");
}

TEST(B1_device_that_fails_to_open_gives_way_to_the_next) {
  fixture *chip = complete_fixture("chip");
  chip->failure[ENTRY_OPEN][0] = WEIR_UNAVAILABLE;
  expect_selects("chip:0,cpu", "cpu:0");
  expect_selects("chip:0,chip:1,cpu", "chip:1");
  expect_not_selected("chip:0", WEIR_UNAVAILABLE);
  EXPECT_MESSAGE(FIXTURE_ERROR);
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(chip);
}

TEST(B1_rocm_means_hip) {
  minimal_fixture("hip");
  expect_selects("rocm", "hip:0");
  expect_selects("ROCm:1", "hip:1");
  EXPECT_EQUAL(select_device("hip").id, select_device("rocm").id);
}

TEST(B1_gpu_counts_gpus_across_backends_in_order_of_name) {
  hide_real_backends();
  backend_of_kind("zeta", WEIR_DEVICE_GPU);
  backend_of_kind("beta", WEIR_DEVICE_GPU)->device_count = 1;
  backend_of_kind("alpha", WEIR_DEVICE_ACCELERATOR);
  backend_of_kind("nodriver", WEIR_DEVICE_GPU);
  expect_selects("zeta:1", "zeta:1");
  expect_selects("gpu", "beta:0");
  expect_selects("GPU:0", "beta:0");
  expect_selects("gpu:1", "zeta:0");
  expect_selects("gpu:2", "zeta:1");
  expect_not_selected("gpu:3", WEIR_NOT_FOUND);
}

TEST_ROWS(B1_gpu_and_auto_pass_over_a_gpu_that_fails_to_open, 2) {
  hide_real_backends();
  fixture *broken = backend_of_kind("alpha", WEIR_DEVICE_GPU);
  broken->device_count = 1;
  broken->failure[ENTRY_OPEN][0] = WEIR_UNAVAILABLE;
  backend_of_kind("beta", WEIR_DEVICE_GPU);
  expect_selects(row ? "gpu" : "auto", "beta:0");
}

TEST_ROWS(B4_auto_and_gpu_load_nothing_after_the_gpu_that_they_take, 3) {
  hide_real_backends();
  backend_of_kind("alpha", WEIR_DEVICE_ACCELERATOR);
  backend_of_kind("beta", WEIR_DEVICE_GPU);
  copy_file(plugin_path("zeta"), fixture_file());
  expect_selects((const char *[]){"auto", "gpu", "gpu:1"}[row], row == 2 ? "beta:1" : "beta:0");
  EXPECT(!is_mapped(plugin_path("zeta")), "a later plugin was loaded");
}

TEST(B2_gpu_never_gives_another_kind_of_device) {
  hide_real_backends();
  backend_of_kind("chip", WEIR_DEVICE_ACCELERATOR);
  weir_device device;
  weir_status status = weir_device_select("gpu", &device);
  EXPECT(status == WEIR_NOT_FOUND || status == WEIR_UNAVAILABLE, "saw %s", weir_status_name(status));
  EXPECT_MESSAGE("gpu");
  expect_selects("gpu,cpu", "cpu:0");
}

TEST_ROWS(B1_auto_takes_a_gpu_or_accelerator_before_cpu, 2) {
  hide_real_backends();
  backend_of_kind("zeta", row ? WEIR_DEVICE_GPU : WEIR_DEVICE_ACCELERATOR);
  expect_selects("auto", "zeta:0");
  expect_selects(" AUTO ", "zeta:0");
}

TEST(B1_auto_takes_cpu_when_nothing_else_is_usable) {
  hide_real_backends();
  backend_of_kind("nodriver", WEIR_DEVICE_GPU);
  backend_of_kind("bare", WEIR_DEVICE_GPU)->device_count = 0;
  expect_selects("auto", "cpu:0");
}

static const struct {
  const char *variable, *expected;
} defaults[] = {
    {NULL, "chip:0"}, {"", "chip:0"}, {"cpu", "cpu:0"}, {"Chip:1\r\n", "chip:1"}, {"missing, cpu", "cpu:0"},
};

TEST_ROWS(B1_no_selector_means_the_variable_and_then_auto, COUNT_OF(defaults)) {
  hide_real_backends();
  minimal_fixture("chip");
  if (defaults[row].variable) setenv("WEIR_DEVICE", defaults[row].variable, 1);
  expect_selects(NULL, defaults[row].expected);
  expect_selects("", defaults[row].expected);
  expect_selects(" \t", defaults[row].expected);
}

TEST(B1_selector_overrides_the_variable) {
  hide_real_backends();
  setenv("WEIR_DEVICE", "not a selector!", 1);
  expect_selects("cpu", "cpu:0");
  expect_selects("auto", "cpu:0");
}

TEST_ROWS(B2_bad_variable_does_not_fall_back, 2) {
  const char *value = row ? "missing" : "cpu:x";
  setenv("WEIR_DEVICE", value, 1);
  expect_not_selected(NULL, row ? WEIR_NOT_FOUND : WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE(value);
}

TEST(B2_malformed_selector_is_invalid) {
  const char *malformed[] = {
      ",",      "cpu,",   ",cpu",   "cpu,,cpu", "cpu, ,cpu", "cpu:",     ":0",    ":",
      "cpu:-1", "cpu:+0", "cpu:1x", "cpu:0x0",  "cpu:0:0",   "cpu:0.0",  "cpu 0", "c pu",
      "../x",   "./cpu",  "/cpu",   "cpu.so",   "cpu;cpu",   "cpu,../x", "%s%n",  "cpü",
  };
  for (size_t i = 0; i < COUNT_OF(malformed); i++) {
    expect_not_selected(malformed[i], WEIR_INVALID_ARGUMENT);
    EXPECT_MESSAGE("weir_device_select");
  }
  expect_not_selected("cpu:1x", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("cpu:1x");
}

TEST(B2_huge_index_does_not_wrap_around_to_zero) {
  const char *huge[] = {"cpu:4294967295", "cpu:4294967296", "cpu:18446744073709551616"};
  for (size_t i = 0; i < COUNT_OF(huge); i++) {
    weir_device device;
    weir_status status = weir_device_select(huge[i], &device);
    EXPECT(status == WEIR_NOT_FOUND || status == WEIR_INVALID_ARGUMENT, "%s: %s", huge[i], weir_status_name(status));
  }
}

TEST(B2_selector_may_be_as_long_as_the_limit_and_no_longer) {
  expect_selects(text("%*s", WEIR_MAX_SELECTOR, "cpu"), "cpu:0");
  expect_not_selected(text("%*s", WEIR_MAX_SELECTOR + 1, "cpu"), WEIR_INVALID_ARGUMENT);
  expect_not_selected(text("%*s", 100 * WEIR_MAX_SELECTOR, "cpu"), WEIR_INVALID_ARGUMENT);

  const char *longest_list = "cpu";
  while (strlen(longest_list) + 2 <= WEIR_MAX_SELECTOR) longest_list = text("x,%s", longest_list);
  expect_selects(longest_list, "cpu:0");
}

TEST(B2_unknown_name_is_not_found_and_lists_the_backends) {
  minimal_fixture("chip");
  expect_not_selected("missing", WEIR_NOT_FOUND);
  EXPECT_MESSAGE("missing");
  EXPECT_MESSAGE("chip");
  EXPECT_MESSAGE("cpu");
  expect_not_selected("cp", WEIR_NOT_FOUND);
  expect_not_selected("cpux", WEIR_NOT_FOUND);
}

TEST(B2_unknown_index_is_not_found) {
  expect_not_selected("cpu:1", WEIR_NOT_FOUND);
  EXPECT_MESSAGE("cpu:1");
}

TEST(B2_backend_without_its_driver_does_not_fall_back) {
  minimal_fixture("nodriver");
  expect_not_selected("nodriver", WEIR_UNAVAILABLE);
  EXPECT_MESSAGE(FIXTURE_ADVICE);
  weir_backend_info listed = listing_of(plugin_path("nodriver"));
  EXPECT_STATUS(WEIR_UNAVAILABLE, listed.status);
  EXPECT_CONTAINS(listed.reason, FIXTURE_ADVICE);
}

TEST(B2_driver_is_asked_again_at_each_selection) {
  fixture *plugin = minimal_fixture("nodriver");
  expect_not_selected("nodriver", WEIR_UNAVAILABLE);
  plugin->has_no_driver = false;
  expect_works(select_device("nodriver"));
}

TEST(B2_failed_list_says_why_each_item_failed) {
  minimal_fixture("nodriver");
  minimal_fixture("untried");
  complete_fixture("chip")->failure[ENTRY_OPEN][1] = WEIR_FAILED;
  weir_device device;
  EXPECT(weir_device_select("nodriver,chip:1,missing", &device) != WEIR_OK, "a device was selected");
  const char *parts[] = {"nodriver", FIXTURE_ADVICE, "chip:1", FIXTURE_ERROR, "missing", "untried", "cpu"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT_MESSAGE(parts[i]);
}

/* In the order in which they count. */
static const char *const rank_variables[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                             "SLURM_LOCALID"};

static void leave_any_launcher(void) {
  for (size_t i = 0; i < COUNT_OF(rank_variables); i++) unsetenv(rank_variables[i]);
}

TEST_ROWS(B6_local_is_the_rank_of_the_innermost_launcher, COUNT_OF(rank_variables)) {
  hide_real_backends();
  backend_of_kind("chip", WEIR_DEVICE_GPU);
  for (int i = 0; i < (int)COUNT_OF(rank_variables); i++)
    setenv(rank_variables[i], i < row ? " " : i == row ? " 1\r\n" : "0", 1);
  const char *spellings[] = {"chip:local", " Chip : LOCAL ,cpu", "gpu:local", "auto:local"};
  for (size_t i = 0; i < COUNT_OF(spellings); i++) expect_selects(spellings[i], "chip:1");
}

TEST(B6_without_a_launcher_there_is_no_local_device) {
  leave_any_launcher();
  expect_not_selected("cpu:local", WEIR_NOT_FOUND);
  EXPECT_MESSAGE("cpu:local: there is no local rank");
  for (size_t i = 0; i < COUNT_OF(rank_variables); i++) EXPECT_MESSAGE(rank_variables[i]);
  expect_selects("cpu:local,cpu", "cpu:0");
}

TEST(B6_ranks_do_not_wrap_around_too_few_devices) {
  leave_any_launcher();
  hide_real_backends();
  backend_of_kind("chip", WEIR_DEVICE_GPU);
  setenv("SLURM_LOCALID", "2", 1);
  expect_not_selected("chip:local", WEIR_NOT_FOUND);
  EXPECT_MESSAGE("chip:local, by SLURM_LOCALID, is chip:2: no such device; it has 2");
  expect_not_selected("gpu:local", WEIR_NOT_FOUND);
  EXPECT_MESSAGE("gpu:2: found 2 GPUs");
  setenv("SLURM_LOCALID", "4294967296", 1);
  expect_not_selected("chip:local", WEIR_NOT_FOUND);
}

TEST(B6_rank_that_is_no_number_is_named) {
  const char *values[] = {"-1", "0x", "0 1", "local"};
  for (size_t i = 0; i < COUNT_OF(values); i++) {
    setenv("LOCAL_RANK", values[i], 1);
    expect_not_selected("cpu:local", WEIR_INVALID_ARGUMENT);
    EXPECT_MESSAGE(text("LOCAL_RANK is \"%s\"", values[i]));
  }
  expect_not_selected("cpu:locale", WEIR_INVALID_ARGUMENT);
}
