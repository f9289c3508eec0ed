#include "submit/host_range.h"

#include <inttypes.h>

#include "resource/buffer.h"
#include "submit/submit.h"

weir_status host_range_use(stream *on, span addresses, use **out_first) {
  address_search search = {.wanted = addresses};
  *out_first = NULL;
  while (!search.done) {
    use *found = NULL;
    uint64_t id = buffer_next_at(&search);
    weir_status status = id ? use_get(stream_as_user(on), &buffer_table, id, &found) : WEIR_STALE_HANDLE;
    if (status == WEIR_STALE_HANDLE) continue; /* another thread has just released it */
    TRY(status);
    const buffer *used = buffer_of_use(found);
    if (!used->wrapped && (addresses.start < used->addresses.start || addresses.end > used->addresses.end)) {
      return error_set(WEIR_INVALID_ARGUMENT,
                       "%" PRIu64 " bytes at 0x%" PRIx64 " lie partly outside buffer 0x%" PRIx64
                       ", which has %zu at 0x%" PRIx64,
                       addresses.end - addresses.start, addresses.start, id, used->size, used->addresses.start);
    }
    found->next_of_copy = *out_first;
    *out_first = found;
  }
  return WEIR_OK;
}

void host_range_mark(stream *on, span addresses, use *first, weir_access access) {
  for (use *each = first; each; each = each->next_of_copy) {
    const tree_node *whole = &buffer_of_use(each)->addresses;
    span bytes = {MAX(addresses.start, whole->start) - whole->start, MIN(addresses.end, whole->end) - whole->start};
    if (access == WEIR_READ) stream_mark_read(on, each, enqueue_count(on));
    if (access != WEIR_READ) stream_mark_write(on, each, enqueue_count(on), bytes, WRITE_EXACT);
  }
}
