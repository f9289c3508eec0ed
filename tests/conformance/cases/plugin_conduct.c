/* P10: entries take the threads that the plugin declares, and neither print nor exit. */
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/race.h"
#include "conformance/kit/tour.h"

static bool has_kernels(void) { return device_has(WEIR_CAP_KERNELS) && target.module; }

/* A driver's compiler may print about bad source, and no plugin can stop it (H5). */
static bool compiles_source(void) {
  if (!has_kernels()) return false;
  size_t size;
  SCOPED_BYTES *image = read_test_module(&size);
  return strlen((const char *)image) + 1 >= size;
}

static weir_status tour_everything(bool with_bad_image) {
  weir_device device;
  uint32_t indices[] = {target.info.index, peer_index()};
  TRY(weir_shutdown(WEIR_FOREVER));
  for (size_t i = 0; i < COUNT(indices); i++) {
    weir_status status = select_sibling(indices[i], &device);
    if (i && status == WEIR_NOT_FOUND) break;
    TRY(status);
    for (uint64_t round = 0; round < fitting_repeats(20, 100); round++) TRY(tour_device(device, target.seed + round));
    if (!i) TRY(tour_awkward_copies(device));
    if (!has_kernels() || !takes_test_module(device)) continue;
    if (with_bad_image) TRY(tour_bad_image(device));
    TRY(tour_kernels(device, target.seed));
  }
  return weir_shutdown(WEIR_FOREVER);
}

CASE(P10, no_entry_prints, PLUGIN, .entries = "every entry") {
  EXPECT(!target.printed_at_start[0], "expected no output while the device was opened, saw \"%s\"",
         target.printed_at_start);
  bool quiet_about_bad_images = !compiles_source();
  int capture = memfd_create("output", MFD_CLOEXEC), out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
  EXPECT(capture >= 0 && out >= 0 && err >= 0, "cannot capture the output of this process");
  (void)fflush(NULL);
  dup2(capture, STDOUT_FILENO);
  dup2(capture, STDERR_FILENO);
  weir_status status = tour_everything(quiet_about_bad_images);
  (void)fflush(NULL);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  char printed[400] = "";
  ssize_t length = pread(capture, printed, sizeof printed - 1, 0);
  close(capture);
  close(out);
  close(err);
  EXPECT(length == 0, "expected no output, saw \"%s\"", printed);
  OK(status);
  reselect_device();
}

static atomic_bool touring;

/* An exit with status 0 would pass for the end of the case. */
static void refuse_exit(void) { EXPECT(!touring, "expected every entry to return, saw the process exit"); }

CASE(P10, no_entry_exits, PLUGIN, .entries = "every entry") {
  EXPECT_EQUAL(0, atexit(refuse_exit));
  touring = true;
  weir_status status = tour_everything(true);
  touring = false;
  OK(status);
  reselect_device();
}

static weir_status tour_often(size_t index, void *devices) {
  for (uint64_t round = 0; round < fitting_repeats(25, 100); round++) {
    TRY(tour_device(((weir_device *)devices)[index % 2], target.seed + round * CREW + index));
  }
  return WEIR_OK;
}

CASE(P10, threads_reach_every_entry_together, PLUGIN, .checks = "P1", .entries = "every entry") {
  weir_device peer = optional_peer();
  OK(run_crew(tour_often, (weir_device[]){target.device, peer.id ? peer : target.device}));
}

static weir_status tour_kernels_twice(size_t index, void *unused) {
  (void)unused;
  TRY(tour_kernels(target.device, target.seed + index));
  TRY(tour_bad_image(target.device));
  return tour_kernels(target.device, target.seed + CREW + index);
}

CASE(P10, threads_load_and_launch_together, PLUGIN, .checks = "P1, P11",
     .entries = "module_load, module_kernel, launch, module_unload", .needs = WEIR_CAP_KERNELS) {
  OK(run_crew(tour_kernels_twice, NULL));
}

