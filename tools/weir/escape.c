/* Escapes text for JSON, XML, a shell and the terminal. */
#include "escape.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The length of the character at `text`, or 0 if the bytes there are not well-formed UTF-8. */
static size_t decode(const char *text, uint32_t *out_code) {
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  size_t length = bytes[0] < 0x80   ? 1
                  : bytes[0] < 0xc0 ? 0
                  : bytes[0] < 0xe0 ? 2
                  : bytes[0] < 0xf0 ? 3
                  : bytes[0] < 0xf8 ? 4
                                    : 0;
  uint32_t code = length > 1 ? bytes[0] & (0x7fU >> length) : bytes[0];
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3fU);
  }
  *out_code = code;
  return code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

static bool is_control(uint32_t code) { return code < 0x20 || (code >= 0x7f && code < 0xa0); }

void print_json_string(FILE *out, const char *text) {
  (void)fputc('"', out);
  while (*text) {
    uint32_t code = 0;
    size_t length = decode(text, &code);
    if (!length || is_control(code)) {
      (void)fprintf(out, "\\u%04x", length ? code : 0xfffd);
    } else {
      (void)fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", (int)length, text);
    }
    text += length ? length : 1;
  }
  (void)fputc('"', out);
}

/* Returns the bytes that it took. */
static size_t print_character(FILE *out, const char *text) {
  uint32_t code = 0;
  size_t length = decode(text, &code);
  if (length && !is_control(code) && code != 0xfffe && code != 0xffff) {
    (void)fwrite(text, 1, length, out);
    return length;
  }
  (void)fprintf(out, "\\x%02x", (unsigned char)*text);
  return 1;
}

void print_plain(FILE *out, const char *text) {
  while (*text) text += print_character(out, text);
}

void print_lines(FILE *out, const char *indent, const char *text) {
  for (; *text; text += *text == '\n') {
    (void)fputs(indent, out);
    while (*text && *text != '\n') text += print_character(out, text);
    (void)fputc('\n', out);
  }
}

void print_xml(FILE *out, const char *text, size_t length) {
  for (const char *end = text + length; text < end;) {
    if (strchr("<>&\"\n", *text)) {
      (void)fprintf(out, "&#%d;", *text++);
    } else {
      text += print_character(out, text);
    }
  }
}

void print_shell_word(FILE *out, const char *text) {
  static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
  const char *quote = *text && !text[strspn(text, safe)] ? "" : "'";
  (void)fputs(quote, out);
  for (; *text; text++) (void)(*text == '\'' ? fputs("'\\''", out) : fputc(*text, out));
  (void)fputs(quote, out);
}
