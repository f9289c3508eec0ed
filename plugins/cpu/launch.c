/* A grid's groups are numbered along x, then y, then z, and dealt out to the cores in runs. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <weir/cpu_kernel.h>

#include "cpu.h"

/* Several shares for each core even out groups that differ in cost, and helpers that come late. */
enum { SHARES_PER_CORE = 8 };

/* A launch that may be stopped looks this often. */
enum { GROUPS_BETWEEN_LOOKS = 256 };

/* Under the checker, this much on each side of the scratch memory holds a pattern. */
enum { GUARD_BYTES = 4096 };

/* Otherwise only this follows it. As floats or doubles these are tiny, so that adding to them shows. */
static const uint64_t canary[8] = {0x9a93a19c97ab92a5, 0x95ae9ba890a69fa3, 0xa2949ea9ad91a799, 0x98acaf96a49daa93,
                                   0xa79b92ae9ca095a9, 0x91a3a89fab97ad94, 0xaa9690a59ea299ac, 0x9daf98a193a4a69b};

typedef struct grid_run {
  const weir_cpu_kernel *kernel;
  weir_cpu_work work;
  uint64_t groups, groups_per_share;
  _Atomic weir_status status;
  uint64_t shared_bytes;
  int64_t *out_stray_offset;
  atomic_bool has_strayed;
  bool killed_canary; /* set only by the share that set the status */
  const atomic_bool *stop;
} grid_run;

static void run_groups(grid_run *run, uint64_t first, uint64_t end, void *shared) {
  weir_cpu_work work = run->work;
  work.shared = shared;
  while (first < end && atomic_load_explicit(&run->status, memory_order_relaxed) == WEIR_OK) {
    uint64_t row = first / work.groups[0];
    work.first_x = (uint32_t)(first % work.groups[0]);
    work.end_x = end - first < work.groups[0] - work.first_x ? work.first_x + (uint32_t)(end - first) : work.groups[0];
    work.y = (uint32_t)(row % work.groups[1]);
    work.z = (uint32_t)(row / work.groups[1]);
    weir_status none = WEIR_OK;
    weir_status status = run->kernel->run(&work);
    if (status != WEIR_OK) atomic_compare_exchange_strong(&run->status, &none, status);
    first += work.end_x - work.first_x;
  }
}

static void run_share_in(grid_run *run, size_t index, void *shared) {
  uint64_t first = index * run->groups_per_share;
  uint64_t left = run->groups - first;
  uint64_t end = first + (left < run->groups_per_share ? left : run->groups_per_share);
  for (; run->stop && end - first > GROUPS_BETWEEN_LOOKS; first += GROUPS_BETWEEN_LOOKS) {
    if (atomic_load_explicit(run->stop, memory_order_relaxed)) atomic_store(&run->status, WEIR_CANCELLED);
    if (atomic_load_explicit(&run->status, memory_order_relaxed) != WEIR_OK) return;
    run_groups(run, first, first + GROUPS_BETWEEN_LOOKS, shared);
  }
  run_groups(run, first, end, shared);
}

/* memcmp would be a call, which is much of the cost of an empty share. */
static bool is_canary(const char *place) {
  uint64_t changes = 0;
  for (size_t at = 0; at < sizeof canary / sizeof *canary; at++) {
    uint64_t word;
    memcpy(&word, place + at * sizeof word, sizeof word);
    changes |= word ^ canary[at];
  }
  return !changes;
}

static void run_share(size_t index, void *arg) {
  grid_run *run = arg;
  _Alignas(64) char shared[CPU_MAX_SHARED_BYTES + sizeof canary];
  char *past_end = shared + run->shared_bytes;
  memcpy(past_end, canary, sizeof canary);
  run_share_in(run, index, shared);
  if (is_canary(past_end)) return;
  weir_status none = WEIR_OK;
  if (atomic_compare_exchange_strong(&run->status, &none, WEIR_INVALID_ARGUMENT)) run->killed_canary = true;
}

