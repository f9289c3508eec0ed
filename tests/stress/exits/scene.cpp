// Queues the work that is still pending when the process exits.
#include "stress/exits/scene.h"

#include <stdio.h>
#include <unistd.h>
#include <weir/weir.h>

namespace {

void must(weir_status status) {
  if (status == WEIR_OK) return;
  (void)fprintf(stderr, "%s\n", weir_last_error());
  _exit(1);
}

struct Owner {
  weir_stream stream;
  weir_buffer buffer;
  weir_event hold;
  bool tidy;

  void start(weir_device device) {
    must(weir_stream_create(device, nullptr, &stream));
    must(weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 1 << 16, &buffer));
    must(weir_event_create(0, &hold));
    must(weir_event_hold(hold));
  }

  void fill(unsigned times) {
    while (times--) must(weir_fill(stream, buffer, 0, 1 << 16, "x", 1));
  }

  ~Owner() {
    if (!tidy) return;
    must(weir_buffer_release(buffer));
    must(weir_event_destroy(hold));
    weir_stream_query(stream);
    must(weir_stream_destroy(stream));
  }
};

/* Made before Weir registers its exit handler, and so destroyed after that has run. */
Owner early;

}  // namespace

void scene_set(const scene *wanted) {
  weir_device device;
  must(weir_device_select(wanted->selector, &device));
  static Owner late; /* and this one before */
  early.tidy = wanted->seed & 1;
  late.tidy = wanted->seed & 2;
  early.start(device);
  late.start(device);

  Owner &held = wanted->seed & 4 ? early : late;
  Owner &busy = wanted->seed & 4 ? late : early;
  held.fill(1);
  must(weir_stream_wait_event(held.stream, held.hold));
  held.fill(4);
  busy.fill(wanted->seed % 5);
  must(weir_stream_call(busy.stream, wanted->running, nullptr));
  busy.fill(wanted->seed % 97);
  must(weir_stream_call(busy.stream, wanted->finished, nullptr));
}
