/* Finding the damage on which dlopen would crash, or which it would report badly. It is no defence against malice: a
 * plugin runs with all the rights of the process. */
#ifndef LOADER_ELF_CHECK_H
#define LOADER_ELF_CHECK_H

#include <weir/status.h>

/* OK if the bytes are a whole shared object for this processor; otherwise ABI_MISMATCH, with the reason. */
weir_status elf_check(const void *image, size_t size);

weir_status elf_check_file(const char *path);

#endif
