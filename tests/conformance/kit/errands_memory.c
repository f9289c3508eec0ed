/* The errands of memory and of modules. */
#include "conformance/kit/errands.h"

static rig *rig_of(const job *self) { return &self->at->in->on; }

static bool has_the_kind(job *self) {
  weir_memory kinds[3];
  size_t count = rig_memory_kinds(rig_of(self), kinds);
  return kinds[0] == self->what->memory || (count > 1 && kinds[1] == self->what->memory) ||
         kinds[count - 1] == self->what->memory;
}

static bool may_allocate(job *self) { return has_the_kind(self) && job_takes_allocation(self); }

/* Of no round size, so that an account which rounds in one direction only drifts. */
static void allocate(job *self) {
  job_ok(self, block_alloc(rig_of(self), self->what->memory, self->at->size + 1 + self->random % 8 * 2, &self->memory));
  JOB_EXPECT(self, (uintptr_t)self->memory.place.address % 256 == 0, "give an address that is aligned to 256");
}

/* All jobs write before any reads, so memory that two were given shows. */
static void write_to_it(job *self) {
  desk *at = self->at;
  job_ok(self, lane_copy(desk_queue(at), self->memory.place, desk_place(at, ON_DEVICE, self->src), at->size));
}

static void read_from_it(job *self) {
  desk *at = self->at;
  job_ok(self, lane_copy(desk_queue(at), desk_place(at, ON_DEVICE, self->dst), self->memory.place, at->size));
  memcpy(at->models[ON_DEVICE] + self->dst, at->models[ON_DEVICE] + self->src, at->size);
}

static void release(job *self) { job_ok(self, block_free(self->memory)); }

static bool allocate_first(job *self) {
  if (!may_allocate(self)) return false;
  allocate(self);
  return true;
}

/* Of device memory only: a driver may try to grant the other kinds, and hang. */
static void ask_too_much(job *self) {
  void *handle = NULL, *address = NULL;
  size_t size = ((size_t)1 << (50 + self->random % 12)) + 4099;
  entry_begin();
  job_refused(self, WEIR_OUT_OF_MEMORY,
              target.plugin.alloc(&rig_of(self)->device, WEIR_MEMORY_DEVICE, size, &handle, &address));
}

/* ---- A wrapper of the job's destination, or of pages of its own ---- */

static bool can_wrap(job *self) {
  desk *at = self->at;
  if (!(rig_of(self)->info.capabilities & WEIR_CAP_ADDRESSES) || !may_allocate(self)) return false;
  self->memory = (block){{.device = at->queue.device, .memory = self->what->memory}, at->size};
  self->memory.place.address = desk_place(at, ON_DEVICE, self->dst).address;
  if (self->what->memory == WEIR_MEMORY_PINNED) {
    EXPECT_EQUAL(0, posix_memalign(&self->handles[0], 4096, (at->size + 4095) / 4096 * 4096));
    self->memory.place.address = self->handles[0];
  }
  return true;
}

static void wrap(job *self) {
  weir_place *place = &self->memory.place;
  weir_status status = ENTRY(wrap, place->device, place->memory, place->address, self->memory.size, &place->handle);
  self->answer = status != WEIR_UNSUPPORTED || place->memory != WEIR_MEMORY_PINNED;
  if (self->answer) job_ok(self, status);
}

/* A driver need not know that two names are one memory, so the work on each is kept apart. */
static void write_through_it(job *self) {
  desk *at = self->at;
  if (!self->answer) return;
  desk_settle(at);
  write_to_it(self);
  if (!self->handles[0]) memcpy(at->models[ON_DEVICE] + self->dst, at->models[ON_DEVICE] + self->src, at->size);
}

static void read_in_place(job *self) {
  if (!self->answer || !self->handles[0]) return;
  desk_settle(self->at);
  JOB_EXPECT(self, memcmp(self->handles[0], self->at->models[ON_DEVICE] + self->src, self->at->size) == 0,
             "use the memory in place");
}

static void unwrap(job *self) {
  weir_place place = self->memory.place;
  if (self->answer && target.plugin.unwrap) job_ok(self, ENTRY(unwrap, place.device, place.memory, place.handle));
  free(self->handles[0]);
}

static bool wrap_first(job *self) {
  if (!can_wrap(self)) return false;
  wrap(self);
  return true;
}

/* ---- Modules ---- */

static bool has_kernels(job *self) { return self->at->in->module; }

static void load(job *self) {
  site *in = self->at->in;
  job_ok(self, ENTRY(module_load, &in->on.device, in->image, in->image_size, &self->handles[0]));
}