/* ---- Tight loops with no core between the calls, which is what makes a short race likely ---- */

/* Long enough for threads that share one core to be interrupted inside an entry many times. */
#define STRESS_NS UINT64_C(100000000)

typedef struct stress {
  rig *on;
  weir_status (*step)(rig *on, lane queue, uint64_t seed);
  size_t threads;
  bool lends_side; /* to the first thread, for want of queues */
} stress;

static weir_status keep_stepping(size_t index, void *arg) {
  const stress *self = arg;
  if (index >= self->threads) return WEIR_OK;
  lane queue;
  if (index == 0 && self->lends_side) {
    queue = lane_borrow(self->on);
  } else {
    TRY(lane_open(self->on, WEIR_PRIORITY_NORMAL, &queue));
  }
  uint64_t end = now_ns() + STRESS_NS;
  for (uint64_t seed = index; now_ns() < end; seed += CREW) TRY(self->step(self->on, queue, seed));
  return lane_close(queue);
}

static void run_stress(weir_status (*step)(rig *on, lane queue, uint64_t seed), size_t queues_each) {
  NEED_FLAG(WEIR_PLUGIN_CONCURRENT);
  need_any_thread();
  need_queues(2 * queues_each - 1);
  size_t queues = fitting_queues(CREW * queues_each);
  bool short_of_queues = queues < CREW * queues_each;
  rig on;
  direct_begin();
  OK(rig_open(&on, target.info.index));
  OK(run_crew(keep_stepping, &(stress){&on, step, (queues + short_of_queues) / queues_each, short_of_queues}));
  OK(rig_close(&on));
  direct_end();
}

static weir_status require_bytes(const void *expected, const void *seen, size_t size, const char *what) {
  return memcmp(expected, seen, size) == 0 ? WEIR_OK : weir_fail(WEIR_FAILED, what);
}

static weir_status allocate_many(rig *on, lane queue, uint64_t seed) {
  block held[48];
  uint64_t tags[COUNT(held)], seen[COUNT(held)] = {0};
  size_t count = fitting_allocations(CREW * COUNT(held)) / CREW, rounds = fitting_repeats(16, 2 * count);
  for (size_t round = 1;; round++) {
    for (size_t i = 0; i < count; i++) TRY(block_alloc(on, WEIR_MEMORY_DEVICE, 64 + i % 3 * 256, &held[i]));
    if (round == rounds) break;
    for (size_t i = 0; i < count; i++) TRY(block_free(held[i]));
  }
  scramble(tags, sizeof tags, seed);
  for (size_t i = 0; i < count; i++) TRY(lane_write(queue, held[i].place, &tags[i], sizeof *tags));
  for (size_t i = 0; i < count; i++) TRY(lane_read(queue, &seen[i], held[i].place, sizeof *seen));
  for (size_t i = 0; i < count; i++) TRY(block_free(held[i]));
  return require_bytes(tags, seen, count * sizeof *tags,
                       "expected each thread's allocations to be its own, saw other data");
}

CASE(P10, declared_concurrency_holds_for_allocations, PLUGIN, .checks = "P1, P2", .entries = "alloc, free") {
  run_stress(allocate_many, 1);
}

static weir_status transfer_much(rig *on, lane queue, uint64_t seed) {
  enum { SIZE = 48 * 1024, PART = 1024 };
  uint8_t sent[SIZE], seen[SIZE];
  block first, second;
  scramble(sent, SIZE, seed);
  TRY(block_alloc(on, WEIR_MEMORY_DEVICE, SIZE, &first));
  TRY(block_alloc(on, WEIR_MEMORY_DEVICE, SIZE, &second));
  for (size_t round = 0; round < 8; round++) {
    TRY(lane_write(queue, first.place, sent, SIZE));
    for (size_t at = 0; at < SIZE; at += PART) TRY(lane_copy(queue, place_in(second, at), place_in(first, at), PART));
    for (size_t at = round * PART; at < SIZE && target.plugin.fill; at += 8 * (size_t)PART) {
      weir_place place = place_in(second, at);
      uint64_t pattern = seed * SIZE + at;
      weir_status status = ENTRY(fill, queue.device, queue.queue, &place, PART, &pattern, sizeof pattern);
      if (status == WEIR_UNSUPPORTED) break;
      TRY(status);
      for (size_t i = 0; i < PART; i += sizeof pattern) memcpy(sent + at + i, &pattern, sizeof pattern);
    }
    TRY(lane_finish(queue));
    TRY(lane_read(queue, seen, second.place, SIZE));
    TRY(require_bytes(sent, seen, SIZE, "expected a thread to read back what it wrote, saw other data"));
  }
  TRY(block_free(first));
  return block_free(second);
}

