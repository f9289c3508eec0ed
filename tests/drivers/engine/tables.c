/* Looks things up in the vendors' tables. */
#include "drivers/engine/engine.h"

error_row error_among(const error_row *rows, size_t count, int code) {
  for (size_t i = 0; i < count; i++) {
    if (rows[i].code == code) return rows[i];
  }
  return (error_row){0};
}

int attribute_among(const attribute_row *rows, size_t count, unsigned attribute) {
  for (size_t i = 0; i < count; i++) {
    if (rows[i].attribute == attribute) return rows[i].value;
  }
  fatal("attribute %u is not modelled", attribute);
}
