/* Appends formatted and escaped strings to a text. */
#include "base/text.h"

#include <stdio.h>
#include <string.h>

static void mark_cut(text *out) {
  size_t kept = out->capacity - sizeof "...";
  while (kept > 0 && ((unsigned char)out->data[kept] & 0xc0) == 0x80) kept--; /* keeps UTF-8 whole */
  memcpy(out->data + kept, "...", sizeof "...");
  out->length = out->capacity;
}

void text_add_list(text *out, const char *format, va_list arguments) {
  size_t room = out->capacity - out->length;
  if (room == 0) return;
  int added = vsnprintf(out->data + out->length, room, format, arguments);
  if (added < 0) {
    out->data[out->length] = '\0';
  } else if ((size_t)added >= room) {
    mark_cut(out);
  } else {
    out->length += (size_t)added;
  }
}

void text_add(text *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_add_list(out, format, arguments);
  va_end(arguments);
}

static int is_control(char character) { return (unsigned char)character < 0x20 || character == 0x7f; }

static void add_escaped(text *out, const char *string, const char *also_escaped) {
  while (*string && out->length < out->capacity) {
    size_t plain = 0;
    while (plain < out->capacity && !is_control(string[plain]) && !strchr(also_escaped, string[plain])) plain++;
    if (plain) {
      text_add(out, "%.*s", (int)plain, string);
    } else if (is_control(*string) && *string != '\n') {
      text_add(out, "\\x%02x", *string);
    } else {
      text_add(out, "\\%c", *string == '\n' ? 'n' : *string);
    }
    string += MAX(plain, 1);
  }
}

phrase quoted(const char *string, size_t most) {
  phrase result;
  text out = text_in(result.data, MIN(most, sizeof result.data));
  text_add(&out, "\"");
  add_escaped(&out, string, "\"\\");
  text_add(&out, "\"");
  return result;
}

void text_add_line(text *out, const char *string) { add_escaped(out, string, ""); }

/* The length of the well-formed multi-byte character at `at`, or 0 if there is none. */
static size_t utf8_length(const unsigned char *at) {
  size_t length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
  unsigned least = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
  unsigned most = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
  for (size_t i = 1; i < length; i++, least = 0x80, most = 0xbf) {
    if (at[i] < least || at[i] > most) return 0;
  }
  return length;
}

void text_add_json(text *out, const char *string) {
  text_add(out, "\"");
  for (const unsigned char *at = (const unsigned char *)string; *at;) {
    size_t plain = 0;
    for (size_t step = 1; step; plain += step) {
      step = at[plain] >= 0x80 ? utf8_length(at + plain) : at[plain] >= 0x20 && at[plain] != '"' && at[plain] != '\\';
    }
    if (plain) text_add(out, "%.*s", (int)plain, (const char *)at);
    if (!plain) text_add(out, "\\u%04x", *at < 0x80 ? *at : 0xfffdU);
    at += MAX(plain, 1);
  }
  text_add(out, "\"");
}