CASE(P10, declared_concurrency_holds_for_transfers, PLUGIN, .checks = "P1, P3, P4", .entries = "copy, fill") {
  run_stress(transfer_much, 1);
}

static weir_status mark_and_wait(rig *on, lane queue, uint64_t seed) {
  void *markers[64] = {0};
  lane passing;
  TRY(lane_open(on, (weir_priority)(seed % 3) - 1, &passing));
  for (size_t i = 0; i < COUNT(markers); i++) {
    TRY(ENTRY(marker_record, queue.device, queue.queue, 0, &markers[i]));
    if (i % 8 == 0) TRY(lane_wait(passing, queue.device, markers[i]));
  }
  TRY(lane_close(passing));
  for (size_t i = 0; i < COUNT(markers); i++) {
    TRY(marker_await(queue.device, markers[i]));
    TRY(ENTRY(marker_destroy, queue.device, markers[i]));
  }
  return WEIR_OK;
}

CASE(P10, declared_concurrency_holds_for_queues_and_markers, PLUGIN, .checks = "P1",
     .entries = "queue_create, queue_destroy, marker_record, marker_query, marker_destroy, queue_wait",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  run_stress(mark_and_wait, 2);
}

/* ---- Each entry on a thread that has never called the plugin, and that ends after it ---- */

typedef struct passage {
  int step;
  rig on;
  lane queue;
  block memory;
  void *marker;
  char seen[8];
} passage;

enum { PASSAGE_STEPS = 10 };

static weir_status take_next_step(void *arg) {
  passage *self = arg;
  bool queued = target.plugin.queue_create;
  switch (self->step++) {
    case 0:
      return rig_open(&self->on, target.info.index);
    case 1:
      if (!fitting_queues(1)) self->queue = lane_borrow(&self->on);
      return fitting_queues(1) ? lane_open(&self->on, WEIR_PRIORITY_NORMAL, &self->queue) : WEIR_OK;
    case 2:
      return block_alloc(&self->on, WEIR_MEMORY_DEVICE, 8, &self->memory);
    case 3:
      return lane_copy(self->queue, self->memory.place, place_on_host("current"), 8);
    case 4:
      return queued ? ENTRY(marker_record, self->queue.device, self->queue.queue, 0, &self->marker) : WEIR_OK;
    case 5:
      if (queued) TRY(marker_await(self->queue.device, self->marker));
      return queued ? ENTRY(marker_destroy, self->queue.device, self->marker) : WEIR_OK;
    case 6:
      return lane_read(self->queue, self->seen, self->memory.place, 8);
    case 7:
      return block_free(self->memory);
    case 8:
      return lane_close(self->queue);
    default:
      return rig_close(&self->on);
  }
}

CASE(P10, entries_need_no_particular_thread, PLUGIN, .checks = "P1",
     .entries = "device_open, alloc, copy, free, queue_create, marker_record, marker_query, device_close") {
  need_any_thread();
  passage self = {0};
  direct_begin();
  while (self.step < PASSAGE_STEPS) OK(run_on_new_thread(take_next_step, &self));
  direct_end();
  expect_bytes("current", self.seen, 8, "a round trip with a new thread for each entry");
}
