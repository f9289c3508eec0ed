/* Runs a reference kernel item by item, switching items at barriers, and converts narrow floats. */
#include "items.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_BYTES = 64 << 10 };

typedef struct item {
  ucontext_t context;
  bool finished;
  char stack[STACK_BYTES];
} item;

struct reference_item reference_now;
static ucontext_t scheduler;
static item *items;
static void (*running_kernel)(void **);
static void **running_args;

void reference_barrier(void) { swapcontext(&items[reference_now.rank].context, &scheduler); }

static void run_item(void) {
  running_kernel(running_args);
  items[reference_now.rank].finished = true;
}

static void prepare(item *fresh) {
  getcontext(&fresh->context);
  fresh->context.uc_stack = (stack_t){.ss_sp = fresh->stack, .ss_size = sizeof fresh->stack};
  fresh->context.uc_link = &scheduler;
  fresh->finished = false;
  makecontext(&fresh->context, run_item, 0);
}

static void locate(uint64_t position[3], uint64_t number, const uint64_t sizes[3]) {
  for (int axis = 0; axis < 3; axis++) {
    position[axis] = number % sizes[axis];
    number /= sizes[axis];
  }
}

/* Gives whether the item has more to do. */
static bool resume(uint64_t rank) {
  if (items[rank].finished) return false;
  reference_now.rank = rank;
  locate(reference_now.local, rank, reference_now.group_size);
  swapcontext(&scheduler, &items[rank].context);
  return !items[rank].finished;
}

static void run_group(bool backwards) {
  uint64_t count = reference_now.group_items;
  for (uint64_t k = 0; k < count; k++) prepare(&items[k]);
  for (bool more = true; more;) {
    more = false;
    for (uint64_t k = 0; k < count; k++) more |= resume(backwards ? count - 1 - k : k);
  }
}

void reference_launch(void (*kernel)(void **), void **args, const uint32_t groups[3], const uint32_t group_size[3],
                      uint64_t shared_bytes, int backwards) {
  uint64_t group_count = 1;
  reference_now.group_items = 1;
  for (int axis = 0; axis < 3; axis++) {
    group_count *= reference_now.groups[axis] = groups[axis];
    reference_now.group_items *= reference_now.group_size[axis] = group_size[axis];
  }
  running_kernel = kernel;
  running_args = args;
  items = calloc(reference_now.group_items, sizeof *items);
  reference_now.posted = calloc(reference_now.group_items, sizeof(uint64_t));
  reference_now.scratch = calloc(shared_bytes + 1, 1);
  if (!items || !reference_now.posted || !reference_now.scratch) abort();
  for (uint64_t k = 0; k < group_count; k++) {
    locate(reference_now.group, backwards ? group_count - 1 - k : k, reference_now.groups);
    run_group(backwards);
  }
  free(reference_now.scratch);
  free(reference_now.posted);
  free(items);
}

static int infinity_bits(int fraction) { return 0x8000 - (1 << fraction); }
static int least_exponent(int fraction) { return 2 - (1 << (14 - fraction)); }

float reference_widen(uint16_t bits, int fraction) {
  int magnitude = bits & 0x7fff, binade = magnitude >> fraction ? (magnitude >> fraction) - 1 : 0;
  float value = ldexpf((float)(magnitude - (binade << fraction)), least_exponent(fraction) + binade - fraction);
  if (magnitude >= infinity_bits(fraction)) value = magnitude == infinity_bits(fraction) ? INFINITY : NAN;
  return bits >> 15 ? -value : value;
}

uint16_t reference_narrow(float value, int fraction) {
  if (isnan(value)) return 0x7fff;
  int least = least_exponent(fraction), magnitude = infinity_bits(fraction);
  if (isfinite(value)) {
    int exponent = ilogbf(value) > least ? ilogbf(value) : least;
    int rounded = ((exponent - least) << fraction) + (int)rintf(ldexpf(fabsf(value), fraction - exponent));
    if (rounded < magnitude) magnitude = rounded;
  }
  return (uint16_t)((signbit(value) ? 0x8000 : 0) | magnitude);
}
