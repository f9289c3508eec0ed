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

void text_add_quoted(text *out, const char *string) {
  text_add(out, "\"");
  add_escaped(out, string, "\"\\");
  text_add(out, "\"");
}

void text_add_line(text *out, const char *string) { add_escaped(out, string, ""); }
