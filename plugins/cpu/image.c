/* Parses an image's ELF header, segments and dynamic section, checking each against the image's size. */
#include "image.h"

#include <string.h>
#include <unistd.h>

/* The linker's name for the header of the file that this code is in. */
extern const file_header own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool holds(const elf_image *self, uint64_t offset, uint64_t length) {
  return offset <= self->size && length <= self->size - offset;
}

/* These two copy, because a damaged file need not align its tables. */
segment_header image_segment(const elf_image *self, size_t index) {
  segment_header segment;
  memcpy(&segment, self->bytes + self->header.e_phoff + index * sizeof segment, sizeof segment);
  return segment;
}

dynamic_entry image_entry(const elf_image *self, size_t index) {
  dynamic_entry entry;
  memcpy(&entry, self->entries + index * sizeof entry, sizeof entry);
  return entry;
}

dynamic_entry image_find(const elf_image *self, long tag) {
  for (size_t i = self->entry_count; i-- > 0;) {
    if (image_entry(self, i).d_tag == tag) return image_entry(self, i);
  }
  return (dynamic_entry){0};
}

dynamic_entry image_search_path(const elf_image *self) {
  dynamic_entry newer = image_find(self, DT_RUNPATH);
  return newer.d_tag ? newer : image_find(self, DT_RPATH);
}

/* What will be at `address` once the image is loaded, or NULL if the file does not have all of it. */
static const char *bytes_at(const elf_image *self, uint64_t address, uint64_t length) {
  for (size_t i = 0; i < self->header.e_phnum; i++) {
    segment_header segment = image_segment(self, i);
    uint64_t within = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && within < segment.p_filesz && length <= segment.p_filesz - within)
      return self->bytes + segment.p_offset + within;
  }
  return NULL;
}

static bool read_header(elf_image *self) {
  const file_header *header = &self->header;
  if (self->size < sizeof *header) return false;
  memcpy(&self->header, self->bytes, sizeof *header);
  return memcmp(header->e_ident, own_header.e_ident, EI_VERSION) == 0 && header->e_machine == own_header.e_machine &&
         header->e_type == ET_DYN && header->e_phentsize == sizeof(segment_header) &&
         holds(self, header->e_phoff, header->e_phnum * sizeof(segment_header)) &&
         holds(self, header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize);
}

static bool read_entries(elf_image *self) {
  segment_header dynamic = {0};
  for (size_t i = 0; i < self->header.e_phnum; i++) {
    segment_header segment = image_segment(self, i);
    if (segment.p_filesz && !holds(self, segment.p_offset, segment.p_filesz)) return false;
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
  }
  self->entries = bytes_at(self, dynamic.p_vaddr, dynamic.p_filesz);
  for (; self->entries && self->entry_count < dynamic.p_filesz / sizeof(dynamic_entry); self->entry_count++) {
    if (image_entry(self, self->entry_count).d_tag == DT_NULL) return true;
  }
  return false;
}

static bool read_strings(elf_image *self) {
  self->strings_size = image_find(self, DT_STRSZ).d_un.d_val;
  self->strings = bytes_at(self, image_find(self, DT_STRTAB).d_un.d_ptr, self->strings_size);
  if (!self->strings || !self->strings_size || self->strings[self->strings_size - 1]) return false;
  for (size_t i = 0; i < self->entry_count; i++) {
    dynamic_entry entry = image_entry(self, i);
    bool is_string = entry.d_tag == DT_NEEDED || entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
    if (is_string && entry.d_un.d_val >= self->strings_size) return false;
  }
  return true;
}

bool image_read(const void *bytes, size_t size, elf_image *out_image) {
  *out_image = (elf_image){.bytes = bytes, .size = size};
  return read_header(out_image) && read_entries(out_image) && read_strings(out_image);
}

bool image_code(const elf_image *self, size_t index, const struct link_map *object, code *out_code) {
  segment_header segment = image_segment(self, index);
  size_t lead = segment.p_vaddr % (size_t)getpagesize();
  if (segment.p_type != PT_LOAD || segment.p_flags != (PF_R | PF_X)) return false;
  if (!segment.p_filesz || segment.p_filesz != segment.p_memsz || lead > segment.p_offset) return false;
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
  char *start = (char *)(object->l_addr + segment.p_vaddr - lead);
  *out_code = (code){start, segment.p_offset - lead, lead + segment.p_filesz};
  return true;
}
