/* The selector's parser must agree with its grammar, written here a second time as a regular expression (B1). */
#include "loader/selector.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/fuzz.h"

#define SPACES "[ \t\n\v\f\r]*"
#define ITEM SPACES "([A-Za-z0-9_-]+)" SPACES "(:" SPACES "([0-9]+|[Ll][Oo][Cc][Aa][Ll])" SPACES ")?"
enum { WHOLE, NAME, SUFFIX, INDEX, END, GROUPS };

static bool match_item(const char *at, regmatch_t *groups) {
  static regex_t grammar;
  if (!grammar.re_nsub) REQUIRE(regcomp(&grammar, "^" ITEM "(,|$)", REG_EXTENDED) == 0);
  return regexec(&grammar, at, GROUPS, groups, 0) == 0 && groups[NAME].rm_eo - groups[NAME].rm_so < BACKEND_NAME_SIZE;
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
}

static bool is_well_formed(const char *rest) {
  while (rest) {
    const char *at = rest;
    selector_item item;
    regmatch_t groups[GROUPS];
    bool matches = match_item(at, groups);
    REQUIRE(matches == (selector_next(&rest, &item) == WEIR_OK));
    if (!matches) return false;
    require_item(&item, at, groups);
    REQUIRE(rest == (at[groups[END].rm_so] ? at + groups[END].rm_eo : NULL));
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
