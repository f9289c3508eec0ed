/* The ELF check must read only what it is given, and pass no file whose segments reach past its end (B4). */
#include "loader/elf_check.h"

#include <link.h>
#include <string.h>

#include "fuzz/fuzz.h"

/* Wide enough that no sum overflows. */
static unsigned __int128 end_of_segments(const uint8_t *data) {
  ElfW(Ehdr) header;
  memcpy(&header, data, sizeof header);
  unsigned __int128 end = sizeof header;
  for (size_t i = 0; i < header.e_phnum; i++) {
    ElfW(Phdr) segment;
    memcpy(&segment, data + header.e_phoff + i * sizeof segment, sizeof segment);
    unsigned __int128 own_end = (unsigned __int128)segment.p_offset + segment.p_filesz;
    if (segment.p_filesz && own_end > end) end = own_end;
  }
  return end;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  weir_fail(WEIR_FAILED, "stale");
  weir_status status = elf_check(data, size);
  if (status == WEIR_OK) {
    REQUIRE(end_of_segments(data) <= size);
    REQUIRE(elf_check(data, (size_t)end_of_segments(data) - 1) == WEIR_ABI_MISMATCH);
  } else {
    REQUIRE(status == WEIR_ABI_MISMATCH && strcmp(weir_last_error(), "stale") != 0);
  }
  return 0;
}
