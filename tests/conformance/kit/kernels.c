/* Finds the test module for a device, and launches its kernels on buffers and their models. */
#include "conformance/kit/kernels.h"

#include <stdio.h>
#include <stdlib.h>

#include "conformance/kit/data.h"
#include "conformance/kit/objects.h"
#include "conformance/kit/scale.h"

weir_module test_module(void) { return test_module_on(target.device); }

weir_module test_module_on(weir_device device) {
  weir_module module;
  OK(weir_module_load_file(device, target.module, &module));
  return module;
}

bool takes_test_module(weir_device device) {
  weir_device_info info = device_info(device);
  return strcmp(info.module_format, target.info.module_format) == 0;
}

void need_kernels_on_peer(void) {
  if (!takes_test_module(target.peer)) case_skip("a second device that takes the same modules");
}

uint8_t *read_test_file(size_t *out_size) {
  FILE *file = fopen(target.module, "rb");
  EXPECT(file && fseek(file, 0, SEEK_END) == 0, "cannot read %s", target.module);
  *out_size = (size_t)ftell(file);
  uint8_t *image = zeroed_bytes(*out_size + 1);
  EXPECT(fseek(file, 0, SEEK_SET) == 0 && fread(image, 1, *out_size, file) == *out_size, "cannot read %s",
         target.module);
  (void)fclose(file);
  return image;
}

uint8_t *read_test_module(size_t *out_size) {
  static const char trailer[] = "\n// weir-end\n// weir-image ";
  uint8_t *image = read_test_file(out_size);
  const char *found = memmem(image, *out_size, trailer, strlen(trailer));
  size_t bare = found ? strtoull(strrchr(found, ' '), NULL, 10) : 0;
  if (bare && bare < *out_size) image[ *out_size = bare] = 0;
  return image;
}

weir_kernel optional_kernel(weir_module module, const char *name) {
  weir_kernel kernel;
  weir_status status = weir_module_kernel(module, name, &kernel);
  if (status != WEIR_NOT_FOUND) OK(status);
  return kernel;
}

weir_kernel kernel_of(weir_module module, const char *name) {
  weir_kernel kernel;
  OK(weir_module_kernel(module, name, &kernel));
  return kernel;
}

size_t range_step(void) {
  size_t bytes = device_has(WEIR_CAP_ADDRESSES) ? sizeof(uint32_t) : 256;
  return (bytes > target.info.range_alignment ? bytes : target.info.range_alignment) / sizeof(uint32_t);
}

size_t range_start(size_t words) { return (words + range_step() - 1) / range_step() * range_step(); }

/* How many of `count` items the next launch takes. */
static uint32_t next_part(uint32_t count, uint32_t group_size) {
  uint32_t part = fitting_items(count, group_size);
  if (part < count && part < range_step()) case_skip("a grid of %zu items", range_step());
  return part < count ? part - part % (uint32_t)range_step() : count;
}

uint32_t *model_words(const mirror *self) { return (uint32_t *)self->model; }

static weir_arg word_range(const mirror *of, size_t offset, size_t count, weir_access access) {
  return weir_arg_range(of->buffer, offset * sizeof(uint32_t), count * sizeof(uint32_t), access);
}

static void iota_once(weir_stream stream, weir_module module, mirror *out, size_t offset, uint32_t count,
                      uint32_t group_size) {
  uint32_t base = (uint32_t)random_bits();
  weir_grid grid = weir_grid_1d(count, fitting_group_size(group_size));
  weir_arg args[] = {word_range(out, offset, count, WEIR_WRITE), weir_arg_value(&count, sizeof count),
                     weir_arg_value(&base, sizeof base)};
  OK(weir_launch(stream, kernel_of(module, "iota"), &grid, args, COUNT(args)));
  for (uint32_t i = 0; i < count; i++) model_words(out)[offset + i] = base + i;
  (void)snprintf(out->latest, sizeof out->latest, "%s memory after iota of %u words at word %zu, in groups of %u",
                 memory_name(out->memory), count, offset, grid.group_size[0]);
}

void mirror_iota(weir_stream stream, weir_module module, mirror *out, size_t offset, uint32_t count,
                 uint32_t group_size) {
  for (uint32_t part; (part = next_part(count, group_size)) < count; offset += part, count -= part) {
    iota_once(stream, module, out, offset, part, group_size);
  }
  iota_once(stream, module, out, offset, count, group_size);
}

static void mix_once(weir_stream stream, weir_module module, mirror *out, size_t out_offset, const mirror *in,
                     size_t in_offset, uint32_t count) {
  uint32_t factor = (uint32_t)random_bits() | 3; /* odd, so that no earlier step is multiplied away */
  weir_grid grid = weir_grid_1d(count, fitting_group_size(64));
  weir_arg args[] = {word_range(out, out_offset, count, WEIR_READ_WRITE), word_range(in, in_offset, count, WEIR_READ),
                     weir_arg_value(&count, sizeof count), weir_arg_value(&factor, sizeof factor)};
  OK(weir_launch(stream, kernel_of(module, "mix_in"), &grid, args, COUNT(args)));
  uint32_t *words = model_words(out) + out_offset;
  for (uint32_t i = 0; i < count; i++) words[i] = words[i] * factor + model_words(in)[in_offset + i];
  (void)snprintf(out->latest, sizeof out->latest, "%s memory after mix_in of %u words at word %zu from word %zu",
                 memory_name(out->memory), count, out_offset, in_offset);
}

void mirror_mix(weir_stream stream, weir_module module, mirror *out, size_t out_offset, const mirror *in,
                size_t in_offset, uint32_t count) {
  for (uint32_t part; (part = next_part(count, 64)) < count; out_offset += part, in_offset += part, count -= part) {
    mix_once(stream, module, out, out_offset, in, in_offset, part);
  }
  mix_once(stream, module, out, out_offset, in, in_offset, count);
}
