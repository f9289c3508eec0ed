/* WEIR_CPU_DEVICES. */
#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

static const struct {
  const char *value;
  unsigned devices;
} good_values[] = {{NULL, 1}, {"", 1}, {"1", 1}, {"3", 3}, {"64", 64}, {" 2", 2}, {"10  ", 10}};

TEST_ROWS(cpu_has_as_many_devices_as_the_variable_says, COUNT_OF(good_values)) {
  unsigned count = good_values[row].devices;
  if (good_values[row].value) setenv("WEIR_CPU_DEVICES", good_values[row].value, 1);
  EXPECT_EQUAL(count, listing_of(in_build("lib/weir/weir-cpu.so")).device_count);
  const char *last = text("cpu:%u", count - 1);
  expect_selects(last, last);
  expect_works(select_device(last));
  EXPECT_EQUAL(WEIR_DEVICE_CPU, info_of(select_device(last)).kind);
  expect_not_selected(text("cpu:%u", count), WEIR_NOT_FOUND);
}

static const char *const bad_values[] = {"0",   "65",  "-1",  "two", "2x",         "2 2",
                                         "1.5", "0x2", "1,2", "+2",  "4294967297", "18446744073709551617"};

TEST_ROWS(cpu_is_unusable_with_a_bad_device_count, COUNT_OF(bad_values)) {
  setenv("WEIR_CPU_DEVICES", bad_values[row], 1);
  weir_device device;
  weir_status status = weir_device_select("cpu", &device);
  EXPECT(status != WEIR_OK, "\"%s\" was accepted", bad_values[row]);
  EXPECT_MESSAGE("WEIR_CPU_DEVICES");
  weir_backend_info listed = listing_of(in_build("lib/weir/weir-cpu.so"));
  EXPECT_STATUS(status, listed.status);
  EXPECT_CONTAINS(listed.reason, "WEIR_CPU_DEVICES");
}
