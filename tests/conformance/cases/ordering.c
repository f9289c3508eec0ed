/* The plugin's own ordering, within a queue and between queues, while it has real work to do. */
#include "conformance/kit/kit.h"

CASE(S1, copies_wait_behind_a_busy_queue, PLUGIN, .checks = "P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    mirror_copy_all(stream, &t.middle, &t.source);
    mirror_copy_all(stream, &t.source, &t.result);
    mirror_copy_all(stream, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
    mirror_check(stream, &t.source);
  }
}

CASE(S1, no_kind_of_operation_overtakes_another, PLUGIN, .checks = "P5", .entries = "copy, fill") {
  /* A driver has an engine for each direction, and a plugin may send one of them round the queue. */
  SCOPED_STREAM stream = new_stream();
  for (int kind = 0; kind < 4; kind++) {
    for (trial t = trial_begin(); trial_next(&t);) {
      trial_occupy(&t, stream);
      mirror_copy_all(stream, &t.middle, &t.source);
      if (kind == 0) mirror_fill(stream, &t.middle, 8, 2000, 4);
      if (kind == 1) mirror_upload(stream, &t.middle, 8, 2000);
      if (kind == 2) mirror_copy(stream, &t.middle, 8, &t.pinned, 0, 2000);
      if (kind == 3) mirror_copy_all(stream, &t.pinned, &t.middle);
      mirror_copy_all(stream, &t.result, &t.middle);
      trial_confirm(&t);
      mirror_check(stream, &t.result);
      mirror_check_in_place(&t.pinned);
    }
  }
}

CASE(S1, small_operation_does_not_overtake_a_large_one, PLUGIN, .checks = "P5", .entries = "copy, fill") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(4 * fitting_mebibyte(4, 8)), dst = new_mirror(src.size), tails = new_mirror(KIB);
  for (size_t i = 0; i < 9; i++) {
    if (i % 3 == 0) mirror_copy_all(stream, &dst, &src);
    if (i % 3 == 1) mirror_fill(stream, &dst, 0, dst.size, 8);
    if (i % 3 == 2) mirror_upload(stream, &dst, 0, dst.size);
    mirror_copy(stream, &tails, i * 64, &dst, dst.size - 64, 64);
    mirror_fill(stream, &src, src.size - 64, 64, 8);
  }
  mirror_check(stream, &tails);
}

/* Each copy takes the first cell's data one cell on, so any two that swap leave old data in all the cells after. */
static void copy_down_the_line(weir_stream stream, mirror *line) {
  enum { CELL = 16 };
  for (size_t to = CELL; to + CELL <= line->size; to += CELL) mirror_copy(stream, line, to, line, to - CELL, CELL);
}

CASE(S1, long_chain_of_dependent_copies_keeps_its_order, PLUGIN, .checks = "P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_MIRROR longer = new_mirror(16 * fitting_repeats(2 * KIB, 3));
    trial_occupy(&t, stream);
    copy_down_the_line(stream, &t.result);
    trial_confirm(&t);
    copy_down_the_line(stream, &longer);
    mirror_check(stream, &t.result);
    mirror_check(stream, &longer);
  }
}

static void queue_random_operation(weir_stream stream, mirror *all, size_t count) {
  size_t to = random_below(count), from = (to + 1 + random_below(count - 1)) % count;
  size_t size = 8 * (1 + random_below(all->size / 16)), offset = random_below(all->size - size);
  size_t kind = random_below(6);
  if (kind == 0) {
    mirror_upload(stream, &all[to], offset, size);
  } else if (kind == 1) {
    mirror_fill(stream, &all[to], offset / 8 * 8, size, (size_t)1 << random_below(4));
  } else {
    mirror_copy(stream, &all[to], offset, &all[from], random_below(all->size - size), size);
  }
}

/* Random operations, each on one of `streams` and made to wait for the one before. */
static void run_relay(const weir_stream *streams, size_t stream_count, weir_device far) {
  mirror all[] = {new_mirror(2 * KIB), new_mirror(2 * KIB), mirror_in(far, WEIR_MEMORY_DEVICE, 2 * KIB),
                  mirror_in(target.device, WEIR_MEMORY_PINNED, 2 * KIB)};
  SCOPED_EVENT baton = new_event();
  weir_stream stream = streams[0];
  for (int step = 1; step <= 1500; step++) {
    weir_stream next = streams[random_below(stream_count)];
    if (next.id != stream.id) {
      OK(weir_event_record(baton, stream));
      OK(weir_stream_wait_event(next, baton));
      stream = next;
    }
    queue_random_operation(stream, all, COUNT(all));
    /* Often, since later operations paint over a wrong result. */
    for (size_t i = 0; step % 25 == 0 && i < COUNT(all); i++) mirror_check(stream, &all[i]);
  }
  for (size_t i = 0; i < COUNT(all); i++) drop_mirror(&all[i]);
}

