/* The `weir` command. */
#include <jansson.h>
#include <regex.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"

#define WEIR(...) RUN(in_build("bin/weir"), __VA_ARGS__)

static void expect_matches(const char *output, const char *pattern) {
  regex_t compiled;
  EXPECT_EQUAL(0, regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB));
  EXPECT(regexec(&compiled, output, 0, NULL, 0) == 0, "expected /%s/ in \"%.1500s\"", pattern, output);
  regfree(&compiled);
}

TEST(command_help_names_the_subcommands) {
  outcome ran = WEIR("--help");
  EXPECT_EXIT_CODE(0, ran);
  const char *words[] = {"devices", "demo", "--version"};
  for (size_t i = 0; i < COUNT_OF(words); i++) EXPECT_CONTAINS(ran.out, words[i]);
  ck_assert_str_eq(ran.err, "");
}

TEST_ROWS(command_help_of_a_subcommand_names_its_option, 2) {
  outcome ran = WEIR(row ? "demo" : "devices", "--help");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, row ? "--device" : "--json");
}

TEST(command_version_is_the_librarys) {
  outcome ran = WEIR("--version");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, text("%d.%d.%d", WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR, WEIR_VERSION_PATCH));
}

static const char *const bad_usages[][3] = {
    {NULL},
    {"frobnicate"},
    {"--frobnicate"},
    {"devices", "--frobnicate"},
    {"devices", "extra"},
    {"devices", "--timeout=0"},
    {"demo", "--json"},
    {"demo", "--device"},
    {"demo", "cpu"},
    {"demo", "--chunks=0"},
    {"demo", "--chunks=1001"},
};

TEST_ROWS(command_bad_usage_exits_2, COUNT_OF(bad_usages)) {
  outcome ran = WEIR(bad_usages[row][0], bad_usages[row][1]);
  EXPECT_EXIT_CODE(2, ran);
  EXPECT(*ran.err, "nothing on stderr says what was wrong");
  ck_assert_str_eq(ran.out, "");
}

static void install_mixed_plugins(void) {
  copy_file(plugin_path("chip"), fixture_file());
  copy_file(plugin_path("nodriver"), fixture_file());
  write_file(plugin_path("broken"), "", 0);
}

TEST(command_devices_shows_each_device_and_why_a_backend_is_unusable) {
  install_mixed_plugins();
  outcome ran = WEIR("devices");
  EXPECT_EXIT_CODE(0, ran);
  const char *parts[] = {"cpu:0", "chip:1", "Fixture device 1", "nodriver", FIXTURE_ADVICE, plugin_path("broken")};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT_CONTAINS(ran.out, parts[i]);
}

static json_t *parse_listing(outcome ran) {
  json_error_t error;
  json_t *listing = json_loads(ran.out, JSON_REJECT_DUPLICATES, &error);
  EXPECT(listing, "bad JSON (%s): %.1500s", error.text, ran.out);
  return listing;
}

static const char *string_in(const json_t *object, const char *key) {
  const char *value = json_string_value(json_object_get(object, key));
  EXPECT(value, "expected a string \"%s\"", key);
  return value;
}

static json_t *backend_in(const json_t *listing, const char *name) {
  const json_t *backends = json_object_get(listing, "backends");
  size_t i = 0;
  while (i < json_array_size(backends) && strcmp(string_in(json_array_get(backends, i), "name"), name) != 0) i++;
  json_t *backend = json_array_get(backends, i);
  EXPECT(backend, "%s is not listed", name);
  const char *keys[] = {"path", "abi", "usable", "status", "reason", "advice", "devices"};
  for (size_t k = 0; k < COUNT_OF(keys); k++) EXPECT(json_object_get(backend, keys[k]), "%s has no %s", name, keys[k]);
  return backend;
}

static void expect_unusable(const json_t *backend, const char *status, const char *cause) {
  const json_t *devices = json_object_get(backend, "devices");
  EXPECT(json_is_false(json_object_get(backend, "usable")), "expected usable to be false");
  EXPECT(json_is_array(devices) && json_array_size(devices) == 0, "expected an empty array of devices");
  EXPECT_CONTAINS(string_in(backend, "status"), status);
  EXPECT_CONTAINS(string_in(backend, "reason"), cause);
  EXPECT(*string_in(backend, "advice"), "there is no advice");
}

TEST(command_devices_gives_one_line_to_a_driver_that_spoils_its_process) {
  const char *names[] = {"aborts", "chatters", "quits", "rival1", "rival2", "stalls"};
  hide_real_backends();
  for (size_t i = 0; i < COUNT_OF(names); i++) copy_file(plugin_path(names[i]), fixture_file());
  outcome ran = WEIR("devices", "--json", "--timeout", "2");
  EXPECT_EXIT_CODE(0, ran);
  ck_assert_str_eq(ran.err, "a banner\n");
  json_t *listing = parse_listing(ran);
  expect_unusable(backend_in(listing, "aborts"), "FAILED", "signal 6 (Aborted), after printing: no firmware");
  expect_unusable(backend_in(listing, "quits"), "FAILED", "exit code 0");
  expect_unusable(backend_in(listing, "stalls"), "FAILED", "did not answer in 2 s");
  const char *usable[] = {"chatters", "cpu", "rival1", "rival2"};
  for (size_t i = 0; i < COUNT_OF(usable); i++) {
    EXPECT(json_array_size(json_object_get(backend_in(listing, usable[i]), "devices")), "%s has no device", usable[i]);
  }
  json_decref(listing);
}

