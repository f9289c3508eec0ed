/* Files and tables that the loader must refuse, and unusual ones that it must accept. */
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

/* `cause` is part of the reason, or "" where its words are the library's choice. */
static void expect_refused(const char *name, weir_status expected, const char *cause) {
  const char *path = plugin_path(name);
  expect_not_selected(name, expected);
  EXPECT_MESSAGE(path);
  EXPECT_MESSAGE(cause);

  weir_backend_info listed = listing_of(path);
  ck_assert_str_eq(listed.name, name);
  EXPECT_STATUS(expected, listed.status);
  EXPECT(*listed.reason, "%s is listed without a reason", path);
  EXPECT_CONTAINS(listed.reason, cause);
  EXPECT_EQUAL(0, listed.device_count);

  expect_works(select_device(text("%s,cpu", name)));
}

static void expect_load_refused(const char *name, weir_status expected, const char *cause) {
  EXPECT_STATUS(expected, weir_plugin_load(plugin_path(name)));
  EXPECT_MESSAGE(plugin_path(name));
  EXPECT_MESSAGE(cause);
  expect_refused(name, expected, cause);
}

static void expect_table_refused(fixture *plugin, const char *cause) {
  expect_refused("bad", WEIR_ABI_MISMATCH, cause);
  expect_load_refused("bad", WEIR_ABI_MISMATCH, cause);
  EXPECT_EQUAL(0, plugin->all_calls);
}

TEST(B4_missing_file_is_not_found) {
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_plugin_load(plugin_path("missing")));
  EXPECT_MESSAGE(plugin_path("missing"));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_plugin_load(NULL));
}

TEST(B4_empty_file_is_refused) {
  write_file(plugin_path("bad"), "", 0);
  expect_load_refused("bad", WEIR_ABI_MISMATCH, "empty");
}

TEST(B4_text_file_is_refused) {
  const char *page = text("<html>%200s</html>\n", "404");
  write_file(plugin_path("bad"), page, strlen(page));
  expect_load_refused("bad", WEIR_ABI_MISMATCH, "");
}

TEST(B4_file_cut_short_at_any_length_is_refused) {
  contents whole = read_file(fixture_file());
  size_t lengths[128] = {sizeof(Elf64_Ehdr) - 1, sizeof(Elf64_Ehdr), 4096, 8192, whole.size - 1};
  size_t count = 5;
  for (size_t length = 1; length < whole.size; length += length / 6 + 1) lengths[count++] = length;
  for (size_t i = 0; i < count; i++) write_file(plugin_path(text("cut%zu", lengths[i])), whole.bytes, lengths[i]);
  free(whole.bytes);
  for (size_t i = 0; i < count; i++) {
    const char *name = text("cut%zu", lengths[i]);
    expect_not_selected(name, WEIR_ABI_MISMATCH);
    EXPECT_MESSAGE(plugin_path(name));
  }
  expect_load_refused("cut8192", WEIR_ABI_MISMATCH, "");
}

static const struct {
  size_t offset;
  char value;
} foreign_headers[] = {
    {offsetof(Elf64_Ehdr, e_machine), EM_S390},
    {EI_CLASS, ELFCLASS32},
    {EI_DATA, ELFDATA2MSB},
    {offsetof(Elf64_Ehdr, e_type), ET_REL},
};

TEST_ROWS(B4_file_for_another_architecture_or_use_is_refused, COUNT_OF(foreign_headers)) {
  contents file = read_file(fixture_file());
  file.bytes[foreign_headers[row].offset] = foreign_headers[row].value;
  write_file(plugin_path("bad"), file.bytes, file.size);
  free(file.bytes);
  expect_load_refused("bad", WEIR_ABI_MISMATCH, "");
}

TEST_ROWS(B4_directory_or_fifo_is_refused_without_blocking, 2) {
  EXPECT_EQUAL(0, row ? mkfifo(plugin_path("bad"), 0644) : mkdir(plugin_path("bad"), 0755));
  weir_status status = weir_plugin_load(plugin_path("bad"));
  EXPECT(status == WEIR_ABI_MISMATCH || status == WEIR_UNAVAILABLE, "saw %s", weir_status_name(status));
  expect_load_refused("bad", status, "");
}

TEST(B4_unreadable_file_is_unavailable) {
  enum { NOBODY = 65534 };
  copy_file(plugin_path("bad"), fixture_file());
  EXPECT_EQUAL(0, chmod(plugin_path("bad"), 0));
  if (geteuid() == 0 && seteuid(NOBODY) != 0) skip_test("root can read any file, and there is no other user");
  EXPECT_STATUS(WEIR_UNAVAILABLE, weir_plugin_load(plugin_path("bad")));
  EXPECT_MESSAGE(plugin_path("bad"));
  _exit(EXIT_SUCCESS); /* LeakSanitizer's exit handler cannot trace a process that changed its user */
}

TEST(B4_library_without_the_entry_is_refused) {
  copy_file(plugin_path("bad"), in_build("tests/fixtures/kernels.so"));
  expect_load_refused("bad", WEIR_ABI_MISMATCH, "weir_plugin_entry");
}

