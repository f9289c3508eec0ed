/* The selector's parser must agree with its grammar, written here a second time as a regular expression (B1). */
#include "loader/selector.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/fuzz.h"

#define SPACES "[ \t\n\v\f\r]*"
#define HEX "[0-9a-f]"
#define A_UUID "uuid" SPACES "=" SPACES "((gpu|mig)-" SPACES ")?(" HEX "(-?" HEX "){31})"
#define AN_ADDRESS "pci" SPACES "=" SPACES "((" HEX "{1,8}):)?(" HEX "{1,2}):(" HEX "{1,2})\\.(" HEX ")"
#define ITEM SPACES "([a-z0-9_-]+)" SPACES "(:" SPACES "(([0-9]+|local)|" A_UUID "|" AN_ADDRESS ")" SPACES ")?"
#define OPTION SPACES "([a-z0-9_.-]+)" SPACES "=" SPACES "(([^%&,]|%0[1-9a-f]|%[1-9a-f]" HEX ")*)"
enum { NAME = 1, INDEX = 4, UUID = 7, DOMAIN = 10, END = 14, GROUPS };
enum { KEY = 1, VALUE, OPTION_END = 4 };

static bool match_item(const char *at, regmatch_t *groups) {
  static regex_t grammar;
  if (!grammar.re_nsub) REQUIRE(regcomp(&grammar, "^" ITEM "([,?]|$)", REG_EXTENDED | REG_ICASE) == 0);
  return regexec(&grammar, at, GROUPS, groups, 0) == 0 && groups[NAME].rm_eo - groups[NAME].rm_so < BACKEND_NAME_SIZE;
}

static void require_identity(const device_identity *read, const char *at, const regmatch_t *groups) {
  REQUIRE(read->kind == (groups[UUID].rm_so >= 0 ? BY_UUID : groups[DOMAIN + 1].rm_so >= 0 ? BY_PCI : ANY_DEVICE));
  for (int part = 0; read->kind == BY_PCI && part < 4; part++) {
    regoff_t start = groups[DOMAIN + part].rm_so;
    REQUIRE(read->pci[part] == (start < 0 ? 0 : strtoul(at + start, NULL, 16)));
  }
  for (regoff_t next = groups[UUID].rm_so, digit = 0; read->kind == BY_UUID && digit < 32; next++) {
    if (at[next] == '-') continue;
    REQUIRE(strtoul((char[]){at[next], 0}, NULL, 16) == (read->uuid[digit / 2] >> (digit % 2 ? 0 : 4) & 15U));
    digit++;
  }
}

static void require_item(const selector_item *item, const char *at, const regmatch_t *groups) {
  char name[BACKEND_NAME_SIZE] = "";
  memcpy(name, at + groups[NAME].rm_so, (size_t)(groups[NAME].rm_eo - groups[NAME].rm_so));
  REQUIRE(strcasecmp(item->name, strcasecmp(name, "rocm") ? name : "hip") == 0);
  REQUIRE(abi_is_name(item->name));
  REQUIRE(item->has_index == (groups[INDEX].rm_so >= 0));
  REQUIRE(item->is_local == (item->has_index && at[groups[INDEX].rm_so] > '9'));
  unsigned long long index = item->has_index ? strtoull(at + groups[INDEX].rm_so, NULL, 10) : 0;
  REQUIRE(item->index == (index < UINT32_MAX ? index : UINT32_MAX));
  require_identity(&item->identity, at, groups);
}

static struct { char key[WEIR_MAX_SELECTOR], value[WEIR_MAX_SELECTOR]; } expected[MOST_OPTIONS];

static void expect_option(size_t index, const char *at, const regmatch_t *groups) {
  char *out = expected[index].key;
  for (regoff_t i = groups[KEY].rm_so; i < groups[KEY].rm_eo; i++) *out++ = (char)tolower(at[i]);
  *out = '\0';
  const char *end = at + groups[VALUE].rm_eo;
  for (at += groups[VALUE].rm_so; at < end && isspace((unsigned char)*at);) at++;
  while (end > at && isspace((unsigned char)end[-1])) end--;
  for (out = expected[index].value; at < end; at += *at == '%' ? 3 : 1)
    *out++ = (char)(*at == '%' ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
  *out = '\0';
}

/* `*end` is at the question mark, and moves to the end of the item. */
static bool match_options(const char **end, size_t *count) {
  static regex_t grammar;
  regmatch_t groups[OPTION_END + 1];
  if (!grammar.re_nsub) REQUIRE(regcomp(&grammar, "^" OPTION "([&,]|$)", REG_EXTENDED | REG_ICASE) == 0);
  if (strcspn(*end, ",") > WEIR_MAX_SELECTOR) return false;
  do {
    const char *at = *end + 1;
    if (*count == MOST_OPTIONS || regexec(&grammar, at, COUNT_OF(groups), groups, 0) != 0) return false;
    expect_option(*count, at, groups);
    for (size_t i = 0; i < *count; i++) {
      if (!strcmp(expected[i].key, expected[*count].key)) return false;
    }
    ++*count;
    *end = at + groups[OPTION_END].rm_so;
  } while (**end == '&');
  return !**end || !isdigit((unsigned char)(*end)[1 + strspn(*end + 1, " \t\n\v\f\r")]);
}

static void require_options(const selector_options *read, size_t count) {
  weir_plugin_option listed[MOST_OPTIONS];
  REQUIRE(read->count == count && options_are_same(read, read));
  options_list(read, listed);
  for (size_t i = 0; i < count; i++)
    REQUIRE(!strcmp(listed[i].key, expected[i].key) && !strcmp(listed[i].value, expected[i].value));
}

static bool is_well_formed(const char *rest) {
  while (rest) {
    const char *at = rest;
    selector_item item;
    regmatch_t groups[GROUPS];
    bool matches = match_item(at, groups);
    const char *end = matches ? at + groups[END].rm_so : "";
    size_t option_count = 0;
    if (*end == '?') matches = match_options(&end, &option_count);
    REQUIRE(matches == (selector_next(&rest, &item) == WEIR_OK));
    if (!matches) return false;
    require_item(&item, at, groups);
    require_options(&item.options, option_count);
    REQUIRE(rest == (*end ? end + 1 : NULL));
  }
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *selector = strndup(size ? (const char *)data : "", size);
  REQUIRE(selector);
  bool valid = is_well_formed(selector) && strlen(selector) <= WEIR_MAX_SELECTOR;
  weir_fail(WEIR_FAILED, "stale");
  REQUIRE(selector_check(selector) == (valid ? WEIR_OK : WEIR_INVALID_ARGUMENT));
  REQUIRE(valid ? !selector_is_blank(selector) : strcmp(weir_last_error(), "stale") != 0);
  free(selector);
  return 0;
}