static json_t *second_device_of(const json_t *backend) {
  const json_t *devices = json_object_get(backend, "devices");
  EXPECT(json_is_true(json_object_get(backend, "usable")), "expected usable to be true");
  EXPECT_EQUAL(2, json_array_size(devices));
  return json_array_get(devices, 1);
}

TEST(command_devices_json_describes_every_backend) {
  install_mixed_plugins();
  setenv("WEIR_CPU_DEVICES", "2", 1);
  outcome ran = WEIR("devices", "--json");
  EXPECT_EXIT_CODE(0, ran);
  json_t *listing = parse_listing(ran);
  ck_assert_str_eq(string_in(listing, "version"), weir_version());
  expect_unusable(backend_in(listing, "nodriver"), "UNAVAILABLE", FIXTURE_ADVICE);
  expect_unusable(backend_in(listing, "broken"), "ABI_MISMATCH", "empty");
  ck_assert_str_eq(string_in(backend_in(listing, "chip"), "path"), plugin_path("chip"));

  const json_t *chip = second_device_of(backend_in(listing, "chip"));
  const json_t *chip_capabilities = json_object_get(chip, "capabilities");
  ck_assert_str_eq(string_in(chip, "selector"), "chip:1");
  ck_assert_str_eq(string_in(chip, "name"), "Fixture device 1");
  ck_assert_str_eq(string_in(chip, "kind"), "accelerator");
  EXPECT(json_is_array(chip_capabilities) && json_array_size(chip_capabilities) == 0, "expected no capabilities");

  const json_t *cpu = second_device_of(backend_in(listing, "cpu"));
  ck_assert_str_eq(string_in(cpu, "selector"), "cpu:1");
  ck_assert_str_eq(string_in(cpu, "kind"), "cpu");
  EXPECT(json_is_string(json_array_get(json_object_get(cpu, "capabilities"), 0)), "expected names of capabilities");
  json_decref(listing);
}

TEST(command_devices_json_survives_any_folder_name) {
  const char *valid = "\"quoted\" back\\slash \t\n\x01\x1f\x7f %s é€😀";
  /* A stray byte, an overlong form, a surrogate, a code past U+10FFFF, and a sequence cut short. */
  const char *invalid = "\xff \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82";
  const char *folder = in_scratch(text("%s%s", valid, invalid));
  copy_file(text("%s/weir-chip.so", folder), fixture_file());
  write_file(text("%s/weir-broken.so", folder), "", 0);
  setenv("WEIR_PLUGIN_PATH", folder, 1);
  outcome ran = WEIR("devices", "--json");
  EXPECT_EXIT_CODE(0, ran);
  json_t *listing = parse_listing(ran);
  EXPECT_CONTAINS(string_in(backend_in(listing, "chip"), "path"), valid);
  EXPECT_CONTAINS(string_in(backend_in(listing, "broken"), "path"), "/weir-broken.so");
  json_decref(listing);
}

TEST(command_devices_exits_1_without_a_usable_device) {
  hide_real_backends();
  setenv("WEIR_CPU_DEVICES", "none", 1);
  outcome plain = WEIR("devices");
  EXPECT_EXIT_CODE(1, plain);
  EXPECT_CONTAINS(plain.out, "WEIR_CPU_DEVICES");
  outcome json = WEIR("devices", "--json");
  EXPECT_EXIT_CODE(1, json);
  json_t *listing = parse_listing(json);
  expect_unusable(backend_in(listing, "cpu"), "", "WEIR_CPU_DEVICES");
  json_decref(listing);
}

static void expect_demo_report(outcome ran, const char *device) {
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, device);
  expect_matches(ran.out, "[0-9] ?m?s[^a-z].*[0-9] ?m?s[^a-z]");
  EXPECT_CONTAINS(ran.out, "20 MiB in 5 chunks: all 5242880 values are correct");
  expect_matches(ran.out, "released.*upload.*compute.*download");
  ck_assert_str_eq(ran.err, "");
}

TEST(command_demo_runs_on_the_device_that_the_variable_names) {
  setenv("WEIR_CPU_DEVICES", "2", 1);
  setenv("WEIR_DEVICE", "cpu:1", 1);
  expect_demo_report(WEIR("demo", "--chunks", "5"), "cpu:1");
}

TEST(command_demo_without_kernels_runs_its_copies_and_says_so) {
  copy_file(plugin_path("chip"), fixture_file());
  setenv("WEIR_DEVICE", "cpu", 1);
  outcome ran = WEIR("demo", "--chunks", "5", "--device", "chip:1");
  expect_demo_report(ran, "chip:1");
  expect_matches(ran.out, "(no|not|without)[^\n]* kernel");
}

TEST(command_demo_exits_1_on_wrong_data) {
  copy_file(plugin_path("corrupt"), fixture_file());
  outcome ran = WEIR("demo", "--chunks", "5", "--device", "corrupt");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "corrupt:0");
  EXPECT(*ran.err && !strstr(ran.out, "values are correct"), "the wrong data is not reported: %.1000s", ran.out);
}

TEST(command_demo_exits_1_when_it_cannot_select) {
  copy_file(plugin_path("nodriver"), fixture_file());
  outcome ran = WEIR("demo", "--device", "nodriver");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.err, FIXTURE_ADVICE);
}
