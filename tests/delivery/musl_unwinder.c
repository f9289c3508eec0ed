/* Debian's musl-gcc borrows the unwinder that was built for glibc, which asks the C library this. */
#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The start of glibc's struct dl_find_object. */
typedef struct found_object {
  uint64_t flags, map_start, map_end, link_map, frame_table;
} found_object;

int find_object(void *address, found_object *out_found) __asm__("_dl_find_object");

static int find_frame_table(struct dl_phdr_info *object, size_t size, void *address_then_table) {
  (void)size;
  uintptr_t *slot = address_then_table;
  uintptr_t table = 0;
  bool inside = false;
  for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
    uintptr_t start = object->dlpi_addr + part->p_vaddr;
    inside |= part->p_type == PT_LOAD && *slot - start < part->p_memsz;
    if (part->p_type == PT_GNU_EH_FRAME) table = start;
  }
  if (inside) *slot = table;
  return inside;
}

int find_object(void *address, found_object *out_found) {
  uintptr_t slot = (uintptr_t)address;
  if (!dl_iterate_phdr(find_frame_table, &slot)) return -1;
  *out_found = (found_object){.frame_table = slot};
  return 0;
}
