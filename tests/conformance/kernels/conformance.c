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

/* Each group writes `count` words of its scratch memory, and its first item gives out their sum. */
WEIR_KERNEL(sum_scratch, WEIR_BUFFER(word, out), WEIR_VALUE(word, count)) {
  WEIR_LOCAL word *scratch = WEIR_SCRATCH(word);
  WEIR_FOR_GROUP (group) {
    WEIR_FOR_STRIDED (i, count) scratch[i] = (word)(i * i + group);
    WEIR_BARRIER();
    WEIR_FOR_STRIDED (first, 1) {
      word sum = 0;
      for (word i = 0; i < count; i++) sum += scratch[i] * (2 * i + 1);
      out[group] = sum;
    }
  }
}

/* These two differ only past the room that a plugin may keep for a name. */
WEIR_KERNEL(a_name_as_long_as_those_that_a_compiler_makes_from_a_template_and_its_arguments_1, WEIR_BUFFER(word, out)) {
  FOR_THE_FIRST_ITEM out[0] = 1;
}

WEIR_KERNEL(a_name_as_long_as_those_that_a_compiler_makes_from_a_template_and_its_arguments_2, WEIR_BUFFER(word, out)) {
  FOR_THE_FIRST_ITEM out[0] = 2;
}

/* The rest write their other arguments to `out`, one after the other. Leave out those that the device cannot take. */

#define BYTES(size)             \
  typedef struct bytes_##size { \
    uint8_t each[size];         \
  } bytes_##size;

#define JOIN_ONE(size)                                                                   \
  BYTES(size)                                                                            \
  WEIR_KERNEL(join_##size, WEIR_BUFFER(uint8_t, out), WEIR_VALUE(bytes_##size, value)) { \
    WEIR_FOR_X (x, size) out[x] = value.each[x];                                         \
  }

/* clang-format off */
#define TWENTY_THREE(m, t) m(t, 0) m(t, 1) m(t, 2) m(t, 3) m(t, 4) m(t, 5) m(t, 6) m(t, 7) m(t, 8) m(t, 9) m(t, 10) \
  m(t, 11) m(t, 12) m(t, 13) m(t, 14) m(t, 15) m(t, 16) m(t, 17) m(t, 18) m(t, 19) m(t, 20) m(t, 21) m(t, 22)
#define A_VALUE(size, n) , WEIR_VALUE(bytes_##size, in##n)
#define A_BUFFER(size, n) , WEIR_BUFFER(const uint8_t, in##n)
#define PUT_VALUE(size, n) out[x + (uint64_t)(n) * (size)] = in##n.each[x];
#define PUT_BUFFER(size, n) out[x + (uint64_t)(n) * (size)] = in##n[x];
#define JOIN_MANY(name, parameter, put_it, size) \
  WEIR_KERNEL(name, WEIR_BUFFER(uint8_t, out) TWENTY_THREE(parameter, size)) { \
    WEIR_FOR_X (x, size) { TWENTY_THREE(put_it, size) } \
  }

JOIN_ONE(3) JOIN_ONE(16) JOIN_ONE(33) JOIN_ONE(64) JOIN_ONE(65) JOIN_ONE(128) JOIN_ONE(129) JOIN_ONE(256)
JOIN_ONE(257) JOIN_ONE(512) JOIN_ONE(513) JOIN_ONE(1016)
JOIN_MANY(join_23_of_3, A_VALUE, PUT_VALUE, 3)
JOIN_MANY(join_23_buffers, A_BUFFER, PUT_BUFFER, 8)

/* A driver may refuse a whole module for one kernel that is past its limit. */
#ifndef WEIR_BACKEND_OPENCL
JOIN_ONE(1024) JOIN_ONE(1025) JOIN_ONE(2048) JOIN_ONE(2049) JOIN_ONE(4088)
BYTES(177)
JOIN_MANY(join_23_of_177, A_VALUE, PUT_VALUE, 177)
#endif

#ifdef WEIR_BACKEND_CPU
JOIN_ONE(4096)
#endif
/* clang-format on */

/* WEIR_KERNEL has at most 24 parameters. These take buffers and values alike. */
#ifdef WEIR_CPU_KERNEL
                        static weir_status join_all(const weir_cpu_work *work, size_t count) {
  uint8_t *out = work->args[0].data;
  for (size_t i = 1; i < count && work->first_x == 0; out += work->args[i++].length) {
    put(out, work->args[i].data, work->args[i].length);
  }
  return WEIR_OK;
}

WEIR_CPU_KERNEL(join_32_of_any, 33) { return join_all(work, 33); }
WEIR_CPU_KERNEL(join_64_of_any, 65) { return join_all(work, 65); }
WEIR_CPU_KERNEL(join_127_of_any, 128) { return join_all(work, 128); }

/* Their names have 1,024 x's, and then 1 or 2. */
#define PASTE(a, b) a##b
#define JOINED(a, b) PASTE(a, b)
#define TWICE(a) JOINED(a, a)
#define EIGHT_TIMES(a) TWICE(TWICE(TWICE(a)))
#define WRITES(name, number) \
  WEIR_CPU_KERNEL(name, 1) { return *(word *)work->args[0].data = (number), WEIR_OK; }
WRITES(JOINED(EIGHT_TIMES(EIGHT_TIMES(xxxxxxxxxxxxxxxx)), 1), 1)
WRITES(JOINED(EIGHT_TIMES(EIGHT_TIMES(xxxxxxxxxxxxxxxx)), 2), 2)

/* The suite finds this number in the image, and changes it. */
static const volatile word stamp_of_image = 0x5eed0c4a;

WEIR_CPU_KERNEL(stamp, 1) {
  *(word *)work->args[0].data = stamp_of_image;
  return WEIR_OK;
}

WEIR_CPU_KERNEL(fail_in_group, 1) {
  const word *group = work->args[0].data;
  int is_here = group[0] >= work->first_x && group[0] < work->end_x && group[1] == work->y && group[2] == work->z;
  return is_here ? WEIR_FAILED : WEIR_OK;
}
#endif
