/* Finds the kernels in a code object for gfx90a. HIP is given no length, so like the real runtime this believes the
 * offsets in the image. They need not be aligned. */
#include <elf.h>
#include <string.h>

#include "drivers/hip/driver.h"

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define TARGET "amdgcn-amd-amdhsa--gfx90a"
#define DESCRIPTOR_SUFFIX ".kd"
#define LENGTH(literal) (sizeof(literal) - 1)

enum { MACHINE_MASK = 0xff, MACHINE_GFX90A = 0x3f };

static Elf64_Shdr section(const char *image, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr found;
  memcpy(&found, image + header->e_shoff + index * sizeof found, sizeof found);
  return found;
}

/* Each kernel, and nothing else, has a descriptor that is named after it. */
static void read_symbols(const char *symbols, size_t size, const char *names, module *into) {
  Elf64_Sym symbol;
  for (size_t at = 0; at + sizeof symbol <= size; at += sizeof symbol) {
    memcpy(&symbol, symbols + at, sizeof symbol);
    const char *name = names + symbol.st_name, *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, DESCRIPTOR_SUFFIX) != 0) continue;
    function_assume_twin_parameters(module_add_function(into, name, (size_t)(suffix - name), SHARED_LIMIT));
  }
}

static int read_elf(const char *image, module *into) {
  Elf64_Ehdr header;
  if (strncmp(image, ELFMAG, SELFMAG) != 0) return hipErrorInvalidImage;
  memcpy(&header, image, sizeof header);
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN) return hipErrorInvalidImage;
  if ((header.e_flags & MACHINE_MASK) != MACHINE_GFX90A) return hipErrorNoBinaryForGpu;
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr symbols = section(image, &header, i);
    if (symbols.sh_type != SHT_DYNSYM) continue;
    read_symbols(image + symbols.sh_offset, symbols.sh_size, image + section(image, &header, symbols.sh_link).sh_offset,
                 into);
    return SUCCESS;
  }
  return hipErrorInvalidImage;
}

int code_object_read(const char *image, module *into) {
  if (strncmp(image, BUNDLE_MAGIC, LENGTH(BUNDLE_MAGIC)) != 0) return read_elf(image, into);
  uint64_t count;
  memcpy(&count, image + LENGTH(BUNDLE_MAGIC), sizeof count);
  for (const char *at = image + LENGTH(BUNDLE_MAGIC) + sizeof count; count; count--) {
    struct {
      uint64_t offset, size, name_length;
    } entry;
    memcpy(&entry, at, sizeof entry);
    at += sizeof entry;
    if (memmem(at, entry.name_length, TARGET, LENGTH(TARGET))) return read_elf(image + entry.offset, into);
    at += entry.name_length;
  }
  return hipErrorNoBinaryForGpu;
}
