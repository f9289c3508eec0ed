/* Host twins of the kernels that tests launch. The stand-ins run these in place of the device code in a module. */
#ifndef DRIVERS_ENGINE_TWINS_H
#define DRIVERS_ENGINE_TWINS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In a twin's list of sizes, POINTER stands for a device pointer. */
enum { MAX_ARGUMENTS = 24, POINTER = 255 };

typedef struct twin_argument {
  char *bytes; /* the value, or the memory that a pointer reaches; NULL if it reaches none */
  size_t size;
} twin_argument;

typedef struct twin_launch {
  uint32_t grid[3], block[3], shared;
  twin_argument arguments[MAX_ARGUMENTS];
} twin_launch;

typedef struct twin {
  const char *name;
  bool (*run)(const twin_launch *launch); /* false is an illegal access */
  uint16_t sizes[MAX_ARGUMENTS + 1];      /* ends with zero */
} twin;

const twin *twin_named(const char *name);

#endif
