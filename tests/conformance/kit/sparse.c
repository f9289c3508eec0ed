/* Finds a large allocation's mapping, and folds its untouched pages onto a few real ones. */
#include "conformance/kit/sparse.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/objects.h"

#define FOLD (4 * MIB)

void list_mappings(span_list *out_mappings) {
  static const char anonymous[] = " rw-p 00000000 00:00";
  FILE *maps = fopen("/proc/self/maps", "re");
  out_mappings->count = 0;
  for (char line[512]; maps && out_mappings->count < MOST_SPANS && fgets(line, sizeof line, maps);) {
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16), end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : start;
    if (strncmp(rest, anonymous, sizeof anonymous - 1) != 0) continue;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    out_mappings->spans[out_mappings->count++] = (span){(uint8_t *)start, end - start};
  }
  if (maps) (void)fclose(maps);
}

/* The kernel merges neighbours, so a new mapping may have old ones at either end. */
static span without(span range, span old) {
  uintptr_t start = (uintptr_t)range.start, end = start + range.size;
  uintptr_t old_start = (uintptr_t)old.start, old_end = old_start + old.size;
  if (old_end <= start || old_start >= end) return range;
  size_t below = old_start > start ? old_start - start : 0, above = end > old_end ? end - old_end : 0;
  return below > above ? (span){range.start, below} : (span){range.start + range.size - above, above};
}

span new_mapping(const span_list *before, size_t size) {
  static span_list now;
  list_mappings(&now);
  for (size_t i = 0; i < now.count && before->count < MOST_SPANS; i++) {
    span fresh = now.spans[i];
    for (size_t j = 0; j < before->count; j++) fresh = without(fresh, before->spans[j]);
    /* No larger, so that a new neighbour cannot be folded with it. */
    if (fresh.size > size - size / 64 && fresh.size < size + FOLD) return fresh;
  }
  return (span){0};
}

/* Memory that a driver has pinned or registered is resident, so it counts as touched. */
static bool is_touched(uint8_t *part) {
  unsigned char resident[FOLD / 4096] = {0};
  if (mincore(part, FOLD, resident) != 0) return true;
  for (size_t i = 0; i < sizeof resident; i++) {
    if (resident[i] & 1) return true;
  }
  return false;
}

void fold_untouched(span range, span_list *out_folded) {
  int file = memfd_create("folded", MFD_CLOEXEC);
  EXPECT(file >= 0 && ftruncate(file, FOLD) == 0, "cannot make a file in memory");
  out_folded->count = 0;
  for (size_t at = -(uintptr_t)range.start % FOLD; at + FOLD <= range.size; at += FOLD) {
    uint8_t *part = range.start + at;
    if (is_touched(part) || out_folded->count == MOST_SPANS) continue;
    void *mapped = mmap(part, FOLD, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0);
    EXPECT(mapped == part, "cannot map a file in memory");
    out_folded->spans[out_folded->count++] = (span){part, FOLD};
  }
  close(file);
}

void unfold(const span_list *folded) {
  for (size_t i = 0; i < folded->count; i++) {
    span part = folded->spans[i];
    void *mapped = mmap(part.start, part.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    EXPECT(mapped == part.start, "cannot map memory back");
  }
}

void ask_for_huge_pages(size_t least) {
  static span_list now;
  list_mappings(&now);
  for (size_t i = 0; i < now.count; i++) {
    span each = now.spans[i];
    /* Anything far larger is a sanitizer's. */
    if (each.size >= least && each.size < 8 * least) (void)madvise(each.start, each.size, MADV_HUGEPAGE);
  }
}