CASE(S1, random_operations_match_a_sequential_model, PLUGIN, .checks = "P5", .entries = "copy, fill") {
  SCOPED_STREAM stream = new_stream();
  run_relay(&stream, 1, target.device);
}

CASE(E1, one_event_relays_between_streams, PLUGIN, .checks = "P6, P7",
     .entries = "copy, fill, marker_record, queue_wait") {
  SCOPED_STREAM a = new_stream(), b = new_stream(), c = new_stream();
  run_relay((weir_stream[]){a, b, c}, 3, target.device);
}

CASE(E3, one_event_relays_between_devices, PLUGIN, .checks = "P1, P6, P7",
     .entries = "copy, fill, marker_record, queue_wait", .needs_peer = true) {
  SCOPED_STREAM a = new_stream(), b = stream_on(target.peer), c = stream_on(target.peer);
  run_relay((weir_stream[]){a, b, c}, 3, target.peer);
}

CASE(E5, consumer_waits_for_a_busy_producer, PLUGIN, .checks = "P6, P7", .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM producer = new_stream(), consumer = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    SCOPED_EVENT produced = recorded_event(producer);
    OK(weir_stream_wait_event(consumer, produced));
    mirror_copy_all(consumer, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
  }
}

CASE(E5, writer_waits_for_a_busy_reader, PLUGIN, .checks = "P6, P7",
     .entries = "copy, fill, marker_record, queue_wait") {
  SCOPED_STREAM reader = new_stream(), writer = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, reader);
    mirror_copy_all(reader, &t.result, &t.source);
    OK(weir_stream_wait_stream(writer, reader));
    mirror_fill(writer, &t.source, 0, 4096, 4);
    trial_confirm(&t);
    mirror_check(writer, &t.source);
    mirror_check(reader, &t.result);
  }
}

CASE(E3, peer_waits_for_a_busy_producer, PLUGIN, .checks = "P1, P6, P7", .entries = "copy, marker_record, queue_wait",
     .needs_peer = true) {
  SCOPED_STREAM producer = new_stream(), consumer = stream_on(target.peer);
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_MIRROR far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, t.source.size);
    SCOPED_MIRROR far_source = mirror_in(target.peer, WEIR_MEMORY_DEVICE, t.source.size);
    SCOPED_MIRROR far_result = mirror_in(target.peer, WEIR_MEMORY_DEVICE, t.source.size);
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &far, &t.source);
    mirror_copy_all(producer, &t.result, &far_source);
    OK(weir_stream_wait_stream(consumer, producer));
    mirror_copy_all(consumer, &far_result, &far);
    mirror_copy_all(consumer, &far_source, &far);
    trial_confirm(&t);
    mirror_check(consumer, &far_result);
    mirror_check(producer, &t.result);
  }
}

CASE(E3, peer_is_not_done_before_what_it_waits_for, PLUGIN, .checks = "P1, P6, P7",
     .entries = "copy, marker_record, queue_wait", .needs_peer = true) {
  SCOPED_STREAM producer = new_stream(), consumer = stream_on(target.peer);
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.pinned, &t.source);
    OK(weir_stream_wait_stream(consumer, producer));
    trial_confirm(&t);
    FINISH(consumer);
    mirror_check_in_place(&t.pinned);
  }
}

CASE(E1, wait_passes_through_a_stream_with_no_work, PLUGIN, .checks = "P6, P7",
     .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM producer = new_stream(), between = new_stream(), consumer = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    OK(weir_stream_wait_stream(between, producer));
    OK(weir_stream_wait_stream(consumer, between));
    mirror_copy_all(consumer, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
  }
}

