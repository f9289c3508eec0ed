// A copy of the bridge's entries, called with more arguments of each kind than any machine has registers for.
#include "bridges/paddle/entries.h"

#include <string>

namespace {
constexpr int GROUPS = 6;
std::string seen;
}  // namespace

// It throws, as a kernel may.
void on_entry(size_t number, const uint64_t *registers, const uint64_t *stack) {
  arguments given = arguments_in(registers, stack);
  seen = std::to_string(number);
  auto note = [](auto value) { seen += " " + std::to_string(static_cast<int64_t>(value)); };
  for (int group = 0; group < GROUPS; group++) {
    note(take<int>(given));
    note(take<float>(given));
    note(take<int64_t>(given));
    note(take<double>(given));
  }
  throw std::exception();
}

#pragma GCC visibility push(default)
extern "C" {

int entry_count() { return ENTRY_COUNT; }

const char *call_entry(int number) try {
#define GROUP int, float, int64_t, double
  reinterpret_cast<void (*)(GROUP, GROUP, GROUP, GROUP, GROUP, GROUP)>(entries[number])(
      -1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11, -12, -13, -14, -15, -16, -17, -18, -19, -20, -21, -22, -23, -24);
  return "nothing was thrown";
} catch (const std::exception &) {
  return seen.c_str();
}
}
#pragma GCC visibility pop
