/* Whether a binary image is whole: an ELF code object, a CUDA fat binary, or a bundle of clang's. */
#include <elf.h>
#include <string.h>

#include "gpu/gpu.h"

typedef struct image {
  const char *bytes;
  size_t size;
} image;

static bool holds(image whole, uint64_t offset, uint64_t size) {
  return offset <= whole.size && size <= whole.size - offset;
}

static bool read_at(image whole, uint64_t offset, void *out, size_t size) {
  return holds(whole, offset, size) && memcpy(out, whole.bytes + offset, size);
}

static bool begins_with(image whole, const char *magic) {
  return whole.size >= strlen(magic) && !memcmp(whole.bytes, magic, strlen(magic));
}

static bool elf_is_whole(image whole) {
  Elf64_Ehdr header;
  return read_at(whole, 0, &header, sizeof header) &&
         holds(whole, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize) &&
         holds(whole, header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize);
}

static bool fat_binary_is_whole(image whole) {
  struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
  } header;
  return read_at(whole, 0, &header, sizeof header) && holds(whole, header.header_size, header.size);
}

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"

static bool bundle_is_whole(image whole) {
  uint64_t at = strlen(BUNDLE_MAGIC);
  uint64_t count = 0;
  if (!read_at(whole, at, &count, sizeof count)) return false;
  for (at += sizeof count; count; count--) {
    struct {
      uint64_t offset, size, name_size;
    } entry;
    if (!read_at(whole, at, &entry, sizeof entry) || !holds(whole, entry.offset, entry.size) ||
        !holds(whole, at + sizeof entry, entry.name_size)) {
      return false;
    }
    at += sizeof entry + entry.name_size;
  }
  return true;
}

/* Its first version gives no size, the second gives 32 bits of it, and later ones 64. */
static bool compressed_bundle_is_whole(image whole) {
  struct {
    char magic[4];
    uint16_t version, method;
    uint32_t size_low, size_high;
  } header;
  if (!read_at(whole, 0, &header, sizeof header)) return false;
  return header.version < 2 ||
         holds(whole, 0, (header.version > 2 ? (uint64_t)header.size_high << 32 : 0) | header.size_low);
}

weir_status gpu_check_image(const void *bytes, size_t size) {
  image whole = {bytes, size};
  bool cut_short = (begins_with(whole, ELFMAG) && !elf_is_whole(whole)) ||
                   (begins_with(whole, "\x50\xed\x55\xba") && !fat_binary_is_whole(whole)) ||
                   (begins_with(whole, BUNDLE_MAGIC) && !bundle_is_whole(whole)) ||
                   (begins_with(whole, "CCOB") && !compressed_bundle_is_whole(whole));
  return cut_short ? host->fail(WEIR_INVALID_ARGUMENT, "the image is cut short at %zu bytes", size) : WEIR_OK;
}
