/* Selectors that name a device by its UUID or PCI address, or give its plugin options. */
#include <stdio.h>

#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

static fixture *chip;
static const char *given = ""; /* at each opening with options */
static const char *last_address = "10000:af:00.0";

static weir_status describe(weir_plugin_device *device, weir_device_info *info) {
  weir_status status = chip->complete.device_describe(device, info);
  if (device->index) {
    for (size_t i = 0; i < sizeof info->uuid; i++) info->uuid[i] = (uint8_t)(0x11 * i + device->index - 1);
    (void)snprintf(info->pci_address, sizeof info->pci_address, "%s",
                   device->index == 1 ? "0000:3b:00.0" : last_address);
  }
  return status;
}

static weir_status open_with(weir_plugin_device *device, const weir_plugin_option *options, size_t count) {
  given = text("%s%u:", given, device->index);
  if (!count) return (chip->host->fail)(WEIR_INVALID_ARGUMENT, "give the firmware");
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(options[i].key, "typo")) return (chip->host->fail)(WEIR_INVALID_ARGUMENT, "there is no option typo");
    given = text("%s[%s|%s]", given, options[i].key, options[i].value);
  }
  return chip->complete.device_open(device);
}

/* Three GPUs, of which the first knows neither its UUID nor its address. */
static void add_chip(void) {
  hide_real_backends();
  chip = complete_fixture("chip");
  chip->kind = WEIR_DEVICE_GPU;
  chip->device_count = 3;
  chip->table.device_describe = describe;
  chip->table.device_open_with = open_with;
}

TEST(B1_uuid_and_pci_address_name_a_device_as_tools_print_them) {
  add_chip();
  minimal_fixture("alpha")->kind = WEIR_DEVICE_GPU;
  const char *names[] = {"chip", "gpu", "auto"};
  const char *spellings[] = {"uuid=00112233-4455-6677-8899-aabbccddeeff",
                             "uuid=00112233445566778899AABBCCDDEEFF",
                             " UUID = GPU-00112233-4455-6677-8899-aabbccddeeff\r\n",
                             "uuid=MIG-00112233-4455-6677-8899-aabbccddeeff,cpu",
                             "pci=0000:3b:00.0",
                             "PCI= 00000000:3B:00.0 ",
                             "pci=3b:00.0"};
  for (size_t name = 0; name < COUNT_OF(names); name++) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++) expect_selects(text("%s:%s", names[name], spellings[i]), "chip:1");
  }
  EXPECT(!chip->open[0] && !chip->open[2], "a device was opened to learn what it is");
  expect_selects("gpu:pci=00010000:AF:00.0?lanes=4", "chip:2");
  ck_assert_str_eq(given, "2:[lanes|4]");
}

TEST_ROWS(B1_address_without_a_domain_names_the_only_device_there, 2) {
  const char *name = row ? "gpu" : "chip";
  add_chip();
  expect_selects(text("%s:pci=af:00.0", name), "chip:2");
  expect_not_selected(text("%s:pci=0:af:00.0", name), WEIR_NOT_FOUND);
  last_address = "0000:3b:00.0";
  expect_selects(text("%s:pci=3b:00.0", name), "chip:1");
  last_address = "10000:3b:00.0";
  expect_not_selected(text("%s:pci=3b:00.0,cpu", name), WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("0000:3b:00.0 or 10000:3b:00.0");
  expect_selects(text("%s:pci=0:3b:00.0", name), "chip:1");
  expect_selects(text("%s:pci=10000:3b:00.0", name), "chip:2");
}

TEST(B1_sibling_is_opened_with_the_same_options) {
  add_chip();
  weir_device first = select_device("chip:1?lanes=4"), sibling, again;
  OK(weir_device_select_sibling(first, 2, &sibling));
  ck_assert_str_eq(given, "1:[lanes|4]2:[lanes|4]");
  EXPECT_EQUAL(select_device("chip:2").id, sibling.id);
  OK(weir_device_select_sibling(sibling, 1, &again));
  EXPECT_EQUAL(first.id, again.id);
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_device_select_sibling(first, 3, &again));
  EXPECT_MESSAGE("chip:3: no such device; it has 3");
}

TEST(B4_counting_one_backend_loads_no_other_and_opens_no_device) {
  uint32_t count = 0;
  add_chip();
  fixture *other = minimal_fixture("alpha");
  OK(weir_backend_count_devices(" Chip\r\n", &count));
  EXPECT_EQUAL(3, count);
  EXPECT(!other->host && !chip->open[0], "it did more than count");
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_backend_count_devices("missing", &count));
  EXPECT_EQUAL(0, count);
  const char *no_names[] = {NULL, "", "chip:0", "chip,cpu", "../chip"};
  for (size_t i = 0; i < COUNT_OF(no_names); i++)
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_backend_count_devices(no_names[i], &count));
}

