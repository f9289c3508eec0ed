/* Tries a selector's items in turn, and ranks the devices for `auto` and `gpu`. */
#include "loader/select.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "loader/catalog.h"
#include "loader/local_rank.h"
#include "loader/selector.h"

typedef struct attempt {
  device_opener open;
  void *arg;
  text tried;
  weir_status status;  /* of the first failure that says more than NOT_FOUND */
  const char *mistake; /* what the user got wrong, so that no other device is tried; or NULL */
} attempt;

static void note(attempt *self, const char *name, const uint32_t *index) {
  text_add(&self->tried, "%s", name);
  if (index) text_add(&self->tried, ":%" PRIu32, *index);
  text_add(&self->tried, ": %.600s; ", weir_last_error());
}

/* Records why a device or item failed. Always returns false, for the caller to pass on. */
static bool lose(attempt *self, const char *name, const uint32_t *index, weir_status status) {
  note(self, name, index);
  if (self->status == WEIR_NOT_FOUND) self->status = status;
  return false;
}

static weir_status describe(backend *owner, uint32_t index, weir_device_info *out_info) {
  serialised_device device = serialised_device_at(&owner->serialiser, index);
  return backend_describe(owner, &device, out_info);
}

/* An address with no domain may also be that of a later device of the backend. */
static weir_status check_unique(backend *owner, uint32_t index, const device_identity *wanted) {
  weir_device_info chosen;
  weir_device_info other;
  if (!wanted->any_domain || describe(owner, index, &chosen) != WEIR_OK) return WEIR_OK;
  while (++index < load_relaxed(&owner->device_count)) {
    if (describe(owner, index, &other) != WEIR_OK || !identity_matches(wanted, &other)) continue;
    if (!strcmp(chosen.pci_address, other.pci_address)) continue; /* parts of one card */
    return error_set(WEIR_INVALID_ARGUMENT, "that may be %s or %s, so give the domain too", chosen.pci_address,
                     other.pci_address);
  }
  return WEIR_OK;
}

static weir_status blame_user(attempt *self, const char *mistake) {
  self->mistake = mistake;
  return self->status = WEIR_INVALID_ARGUMENT;
}

static bool is_ranked(const selector_item *item) { return !strcmp(item->name, "auto") || !strcmp(item->name, "gpu"); }

/* A plugin may refuse to go without an option. That is a mistake only where it was named, or installing it would break
 * `auto` for every program. */
static weir_status open_one(attempt *self, backend *owner, uint32_t index, const selector_item *item) {
  if (check_unique(owner, index, &item->identity) != WEIR_OK) return blame_user(self, "an address");
  weir_status status = self->open(owner, index, &item->options, self->arg);
  const weir_plugin *table = &owner->serialiser.plugin;
  bool judged_options = item->options.count || (!is_ranked(item) && table->device_open_with && !table->device_open);
  return judged_options && status == WEIR_INVALID_ARGUMENT ? blame_user(self, "options") : status;
}

static weir_status none_identified(const selector_item *item, const char *what) {
  return error_set(WEIR_NOT_FOUND, "no %s has that %s; `weir devices` shows them", what,
                   identity_noun(&item->identity));
}

static weir_status open_identified(attempt *self, backend *owner, uint32_t count, const selector_item *item) {
  for (uint32_t index = 0; index < count; index++) {
    weir_device_info info;
    weir_status status = describe(owner, index, &info);
    if (status != WEIR_OK) lose(self, owner->name, &index, status);
    if (status == WEIR_OK && identity_matches(&item->identity, &info)) return open_one(self, owner, index, item);
  }
  return none_identified(item, "device");
}

static weir_status open_named(attempt *self, const selector_item *item) {
  backend *found = NULL;
  uint32_t count = 0;
  TRY(catalog_find(item->name, &found));
  TRY(backend_count_devices(found, &count));
  if (item->identity.kind != ANY_DEVICE) return open_identified(self, found, count, item);
  if (item->index < count) return open_one(self, found, item->index, item);
  return error_set(WEIR_NOT_FOUND, "no such device; it has %" PRIu32 ", counted from 0", count);
}

/* ---- auto and gpu ---- */

