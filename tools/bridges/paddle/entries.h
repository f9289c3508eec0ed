// Paddle's eager mode calls a kernel as a bare function, with that kernel's own signature and nothing that says which
// kernel it is. So each kernel needs a function of its own. These are thousands of functions that accept any signature.
#ifndef PADDLE_ENTRIES_H
#define PADDLE_ENTRIES_H

// Paddle 3.3.1 needs about 6,000.
#define ENTRY_COUNT 16384
#define ENTRY_SIZE 16

// Both calling conventions put integers and pointers in one set of registers and floating-point numbers in another.
// What does not fit goes on the stack, in order, in eight bytes each.
#if defined(__x86_64__)
#define WORD_REGISTERS 6
#elif defined(__AARCH64EL__)
#define WORD_REGISTERS 8
#else
#error "The bridge to Paddle knows the calling conventions of x86-64 and aarch64 only"
#endif
#define REAL_REGISTERS 8

#ifndef __ASSEMBLER__
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

extern "C" {
// The code of each. It calls on_entry with its number, the words and then the reals, and the caller's stack.
[[gnu::visibility("hidden")]] extern char entries[ENTRY_COUNT][ENTRY_SIZE];
[[gnu::visibility("hidden")]] void on_entry(size_t number, const uint64_t *registers, const uint64_t *stack);
}

// The arguments of one call that are not yet taken, for a reader who knows their types.
struct arguments {
  struct slots {
    const uint64_t *next, *end;
  } words, reals;
  const uint64_t *stack;
};

inline arguments arguments_in(const uint64_t *registers, const uint64_t *stack) {
  const uint64_t *reals = registers + WORD_REGISTERS;
  return {{registers, reals}, {reals, reals + REAL_REGISTERS}, stack};
}

template <typename Type>
Type take(arguments &from) {
  static_assert(std::is_scalar_v<Type>, "an object is passed by its address");
  arguments::slots &registers = std::is_floating_point_v<Type> ? from.reals : from.words;
  const uint64_t *slot = registers.next < registers.end ? registers.next++ : from.stack++;
  Type value;
  std::memcpy(&value, slot, sizeof value);  // NOLINT(bugprone-sizeof-expression): a pointer's own size is meant
  return value;
}
#endif

#endif
