/* The test kernels, for the `cpu` backend. To test another device, build kernels of the same names, arguments and
 * effects in its module format, and give that file to the suite.
 *
 * A word is a uint32_t, and arithmetic wraps. `word *` is a buffer argument; every other argument is a value.
 * x, y and z are an item's position in the whole grid: its group's index times the group size, plus its place in the
 * group. No kernel relies on the order of items or on the length of a buffer argument. */
#include <string.h>
#include <weir/cpu_kernel.h>

static uint32_t *words(const weir_cpu_work *work, size_t arg) { return work->args[arg].data; }

static uint32_t word(const weir_cpu_work *work, size_t arg) { return *words(work, arg); }

static int has_first_item(const weir_cpu_work *work) { return work->first_x == 0 && work->y == 0 && work->z == 0; }

/* nothing(): has no effect. */
WEIR_CPU_KERNEL(nothing, 0) {
  (void)work;
  return WEIR_OK;
}

/* iota(word *out, word count, word base): where x < count, out[x] = base + x. */
WEIR_CPU_KERNEL(iota, 3) {
  uint32_t *out = words(work, 0), base = word(work, 2);
  for (uint64_t x = weir_cpu_first_item(work), end = weir_cpu_end_item(work, word(work, 1)); x < end; x++) {
    out[x] = base + (uint32_t)x;
  }
  return WEIR_OK;
}

/* mix_in(word *out, const word *in, word count, word factor): where x < count, out[x] = out[x] * factor + in[x]. */
WEIR_CPU_KERNEL(mix_in, 4) {
  uint32_t *out = words(work, 0), factor = word(work, 3);
  const uint32_t *in = words(work, 1);
  for (uint64_t x = weir_cpu_first_item(work), end = weir_cpu_end_item(work, word(work, 2)); x < end; x++) {
    out[x] = out[x] * factor + in[x];
  }
  return WEIR_OK;
}

/* weigh(word *out, word count, const word *in1, word weight1, ... const word *in8, word weight8):
 * where x < count, out[x] = in1[x] * weight1 + ... + in8[x] * weight8. */
WEIR_CPU_KERNEL(weigh, 18) {
  for (uint64_t x = weir_cpu_first_item(work), end = weir_cpu_end_item(work, word(work, 1)); x < end; x++) {
    uint32_t sum = 0;
    for (size_t arg = 2; arg < 18; arg += 2) sum += words(work, arg)[x] * word(work, arg + 1);
    words(work, 0)[x] = sum;
  }
  return WEIR_OK;
}

/* positions(word *out): in a grid W items wide and H high, out[(z * H + y) * W + x] += 1 + x + (y << 10) + (z << 20).
 * It adds, so that an item which runs twice shows. */
WEIR_CPU_KERNEL(positions, 1) {
  const uint32_t *size = work->group_size;
  uint64_t width = (uint64_t)work->groups[0] * size[0], height = (uint64_t)work->groups[1] * size[1];
  for (uint32_t z = work->z * size[2]; z < (work->z + 1) * size[2]; z++) {
    for (uint32_t y = work->y * size[1]; y < (work->y + 1) * size[1]; y++) {
      for (uint64_t x = weir_cpu_first_item(work), end = weir_cpu_end_item(work, width); x < end; x++) {
        words(work, 0)[(z * height + y) * width + x] += 1 + (uint32_t)x + (y << 10) + (z << 20);
      }
    }
  }
  return WEIR_OK;
}

/* geometry(word *out): the item at 0, 0, 0 writes the numbers of groups to out[0..2] and the group size to out[3..5].
 */
WEIR_CPU_KERNEL(geometry, 1) {
  if (!has_first_item(work)) return WEIR_OK;
  memcpy(words(work, 0), work->groups, sizeof work->groups);
  memcpy(words(work, 0) + 3, work->group_size, sizeof work->group_size);
  return WEIR_OK;
}

/* echo(uint8_t *out, uint8_t a, uint64_t b, uint16_t c, double d, float e, struct { word w[25]; } f):
 * the item at 0, 0, 0 writes the bytes of a to f at out + 0, 8, 16, 24, 32 and 40. */
WEIR_CPU_KERNEL(echo, 7) {
  static const size_t sizes[] = {1, 8, 2, 8, 4, 100};
  if (!has_first_item(work)) return WEIR_OK;
  uint8_t *out = work->args[0].data;
  for (size_t i = 0; i < 6; i++) memcpy(out + 8 * i, work->args[1 + i].data, sizes[i]);
  return WEIR_OK;
}

/* reverse(word *data): each group of a 1-D grid reverses the words of its own items, by way of its scratch memory,
 * which has a word for each item. */
WEIR_CPU_KERNEL(reverse, 1) {
  uint32_t *scratch = work->shared, size = work->group_size[0];
  for (uint64_t group = work->first_x; group < work->end_x; group++) {
    uint32_t *data = words(work, 0) + group * size;
    for (uint32_t i = 0; i < size; i++) scratch[i] = data[i];
    for (uint32_t i = 0; i < size; i++) data[i] = scratch[size - 1 - i];
  }
  return WEIR_OK;
}