enum { RANK_GPU, RANK_ACCELERATOR, RANK_HOST, RANK_OTHER, RANKS };

typedef struct candidate {
  backend *owner;
  uint32_t index;
  int rank;
} candidate;

typedef struct candidates {
  candidate *all;
  size_t count;
  device_identity wanted;
} candidates;

static weir_status add_candidate(candidates *found, backend *owner, uint32_t index, uint32_t kind) {
  candidate *all = realloc(found->all, (found->count + 1) * sizeof *all);
  if (!all) return error_no_memory("the list of devices");
  found->all = all;
  int rank = kind == WEIR_DEVICE_GPU           ? RANK_GPU
             : kind == WEIR_DEVICE_ACCELERATOR ? RANK_ACCELERATOR
             : !strcmp(owner->name, "cpu")     ? RANK_HOST
                                               : RANK_OTHER;
  found->all[found->count++] = (candidate){owner, index, rank};
  return WEIR_OK;
}

/* A backend lost to a fork keeps its rank, so that the child gets FORKED and not a lesser device (R5). */
static weir_status add_lost_backend(candidates *found, backend *owner) {
  uint32_t kinds = load_relaxed(&owner->kinds_seen);
  for (uint32_t kind = 0; kind <= WEIR_DEVICE_ACCELERATOR; kind++) {
    if (kinds ? kinds >> kind & 1 : kind == WEIR_DEVICE_GPU) TRY(add_candidate(found, owner, 0, kind));
  }
  return WEIR_OK;
}

static weir_status add_backend(candidates *found, const catalog_entry *entry, attempt *notes) {
  backend *owner = NULL;
  uint32_t count = 0;
  TRY(catalog_load(entry, NULL, &owner));
  if (owner->lost_to_fork) return add_lost_backend(found, owner);
  TRY(backend_count_devices(owner, &count));
  for (uint32_t index = 0; index < count; index++) {
    weir_device_info info;
    if (describe(owner, index, &info) == WEIR_OK) {
      if (identity_matches(&found->wanted, &info)) TRY(add_candidate(found, owner, index, info.kind));
    } else if (notes) {
      note(notes, owner->name, &index);
    }
  }
  return WEIR_OK;
}

/* Loads the plugins one at a time, in order of name. */
typedef struct survey {
  catalog plugins;
  size_t loaded;
  candidates found;
  attempt *notes;     /* may be NULL */
  weir_status status; /* the failure that ended the survey, or OK */
} survey;

static survey survey_begin(attempt *notes) {
  survey self = {.notes = notes};
  self.status = catalog_scan(&self.plugins);
  return self;
}

/* False if there is none left, or after a failure. */
static bool survey_next_plugin(survey *self) {
  if (self->status != WEIR_OK || self->loaded == self->plugins.count) return false;
  const catalog_entry *entry = &self->plugins.entries[self->loaded++];
  if (entry != self->plugins.entries && !strcmp(entry->name, entry[-1].name)) return true;
  weir_status added = add_backend(&self->found, entry, self->notes);
  if (added != WEIR_OK && self->notes) note(self->notes, entry->name, NULL);
  /* Going on without memory could pass over the best device. */
  if (added == WEIR_OUT_OF_MEMORY || added == WEIR_CANCELLED) self->status = added;
  return self->status == WEIR_OK;
}

/* The candidate at that position, or NULL past the last. It loads only as many plugins as that takes. */
static const candidate *survey_reach(survey *self, size_t position) {
  while (position >= self->found.count && survey_next_plugin(self)) continue;
  return self->status == WEIR_OK && position < self->found.count ? &self->found.all[position] : NULL;
}

static void survey_end(survey *self) {
  catalog_free(&self->plugins);
  free(self->found.all);
}

static weir_status open_candidate(attempt *self, const candidate *chosen, const selector_item *item) {
  uint32_t count = 0;
  if (chosen->owner->lost_to_fork) return backend_count_devices(chosen->owner, &count);
  return open_one(self, chosen->owner, chosen->index, item);
}