static void load_file(job *self) {
  site *in = self->at->in;
  job_ok(self, ENTRY(module_load_file, &in->on.device, in->image, in->image_size, target.module, &self->handles[0]));
}

static void find_kernel(job *self) {
  void *module = self->handles[0] ? self->handles[0] : self->at->in->module;
  job_ok(self, rig_kernel(rig_of(self), module, "mix_in", &self->handles[1]));
}

static void launch_it(job *self) {
  if (!self->handles[1]) find_kernel(self);
  job_launch(self, self->handles[1]);
}

static void unload(job *self) { job_ok(self, ENTRY(module_unload, &rig_of(self)->device, self->handles[0])); }

static bool load_first(job *self) {
  if (!has_kernels(self)) return false;
  load(self);
  return true;
}

static void launch_from_its_twin(job *self) { job_launch(self, self->at->in->mix_in); }

static uint64_t most_items(job *self) {
  uint64_t most = rig_of(self)->info.max_group_items;
  uint32_t multiple = 1;
  job_ok(self, ENTRY(kernel_limits, &rig_of(self)->device, self->at->in->mix_in, &most, &multiple));
  JOB_EXPECT(self, most && multiple && most <= rig_of(self)->info.max_group_items, "give limits within the device's");
  return most;
}

static void ask_limits(job *self) { self->times[0] = most_items(self); }

static void ask_limits_again(job *self) { JOB_EXPECT(self, most_items(self) == self->times[0], "be steady"); }

/* It is not text, so no compiler spends time on it, or prints. */
static void load_rubbish(job *self) {
  static const char rubbish[] = "\1\0\2\3 is no module, in any format.";
  void *module = NULL;
  entry_begin();
  job_refused(self, WEIR_INVALID_ARGUMENT,
              target.plugin.module_load(&rig_of(self)->device, rubbish, sizeof rubbish - 1, &module));
}

static void find_no_kernel(job *self) {
  void *kernel = NULL;
  entry_begin();
  job_refused(self, WEIR_NOT_FOUND,
              target.plugin.module_kernel(&rig_of(self)->device, self->at->in->module, "mix_in_vain", &kernel));
}

/* A driver may take megabytes for the smallest allocation of these. */
#define PINNED .memory = WEIR_MEMORY_PINNED, .most = 16
#define UNIFIED .memory = WEIR_MEMORY_UNIFIED, .most = 2

#define ALLOC OF_ENTRY(alloc), may_allocate, allocate, write_to_it, read_from_it, release, .scales = true
#define FREE OF_ENTRY(free), .prepare = allocate_first, .call = release
#define WRAP OF_ENTRY(wrap), can_wrap, wrap, write_through_it, read_in_place, unwrap, .scales = true
#define UNWRAP OF_ENTRY(unwrap), .prepare = wrap_first, .call = unwrap
#define LOADING .most = 2, .costly = true, .guarded = true

const errand memory_errands[] = {
    {"alloc", ALLOC, .memory = WEIR_MEMORY_DEVICE},
    {"alloc of pinned memory", ALLOC, PINNED},
    {"alloc of unified memory", ALLOC, UNIFIED},
    {"free", FREE, .memory = WEIR_MEMORY_DEVICE},
    {"free of pinned memory", FREE, PINNED},
    {"free of unified memory", FREE, UNIFIED},
    {"an alloc of too much", OF_ENTRY(alloc), .call = ask_too_much, .refused = true},
    {"wrap", WRAP, .memory = WEIR_MEMORY_DEVICE},
    {"wrap of host memory", WRAP, PINNED},
    {"unwrap", UNWRAP, .memory = WEIR_MEMORY_DEVICE},
    {"unwrap of host memory", UNWRAP, PINNED},
    {"module_load", OF_ENTRY(module_load), has_kernels, load, launch_it, .tidy = unload, LOADING},
    {"module_load_file", OF_ENTRY(module_load_file), has_kernels, load_file, launch_it, .tidy = unload, LOADING},
    {"module_unload", OF_ENTRY(module_unload), load_first, unload, launch_from_its_twin, .most = 2, .costly = true},
    {"module_kernel", OF_ENTRY(module_kernel), has_kernels, find_kernel, .use = launch_it},
    {"kernel_limits", OF_ENTRY(kernel_limits), has_kernels, ask_limits, .check = ask_limits_again},
    {"a load of a bad image", OF_ENTRY(module_load), has_kernels, load_rubbish, .refused = true, .guarded = true},
    {"a search for a missing kernel", OF_ENTRY(module_kernel), has_kernels, find_no_kernel, .refused = true},
    {0},
};
