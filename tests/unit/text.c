/* Tests how messages are quoted and cut. */
#include "base/text.h"

#include "support/test.h"

TEST(a_quoted_name_stays_on_one_line_and_inside_its_quotes) {
  char buffer[64];
  text out = text_in(buffer, sizeof buffer);
  text_add_quoted(&out, "a\"b\\c\nd\x1b%s\xc3\xa9");
  ck_assert_str_eq(buffer, "\"a\\\"b\\\\c\\nd\\x1b%s\xc3\xa9\"");
}

TEST(text_that_does_not_fit_is_cut_between_characters) {
  char buffer[9];
  text out = text_in(buffer, sizeof buffer);
  text_add(&out, "\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9\xc3\xa9\xc3\xa9");
  text_add(&out, "x");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9...");
  text_add_quoted(&out, "more");
  ck_assert_str_eq(buffer, "\xc3\xa9\xc3\xa9...");
}