/* Nothing beats a GPU, so the drivers that come after a usable one are never loaded. */
static bool try_best(attempt *self, const selector_item *item, survey *devices) {
  bool gpus_only = !strcmp(item->name, "gpu");
  uint32_t position = 0;
  bool tried = false;
  for (int rank = 0; rank < (gpus_only ? RANK_GPU + 1 : RANKS); rank++) {
    const candidate *each = NULL;
    for (size_t at = 0; (each = survey_reach(devices, at)); at++) {
      if (each->rank != rank) continue;
      /* How many devices a lost backend has is unknown, and so is every position after it. */
      if (position++ != item->index && item->has_index && !each->owner->lost_to_fork) continue;
      weir_status status = open_candidate(self, each, item);
      if (status == WEIR_OK) return true;
      lose(self, each->owner->name, &each->index, status);
      if (status == WEIR_FORKED || item->has_index || self->mistake) return false;
      tried = true;
    }
  }
  if (devices->status != WEIR_OK) return lose(self, item->name, NULL, devices->status);
  if (tried) return false;
  if (item->identity.kind != ANY_DEVICE)
    return lose(self, item->name, NULL, none_identified(item, gpus_only ? "GPU" : "device"));
  error_set(WEIR_NOT_FOUND, "found %" PRIu32 " %s%s", position, gpus_only ? "GPU" : "device", position == 1 ? "" : "s");
  return lose(self, item->name, item->has_index ? &item->index : NULL, WEIR_NOT_FOUND);
}

static bool try_item(attempt *self, const selector_item *item) {
  if (!is_ranked(item)) {
    weir_status status = open_named(self, item);
    return status == WEIR_OK || lose(self, item->name, item->has_index ? &item->index : NULL, status);
  }
  survey devices = survey_begin(self);
  devices.found.wanted = item->identity;
  bool won = try_best(self, item, &devices);
  survey_end(&devices);
  return won;
}

static bool try_local_item(attempt *self, selector_item *item) {
  const char *variable = NULL;
  weir_status status = local_rank_read(&item->index, &variable);
  text_add(&self->tried, "%s:local", item->name);
  if (status != WEIR_OK) return lose(self, "", NULL, status);
  text_add(&self->tried, ", by %s, is ", variable);
  return try_item(self, item);
}

static weir_status try_items(const char *selector, device_opener open, void *arg) {
  TRY(selector_check(selector));
  char buffer[MESSAGE_SIZE - 1024]; /* leaves room for the list of backends */
  attempt self = {.open = open, .arg = arg, .tried = text_in(buffer, sizeof buffer), .status = WEIR_NOT_FOUND};
  for (selector_item item; selector && !self.mistake && selector_next(&selector, &item) == WEIR_OK;) {
    if (item.is_local ? try_local_item(&self, &item) : try_item(&self, &item)) return WEIR_OK;
  }
  if (self.mistake)
    return error_set(self.status, "%sno other device is tried after a mistake in %s", buffer, self.mistake);
  LOCAL_TEXT(existing, 1024);
  catalog_describe(&existing);
  return error_set(self.status, "%s%s", buffer, existing.data);
}

weir_status select_device(const char *selector, device_opener open, void *arg) {
  bool from_variable = selector_is_blank(selector);
  if (from_variable) selector = getenv("WEIR_DEVICE");
  if (selector_is_blank(selector)) {
    selector = "auto";
    from_variable = false;
  }
  thread_error before = *error_of_thread();
  weir_status status = try_items(selector, open, arg);
  if (status != WEIR_OK)
    return error_prefix(status, "%s%s", from_variable ? "WEIR_DEVICE=" : "the selector ", quoted(selector, 128).data);
  error_restore(&before);
  return WEIR_OK;
}

weir_status visit_devices(device_visitor visit, void *arg) {
  thread_error before = *error_of_thread();
  survey devices = survey_begin(NULL);
  const candidate *each = NULL;
  for (size_t at = 0; (each = survey_reach(&devices, at)); at++) {
    if (each->owner->lost_to_fork) continue;
    if (visit(each->owner, each->index, arg) == WEIR_OUT_OF_MEMORY) devices.status = WEIR_OUT_OF_MEMORY;
  }
  weir_status status = devices.status;
  survey_end(&devices);
  if (status == WEIR_OK) error_restore(&before);
  return status;
}