TEST(B4_plugin_that_links_a_missing_library_is_unavailable) {
  copy_file(plugin_path("bad"), in_build("tests/fixtures/needs_absent_library.so"));
  expect_load_refused("bad", WEIR_UNAVAILABLE, "libabsent-driver.so");
}

TEST(B4_null_table_is_refused) {
  fixture *plugin = minimal_fixture("bad");
  plugin->gives_no_table = true;
  expect_table_refused(plugin, "");
}

#define ENTRY(name) \
  { #name, offsetof(weir_plugin, name) }

static const struct {
  const char *name;
  size_t offset;
} needed_entries[] = {
    ENTRY(device_count),  ENTRY(device_describe), ENTRY(alloc),      ENTRY(free),
    ENTRY(copy),          ENTRY(device_push),     ENTRY(device_pop), ENTRY(module_load),
    ENTRY(module_unload), ENTRY(module_kernel),   ENTRY(launch),
};

TEST_ROWS(B4_missing_entry_is_refused_by_name, COUNT_OF(needed_entries)) {
  fixture *plugin = complete_fixture("bad");
  memset((char *)&plugin->table + needed_entries[row].offset, 0, sizeof plugin->table.copy);
  expect_table_refused(plugin, needed_entries[row].name);
}

static const size_t short_sizes[] = {
    0,
    offsetof(weir_plugin, name),
    offsetof(weir_plugin, copy),
    offsetof(weir_plugin, copy) + 4,
    offsetof(weir_plugin, device_pop),
    offsetof(weir_plugin, launch),
};

TEST_ROWS(B4_table_that_ends_before_a_needed_entry_is_refused, COUNT_OF(short_sizes)) {
  fixture *plugin = complete_fixture("bad");
  plugin->table.size = short_sizes[row];
  expect_table_refused(plugin, "");
}

TEST_ROWS(B4_other_major_abi_is_refused, 2) {
  fixture *plugin = minimal_fixture("bad");
  plugin->table.abi_major = row ? WEIR_ABI_MAJOR + 1 : WEIR_ABI_MAJOR - 1;
  plugin->table.abi_minor = 37;
  expect_table_refused(plugin, text("%u.37", plugin->table.abi_major));
  EXPECT_EQUAL(plugin->table.abi_major, listing_of(plugin_path("bad")).abi_major);
}

TEST_ROWS(B4_unknown_flag_is_refused, 2) {
  fixture *plugin = minimal_fixture("bad");
  plugin->table.flags = row ? UINT64_C(1) << 63 : WEIR_CAP_PINNED_MEMORY;
  expect_table_refused(plugin, row ? "flags 0x8000000000000000, which are too new" : "WEIR_CAP_");
}

static const char *const bad_names[] = {NULL, "", "Bad", "b d", "../bad", "name_that_has_thirty_two_letters"};

TEST_ROWS(B4_malformed_declared_name_is_refused, COUNT_OF(bad_names)) {
  fixture *plugin = minimal_fixture("bad");
  plugin->table.name = bad_names[row];
  expect_table_refused(plugin, "name");
}

TEST(B4_longest_name_works) {
  minimal_fixture("name_with_just_thirty_one_chars");
  expect_selects("name_with_just_thirty_one_chars:1", "name_with_just_thirty_one_chars:1");
}

TEST_ROWS(B4_found_file_that_declares_another_name_is_refused, 2) {
  fixture *plugin = minimal_fixture("bad");
  plugin->table.name = row ? "cpu" : "impostor";
  weir_status status = listing_of(plugin_path("bad")).status;
  EXPECT(status == WEIR_ABI_MISMATCH || status == WEIR_INVALID_ARGUMENT, "saw %s", weir_status_name(status));
  expect_refused("bad", status, plugin->table.name);
  expect_not_selected("impostor", WEIR_NOT_FOUND);
  EXPECT_EQUAL(0, plugin->all_calls);
}

TEST(B5_newer_minor_abi_with_a_longer_table_works) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.abi_minor = WEIR_ABI_MINOR + 3;
  plugin->table.size += sizeof plugin->behind_table;
  memset(plugin->behind_table, 0xA5, sizeof plugin->behind_table);
  expect_works(select_device("chip"));
  EXPECT_EQUAL(WEIR_ABI_MINOR + 3, listing_of(plugin_path("chip")).abi_minor);
}

TEST(B5_nothing_past_the_size_of_a_table_is_used) {
  fixture *plugin = minimal_fixture("chip");
  size_t size = offsetof(weir_plugin, device_open);
  plugin->table.size = size;
  plugin->table.abi_minor = 0;
  memset((char *)&plugin->table + size, 0xA5, sizeof plugin->table - size);

  weir_device device = select_device("chip");
  EXPECT_EQUAL(0, info_of(device).capabilities);
  expect_works(device);
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 4);
  OK(weir_fill(stream, buffer, 0, 4, "ab", 2));
  expect_holds(stream, buffer, "abab", 4);
  OK(weir_device_push(device));
  OK(weir_device_pop(device));
  OK(weir_shutdown(PATIENCE));
}
