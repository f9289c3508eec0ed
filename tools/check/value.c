/* Makes the check's abstract values, and casts, computes with and merges them. */
#include "value.h"

#include <string.h>

uint64_t name_from(uint64_t first, uint64_t second) {
  uint64_t bits = (first ^ first >> 29) * UINT64_C(0x9e3779b97f4a7c15) + second + 1;
  return ((bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93)) | 1;
}

uint64_t name_of_type(type of) { return name_from(2 * of.kind + of.is_signed, (uint64_t)of.size); }

value value_number(int64_t number) {
  return (value){number, name_from(0, (uint64_t)number), .is_known = true, .is_fixed = true};
}

value value_made_up(int64_t number) {
  value made = value_number(number);
  made.is_made_up = true;
  return made;
}

value value_named(uint64_t name) { return (value){.name = name}; }

value value_fixed(uint64_t name) { return (value){.name = name, .is_fixed = true}; }

value value_pointer(uint32_t target) {
  return (value){0, name_from(1, target), .target = target, .is_known = true, .is_fixed = true};
}

value value_from(uint64_t how, value first, value second) {
  return (value){.name = first.name && second.name ? name_from(name_from(how, first.name), second.name) : 0,
                 .read_from = first.read_from | second.read_from,
                 /* An address may go through an integer, and come back. */
                 .target = first.target ? first.target : second.target,
                 .reaches = first.reaches | second.reaches,
                 .is_fixed = first.is_fixed && second.is_fixed};
}

static int64_t wrap(int64_t number, type to) {
  if (to.kind == BOOLEAN) return number != 0;
  if (to.kind != INTEGER || to.size >= 8) return number;
  uint64_t sign = UINT64_C(1) << (8 * to.size - 1);
  uint64_t bits = (uint64_t)number & (2 * sign - 1);
  return (int64_t)(to.is_signed ? (bits ^ sign) - sign : bits);
}

static value number_from(int64_t number, type of, value first, value second) {
  value result = value_number(wrap(number, of));
  result.is_made_up = first.is_made_up || second.is_made_up;
  return result;
}

value value_cast(value given, type from, type to) {
  bool is_integer = to.kind == INTEGER || to.kind == BOOLEAN;
  if (to.kind == FLOATING && given.is_known) {
    double number = (double)given.number;
    memcpy(&given.number, &number, sizeof number);
    return value_fixed(name_from(2, (uint64_t)given.number));
  }
  if (is_integer && given.is_known && !given.target) return number_from(given.number, to, given, given);
  if (is_integer) given.is_known = false;
  if (given.name && (is_integer || to.kind == FLOATING) && name_of_type(from) != name_of_type(to))
    given.name = name_from(given.name, name_of_type(to));
  if (to.kind == BOOLEAN || to.kind == FLOATING) given.target = given.reaches = 0;
  if (to.kind != INTEGER || to.size < 4) given.index_of = 0;
  return given;
}

static bool compare(operation how, int64_t a, int64_t b, bool is_signed) {
  int order = is_signed ? (a > b) - (a < b) : ((uint64_t)a > (uint64_t)b) - ((uint64_t)a < (uint64_t)b);
  return how == LESS       ? order < 0
         : how == GREATER  ? order > 0
         : how == AT_MOST  ? order <= 0
         : how == AT_LEAST ? order >= 0
                           : (order == 0) == (how == EQUAL);
}

/* False where C does not define it. */
static bool compute(operation how, int64_t a, int64_t b, type of, int64_t *out) {
  uint64_t x = (uint64_t)a;
  uint64_t y = (uint64_t)b;
  if ((how == DIVIDE || how == REMAINDER) && (!b || (of.is_signed && b == -1))) return false;
  if ((how == SHIFT_LEFT || how == SHIFT_RIGHT) && (y >= 64 || b >= 8 * of.size)) return false;
  /* clang-format off */
  switch (how) {
    case ADD: *out = (int64_t)(x + y); break;
    case SUBTRACT: *out = (int64_t)(x - y); break;
    case MULTIPLY: *out = (int64_t)(x * y); break;
    case DIVIDE: *out = of.is_signed ? a / b : (int64_t)(x / y); break;
    case REMAINDER: *out = of.is_signed ? a % b : (int64_t)(x % y); break;
    case SHIFT_LEFT: *out = (int64_t)(x << y); break;
    case SHIFT_RIGHT: *out = of.is_signed ? a >> y : (int64_t)(x >> y); break;
    case BIT_AND: *out = a & b; break;
    case BIT_OR: *out = a | b; break;
    case BIT_XOR: *out = a ^ b; break;
    default: *out = compare(how, a, b, of.is_signed);
  }
  /* clang-format on */
  return true;
}

/* A made-up argument is only large. Its bits are not those of a real mask, shift or remainder. */
static bool needs_real_bits(operation how, value a, value b) {
  if (how >= BIT_AND && how <= BIT_XOR) return a.is_made_up || b.is_made_up;
  return how == REMAINDER ? a.is_made_up && b.is_made_up : (how == SHIFT_LEFT || how == SHIFT_RIGHT) && b.is_made_up;
}

static bool is_address(type of) { return of.kind == POINTER || of.kind == ARRAY; }

static value move_pointer(operation how, value pointer, value steps, int64_t stride) {
  value result = value_from(name_from(how, (uint64_t)stride), pointer, steps);
  result.target = pointer.target;
  result.reaches = pointer.reaches;
  if (!pointer.target || !pointer.is_known || !steps.is_known || !stride) return result;
  uint64_t distance = (uint64_t)steps.number * (uint64_t)stride;
  result.number = (int64_t)((uint64_t)pointer.number + (how == ADD ? distance : -distance));
  result.name = name_from(pointer.target, (uint64_t)result.number);
  result.is_known = true;
  return result;
}

value value_operate(operation how, value a, type left, value b, type right, type result) {
  int64_t number = 0;
  if (is_address(result) && (how == ADD || how == SUBTRACT))
    return is_address(left) ? move_pointer(how, a, b, left.stride) : move_pointer(how, b, a, right.stride);
  bool is_distance = is_address(left) && how == SUBTRACT;
  if (a.is_known && b.is_known && a.target == b.target && left.kind != FLOATING && right.kind != FLOATING &&
      !is_distance && !needs_real_bits(how, a, b) && compute(how, a.number, b.number, left, &number))
    return number_from(number, result, a, b);
  value unknown = value_from(name_from(how, name_of_type(left)), a, b);
  if (how >= LESS || is_distance) unknown.target = unknown.reaches = 0;
  return unknown;
}

bool value_merge(value *self, value other, uint8_t (*lose_target)(void *context, uint32_t target), void *context) {
  value merged = *self;
  merged.is_known &= other.is_known && self->number == other.number && self->target == other.target;
  merged.is_made_up |= other.is_made_up;
  merged.is_fixed &= other.is_fixed;
  merged.read_from |= other.read_from;
  merged.reaches |= other.reaches;
  if (self->name != other.name) merged.name = 0;
  if (self->index_of != other.index_of) merged.index_of = 0;
  if (self->target != other.target) {
    merged.target = 0;
    merged.reaches |= lose_target(context, self->target) | lose_target(context, other.target);
  }
  bool changed = merged.is_known != self->is_known || merged.name != self->name || merged.target != self->target ||
                 merged.reaches != self->reaches || merged.index_of != self->index_of ||
                 merged.read_from != self->read_from;
  *self = merged;
  return changed;
}
