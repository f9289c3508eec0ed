/* Lists a module's shared objects from their dynamic sections, and redirects their imports. */
#include "objects.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "debugger.h"
#include "image.h"

typedef ElfW(Rela) relocation;

/* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
static char *pointer_to(uintptr_t address) { return (char *)address; }

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

static object object_from(const struct dl_phdr_info *found) {
  object self = {.base = found->dlpi_addr};
  for (const ElfW(Phdr) *each = found->dlpi_phdr; each < found->dlpi_phdr + found->dlpi_phnum; each++) {
    uintptr_t start = self.base + each->p_vaddr;
    if (each->p_type == PT_DYNAMIC) self.dynamic = (void *)pointer_to(start);
    if (each->p_type == PT_LOAD && !self.start) self.start = pointer_to(start);
    if (each->p_type == PT_LOAD) self.end = pointer_to(start + each->p_memsz);
    if (each->p_type != PT_GNU_RELRO) continue;
    self.sealed_start = pointer_to(page_of(start));
    self.sealed_end = pointer_to(page_of(start + each->p_memsz));
  }
  return self;
}

static uintptr_t value_of(const object *self, long tag) {
  for (const dynamic_entry *entry = self->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/* glibc adds the object's base to these entries, and musl does not. */
static void *table_of(const object *self, long tag) {
  uintptr_t value = value_of(self, tag);
  return pointer_to(object_holds(self, pointer_to(value)) ? value : self->base + value);
}

static const char *file_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

typedef struct search {
  const char *name;
  const void *dynamic;
  object found;
} search;

static int match_dynamic(struct dl_phdr_info *each, size_t size, void *arg) {
  (void)size;
  search *self = arg;
  self->found = object_from(each);
  return self->found.dynamic == self->dynamic;
}

/* As the loader does, this takes the first that has the name as its own or its file's. The loader does
 * not know a module by the name of its file. */
static int match_needed(struct dl_phdr_info *each, size_t size, void *arg) {
  (void)size;
  search *self = arg;
  self->found = object_from(each);
  uintptr_t own_name = value_of(&self->found, DT_SONAME);
  if (own_name && !strcmp((char *)table_of(&self->found, DT_STRTAB) + own_name, self->name)) return 1;
  return !strcmp(strchr(self->name, '/') ? each->dlpi_name : file_name(each->dlpi_name), self->name) &&
         !debugger_gave_name(each->dlpi_name);
}

static bool add_object(object_list *list, int (*match)(struct dl_phdr_info *, size_t, void *), search wanted) {
  if (!dl_iterate_phdr(match, &wanted) || !wanted.found.dynamic) return true;
  for (size_t i = 0; i < list->count; i++) {
    if (list->all[i].dynamic == wanted.found.dynamic) return true;
  }
  object *all = realloc(list->all, (list->count + 1) * sizeof *all);
  if (!all) return false;
  all[list->count++] = wanted.found;
  list->all = all;
  return true;
}

bool objects_of(void *library, object_list *out_list) {
  struct link_map *map = NULL;
  *out_list = (object_list){0};
  bool complete = dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) == 0 &&
                  add_object(out_list, match_dynamic, (search){.dynamic = map->l_ld});
  for (size_t i = 0; complete && i < out_list->count; i++) {
    const char *names = table_of(&out_list->all[i], DT_STRTAB);
    for (const dynamic_entry *entry = out_list->all[i].dynamic; complete && entry->d_tag != DT_NULL; entry++) {
      if (entry->d_tag == DT_NEEDED)
        complete = add_object(out_list, match_needed, (search){.name = names + entry->d_un.d_val});
    }
  }
  return complete;
}

/* The compiler gives every object one of its own. */
bool object_has_finalizer(const object *self) { return value_of(self, DT_FINI_ARRAYSZ) > sizeof(void *); }

static void overwrite(const object *self, char *place, void (*replacement)(void)) {
  void (**slot)(void) = (void (**)(void))(void *)place;
  if (*slot == replacement) return;
  char *page = pointer_to(page_of((uintptr_t)place));
  bool sealed = self->sealed_start && place >= self->sealed_start && place < self->sealed_end;
  if (sealed && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(slot, replacement, __ATOMIC_RELEASE);
  if (sealed) mprotect(page, 1, PROT_READ);
}

/* The relocations that fill in the table through which an object calls other objects. */
static bool is_call_slot(const relocation *entry) {
#if defined(__x86_64__)
  return ELF64_R_TYPE(entry->r_info) == R_X86_64_JUMP_SLOT || ELF64_R_TYPE(entry->r_info) == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
  return ELF64_R_TYPE(entry->r_info) == R_AARCH64_JUMP_SLOT || ELF64_R_TYPE(entry->r_info) == R_AARCH64_GLOB_DAT;
#else
  (void)entry;
  return false;
#endif
}

bool object_redirect(const object *self, const char *name, void (*replacement)(void)) {
  static const long tables[2][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
  const ElfW(Sym) *symbols = table_of(self, DT_SYMTAB);
  const char *names = table_of(self, DT_STRTAB);
  bool imports = false;
  for (int table = 0; table < 2; table++) {
    const relocation *first = table_of(self, tables[table][0]);
    const relocation *end = first + value_of(self, tables[table][1]) / sizeof *first;
    for (const relocation *each = first; each < end; each++) {
      if (!is_call_slot(each)) continue;
      const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(each->r_info)];
      if (symbol->st_shndx != SHN_UNDEF || strcmp(names + symbol->st_name, name) != 0) continue;
      overwrite(self, pointer_to(self->base + each->r_offset), replacement);
      imports = true;
    }
  }
  return imports;
}
