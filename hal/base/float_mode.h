/* The floating-point mode of this thread: rounding, flushing to zero, precision and traps. Kernels run in the default
 * one (H6). It is read from the registers, since fenv.h needs libm and knows nothing of flushing. */
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

#if defined(__x86_64__)

typedef struct float_mode {
  uint32_t sse;
  uint16_t x87;
} float_mode;

#define FLOAT_MODE_DEFAULT ((float_mode){0x1F80, 0x037F})

static inline float_mode float_mode_get(void) {
  uint32_t sse = 0;
  uint16_t x87 = 0;
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
  return (float_mode){sse, x87};
}

/* An x87 exception that is flagged would trap as soon as it is unmasked, so the flags go first. */
static inline void float_mode_set(float_mode mode) {
  __asm__ volatile("fnclex; ldmxcsr %0; fldcw %1" : : "m"(mode.sse), "m"(mode.x87) : "memory");
}

/* The low six bits only record exceptions. */
static inline bool float_mode_is_default(float_mode mode) {
  return mode.sse >> 6 == FLOAT_MODE_DEFAULT.sse >> 6 && mode.x87 == FLOAT_MODE_DEFAULT.x87;
}

#elif defined(__aarch64__)

typedef uint64_t float_mode;

#define FLOAT_MODE_DEFAULT ((float_mode)0)

static inline float_mode float_mode_get(void) {
  float_mode mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void float_mode_set(float_mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

static inline bool float_mode_is_default(float_mode mode) { return mode == FLOAT_MODE_DEFAULT; }

#else

/* Any other processor has only the standard's way, for which glibc needs libm. */
#include <fenv.h>

typedef fenv_t float_mode;

#define FLOAT_MODE_DEFAULT (float_mode_default())

static inline float_mode float_mode_get(void) {
  float_mode mode;
  fegetenv(&mode);
  return mode;
}

static inline float_mode float_mode_default(void) {
  fesetenv(FE_DFL_ENV);
  return float_mode_get();
}

static inline void float_mode_set(float_mode mode) { fesetenv(&mode); }

static inline bool float_mode_is_default(float_mode mode) { return (void)mode, false; }

#endif

/* Writing the mode is far slower than reading it. */
static inline void float_mode_reset(void) {
  if (UNLIKELY(!float_mode_is_default(float_mode_get()))) float_mode_set(FLOAT_MODE_DEFAULT);
}

static inline void float_mode_restore(float_mode mode) {
  if (LIKELY(float_mode_is_default(mode))) {
    float_mode_reset();
  } else {
    float_mode_set(mode);
  }
}

#endif
