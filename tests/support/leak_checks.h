/* For a program that forks a process for each test. */
#ifndef SUPPORT_LEAK_CHECKS_H
#define SUPPORT_LEAK_CHECKS_H

#include <link.h>
#include <stdint.h>
#include <unistd.h>

/* Only a program with the leak checker has this. */
__attribute__((weak, visibility("default"))) void __lsan_do_leak_check(void);

__attribute__((no_sanitize_address)) static inline int touch_variables(struct dl_phdr_info *file, size_t size,
                                                                       void *unused) {
  (void)size, (void)unused;
  uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
  for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
    if (part->p_type != PT_LOAD || !(part->p_flags & PF_W)) continue;
    uintptr_t start = file->dlpi_addr + part->p_vaddr;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
    for (uintptr_t at = start; at < start + part->p_memsz; at += page) (void)*(const volatile char *)at;
  }
  return 0;
}

/* At each exit the leak checker reads all static variables, which are thousands of pages that nothing else has touched.
 * Once the parent has read them, its children inherit the mappings and are spared a fault for each. */
static inline void prepare_for_leak_checks(void) {
  if (__lsan_do_leak_check) dl_iterate_phdr(touch_variables, NULL);
}

#endif
