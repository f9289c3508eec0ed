/* perf believes the latest mmap of an address, and is not told of mremap. */
#include "profiler.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

/* With glibc, the code of an object that is marked for it has its branch targets checked. */
static int protection_of_code(const elf_image *module) {
#if defined(PROT_BTI) && defined(HWCAP2_BTI) && defined(GNU_PROPERTY_AARCH64_FEATURE_1_BTI)
  for (size_t i = 0; i < module->header.e_phnum && (getauxval(AT_HWCAP2) & HWCAP2_BTI); i++) {
    struct {
      uint32_t note_header[4], type, size, bits;
    } first;
    segment_header segment = image_segment(module, i);
    if (segment.p_type != PT_GNU_PROPERTY || segment.p_filesz < sizeof first) continue;
    memcpy(&first, module->bytes + segment.p_offset, sizeof first);
    if (first.type == GNU_PROPERTY_AARCH64_FEATURE_1_AND && (first.bits & GNU_PROPERTY_AARCH64_FEATURE_1_BTI))
      return PROT_READ | PROT_EXEC | PROT_BTI;
  }
#endif
  (void)module;
  return PROT_READ | PROT_EXEC;
}

/* By reading, since a mapping of a file that has just been cut short raises SIGBUS. */
static bool file_has(int file, const code *wanted) {
  enum { CHUNK = 65536 };
  char *chunk = malloc(CHUNK);
  size_t done = 0;
  while (chunk && done < wanted->length) {
    size_t left = wanted->length - done;
    ssize_t got = pread(file, chunk, left < CHUNK ? left : CHUNK, (off_t)(wanted->offset + done));
    if (got <= 0 || memcmp(chunk, wanted->start + done, (size_t)got) != 0) break;
    done += (size_t)got;
  }
  free(chunk);
  return done == wanted->length;
}

/* A child that was forked between the two steps below would run from the real file for good. The lock covers the
 * comparison too, since ThreadSanitizer cannot see the loader give an unloaded module's address to another. */
static pthread_mutex_t remapping = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void) { pthread_mutex_lock(&remapping); }
static void after_fork(void) { pthread_mutex_unlock(&remapping); }
static void register_for_forks(void) { pthread_atfork(before_fork, after_fork, after_fork); }

void profiler_init(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_for_forks);
}

/* Maps the real file over the code, and at once moves a mapping of the copy back on top. Each step is atomic, and all
 * three hold the same bytes. Code that was changed in memory, as by text relocations, is therefore left alone. */
static void show_code(const code *self, const elf_image *module, int copy, int real) {
  if (memcmp(self->start, module->bytes + self->offset, self->length) != 0 || !file_has(real, self)) return;
  int protection = protection_of_code(module);
  off_t offset = (off_t)self->offset;
  void *spare = mmap(NULL, self->length, protection, MAP_PRIVATE, copy, offset);
  if (spare == MAP_FAILED) return;
  /* This fails on a noexec mount. The copy goes back regardless, since a failure may leave nothing mapped. */
  (void)mmap(self->start, self->length, protection, MAP_PRIVATE | MAP_FIXED, real, offset);
  if (mremap(spare, self->length, self->length, MREMAP_MAYMOVE | MREMAP_FIXED, self->start) == MAP_FAILED) {
    munmap(spare, self->length);
    (void)mmap(self->start, self->length, protection, MAP_PRIVATE | MAP_FIXED, copy, offset);
  }
}

/* The compiler gives every object one of its own. */
static bool has_constructor(const elf_image *module) {
  return image_find(module, DT_INIT_ARRAYSZ).d_un.d_val > sizeof(void *);
}

/* A lease makes writers wait. They would announce themselves with SIGIO, which kills, so the signal is changed to one
 * that is ignored, and then sent to nobody. Another user's file cannot be leased, and is taken to be installed. */
static bool hold_off_writers(int file) {
  if (fcntl(file, F_SETSIG, SIGURG) != 0) return false;
  if (fcntl(file, F_SETLEASE, F_RDLCK) != 0) return errno == EACCES;
  fcntl(file, F_SETOWN, 0);
  return true;
}

/* A thread that a constructor started may be in the code, and would crash if the file were cut short under it. */
void profiler_announce(const struct link_map *object, const elf_image *module, int copy, const char *real_path) {
  int real = open(real_path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (real < 0) return;
  bool may_be_running = has_constructor(module);
  bool safe = !may_be_running || hold_off_writers(real);
  code each;
  pthread_mutex_lock(&remapping);
  for (size_t i = 0; safe && i < module->header.e_phnum; i++) {
    if (image_code(module, i, object, &each)) show_code(&each, module, copy, real);
  }
  pthread_mutex_unlock(&remapping);
  if (may_be_running) fcntl(real, F_SETLEASE, F_UNLCK); /* closing is not enough if there has been a fork */
  close(real);
}
