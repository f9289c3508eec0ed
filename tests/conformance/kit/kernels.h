/* Loading and launching the test kernels, which kernels/cpu.c describes. */
#ifndef CONFORMANCE_KIT_KERNELS_H
#define CONFORMANCE_KIT_KERNELS_H

#include "conformance/kit/mirror.h"

weir_module test_module(void);
weir_module test_module_on(weir_device device);

/* Another device of the backend may have no kernels, or another format. */
bool takes_test_module(weir_device device);
void need_kernels_on_peer(void);

weir_kernel kernel_of(weir_module module, const char *name);

/* Zero if the module lacks it, as one may that is of another format or an earlier release. */
weir_kernel optional_kernel(weir_module module, const char *name);

/* The image, followed by a NUL. The caller frees it. */
uint8_t *read_test_file(size_t *out_size);

/* The same as the core gives it to module_load, which for a vendor's format is without the manifest. */
uint8_t *read_test_module(size_t *out_size);

/* The words between the offsets at which a buffer argument can start. Opaque memory takes a driver's own sub-buffer. */
size_t range_step(void);

/* The first offset at which one can start, from that many words on. */
size_t range_start(size_t words);

/* These launch iota and mix_in over `count` words, and apply it to the model. Offsets are in words. A device whose grid
 * is too small gets several launches. */
void mirror_iota(weir_stream stream, weir_module module, mirror *out, size_t offset, uint32_t count,
                 uint32_t group_size);
void mirror_mix(weir_stream stream, weir_module module, mirror *out, size_t out_offset, const mirror *in,
                size_t in_offset, uint32_t count);

/* The model of a mirror, as words. */
uint32_t *model_words(const mirror *self);

#endif
