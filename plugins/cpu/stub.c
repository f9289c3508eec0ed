/* Writes the ELF headers and dynamic section of a stub library. */
#include "stub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SEGMENTS = 3, OWN_ENTRIES = 9 };

/* The strings follow the entries. */
typedef struct stub {
  file_header header;
  segment_header segments[SEGMENTS];
  ElfW(Sym) no_symbol;
  Elf32_Word empty_hash[4];
  dynamic_entry entries[];
} stub;

static segment_header segment_of(uint32_t type, size_t start, size_t end, size_t alignment) {
  return (segment_header){.p_type = type,
                          .p_flags = PF_R | PF_W,
                          .p_offset = start,
                          .p_vaddr = start,
                          .p_filesz = end - start,
                          .p_memsz = end - start,
                          .p_align = alignment};
}

static void write_headers(stub *self, const elf_image *module, size_t strings_start, size_t size) {
  self->header = module->header;
  self->header.e_entry = self->header.e_shoff = self->header.e_shnum = self->header.e_shstrndx = 0;
  self->header.e_phoff = offsetof(stub, segments);
  self->header.e_phnum = SEGMENTS;
  self->segments[0] = segment_of(PT_LOAD, 0, size, (size_t)getpagesize());
  self->segments[1] = segment_of(PT_DYNAMIC, offsetof(stub, entries), strings_start, sizeof(void *));
  /* Without this one, the loader makes every stack executable. */
  self->segments[2] = segment_of(PT_GNU_STACK, 0, 0, 0);
  self->empty_hash[0] = self->empty_hash[1] = 1;
}

void *stub_make(const elf_image *module, const char *module_path, const char *search_path, size_t *out_size) {
  /* The module's strings come first, so that its entries serve as they are. */
  size_t module_path_at = module->strings_size;
  size_t search_path_at = module_path_at + strlen(module_path) + 1;
  size_t strings_size = search_path_at + strlen(search_path) + 1;
  size_t strings_start = offsetof(stub, entries) + (module->entry_count + OWN_ENTRIES) * sizeof(dynamic_entry);
  *out_size = strings_start + strings_size;
  stub *self = calloc(1, *out_size);
  if (!self) return NULL;
  write_headers(self, module, strings_start, *out_size);

  char *strings = (char *)self + strings_start;
  memcpy(strings, module->strings, module->strings_size);
  memcpy(strings + module_path_at, module_path, search_path_at - module_path_at);
  memcpy(strings + search_path_at, search_path, strings_size - search_path_at);

  dynamic_entry *next = self->entries;
  *next++ = (dynamic_entry){DT_NEEDED, {module_path_at}};
  for (size_t i = 0; i < module->entry_count; i++) {
    if (image_entry(module, i).d_tag == DT_NEEDED) *next++ = image_entry(module, i);
  }
  /* The kind is kept, because only DT_RPATH also serves the libraries' own libraries. */
  *next++ = (dynamic_entry){image_search_path(module).d_tag == DT_RPATH ? DT_RPATH : DT_RUNPATH, {search_path_at}};
  *next++ = (dynamic_entry){DT_FLAGS_1, {image_find(module, DT_FLAGS_1).d_un.d_val & DF_1_NODEFLIB}};
  *next++ = (dynamic_entry){DT_STRTAB, {strings_start}};
  *next++ = (dynamic_entry){DT_STRSZ, {strings_size}};
  *next++ = (dynamic_entry){DT_SYMTAB, {offsetof(stub, no_symbol)}};
  *next++ = (dynamic_entry){DT_SYMENT, {sizeof self->no_symbol}};
  *next++ = (dynamic_entry){DT_HASH, {offsetof(stub, empty_hash)}};
  *next = (dynamic_entry){DT_NULL, {0}};
  return self;
}
