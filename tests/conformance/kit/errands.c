/* Lists the errands, and runs one with nothing around it. */
#include "conformance/kit/errands.h"

_Static_assert(sizeof(weir_plugin) == offsetof(weir_plugin, native_handle) + sizeof(void *),
               "a new entry needs an errand");

size_t errands_for(const desk *at, const errand *out_errands[MOST_ERRANDS]) {
  const errand *const parts[] = {work_errands, queue_errands, memory_errands, device_errands};
  size_t count = 0;
  for (size_t i = 0; i < COUNT(parts); i++) {
    for (const errand *each = parts[i]; each->name; each++) {
      EXPECT(count < MOST_ERRANDS, "there are more than %d errands", MOST_ERRANDS);
      if (desk_can_do(at, each)) out_errands[count++] = each;
    }
  }
  return count;
}

size_t run_errand(desk *at, const errand *what, size_t count, size_t size, uint64_t busy_ns) {
  desk_begin(at, count, size, busy_ns);
  while (desk_prepare(at, what)) continue;
  for (size_t i = 0; i < at->count; i++) job_call(&at->jobs[i]);
  desk_conclude(at);
  return at->count;
}
