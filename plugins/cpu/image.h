/* Reading a shared object from the bytes of its file, which may be damaged in any way. */
#ifndef CPU_IMAGE_H
#define CPU_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) segment_header;
typedef ElfW(Dyn) dynamic_entry;

typedef struct elf_image {
  const char *bytes;
  size_t size;
  file_header header;
  const char *entries, *strings;
  size_t entry_count, strings_size;
} elf_image;

/* False unless it is a whole shared object for this processor. The other functions need one that is. */
bool image_read(const void *bytes, size_t size, elf_image *out_image);

segment_header image_segment(const elf_image *self, size_t index);
dynamic_entry image_entry(const elf_image *self, size_t index);

/* The last entry with that tag, which is the one that the loader heeds. All zero if there is none. */
dynamic_entry image_find(const elf_image *self, long tag);

/* DT_RUNPATH, or else DT_RPATH. */
dynamic_entry image_search_path(const elf_image *self);

/* The string of an entry such as DT_NEEDED. image_read has checked those and the search paths. */
static inline const char *image_string(const elf_image *self, dynamic_entry entry) {
  return self->strings + entry.d_un.d_val;
}

typedef struct code {
  char *start;
  size_t offset, length; /* in the file, from the start of a page to the end of the segment */
} code;

/* Where that segment is, now that the image is loaded as `object`. False unless it is ordinary, read-only code. */
bool image_code(const elf_image *self, size_t index, const struct link_map *object, code *out_code);

#endif
