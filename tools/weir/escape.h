/* Printing text that came from users, files or drivers, so that it stays text. */
#ifndef ESCAPE_H
#define ESCAPE_H

#include <stdio.h>

/* A JSON string, with its quotes. A byte that is not UTF-8 becomes U+FFFD. */
void print_json_string(FILE *out, const char *text);

/* On one line of a terminal. Control characters, and bytes that are not UTF-8, become \xNN. */
void print_plain(FILE *out, const char *text);

/* The same for each line of the text, after `indent`. */
void print_lines(FILE *out, const char *indent, const char *text);

/* `length` bytes, as XML text or the value of an attribute. What XML cannot hold becomes \xNN. */
void print_xml(FILE *out, const char *text, size_t length);

/* One word for a POSIX shell. */
void print_shell_word(FILE *out, const char *text);

#endif
