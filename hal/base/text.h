/* Building a message in a fixed buffer. What does not fit is cut off, and the text then ends in "...". */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdarg.h>
#include <stddef.h>

#include "base/compiler.h"

/* Room for a message that carries a compiler's log. */
#define MESSAGE_SIZE 4096

typedef struct text {
  char *data; /* always NUL-terminated */
  size_t length, capacity;
} text;

/* `capacity` is at least 4. */
static inline text text_in(char *data, size_t capacity) {
  data[0] = '\0';
  return (text){data, 0, capacity};
}

/* Declares a text with that much room on the stack. */
#define LOCAL_TEXT(name, capacity) \
  char name##_room[capacity];      \
  text name = text_in(name##_room, capacity)

/* A short text that a function returns, for use within one expression. A stream's name fits, quoted. */
typedef struct phrase {
  char data[MESSAGE_SIZE / 3];
} phrase;

PRINTF(2) void text_add(text *out, const char *format, ...);
void text_add_list(text *out, const char *format, va_list arguments);

/* A user's string in double quotes, escaped so that it can neither end the quotes nor the line; in `most` bytes. */
phrase quoted(const char *string, size_t most);

/* Adds a string as a JSON string. A byte that is not UTF-8 becomes U+FFFD. */
void text_add_json(text *out, const char *string);

/* Adds a string with its control characters escaped, so that it stays on one line. */
void text_add_line(text *out, const char *string);

#endif