CASE(E1, every_one_of_several_waits_counts, PLUGIN, .checks = "P6, P7", .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM slow = new_stream(), quick = new_stream(), consumer = new_stream();
  for (int slow_first = 0; slow_first < 2; slow_first++) {
    for (trial t = trial_begin(); trial_next(&t);) {
      trial_occupy(&t, slow);
      mirror_copy(slow, &t.middle, 0, &t.source, 0, 2048);
      mirror_copy(quick, &t.middle, 2048, &t.source, 2048, 2048);
      OK(weir_stream_wait_stream(consumer, slow_first ? slow : quick));
      OK(weir_stream_wait_stream(consumer, slow_first ? quick : slow));
      mirror_copy_all(consumer, &t.result, &t.middle);
      trial_confirm(&t);
      mirror_check(consumer, &t.result);
    }
  }
}

CASE(E1, one_record_holds_back_many_consumers, PLUGIN, .checks = "P6, P7",
     .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM producer = new_stream();
  weir_stream consumers[8];
  for (size_t i = 0; i < COUNT(consumers); i++) consumers[i] = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    SCOPED_EVENT produced = recorded_event(producer);
    for (size_t i = 0; i < COUNT(consumers); i++) {
      OK(weir_stream_wait_event(consumers[i], produced));
      mirror_copy(consumers[i], &t.result, i * 512, &t.middle, i * 512, 512);
    }
    trial_confirm(&t);
    for (size_t i = 0; i < COUNT(consumers); i++) FINISH(consumers[i]);
    mirror_check(producer, &t.result);
  }
  for (size_t i = 0; i < COUNT(consumers); i++) drop_stream(&consumers[i]);
}

CASE(E1, recording_again_does_not_free_a_busy_wait, PLUGIN, .checks = "P6, P7",
     .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM producer = new_stream(), consumer = new_stream(), quick = new_stream();
  SCOPED_EVENT event = new_event();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    OK(weir_event_record(event, producer));
    OK(weir_stream_wait_event(consumer, event));
    mirror_copy_all(quick, &t.pinned, &t.source);
    OK(weir_event_record(event, quick));
    mirror_copy_all(consumer, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
  }
}

CASE(E1, dropping_a_pending_event_and_its_stream_keeps_the_wait, PLUGIN, .checks = "P6, P7",
     .entries = "copy, marker_record, queue_wait, queue_destroy, marker_destroy") {
  SCOPED_STREAM consumer = new_stream(), quick = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream producer = new_stream();
    trial_occupy(&t, producer);
    mirror_copy_all(producer, &t.middle, &t.source);
    weir_event produced = recorded_event(producer);
    OK(weir_stream_wait_event(consumer, produced));
    OK(weir_event_destroy(produced));
    OK(weir_stream_destroy(producer));
    /* These would take over a marker that was recycled too soon. */
    for (size_t i = 0; i < 8; i++) {
      mirror_copy(quick, &t.pinned, i, &t.source, i, 1);
      OK(weir_event_destroy(recorded_event(quick)));
    }
    mirror_copy_all(consumer, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
  }
}

CASE(M8, buffer_wait_follows_a_busy_writer, PLUGIN, .checks = "P6, P7", .entries = "copy, marker_record, queue_wait") {
  SCOPED_STREAM writer = new_stream(), reader = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, writer);
    mirror_copy_all(writer, &t.middle, &t.source);
    OK(weir_stream_wait_buffer(reader, t.middle.buffer, WEIR_READ));
    mirror_copy_all(reader, &t.result, &t.middle);
    trial_confirm(&t);
    mirror_check(reader, &t.result);
  }
}

CASE(S7, every_priority_and_role_runs_and_waits, PLUGIN, .checks = "P5, P7",
     .entries = "copy, queue_create, marker_record, queue_wait") {
  SCOPED_STREAM low = described_stream((weir_stream_desc){.priority = WEIR_PRIORITY_LOW, .role = WEIR_ROLE_TRANSFER});
  SCOPED_STREAM normal = described_stream((weir_stream_desc){.role = WEIR_ROLE_CONTROL});
  SCOPED_STREAM high =
      described_stream((weir_stream_desc){.priority = WEIR_PRIORITY_HIGH, .role = WEIR_ROLE_COMMUNICATION});
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, low);
    mirror_copy_all(low, &t.middle, &t.source);
    OK(weir_stream_wait_stream(normal, low));
    mirror_copy_all(normal, &t.result, &t.middle);
    OK(weir_stream_wait_stream(high, normal));
    mirror_copy_all(high, &t.pinned, &t.result);
    trial_confirm(&t);
    mirror_check(high, &t.pinned);
  }
}
