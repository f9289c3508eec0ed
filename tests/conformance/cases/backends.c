/* Waits and copies between the target and `cpu`, the one other backend that every machine has. */
#include "conformance/kit/kit.h"

CASE(E3, another_backend_waits_for_a_busy_stream, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query") {
  SCOPED_STREAM consumer = stream_on(other_backend()), producer = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_MIRROR far = mirror_in(other_backend(), WEIR_MEMORY_DEVICE, t.source.size);
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    OK(weir_stream_wait_stream(consumer, producer));
    mirror_copy_all(consumer, &far, &t.middle);
    trial_confirm(&t);
    mirror_check(consumer, &far);
  }
}

CASE(E3, stream_waits_for_another_backend_and_stalls_no_other, CORE) {
  SCOPED_STREAM producer = stream_on(other_backend()), consumer = new_stream(), bystander = new_stream();
  SCOPED_MIRROR far = mirror_in(other_backend(), WEIR_MEMORY_DEVICE, KIB), near = new_mirror(KIB);
  SCOPED_MIRROR unrelated = new_mirror(KIB);
  gate stuck;
  gate_stream(&stuck, producer);
  mirror_fill(producer, &far, 0, KIB, 8);
  OK(weir_stream_wait_stream(consumer, producer));
  mirror_copy_all(consumer, &near, &far);
  EXPECT_PENDING(consumer);
  mirror_fill(bystander, &unrelated, 0, KIB, 4);
  mirror_check(bystander, &unrelated);
  gate_open(&stuck);
  mirror_check(consumer, &near);
}

CASE(E3, two_backends_hand_work_back_and_forth, CORE) {
  SCOPED_STREAM there = stream_on(other_backend()), here = new_stream();
  SCOPED_MIRROR far = mirror_in(other_backend(), WEIR_MEMORY_DEVICE, 2 * KIB), near = new_mirror(2 * KIB);
  for (size_t at = 0; at + 16 <= near.size; at += 16) {
    mirror_copy(here, &near, at + 8, &near, at, 8);
    OK(weir_stream_wait_stream(there, here));
    mirror_copy(there, &far, at, &near, at + 8, 8);
    OK(weir_stream_wait_stream(here, there));
    mirror_copy(here, &near, (at + 16) % near.size, &far, at, 8);
  }
  mirror_check(here, &near);
  mirror_check(here, &far);
}

CASE(F4, failure_crosses_backends_both_ways, CORE) {
  SCOPED_STREAM first = stream_on(other_backend()), second = new_stream(), third = stream_on(other_backend());
  SCOPED_EVENT hold = hold_stream(first);
  break_stream(first);
  OK(weir_stream_wait_stream(second, first));
  OK(weir_stream_wait_stream(third, second));
  LET_GO(hold);
  EXPECT_FAILURE(BROKEN, third);
  EXPECT_MESSAGE(BROKEN_MESSAGE);
  EXPECT_FAILURE(BROKEN, second);
}

static void copy_between_backends(weir_device other, weir_device copier) {
  size_t unit = fitting_mebibyte(2, 4);
  SCOPED_STREAM stream = stream_on(copier);
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    /* Longer than one part of a staged copy. */
    SCOPED_MIRROR near = mirror_in(target.device, kinds[k], 2 * unit);
    SCOPED_MIRROR far = mirror_in(other, WEIR_MEMORY_DEVICE, 2 * unit);
    mirror_fill(stream, &near, 8, 4096, 8);
    mirror_copy(stream, &far, 517, &near, 3, unit + 4099);
    mirror_fill(stream, &far, 1001, 4096, 4);
    mirror_copy(stream, &near, 70001, &far, 5, unit + 77);
    mirror_upload(stream, &near, 9, 1001);
    mirror_upload(stream, &far, 9, 1001);
    mirror_check(stream, &near);
    mirror_check(stream, &far);
  }
}

CASE(M3, stream_copies_to_and_from_another_backend, PLUGIN, .checks = "P3, P4", .entries = "copy, fill") {
  copy_between_backends(other_backend(), target.device);
}

CASE(M3, stream_of_another_backend_uses_the_devices_memory, PLUGIN, .checks = "P3, P4", .entries = "copy, fill") {
  copy_between_backends(other_backend(), other_backend());
}

CASE(M3, copy_to_another_backend_keeps_its_place_behind_busy_work, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query") {
  weir_device other = other_backend();
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_MIRROR far = mirror_in(other, WEIR_MEMORY_DEVICE, t.source.size);
    trial_occupy(&t, stream);
    mirror_copy_all(stream, &t.middle, &t.source);
    mirror_copy_all(stream, &far, &t.middle);
    mirror_fill(stream, &t.middle, 0, 4096, 8);
    mirror_copy_all(stream, &t.result, &far);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

CASE(M4, stream_of_another_backend_delays_the_release, CORE) {
  SCOPED_STREAM stream = stream_on(other_backend());
  SCOPED_MIRROR near = new_mirror(KIB), far = mirror_in(other_backend(), WEIR_MEMORY_DEVICE, KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  mirror_copy_all(stream, &far, &near);
  OK(weir_buffer_release(near.buffer));
  OK(weir_device_trim(target.device));
  EXPECT_EQUAL(pooled_size(KIB), memory_stats(WEIR_MEMORY_DEVICE).pending);
  LET_GO(hold);
  mirror_check(stream, &far);
}
