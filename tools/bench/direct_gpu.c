/* Compiled for each vendor, with the names of its plugin's vendor.h. */
#include "bench/direct.h"
#include "vendor.h"

const char direct_backend[] = VENDOR_NAME;

static direct_setup given;
static vendor_function nothing;
static vendor_event event;

void direct_open(const direct_setup *setup) {
  int devices = 0;
  vendor_module module = NULL;
  given = *setup;
  require_success(vendor_start(&devices), "start");
  require_success(vendor_module_load(setup->image, &module), "module_load");
  DIRECT(module_function, &nothing, module, "nothing");
  DIRECT(event_create, &event, VENDOR_EVENT_UNTIMED);
}

void direct_copy(size_t size) { require_success(vendor_copy(given.dst, given.src, size, given.queues[0]), "copy"); }

void direct_launch(void) { DIRECT(launch, nothing, 1, 1, 1, 1, 1, 1, 0, given.queues[0], NULL, NULL); }

void direct_hop(void) {
  DIRECT(event_record, event, given.queues[0]);
  DIRECT(stream_wait, given.queues[1], event, 0);
}

void direct_sync(int queue) { DIRECT(stream_sync, given.queues[queue]); }
