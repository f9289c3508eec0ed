/* Finds the record that all copies of the library share, and gives each its own instance of a plugin. */
#include "loader/copies.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "base/atomic.h"
#include "base/error.h"
#include "loader/library.h"

enum { MOST_PLUGINS = 1024 };

/* What the copies have in common. They may be of different versions, so this layout never changes. */
typedef struct common_ground {
  _Atomic uint32_t copies;
  struct shared_plugin {
    _Atomic(void *) library;
    _Atomic uint32_t owner; /* the number of a copy, from 1 */
    turn turn;
  } shared_plugins[MOST_PLUGINS];
} common_ground;

typedef _Atomic(common_ground *) ground_pointer;

/* A copy may export no symbol, or be loaded with RTLD_LOCAL, so the others find this through an ELF note. */
__attribute__((used)) ground_pointer copies_ground;

typedef struct note {
  ElfW(Nhdr) header;
  char name[8];
  int32_t distance; /* from here to copies_ground */
} note;

__asm__(
    ".pushsection .note.weir, \"a\", %note\n"
    ".balign 4\n"
    ".long 5, 4, 1\n"
    ".ascii \"Weir\\0\\0\\0\\0\"\n"
    ".long copies_ground - .\n"
    ".popsection");

static uint32_t own_number;
static _Atomic(void *) own_instances[MOST_PLUGINS];

static ground_pointer *find_in_notes(char *notes, size_t size, size_t alignment) {
  static const note wanted = {{.n_namesz = sizeof "Weir", .n_descsz = sizeof(int32_t), .n_type = 1}, "Weir", 0};
  for (size_t at = 0; at + sizeof(note) <= size;) {
    note each;
    memcpy(&each, notes + at, sizeof each);
    if (memcmp(&each, &wanted, offsetof(note, distance)) == 0)
      return (ground_pointer *)(void *)(notes + at + offsetof(note, distance) + each.distance);
    at += round_up(round_up(sizeof each.header + each.header.n_namesz, alignment) + each.header.n_descsz, alignment);
  }
  return NULL;
}

static int find_oldest_copy(struct dl_phdr_info *object, size_t size, void *out_pointer) {
  (void)size;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    if (segment->p_type != PT_NOTE) continue;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
    char *notes = (char *)(object->dlpi_addr + segment->p_vaddr);
    ground_pointer *found = find_in_notes(notes, segment->p_memsz, segment->p_align == 8 ? 8 : 4);
    if (!found) continue;
    *(ground_pointer **)out_pointer = found;
    return 1;
  }
  return 0;
}

/* The shared record is mapped and not static, because the copy that made it may be unloaded with its host library. */
uint32_t copies_join(void) {
  ground_pointer *oldest = &copies_ground;
  dl_iterate_phdr(find_oldest_copy, (void *)&oldest);
  common_ground *ground = atomic_load(oldest);
  if (!ground) {
    common_ground *made = mmap(NULL, sizeof *made, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made == MAP_FAILED) return 0;
    if (atomic_compare_exchange_strong(oldest, &ground, made)) {
      ground = made;
    } else {
      munmap(made, sizeof *made);
    }
  }
  atomic_store(&copies_ground, ground);
  own_number = atomic_fetch_add(&ground->copies, 1) + 1;
  return own_number - 1;
}

static weir_status own_instance(const char *path, _Atomic(void *) *kept, void **out_library) {
  void *made = NULL;
  if ((*out_library = atomic_load(kept))) return WEIR_OK;
  weir_status status = library_open_again(path, &made);
  if (status != WEIR_OK) return error_prefix(status, "another copy of Weir uses it, and a second instance failed");
  if (atomic_compare_exchange_strong(kept, out_library, made)) {
    *out_library = made;
  } else {
    library_close(made);
  }
  return WEIR_OK;
}

weir_status copies_share_plugin(const char *path, void *library, plugin_share *out_share) {
  common_ground *ground = atomic_load(&copies_ground);
  if (!own_number) return error_no_memory("the list of plugins");
  for (size_t i = 0; i < MOST_PLUGINS; i++) {
    struct shared_plugin *shared_plugin = &ground->shared_plugins[i];
    void *found = NULL;
    uint32_t owner = 0;
    if (!atomic_compare_exchange_strong(&shared_plugin->library, &found, library) && found != library) continue;
    bool is_first = atomic_compare_exchange_strong(&shared_plugin->owner, &owner, own_number) || owner == own_number;
    *out_share = (plugin_share){library, is_first, &shared_plugin->turn};
    return is_first ? WEIR_OK : own_instance(path, &own_instances[i], &out_share->library);
  }
  return error_set(WEIR_LIMIT_EXCEEDED, "the process has loaded %d plugins already", MOST_PLUGINS);
}
