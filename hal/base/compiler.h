/* What the library asks of the compiler and the processor. */
#ifndef BASE_COMPILER_H
#define BASE_COMPILER_H

#include <stddef.h>

#define CACHE_LINE 64

/* Plain __builtin_expect means 90%, and after a few dozen such branches gcc treats the rest of a function as cold. */
#define LIKELY(condition) __builtin_expect_with_probability(!!(condition), 1, 0.995)
#define UNLIKELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.995)
#define COLD __attribute__((cold, noinline))
#define OUT_OF_LINE __attribute__((noinline)) /* so that its caller saves no registers for it */
/* Marks an extern variable as the library's own, which saves loading its address at each use. */
#define INTERNAL __attribute__((visibility("hidden")))
#ifdef __NO_INLINE__
#define HOT_INLINE static inline
#else
#define HOT_INLINE static inline __attribute__((always_inline))
#endif
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t round_up(size_t value, size_t power_of_two) {
  return (value + power_of_two - 1) & ~(power_of_two - 1);
}

/* Asks for a cache line that is about to be written. */
static inline void prefetch_for_write(const char *address) {
#if defined(__x86_64__)
  __asm__("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/* One turn of a spin loop. */
static inline void cpu_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

#endif
