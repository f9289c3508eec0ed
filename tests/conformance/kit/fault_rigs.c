/* Each release may meet a device that is lost, so the kit's usual ways to close a rig will not do. */
#include "conformance/kit/fault_rigs.h"

#include "conformance/kit/scale.h"

/* What push says of the current device, or `otherwise` if it cannot. */
static uint64_t current_token(rig *asked, uint64_t otherwise) {
  uint64_t previous = 0;
  if (ENTRY(device_push, &asked->device, &previous) != WEIR_OK) return otherwise;
  (void)ENTRY(device_pop, &asked->device, previous);
  return previous;
}

static void expect_released(fault_source source, weir_status status) {
  if (status != WEIR_DEVICE_LOST || !fault_loses_device(source)) OK(status);
}

static void close_rig(fault_source source, rig *self) {
  if (self->side.device && target.plugin.queue_create)
    expect_released(source, ENTRY(queue_destroy, &self->device, self->side.queue));
  if (target.plugin.device_close) expect_released(source, ENTRY(device_close, &self->device));
}

/* Through the core, which knows what to release after each step that may fail. */
static void expect_clean_reopening(void) {
  enum { SMALL = 64 };
  weir_device device;
  SCOPED_STREAM stream = {0};
  SCOPED_BUFFER buffer = {0};
  uint8_t sent[SMALL], seen[SMALL] = {0};
  randomize(sent, SMALL);
  if (weir_device_select(target.selector, &device) != WEIR_OK || weir_stream_create(device, NULL, &stream) != WEIR_OK ||
      weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, SMALL, &buffer) != WEIR_OK)
    return;
  (void)weir_upload(stream, buffer, 0, sent, SMALL);
  (void)weir_download(stream, seen, buffer, 0, SMALL);
  if (weir_stream_sync(stream, WEIR_FOREVER) == WEIR_OK)
    expect_bytes(sent, seen, SMALL, "copies that were said to work on a device that was lost and opened again");
}

static void run_on(bool swapped, size_t size, fault_source source, workshop_body *body) {
  rig on, other, *peer = NULL;
  workshop shop;
  if (direct_begin() > 1) peer = &other;
  OK(rig_open(&on, swapped ? peer_index() : target.info.index));
  if (peer) OK(rig_open(peer, swapped ? target.info.index : peer_index()));

  uint64_t outer = 0, inner = 0, token = 0;
  bool pushes = peer && target.plugin.device_push, names_the_device = false;
  if (pushes) {
    OK(ENTRY(device_push, &peer->device, &outer));
    token = current_token(peer, 0);
    OK(ENTRY(device_push, &peer->device, &inner));
    names_the_device = current_token(peer, 0) == token;
    OK(ENTRY(device_pop, &peer->device, inner));
  }
  OK(workshop_open(&shop, &on, peer, size, !strcmp(on.info.module_format, target.info.module_format)));
  body(&shop, peer, source);
  expect_released(source, workshop_close(&shop));
  close_rig(source, &on);
  EXPECT(!names_the_device || current_token(peer, token) == token,
         "expected device %u to stay current through a fault on device %u, saw push report another", other.device.index,
         on.device.index);
  if (pushes) expect_released(source, ENTRY(device_pop, &peer->device, outer));
  if (peer) close_rig(source, peer);
  if (fault_loses_device(source)) expect_clean_reopening();
}

void in_workshop_of(size_t size, fault_source source, workshop_body *body) {
  bool loses = fault_loses_device(source), swaps = peer_has_the_hook && source != KERNEL_FAULTS;
  size = fitting_traffic(fitting_bytes(size, 4), 64);
  run_on(loses && swaps && target.seed % 2 == 0, size, source, body);
  if (!loses && swaps) run_on(true, size, source, body);
}

void in_workshop(fault_source source, workshop_body *body) { in_workshop_of(USUAL_WORKSHOP_SIZE, source, body); }
