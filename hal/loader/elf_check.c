/* Checks an ELF file's headers against its size and this processor. */
#include "loader/elf_check.h"

#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) segment_header;

/* The linker's name for the header of the file that this code is in. */
extern const file_header own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static const char *machine_name(unsigned machine) {
  static const struct {
    unsigned number;
    const char *name;
  } known[] = {{EM_386, "x86"},       {EM_X86_64, "x86-64"}, {EM_ARM, "32-bit Arm"}, {EM_AARCH64, "AArch64"},
               {EM_PPC64, "PowerPC"}, {EM_S390, "s390"},     {EM_RISCV, "RISC-V"}};
  for (size_t i = 0; i < COUNT_OF(known); i++) {
    if (known[i].number == machine) return known[i].name;
  }
  return "an unknown processor";
}

static weir_status check_within(const char *part, uint64_t offset, uint64_t length, size_t size) {
  if (offset <= size && length <= size - offset) return WEIR_OK;
  return error_set(WEIR_ABI_MISMATCH, "the file is cut short: it ends at byte %zu, before the end of %s", size, part);
}

static weir_status check_header(const file_header *header) {
  if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
      header->e_ident[EI_DATA] != own_header.e_ident[EI_DATA]) {
    return error_set(WEIR_ABI_MISMATCH, "built for another architecture: its word size or byte order is not that of %s",
                     machine_name(own_header.e_machine));
  }
  if (header->e_machine != own_header.e_machine) {
    return error_set(WEIR_ABI_MISMATCH, "built for another architecture: %s, not %s", machine_name(header->e_machine),
                     machine_name(own_header.e_machine));
  }
  if (header->e_type != ET_DYN || header->e_phentsize != sizeof(segment_header)) {
    return error_set(WEIR_ABI_MISMATCH, "not a shared object; link it with -shared");
  }
  return WEIR_OK;
}

weir_status elf_check(const void *image, size_t size) {
  file_header header;
  if (size == 0) return error_set(WEIR_ABI_MISMATCH, "the file is empty");
  if (memcmp(image, ELFMAG, MIN(size, SELFMAG)) != 0) return error_set(WEIR_ABI_MISMATCH, "not an ELF shared object");
  TRY(check_within("its header", 0, sizeof header, size));
  memcpy(&header, image, sizeof header);
  TRY(check_header(&header));

  bool dynamic = false;
  TRY(check_within("its table of segments", header.e_phoff, header.e_phnum * sizeof(segment_header), size));
  for (size_t i = 0; i < header.e_phnum; i++) {
    segment_header segment;
    memcpy(&segment, (const char *)image + header.e_phoff + i * sizeof segment, sizeof segment);
    if (segment.p_filesz) TRY(check_within("a segment", segment.p_offset, segment.p_filesz, size));
    dynamic |= segment.p_type == PT_DYNAMIC && segment.p_filesz;
  }
  TRY(check_within("its table of sections", header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize, size));
  return dynamic ? WEIR_OK : error_set(WEIR_ABI_MISMATCH, "not a shared object: it has no dynamic section");
}

weir_status elf_check_file(const char *path) {
  int file = -1;
  size_t size = 0;
  TRY(file_open(path, WEIR_ABI_MISMATCH, &file, &size));
  void *image = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
  weir_status status = image != MAP_FAILED ? elf_check(image, size)
                                           : error_set(WEIR_UNAVAILABLE, "cannot map the file: %s", strerror(errno));
  if (size && image != MAP_FAILED) munmap(image, size);
  close(file);
  return status;
}
