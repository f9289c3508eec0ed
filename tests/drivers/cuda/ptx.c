/* Reads as much of PTX as a launch needs: the header, and the name and parameters of each kernel. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/cuda/driver.h"

typedef struct reader {
  const char *token; /* a word, a string or one other character; empty at the end */
  size_t length;
  unsigned line;
} reader;

static bool is_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_$%.", c)); }

static void advance(reader *self) {
  const char *at = self->token + self->length;
  for (bool in_comment = false; *at; at++) {
    if (in_comment) {
      in_comment = strncmp(at, "*/", 2) != 0;
      at += !in_comment;
    } else if (strncmp(at, "/*", 2) == 0) {
      in_comment = true;
      at++;
    } else if (strncmp(at, "//", 2) == 0) {
      at += strcspn(at, "\n") - 1;
    } else if (!isspace((unsigned char)*at)) {
      break;
    }
    self->line += *at == '\n';
  }
  size_t length = *at ? 1 : 0;
  if (*at == '"') {
    length += strcspn(at + 1, "\"\n");
    length += at[length] == '"';
  }
  /* A dot starts a new word, except inside a number. */
  while (is_word(*at) && is_word(at[length]) && (at[length] != '.' || isdigit((unsigned char)*at))) length++;
  self->token = at;
  self->length = length;
}

static bool take(reader *self, const char *token) {
  if (self->length != strlen(token) || strncmp(self->token, token, self->length) != 0) return false;
  advance(self);
  return true;
}

static size_t take_number(reader *self) {
  size_t value = strtoul(self->token, NULL, 10);
  advance(self);
  return value;
}

/* As in ".param .u64 .ptr .align 1 name" and ".param .align 4 .b8 name[100]". */
static bool read_parameter(reader *self, function *into) {
  size_t size = 0, alignment = 0;
  if (!take(self, ".param")) return false;
  for (bool pointer = false; *self->token == '.';) {
    if (take(self, ".ptr")) {
      pointer = true;
    } else if (take(self, ".align")) {
      size_t value = take_number(self);
      if (!pointer) alignment = value; /* otherwise it is that of what is pointed at */
    } else {
      if (self->length > 2 && isdigit((unsigned char)self->token[2])) size = strtoul(self->token + 2, NULL, 10) / 8;
      advance(self);
    }
  }
  if (!size || !is_word(*self->token)) return false;
  advance(self);
  if (!alignment) alignment = size;
  if (take(self, "[")) {
    size *= take_number(self);
    if (!take(self, "]")) return false;
  }
  function_add_parameter(into, size, alignment);
  return true;
}

static bool read_entry(reader *self, module *into) {
  if (!is_word(*self->token) || *self->token == '.') return false;
  function *kernel = module_add_function(into, self->token, self->length, DEFAULT_SHARED_LIMIT);
  advance(self);
  if (!take(self, "(") || take(self, ")")) return true;
  do {
    if (!read_parameter(self, kernel)) return false;
  } while (take(self, ","));
  return take(self, ")");
}

/* Instructions are not checked. Text that is cut short shows, and so do stray bytes after a missing terminator. */
static bool read_body(reader *self, module *into) {
  unsigned depth = 0;
  bool owes_body = false;
  char last = ';';
  while (*self->token) {
    char first = *self->token;
    if (!isgraph((unsigned char)first) || (first == '}' && !depth)) return false;
    if (!depth && last == '}' && first != '.' && first != ';') return false;
    if (take(self, ".entry")) {
      if (!read_entry(self, into)) return false;
      owes_body = true;
    } else {
      depth += (first == '{') - (first == '}');
      if (first == '{' || first == ';') owes_body = false;
      advance(self);
    }
    last = first;
  }
  return !depth && !owes_body;
}

static int refuse(const reader *self, int code, const char *reason, char *log, size_t log_size) {
  (void)snprintf(log, log_size, "ptxas application ptx input, line %u; fatal   : %s", self->line, reason);
  return code;
}

int ptx_read(const char *text, module *into, char *log, size_t log_size) {
  reader self = {text, 0, 1};
  advance(&self);
  if (!take(&self, ".version"))
    return refuse(&self, CUDA_ERROR_INVALID_PTX, "Missing .version directive", log, log_size);
  char *dot, reason[96];
  unsigned long major = strtoul(self.token, &dot, 10), minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) : 0;
  if (major * 10 + minor > (unsigned long)newest_ptx) {
    (void)snprintf(reason, sizeof reason, "Unsupported .version %lu.%lu; current version is '%d.%d'", major, minor,
                   newest_ptx / 10, newest_ptx % 10);
    return refuse(&self, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, reason, log, log_size);
  }
  advance(&self);
  if (!take(&self, ".target") || strncmp(self.token, "sm_", 3) != 0) {
    return refuse(&self, CUDA_ERROR_INVALID_PTX, "Missing .target directive", log, log_size);
  }
  if (strtoul(self.token + 3, NULL, 10) > COMPUTE_CAPABILITY) {
    return refuse(&self, CUDA_ERROR_INVALID_PTX, "The .target is newer than the device", log, log_size);
  }
  return read_body(&self, into) ? SUCCESS : refuse(&self, CUDA_ERROR_INVALID_PTX, "Syntax error", log, log_size);
}
