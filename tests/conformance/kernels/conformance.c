/* The test kernels. For a device that `weir build-kernel` does not cover, build kernels of the same names, arguments
 * and effects in its module format, and give that file to the suite.
 *
 * Arithmetic wraps. No kernel relies on the order of items or on the length of a buffer argument. */
#include <weir/kernel.h>

typedef uint32_t word;

WEIR_KERNEL(nothing) {}

WEIR_KERNEL(iota, WEIR_BUFFER(word, out), WEIR_VALUE(word, count), WEIR_VALUE(word, base)) {
  WEIR_FOR_X (x, count) out[x] = base + (word)x;
}

WEIR_KERNEL(mix_in, WEIR_BUFFER(word, out), WEIR_BUFFER(const word, in), WEIR_VALUE(word, count),
            WEIR_VALUE(word, factor)) {
  WEIR_FOR_X (x, count) out[x] = out[x] * factor + in[x];
}

/* The suite gives it a distance that is far outside any buffer. The second store shows that it ran to its end.
 * Without this kernel, the suite launches iota on an empty buffer. */
WEIR_KERNEL(fault, WEIR_BUFFER(word, out), WEIR_VALUE(uint64_t, distance)) {
  WEIR_FOR_X (x, 1) {
    out[x + distance] = 0;
    out[x] = 1;
  }
}

#define WEIGHTED(n) WEIR_BUFFER(const word, in##n), WEIR_VALUE(word, weight##n)

WEIR_KERNEL(weigh, WEIR_BUFFER(word, out), WEIR_VALUE(word, count), WEIGHTED(1), WEIGHTED(2), WEIGHTED(3), WEIGHTED(4),
            WEIGHTED(5), WEIGHTED(6), WEIGHTED(7), WEIGHTED(8)) {
  WEIR_FOR_X (x, count) {
    out[x] = in1[x] * weight1 + in2[x] * weight2 + in3[x] * weight3 + in4[x] * weight4 + in5[x] * weight5 +
             in6[x] * weight6 + in7[x] * weight7 + in8[x] * weight8;
  }
}

/* It adds, so that an item which runs twice shows. */
WEIR_KERNEL(positions, WEIR_BUFFER(word, out)) {
  uint64_t width = (uint64_t)WEIR_GROUPS(0) * WEIR_GROUP_SIZE(0);
  uint64_t height = (uint64_t)WEIR_GROUPS(1) * WEIR_GROUP_SIZE(1);
  WEIR_FOR_Z (z, UINT32_MAX) {
    WEIR_FOR_Y (y, height) {
      WEIR_FOR_X (x, width) out[(z * height + y) * width + x] += (word)(1 + x + (y << 10) + (z << 20));
    }
  }
}

#define FOR_THE_FIRST_ITEM \
  WEIR_FOR_Z (z, 1)        \
    WEIR_FOR_Y (y, 1)      \
      WEIR_FOR_X (x, 1)

WEIR_KERNEL(geometry, WEIR_BUFFER(word, out)) {
  FOR_THE_FIRST_ITEM {
    for (int axis = 0; axis < 3; axis++) {
      out[axis] = WEIR_GROUPS(axis);
      out[3 + axis] = WEIR_GROUP_SIZE(axis);
    }
  }
}

typedef struct words {
  word each[25];
} words;

WEIR_FUNCTION void put(WEIR_GLOBAL uint8_t *out, const void *value, size_t size) {
  for (size_t i = 0; i < size; i++) out[i] = ((const uint8_t *)value)[i];
}

/* Only the sizes of the values matter. `d` may be a double, but not every device has those. */
WEIR_KERNEL(echo, WEIR_BUFFER(uint8_t, out), WEIR_VALUE(uint8_t, a), WEIR_VALUE(uint64_t, b), WEIR_VALUE(uint16_t, c),
            WEIR_VALUE(uint64_t, d), WEIR_VALUE(float, e), WEIR_VALUE(words, f)) {
  FOR_THE_FIRST_ITEM {
    put(out, &a, sizeof a);
    put(out + 8, &b, sizeof b);
    put(out + 16, &c, sizeof c);
    put(out + 24, &d, sizeof d);
    put(out + 32, &e, sizeof e);
    put(out + 40, &f, sizeof f);
  }
}

/* With the pointers, about all that OpenCL promises to take. */
typedef struct many_words {
  word each[250];
} many_words;

WEIR_KERNEL(echo_large, WEIR_BUFFER(uint8_t, out), WEIR_VALUE(many_words, value)) {
  FOR_THE_FIRST_ITEM put(out, &value, sizeof value);
}

/* Each group of a 1-D grid reverses the words of its own items. Its scratch memory has a word for each. */
WEIR_KERNEL(reverse, WEIR_BUFFER(word, data)) {
  WEIR_LOCAL word *scratch = WEIR_SCRATCH(word);
  word size = WEIR_GROUP_SIZE(0);
  WEIR_FOR_GROUP (group) {
    WEIR_FOR_LOCAL (i) scratch[i] = data[group * size + i];
    WEIR_BARRIER();
    WEIR_FOR_LOCAL (i) data[group * size + i] = scratch[size - 1 - i];
  }
}
