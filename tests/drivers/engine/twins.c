/* The conformance kernels and the demo's, which are described where they are defined. */
#include "drivers/engine/twins.h"

#include <string.h>

static uint32_t word(const twin_launch *launch, size_t index) {
  uint32_t value;
  memcpy(&value, launch->arguments[index].bytes, sizeof value);
  return value;
}

/* NULL unless the argument points at that many aligned words. */
static uint32_t *words(const twin_launch *launch, size_t index, uint64_t count) {
  twin_argument argument = launch->arguments[index];
  bool legal = count <= argument.size / sizeof(uint32_t) && (uintptr_t)argument.bytes % sizeof(uint32_t) == 0;
  return legal ? (void *)argument.bytes : NULL;
}

static uint64_t extent(const twin_launch *launch, int axis) {
  return (uint64_t)launch->grid[axis] * launch->block[axis];
}

/* How many items along x pass a kernel's test against its count argument. */
static uint64_t items(const twin_launch *launch, size_t count_index) {
  uint64_t count = word(launch, count_index);
  return count < extent(launch, 0) ? count : extent(launch, 0);
}

static bool nothing(const twin_launch *launch) {
  (void)launch;
  return true;
}

static bool iota(const twin_launch *launch) {
  uint64_t count = items(launch, 1);
  uint32_t *out = words(launch, 0, count), base = word(launch, 2);
  if (!out) return count == 0;
  for (uint64_t x = 0; x < count; x++) out[x] = base + (uint32_t)x;
  return true;
}

static bool mix_in(const twin_launch *launch) {
  uint64_t count = items(launch, 2);
  uint32_t *out = words(launch, 0, count), factor = word(launch, 3);
  const uint32_t *in = words(launch, 1, count);
  if (!out || !in) return count == 0;
  for (uint64_t x = 0; x < count; x++) out[x] = out[x] * factor + in[x];
  return true;
}

static bool fault(const twin_launch *launch) {
  uint64_t distance;
  memcpy(&distance, launch->arguments[1].bytes, sizeof distance);
  uint32_t *out = distance < UINT64_MAX ? words(launch, 0, distance + 1) : NULL;
  if (!out) return false;
  out[distance] = 0;
  out[0] = 1;
  return true;
}

static bool weigh(const twin_launch *launch) {
  enum { INPUTS = 8 };
  uint64_t count = items(launch, 1);
  uint32_t *out = words(launch, 0, count), *in[INPUTS], weights[INPUTS];
  for (size_t i = 0; i < INPUTS; i++) {
    in[i] = words(launch, 2 + 2 * i, count);
    weights[i] = word(launch, 3 + 2 * i);
    if (!out || !in[i]) return count == 0;
  }
  for (uint64_t x = 0; x < count; x++) {
    uint32_t sum = 0;
    for (size_t i = 0; i < INPUTS; i++) sum += in[i][x] * weights[i];
    out[x] = sum;
  }
  return true;
}

static bool positions(const twin_launch *launch) {
  uint64_t width = extent(launch, 0), height = extent(launch, 1), depth = extent(launch, 2), count;
  if (__builtin_mul_overflow(width, height, &count) || __builtin_mul_overflow(count, depth, &count)) return false;
  uint32_t *out = words(launch, 0, count);
  if (!out) return false;
  for (uint64_t z = 0; z < depth; z++) {
    for (uint64_t y = 0; y < height; y++) {
      for (uint64_t x = 0; x < width; x++) *out++ += (uint32_t)(1 + x + (y << 10) + (z << 20));
    }
  }
  return true;
}

static bool geometry(const twin_launch *launch) {
  uint32_t *out = words(launch, 0, 6);
  if (!out) return false;
  memcpy(out, launch->grid, sizeof launch->grid);
  memcpy(out + 3, launch->block, sizeof launch->block);
  return true;
}

static bool echo_large(const twin_launch *launch) {
  twin_argument out = launch->arguments[0];
  twin_argument value = launch->arguments[1];
  return value.size <= out.size && memcpy(out.bytes, value.bytes, value.size);
}

static bool echo(const twin_launch *launch) {
  twin_argument out = launch->arguments[0];
  for (size_t i = 0; i < 6; i++) {
    twin_argument value = launch->arguments[1 + i];
    if (8 * i + value.size > out.size) return false;
    memcpy(out.bytes + 8 * i, value.bytes, value.size);
  }
  return true;
}

static bool reverse(const twin_launch *launch) {
  uint32_t *data = words(launch, 0, extent(launch, 0)), size = launch->block[0];
  if (!data || launch->shared < size * sizeof *data) return false;
  for (uint32_t group = 0; group < launch->grid[0]; group++, data += size) {
    for (uint32_t low = 0, high = size - 1; low < high; low++, high--) {
      uint32_t kept = data[low];
      data[low] = data[high];
      data[high] = kept;
    }
  }
  return true;
}

