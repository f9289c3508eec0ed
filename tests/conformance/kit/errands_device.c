/* The errands that ask about a device, make it current, and open and close it. */
#include "conformance/kit/errands.h"
#include "conformance/kit/opening.h"

static site *site_of(const job *self) { return self->at->in; }
static weir_plugin_device *device_of(const job *self) { return &site_of(self)->on.device; }

static void count(job *self) {
  uint32_t seen = 0;
  job_ok(self, ENTRY(device_count, &seen));
  JOB_EXPECT(self, seen == site_of(self)->device_count, "count as many devices as before");
}

static void describe(job *self) {
  const weir_device_info *first = &site_of(self)->on.info;
  weir_device_info now;
  job_ok(self, rig_describe(device_of(self), &now));
  JOB_EXPECT(self,
             !strncmp(now.name, first->name, sizeof now.name) && !memcmp(now.uuid, first->uuid, sizeof now.uuid) &&
                 now.capabilities == first->capabilities && now.max_queues == first->max_queues &&
                 now.max_group_items == first->max_group_items,
             "give the name, UUID, capabilities and limits that it gave before");
  JOB_EXPECT(self, !now.memory_total || now.memory_free <= now.memory_total, "give no more free memory than the total");
}

static bool may_push(job *self) { return (void)self, !(target.plugin.flags & WEIR_PLUGIN_ONE_THREAD); }

static void push_and_pop(job *self) {
  uint64_t outer = 0, inner = 0;
  job_ok(self, ENTRY(device_push, device_of(self), &outer));
  job_ok(self, ENTRY(device_push, device_of(self), &inner));
  JOB_EXPECT(self, !site_of(self)->shows_current || inner == site_of(self)->token, "make the device current");
  job_ok(self, ENTRY(device_pop, device_of(self), inner));
  job_ok(self, ENTRY(device_pop, device_of(self), outer));
}

static void list_extensions(job *self) {
  const weir_extension *const *first = site_of(self)->extensions, *const *now = NULL;
  job_ok(self, ENTRY(device_extensions, device_of(self), &now));
  JOB_EXPECT(self, first && now, "give a list");
  while (*first && *now && !strcmp((*first)->name, (*now)->name) && (*first)->version == (*now)->version)
    first++, now++;
  JOB_EXPECT(self, !*first && !*now, "give the list that it gave before");
}

static void get_natives(job *self) {
  for (weir_native_kind turn = 0; turn < NATIVE_KINDS; turn++) {
    weir_native_kind kind = (turn + self->random % NATIVE_KINDS) % NATIVE_KINDS;
    native_answer first = site_of(self)->natives[kind], now = ask_native(site_of(self), kind);
    JOB_EXPECT(self, now.status == first.status && (now.status != WEIR_OK || now.handle == first.handle),
               "give the handles that it gave before");
  }
}

static void get_unknown_native(job *self) {
  void *native = NULL;
  weir_status status = ENTRY(native_handle, device_of(self), 1000, NULL, &native);
  JOB_EXPECT(self, status == WEIR_UNSUPPORTED, "give UNSUPPORTED");
}

/* ---- On a device that is closed. A batch opens it once at most, after any refusals. ---- */

static bool start_afresh(job *self) {
  desk *at = self->at;
  if (at->count && !at->jobs[at->count - 1].what->refused) return false;
  device_of(self)->state = NULL;
  return true;
}

static void open_device(job *self) { job_ok(self, open_directly(device_of(self))); }

static void close_device(job *self) {
  if (target.plugin.device_close) job_ok(self, ENTRY(device_close, device_of(self)));
  device_of(self)->state = NULL;
}

static void use_device(job *self) {
  rig *on = &site_of(self)->on;
  job_ok(self, lane_open(on, WEIR_PRIORITY_NORMAL, &on->side));
  sheet written = new_sheet(on, WEIR_MEMORY_DEVICE);
  sheet_check(&written, 0, SHEET_SIZE, "an upload to a device that was just opened");
  drop_sheet(&written);
  drop_lane(&on->side);
}

static bool open_first(job *self) {
  if (self->at->count || !start_afresh(self)) return false;
  open_device(self);
  use_device(self);
  return true;
}

static void open_with_nonsense(job *self) {
  const weir_plugin_option option = {"no_plugin_has_this_option", "1"};
  entry_begin();
  job_refused(self, WEIR_INVALID_ARGUMENT, target.plugin.device_open_with(device_of(self), &option, 1));
  device_of(self)->state = NULL;
}

#define OPENING .most = 1, .costly = true, .closed = true, .guarded = true

const errand device_errands[] = {
    {"device_count", OF_ENTRY(device_count), .call = count, .guarded = true},
    {"device_describe", OF_ENTRY(device_describe), .call = describe},
    {"device_push and device_pop", OF_ENTRY(device_push), may_push, .call = push_and_pop},
    {"device_extensions", OF_ENTRY(device_extensions), .call = list_extensions},
    {"native_handle", OF_ENTRY(native_handle), .call = get_natives},
    {"native_handle of an unknown kind", OF_ENTRY(native_handle), .call = get_unknown_native, .refused = true},
    {"device_describe of a closed device", OF_ENTRY(device_describe), start_afresh, describe, .closed = true},
    {"device_open", OF_ENTRY(device_open), start_afresh, open_device, use_device, .tidy = close_device, OPENING},
    {"device_close", OF_ENTRY(device_close), open_first, close_device, OPENING},
    {"an open with an unknown option", OF_ENTRY(device_open_with), start_afresh, open_with_nonsense, .refused = true,
     .closed = true, .guarded = true},
    {0},
};