/* As floats these bytes are tiny, so that adding to them shows, and they vary, so that moving them along does. */
static unsigned char guard_byte(uint32_t at) {
  return (unsigned char)(0x90 + ((at * at + at) * UINT32_C(0x9e3779b1) >> 27));
}

static void inspect_guard(grid_run *run, const unsigned char *shared, int64_t start) {
  for (uint32_t i = 0; i < GUARD_BYTES; i++) {
    if (shared[start + i] == guard_byte(i)) continue;
    if (!atomic_exchange(&run->has_strayed, true)) *run->out_stray_offset = start + i;
    return;
  }
}

static void run_share_guarded(size_t index, void *arg) {
  grid_run *run = arg;
  _Alignas(64) unsigned char room[GUARD_BYTES + CPU_MAX_SHARED_BYTES + GUARD_BYTES];
  unsigned char *shared = room + GUARD_BYTES;
  for (uint32_t i = 0; i < GUARD_BYTES; i++) room[i] = shared[run->shared_bytes + i] = guard_byte(i);
  run_share_in(run, index, shared);
  inspect_guard(run, shared, (int64_t)run->shared_bytes);
  inspect_guard(run, shared, -GUARD_BYTES);
}

static weir_status report_overrun(const grid_run *run) {
  return host->fail(WEIR_INVALID_ARGUMENT,
                    "the kernel wrote past the end of its shared memory: the grid's shared_bytes is %" PRIu64
                    ", and must cover all that the kernel uses",
                    run->shared_bytes);
}

weir_status cpu_launch(const weir_plugin_launch *launch, const atomic_bool *stop) {
  const weir_cpu_kernel *kernel = launch->kernel;
  const weir_grid *grid = launch->grid;
  if (launch->arg_count != kernel->arg_count) {
    return host->fail(WEIR_INVALID_ARGUMENT, "the kernel takes %zu arguments, and was given %zu", kernel->arg_count,
                      launch->arg_count);
  }
  weir_cpu_arg args[WEIR_MAX_ARGS];
  for (size_t i = 0; i < launch->arg_count; i++) {
    const weir_plugin_arg *arg = &launch->args[i];
    args[i] = (weir_cpu_arg){arg->value ? (void *)arg->value : arg->place.address, arg->length, !!arg->value, 0};
  }
  /* Field by field, since gcc clears the whole with a slow string instruction. */
  grid_run run;
  run.kernel = kernel;
  run.work = (weir_cpu_work){.size = sizeof run.work, .args = args};
  run.groups = 1;
  run.out_stray_offset = NULL;
  run.killed_canary = false;
  atomic_init(&run.status, WEIR_OK);
  atomic_init(&run.has_strayed, false);
  for (int axis = 0; axis < 3; axis++) {
    run.work.groups[axis] = grid->groups[axis];
    run.work.group_size[axis] = grid->group_size[axis];
    run.groups *= grid->groups[axis];
  }
  run.groups_per_share = run.groups == 1 ? 1 : (run.groups - 1) / ((uint64_t)SHARES_PER_CORE * host->cpu_count()) + 1;
  run.shared_bytes = grid->shared_bytes;
  run.stop = stop;
  if (launch->size > offsetof(weir_plugin_launch, out_stray_offset)) run.out_stray_offset = launch->out_stray_offset;
  void (*share)(size_t index, void *arg) = run.out_stray_offset ? run_share_guarded : run_share;
  if (run.groups == 1) {
    share(0, &run);
  } else {
    host->parallel_for((run.groups - 1) / run.groups_per_share + 1, share, &run);
  }
  weir_status status = atomic_load(&run.status);
  /* A kernel cannot speak for the whole device. */
  if (status == WEIR_OK) return WEIR_OK;
  if (run.killed_canary) return report_overrun(&run);
  return host->fail(
      status == WEIR_DEVICE_LOST ? WEIR_FAILED : status, "the kernel returned the status %d%s", (int)status,
      status == WEIR_INVALID_ARGUMENT ? ", as a WEIR_KERNEL does for an argument of the wrong kind or size" : "");
}
