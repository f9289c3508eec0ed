/* An upload or download whose host address lies in a buffer is a use of that buffer (M2). */
#include "conformance/kit/rows.h"

CASE(M2, staging_buffer_is_not_reused_under_its_upload, CORE) {
  enum { BATCHES = 8 };
  weir_memory kinds[3];
  for (size_t kind = 0, count = memory_kinds(kinds); kind < count; kind++) {
    if (kinds[kind] == WEIR_MEMORY_DEVICE && !device_has(WEIR_CAP_HOST_ACCESS)) continue;
    SCOPED_STREAM stream = new_stream();
    SCOPED_BUFFER result = new_buffer(BATCHES);
    SCOPED_EVENT hold = hold_stream(stream);
    for (size_t batch = 0; batch < BATCHES; batch++) {
      (void)memory_stats(kinds[kind]); /* has the pool take back all that it believes to have passed */
      SCOPED_BUFFER staging = buffer_of(target.device, kinds[kind], 100);
      char *byte = (char *)address_of(staging) + 99;
      *byte = (char)('0' + batch);
      OK(weir_upload(stream, result, batch, byte, 1));
    }
    LET_GO(hold);
    expect_contents(stream, result, 0, "01234567", BATCHES, "batches that were staged and released");
  }
}

CASE(M2, released_destination_is_not_reused_under_its_download, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR source = new_mirror(8);
  SCOPED_EVENT hold = hold_stream(stream);
  weir_buffer destination = buffer_of(target.device, WEIR_MEMORY_PINNED, 8);
  OK(weir_download(stream, address_of(destination), source.buffer, 0, 8));
  OK(weir_buffer_release(destination));
  EXPECT(memory_stats(WEIR_MEMORY_PINNED).pending > 0, "expected the destination to be pending, saw it free");
  SCOPED_BUFFER next = buffer_of(target.device, WEIR_MEMORY_PINNED, 8);
  memset(address_of(next), 'n', 8);
  LET_GO(hold);
  FINISH(stream);
  expect_all_bytes('n', address_of(next), 8, "the next owner's memory");
}

CASE(M2, download_is_a_write_and_upload_a_read, CORE) {
  SCOPED_STREAM mover = new_stream(), reader = new_stream(), writer = new_stream();
  SCOPED_BUFFER memory = new_buffer(8), pinned = buffer_of(target.device, WEIR_MEMORY_PINNED, 16);
  SCOPED_EVENT hold = hold_stream(mover);
  OK(weir_upload(mover, memory, 0, address_of(pinned), 8));
  OK(weir_stream_wait_buffer(reader, pinned, WEIR_READ));
  FINISH(reader);
  OK(weir_stream_wait_buffer(writer, pinned, WEIR_WRITE));
  EXPECT_PENDING(writer);
  OK(weir_download(mover, (char *)address_of(pinned) + 8, memory, 0, 8));
  OK(weir_stream_wait_buffer(reader, pinned, WEIR_READ));
  OK(weir_event_signal(hold, BROKEN));
  EXPECT_FAILURE(BROKEN, reader);
  FINISH(writer);
}

CASE(M2, range_is_a_use_of_each_wrapped_buffer_that_it_touches, CORE) {
  static char host[64];
  static const struct {
    size_t offset, size;
    bool touched;
  } parts[] = {{0, 8, false}, {8, 8, true}, {16, 8, true}, {0, 64, true}, {24, 8, true}, {25, 8, false}};
  witness released[COUNT(parts)];
  weir_buffer wrapped[COUNT(parts)];
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER memory = new_buffer(sizeof host);
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t i = 0; i < COUNT(parts); i++)
    wrapped[i] = witness_wrap(&released[i], host + parts[i].offset, parts[i].size);
  OK(weir_upload(stream, memory, 0, host + 8, 17));
  for (size_t i = 0; i < COUNT(parts); i++) OK(weir_buffer_release(wrapped[i]));
  for (size_t i = 0; i < COUNT(parts); i++) {
    if (!parts[i].touched) EXPECT_CALLBACK(WEIR_OK, &released[i]);
  }
  EXPECT_PENDING(stream);
  for (size_t i = 0; i < COUNT(parts); i++) EXPECT_EQUAL(!parts[i].touched, released[i].runs);
  LET_GO(hold);
  for (size_t i = 0; i < COUNT(parts); i++) {
    if (parts[i].touched) EXPECT_CALLBACK(WEIR_OK, &released[i]);
  }
}

CASE(M11, host_rows_are_a_use_of_the_buffer_under_their_last, CORE) {
  const layout rows = {{2, 2, 2}, {0, {4, 56}}, {0, {4, 56}}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER memory = new_buffer(64);
  for (int is_download = 0; is_download < 2; is_download++) {
    uint8_t host[64] = {0};
    witness released;
    weir_buffer wrapped = witness_wrap(&released, host + 61, 3);
    SCOPED_EVENT hold = hold_stream(stream);
    OK(is_download ? download_rows(stream, host, memory, rows) : upload_rows(stream, memory, host, rows));
    OK(weir_buffer_release(wrapped));
    EXPECT_PENDING(stream);
    EXPECT_EQUAL(0, released.runs);
    LET_GO(hold);
    EXPECT_CALLBACK(WEIR_OK, &released);
    FINISH(stream);
  }
}

CASE(M1, host_range_that_leaves_its_buffer_is_refused, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER memory = new_buffer(64), pinned = buffer_of(target.device, WEIR_MEMORY_PINNED, 100);
  char *near_the_end = (char *)address_of(pinned) + 90;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_download(stream, near_the_end, memory, 0, 11));
  EXPECT_MESSAGE("outside buffer");
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_upload(stream, memory, 0, near_the_end, 11));
  OK(weir_download(stream, near_the_end, memory, 0, 10));
  FINISH(stream);
}
