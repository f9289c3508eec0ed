/* The floating-point mode of this thread: rounding, flushing to zero, precision and traps. Kernels run in the default
 * one (H6). It is set in the registers, since fenv.h needs libm. Setting the present mode again is cheap. */
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#include <stdint.h>

#include "base/compiler.h"

#if defined(__x86_64__)

typedef struct float_mode {
  uint32_t sse;
  uint16_t x87;
} float_mode;

static inline float_mode float_mode_get(void) {
  uint32_t sse = 0;
  uint16_t x87 = 0;
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
  return (float_mode){sse, x87};
}

/* Writing SSE's register is faster than reading it. A flagged x87 exception could trap, so those flags are cleared. */
static inline void float_mode_write(const float_mode *mode) {
  uint16_t x87;
  __asm__ volatile("ldmxcsr %1; fnstcw %0" : "=m"(x87) : "m"(mode->sse) : "memory");
  if (UNLIKELY(x87 != mode->x87)) __asm__ volatile("fnclex; fldcw %0" : : "m"(mode->x87) : "memory");
}

/* The flag for an inexact result is set, as almost any arithmetic leaves it, so that the register seldom changes. */
static inline void float_mode_reset(void) {
  static const float_mode standard = {0x1FA0, 0x037F};
  float_mode_write(&standard);
}

#elif defined(__aarch64__)

typedef uint64_t float_mode;

static inline float_mode float_mode_get(void) {
  float_mode mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void float_mode_write(const float_mode *mode) {
  if (UNLIKELY(float_mode_get() != *mode)) __asm__ volatile("msr fpcr, %0" : : "r"(*mode) : "memory");
}

static inline void float_mode_reset(void) { float_mode_write(&(float_mode){0}); }

#else

/* Other processors use fenv.h, for which glibc needs libm. */
#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode float_mode_get(void) {
  float_mode mode;
  fegetenv(&mode);
  return mode;
}

static inline void float_mode_write(const float_mode *mode) { fesetenv(mode); }

static inline void float_mode_reset(void) { fesetenv(FE_DFL_ENV); }

#endif

#endif
