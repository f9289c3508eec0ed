/* Tests how messages are quoted and cut. */
#include "base/text.h"

#include "support/test.h"

TEST(a_quoted_name_stays_on_one_line_and_inside_its_quotes) {
  phrase name = quoted("a\"b\\c\nd\x1b%s\xc3\xa9", 64);
  ck_assert_str_eq(name.data, "\"a\\\"b\\\\c\\nd\\x1b%s\xc3\xa9\"");
}

TEST(text_that_does_not_fit_is_cut_between_characters) {
  char buffer[9];
  text out = text_in(buffer, sizeof buffer);
  text_add(&out, "\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9");
  text_add(&out, "x");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9...");
  text_add_line(&out, "more\n");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9...");
}

TEST(the_longest_name_is_quoted_whole_unless_there_is_less_room) {
  char name[WEIR_MAX_NAME + 1] = "";
  memset(name, '\x01', WEIR_MAX_NAME);
  phrase whole = quoted(name, MESSAGE_SIZE);
  phrase cut = quoted("a long name", 8);
  ck_assert_uint_eq(strlen(whole.data), 2 + WEIR_MAX_NAME * strlen("\\x01"));
  ck_assert_str_eq(cut.data, "\"a l...");
}
