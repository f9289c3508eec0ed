/* The errands that add work to a queue: copies, fills and launches. */
#include "conformance/kit/errands.h"
#include "conformance/kit/rows.h"

static bool await_turn(job *self) {
  if (needs_idle_queue(self->what->to, self->what->from)) desk_settle(self->at);
  return true;
}

static void call_copy(job *self) {
  desk *at = self->at;
  area to = self->what->to, from = self->what->from;
  size_t skipped = self->random % 4, size = at->size - skipped;
  await_turn(self);
  job_ok(self,
         lane_copy(desk_queue(at), desk_place(at, to, self->dst), desk_place(at, from, self->src + skipped), size));
  memcpy(at->models[to] + self->dst, at->models[from] + self->src + skipped, size);
}

static bool was_taken(const job *self, weir_status status) {
  if (status != WEIR_UNSUPPORTED) job_ok(self, status);
  return status == WEIR_OK;
}

static void call_fill(job *self) {
  desk *at = self->at;
  size_t width = (size_t)1 << self->random % 4;
  uint64_t pattern = self->random >> 2;
  weir_place dst = desk_place(at, self->what->to, self->dst);
  if (!was_taken(self, ENTRY(fill, at->queue.device, desk_queue(at).queue, &dst, at->size, &pattern, width))) return;
  layout row = {.extent = {at->size, 1, 1}, .dst = {.offset = self->dst}};
  model_fill_rows(at->models[self->what->to], row, (uint8_t *)&pattern, width);
}

/* Two rows, with a gap at one end. */
static layout rows_of(const job *self) {
  size_t half = self->at->size / 2;
  return (layout){{half, 2, 1}, {self->dst, {half + 16, 2 * half + 32}}, {self->src, {half, 2 * half}}};
}

static void call_copy_strided(job *self) {
  desk *at = self->at;
  area to = self->what->to, from = self->what->from;
  layout rows = rows_of(self);
  weir_plugin_rows given = {sizeof given, rows.extent, rows.dst.pitch, rows.src.pitch};
  weir_place dst = desk_place(at, to, self->dst), src = desk_place(at, from, self->src);
  await_turn(self);
  if (was_taken(self, ENTRY(copy_strided, at->queue.device, desk_queue(at).queue, &dst, &src, &given)))
    model_copy_rows(at->models[to], at->models[from], rows);
}

static void call_fill_strided(job *self) {
  desk *at = self->at;
  layout rows = rows_of(self);
  size_t width = (size_t)1 << self->random % 5;
  _Alignas(LONGEST_PATTERN) uint8_t pattern[LONGEST_PATTERN];
  scramble(pattern, sizeof pattern, self->random);
  weir_plugin_rows given = {.size = sizeof given, .extent = rows.extent, .dst = rows.dst.pitch};
  weir_place dst = desk_place(at, ON_DEVICE, self->dst);
  if (was_taken(self, ENTRY(fill_strided, at->queue.device, desk_queue(at).queue, &dst, &given, pattern, width)))
    model_fill_rows(at->models[ON_DEVICE], rows, pattern, width);
}

static weir_plugin_arg range_at(const job *self, size_t offset) {
  return (weir_plugin_arg){.length = self->at->size, .place = desk_place(self->at, ON_DEVICE, offset)};
}

static void launch(job *self, void *kernel, weir_grid grid, const weir_plugin_arg *args, size_t count) {
  weir_plugin_launch given = {.size = sizeof given, .kernel = kernel, .grid = &grid, .args = args, .arg_count = count};
  job_ok(self, ENTRY(launch, self->at->queue.device, desk_queue(self->at).queue, &given));
}

void job_launch(job *self, void *mix_in) {
  /* One size of group, since a driver may compile anew for each. */
  uint32_t group_size = fitting_group_size(LEAST_CELL / sizeof(uint32_t));
  _Alignas(8) uint32_t count = self->at->size > 4096 ? fitting_items(1024, group_size) : group_size;
  _Alignas(8) uint32_t factor = (uint32_t)self->random | 3;
  weir_plugin_arg args[] = {range_at(self, self->dst),
                            range_at(self, self->src),
                            {.value = &count, .length = sizeof count},
                            {.value = &factor, .length = sizeof factor}};
  launch(self, mix_in, weir_grid_1d(count, group_size), args, COUNT(args));
  uint32_t *model = (uint32_t *)self->at->models[ON_DEVICE];
  uint32_t *out = model + self->dst / sizeof *model, *in = model + self->src / sizeof *model;
  for (uint32_t i = 0; i < count; i++) out[i] = out[i] * factor + in[i];
}

static bool has_kernels(job *self) { return self->at->in->module; }

static void call_launch(job *self) { job_launch(self, self->at->in->mix_in); }

static bool has_room_for_a_value(job *self) { return self->at->in->echo_large && self->at->size >= LARGE_VALUE; }

static void call_large_launch(job *self) {
  _Alignas(8) uint8_t value[LARGE_VALUE];
  scramble(value, sizeof value, self->random);
  weir_plugin_arg args[] = {range_at(self, self->dst), {.value = value, .length = sizeof value}};
  launch(self, self->at->in->echo_large, weir_grid_1d(1, 1), args, COUNT(args));
  memcpy(self->at->models[ON_DEVICE] + self->dst, value, sizeof value);
  explicit_bzero(value, sizeof value);
}

#define COPY OF_ENTRY(copy), .prepare = await_turn, .call = call_copy, .piles_up = true, .scales = true
#define COPY_STRIDED \
  OF_ENTRY(copy_strided), .prepare = await_turn, .call = call_copy_strided, .piles_up = true, .scales = true

const errand work_errands[] = {
    {"a copy on the device", COPY},
    {"a copy from pinned memory", COPY, .from = IN_PINNED},
    {"a copy to pinned memory", COPY, .to = IN_PINNED},
    {"a copy within pinned memory", COPY, .to = IN_PINNED, .from = IN_PINNED},
    {"a copy from the host", COPY, .from = ON_HOST},
    {"a copy to the host", COPY, .to = ON_HOST},
    {"a copy from a peer", COPY, .from = ON_PEER},
    {"a copy to a peer", COPY, .to = ON_PEER},
    {"a fill", OF_ENTRY(fill), .call = call_fill, .piles_up = true, .scales = true},
    {"a fill of pinned memory", OF_ENTRY(fill), .call = call_fill, .to = IN_PINNED, .piles_up = true},
    {"a strided copy", COPY_STRIDED},
    {"a strided copy from the host", COPY_STRIDED, .from = ON_HOST},
    {"a strided copy to the host", COPY_STRIDED, .to = ON_HOST},
    {"a strided fill", OF_ENTRY(fill_strided), .call = call_fill_strided, .piles_up = true, .scales = true},
    {"a launch", OF_ENTRY(launch), .prepare = has_kernels, .call = call_launch, .piles_up = true},
    {"a launch with a large value", OF_ENTRY(launch), .prepare = has_room_for_a_value, .call = call_large_launch,
     .piles_up = true},
    {0},
};