static bool sum_scratch(const twin_launch *launch) {
  uint32_t *out = words(launch, 0, launch->grid[0]), count = word(launch, 1);
  if (!out || launch->shared / sizeof *out < count) return false;
  for (uint32_t group = 0; group < launch->grid[0]; group++) {
    out[group] = 0;
    for (uint32_t i = 0; i < count; i++) out[group] += (i * i + group) * (2 * i + 1);
  }
  return true;
}

static bool put_number(const twin_launch *launch, uint32_t number) {
  uint32_t *out = words(launch, 0, 1);
  if (out) *out = number;
  return out;
}

static bool put_1(const twin_launch *launch) { return put_number(launch, 1); }
static bool put_2(const twin_launch *launch) { return put_number(launch, 2); }

static bool join_23_of(const twin_launch *launch, size_t size) {
  twin_argument out = launch->arguments[0];
  for (size_t i = 0; i < 23; i++) {
    twin_argument in = launch->arguments[1 + i];
    if (in.size < size || out.size < (i + 1) * size) return false;
    memcpy(out.bytes + i * size, in.bytes, size);
  }
  return true;
}

static bool join_values(const twin_launch *launch) { return join_23_of(launch, launch->arguments[1].size); }
static bool join_buffers(const twin_launch *launch) { return join_23_of(launch, 8); }

static bool triple_plus_one(const twin_launch *launch) {
  uint64_t count = items(launch, 1);
  uint32_t *values = words(launch, 0, count);
  if (!values) return count == 0;
  for (uint64_t x = 0; x < count; x++) values[x] = 3 * values[x] + 1;
  return true;
}

static bool churn(const twin_launch *launch) {
  uint32_t *out = words(launch, 0, 1), rounds = word(launch, 1);
  if (!out) return false;
  uint32_t x = *out;
  for (uint32_t i = 0; i < rounds; i++) x = (x ^ (x >> 15)) * 1664525u + 1013904223u;
  *out = x;
  return true;
}

#define THREE_PAIRS POINTER, 4, POINTER, 4, POINTER, 4
#define TWENTY_THREE(n) n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n
#define JOIN_ONE(size)                           \
  {                                              \
    "join_" #size, echo_large, { POINTER, size } \
  }
#define LONG_NAME "a_name_as_long_as_those_that_a_compiler_makes_from_a_template_and_its_arguments_"

static const twin twins[] = {
    {"nothing", nothing, {0}},
    {"iota", iota, {POINTER, 4, 4}},
    {"mix_in", mix_in, {POINTER, POINTER, 4, 4}},
    {"fault", fault, {POINTER, 8}},
    {"weigh", weigh, {THREE_PAIRS, THREE_PAIRS, THREE_PAIRS}},
    {"positions", positions, {POINTER}},
    {"geometry", geometry, {POINTER}},
    {"echo", echo, {POINTER, 1, 8, 2, 8, 4, 100}},
    {"echo_large", echo_large, {POINTER, 1000}},
    {"reverse", reverse, {POINTER}},
    {"sum_scratch", sum_scratch, {POINTER, 4}},
    {LONG_NAME "1", put_1, {POINTER}},
    {LONG_NAME "2", put_2, {POINTER}},
    /* clang-format off */
    JOIN_ONE(3), JOIN_ONE(16), JOIN_ONE(33), JOIN_ONE(64), JOIN_ONE(65), JOIN_ONE(128), JOIN_ONE(129), JOIN_ONE(256),
    JOIN_ONE(257), JOIN_ONE(512), JOIN_ONE(513), JOIN_ONE(1016), JOIN_ONE(1024), JOIN_ONE(1025), JOIN_ONE(2048),
    JOIN_ONE(2049), JOIN_ONE(4088),
    /* clang-format on */
    {"join_23_of_3", join_values, {POINTER, TWENTY_THREE(3)}},
    {"join_23_of_177", join_values, {POINTER, TWENTY_THREE(177)}},
    {"join_23_buffers", join_buffers, {POINTER, TWENTY_THREE(POINTER)}},
    {"triple_plus_one", triple_plus_one, {POINTER, 4}},
    {"churn", churn, {POINTER, 4}},
};

const twin *twin_named(const char *name) {
  for (size_t i = 0; i < sizeof twins / sizeof twins[0]; i++) {
    size_t length = strlen(twins[i].name);
    if (strncmp(twins[i].name, name, length) != 0) continue;
    if (!name[length] || !strcmp(name + length, "_weir_")) return &twins[i]; /* as `weir build-kernel` ends it */
  }
  return NULL;
}