TEST(B2_unknown_uuid_or_address_gives_no_other_device) {
  add_chip();
  const char *absent[] = {"chip:pci=3b:00.1", "auto:pci=0:0.0", "cpu:pci=3b:00.0",
                          "gpu:uuid=00112233445566778899aabbccddeefe", "auto:uuid=00000000000000000000000000000000"};
  for (size_t i = 0; i < COUNT_OF(absent); i++) {
    expect_not_selected(absent[i], WEIR_NOT_FOUND);
    EXPECT_MESSAGE(i < 3 ? "has that PCI address" : "has that UUID");
  }
  expect_selects("chip:pci=3c:00.0,cpu", "cpu:0");
  chip->failure[ENTRY_OPEN][1] = WEIR_UNAVAILABLE;
  expect_not_selected("auto:pci=3b:00.0", WEIR_UNAVAILABLE);
}

TEST(B2_malformed_identity_or_option_says_what_was_expected) {
  const char *mistakes[][2] = {{"chip:uuid=0011", "32 hexadecimal digits"},
                               {"chip:uuid=00112233445566778899aabbccddeeff0", "32 hexadecimal"},
                               {"chip:pci=3b:00", "0000:3b:00.0"},
                               {"chip:pci=100000000:3b:00.0", "0000:3b:00.0"},
                               {"chip:3b:00.0", "\"pci=\" before"},
                               {"chip: 0000:af:00.0", "\"pci=\" before"},
                               {"chip:00112233-4455-6677-8899-aabbccddeeff", "\"uuid=\" before"},
                               {"chip:serial=1", "\"uuid=\""},
                               {"chip?", "the name of an option"},
                               {"chip?a=1&", "the name of an option"},
                               {"chip?fast", "\"=\""},
                               {"chip?a=1&A=2", "a is given twice"},
                               {"chip?a=100%", "%25"},
                               {"chip?a=%00", "%01"},
                               {"chip?cores=0,1", "%2C"}};
  for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
    expect_not_selected(text("cpu,%s", mistakes[i][0]), WEIR_INVALID_ARGUMENT);
    EXPECT_MESSAGE(mistakes[i][1]);
  }
  const char *many = "chip?a=1";
  for (int i = 0; i < 64; i++) many = text("%s&a%d=1", many, i);
  expect_not_selected(many, WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("more than 64 options");
}

TEST(B1_options_reach_the_plugin) {
  add_chip();
  setenv("WEIR_DEVICE", "missing?x=1, Chip : 1 ? Firmware = /A b/c:d=e?f & list=%201%2c2%26%25&none=\r\n", 1);
  expect_works(select_device(NULL));
  expect_selects("chip:2", "chip:2");
  ck_assert_str_eq(given, "1:[firmware|/A b/c:d=e?f][list| 1,2&%][none|]");
}

TEST(B1_open_device_is_given_for_the_same_options_or_none_until_shutdown) {
  add_chip();
  weir_device device = select_device("chip?a=1&b=x");
  EXPECT_EQUAL(device.id, select_device("gpu?B=%78 & a=1").id);
  EXPECT_EQUAL(device.id, select_device("chip").id);
  const char *others[] = {"chip?a=1", "chip?a=1&b=X", "chip?a=1&b=x&c=2", "auto?a=2", "chip?a=2,cpu"};
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    expect_not_selected(others[i], WEIR_INVALID_ARGUMENT);
    EXPECT_MESSAGE("already open with the options a=\"1\", b=\"x\"");
  }
  OK(weir_shutdown(PATIENCE));
  select_device("chip");
  expect_not_selected("chip?a=1&b=x", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("already open with no options");
  OK(weir_shutdown(PATIENCE));
  select_device("chip?a=2");
  ck_assert_str_eq(given, "0:[a|1][b|x]0:[a|2]");
}

TEST(B2_refused_options_end_the_selection) {
  add_chip();
  const char *selectors[] = {"auto?typo=1", "gpu?typo=1", "chip?typo=1,cpu"};
  for (size_t i = 0; i < COUNT_OF(selectors); i++) {
    expect_not_selected(selectors[i], WEIR_INVALID_ARGUMENT);
    EXPECT_MESSAGE("there is no option typo");
  }
  ck_assert_str_eq(given, "0:0:0:");
  minimal_fixture("alpha")->kind = WEIR_DEVICE_GPU;
  expect_not_selected("gpu?a=1", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("alpha:0: the plugin takes no options");

  chip->failure[ENTRY_OPEN][0] = WEIR_UNAVAILABLE;
  expect_selects("chip?a=1,chip:1?a=2", "chip:1");
  chip->failure[ENTRY_OPEN][0] = WEIR_OK;
  expect_selects("chip", "chip:0");
  expect_not_selected("chip?a=1", WEIR_INVALID_ARGUMENT);
}

TEST(B2_missing_option_ends_the_selection_only_where_the_plugin_is_named) {
  add_chip();
  chip->table.device_open = NULL;
  expect_not_selected("chip,cpu", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE("give the firmware");
  expect_selects("auto", "cpu:0");
  expect_selects("gpu,cpu", "cpu:0");
}
