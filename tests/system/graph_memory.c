/* A graph's memory beside the pool's limits, device state, and other launches. */
#include <malloc.h>
#include <pthread.h>

#include "harness/kernels.h"
#include "harness/queued.h"

static queues *plugin;
static weir_device device;
static weir_stream first, second;

/* On odd rows the device has queues. */
static void begin(int row) {
  plugin = queues_fixture();
  device = select_device(row % 2 ? "queues" : "cpu");
  first = new_stream(device);
  second = new_stream(device);
}

static weir_graph end_capture(weir_stream on) {
  weir_graph graph;
  OK(weir_capture_end(on, &graph));
  return graph;
}

static void fill_temporary(weir_stream on, size_t size, bool asks_address) {
  weir_buffer temporary;
  OK(weir_buffer_alloc_on(on, WEIR_MEMORY_DEVICE, size, &temporary));
  if (asks_address) (void)address_of(temporary);
  OK(weir_fill(on, temporary, 0, 8, "x", 1));
  OK(weir_buffer_release(temporary));
}

static weir_graph graph_with_temporary(size_t size, bool asks_address) {
  OK(weir_capture_begin(first, NULL));
  fill_temporary(first, size, asks_address);
  return end_capture(first);
}

TEST_ROWS(M9_limit_has_room_once_a_graph_is_released_and_done, 4) {
  begin(row);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  for (int round = 0; round < 200; round++) {
    weir_graph graph = graph_with_temporary(MIB, false);
    OK(weir_graph_launch(first, graph));
    if (row >= 2) OK(weir_graph_release(graph));
    OK(weir_stream_sync(first, PATIENCE));
    OK(weir_graph_release(graph));
  }
}

static gate in_graph;

static void *open_gate_before_wait(void *unused) { return gate_let_one_pass(&in_graph), unused; }

TEST_ROWS(M9_allocation_at_the_limit_waits_for_the_launch_of_a_released_graph, 2) {
  begin(row);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  stick_stream(first, &in_graph);
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_release(graph));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_before_wait}));
  new_buffer(device, MIB);
}

static void *resume_later(void *unused) {
  nap(1200 * MILLISECOND);
  plugin->paused = false;
  return unused;
}

/* The launch takes longer than the patience for native work where the pool can grow instead. */
TEST(M9_allocation_at_the_limit_waits_for_a_long_launch_beside_an_exposed_stream) {
  void *exposed = NULL;
  pthread_t thread;
  begin(1);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  OK(weir_stream_native(second, &exposed));
  plugin->paused = true;
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_release(graph));
  EXPECT_EQUAL(0, pthread_create(&thread, NULL, resume_later, NULL));
  new_buffer(device, MIB);
  EXPECT_EQUAL(0, pthread_join(thread, NULL));
}

static void *note_wait(void *has_waited) { return *(bool *)has_waited = true, NULL; }

TEST(M9_allocation_that_is_over_the_limit_by_itself_waits_for_no_launch) {
  static bool has_waited;
  weir_buffer refused;
  begin(0);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB));
  stick_stream(first, &in_graph);
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_release(graph));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = note_wait, .arg = &has_waited}));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 2 * MIB, &refused));
  EXPECT(!has_waited, "it waited for memory that could not be enough");
  gate_let_one_pass(&in_graph);
}

TEST_ROWS(M9_allocation_at_the_limit_waits_for_a_released_buffer_in_the_place_of_a_temporary, 2) {
  weir_buffer later;
  begin(row);
  OK(weir_capture_begin(first, NULL));
  fill_temporary(first, MIB, true);
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, MIB, &later));
  OK(weir_graph_release(end_capture(first)));
  OK(weir_device_trim(device));
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  stick_stream(first, &in_graph);
  OK(weir_fill(first, later, 0, 8, "y", 1));
  OK(weir_buffer_release(later));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_before_wait}));
  new_buffer(device, MIB);
}

TEST_ROWS(G5_launch_without_memory_for_more_temporaries_waits_for_the_first_set, 2) {
  begin(row);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  stick_stream(first, &in_graph);
  OK(weir_graph_launch(first, graph));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_before_wait}));
  OK(weir_graph_launch(second, graph));
  OK(weir_stream_sync(second, PATIENCE));
}

static int interrupt(void *token, void *arg) { return (void)token, (void)arg, 1; }

TEST(H8_hook_ends_a_launch_that_waits_for_temporaries) {
  begin(0);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  stick_stream(first, &in_graph);
  OK(weir_graph_launch(first, graph));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .interrupted = interrupt}));
  EXPECT_STATUS(WEIR_INTERRUPTED, weir_graph_launch(second, graph));
  OK(weir_wait_hooks_set(NULL));
  gate_let_one_pass(&in_graph);
}

/* Either stream's set may be the one that is looked at first. The gate opens when the launch starts to wait. */
TEST_ROWS(G5_launch_waits_past_a_held_set_of_temporaries_for_one_that_comes_free, 2) {
  begin(0);
  weir_graph graph = graph_with_temporary(MIB, false);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, 2 * MIB + MIB / 2));
  weir_event hold = hold_stream(row ? first : second);
  stick_stream(row ? second : first, &in_graph);
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_launch(second, graph));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_gate_before_wait}));
  OK(weir_graph_launch(new_stream(device), graph));
  OK(weir_event_signal(hold, WEIR_OK));
}

static weir_status take_a_while(void *unused) { return (void)unused, nap(50 * MILLISECOND), WEIR_OK; }

/* The launch takes longer than the patience for host code that stands still. */
TEST(M7_progress_inside_a_launch_keeps_another_waiting_for_it) {
  begin(0);
  OK(weir_capture_begin(first, NULL));
  fill_temporary(first, MIB, false);
  for (int i = 0; i < 24; i++) OK(weir_stream_call(first, take_a_while, NULL));
  weir_graph graph = end_capture(first);
  OK(weir_device_set_memory_limit(device, WEIR_MEMORY_DEVICE, MIB + MIB / 2));
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_launch(second, graph));
  OK(weir_stream_cancel(second));
}

TEST(M7_allocation_goes_on_behind_a_host_function_of_a_graph) {
  begin(0);
  gate_init(&in_graph);
  OK(weir_device_set_memory_cap(device, WEIR_MEMORY_DEVICE, MIB));
  OK(weir_capture_begin(first, NULL));
  OK(weir_stream_call(first, stop_at_gate, &in_graph));
  OK(weir_graph_launch(first, end_capture(first)));
  gate_await_arrival(&in_graph);
  weir_buffer behind = new_buffer(device, 8 * MIB);
  OK(weir_fill(first, behind, 0, 8, "x", 1));
  OK(weir_buffer_release(behind));
  (void)new_buffer(device, 8 * MIB);
  gate_let_one_pass(&in_graph);
  OK(weir_stream_sync(first, PATIENCE));
}

/* The launch between the two is cancelled, and so passes without having waited. */
TEST_ROWS(G5_launches_that_share_temporaries_wait_past_a_cancelled_one, 4) {
  weir_buffer temporary;
  begin(row);
  weir_stream between = new_stream(device);
  OK(weir_fill(second, new_buffer(device, 8), 0, 8, "x", 1));
  OK(weir_capture_begin(first, NULL));
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 8, &temporary));
  if (row < 2) (void)address_of(temporary);
  if (row >= 2) OK(weir_buffer_use(temporary, second, WEIR_READ));
  OK(weir_fill(first, temporary, 0, 8, "x", 1));
  OK(weir_buffer_release(temporary));
  weir_graph graph = end_capture(first);
  weir_event hold = hold_stream(first);
  OK(weir_graph_launch(first, graph));
  OK(weir_graph_launch(between, graph));
  OK(weir_graph_launch(second, graph));
  OK(weir_stream_cancel(between));
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(between, PATIENCE));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(second, 20 * MILLISECOND));
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_sync(second, PATIENCE));
}

static void count_edge(const char *line, void *count) { *(int *)count += strstr(line, "1 -> 2") != NULL; }

TEST_ROWS(G5_graph_waits_for_launches_of_one_in_it_that_has_fixed_temporaries, 2) {
  int edges = 0;
  begin(row);
  weir_graph inner = graph_with_temporary(8, true), other = graph_with_temporary(8, true);
  OK(weir_capture_begin(first, NULL));
  OK(weir_stream_wait_stream(second, first));
  OK(weir_graph_launch(first, inner));
  OK(weir_graph_launch(second, inner));
  OK(weir_graph_launch(second, other));
  weir_graph outer = end_capture(first);
  OK(weir_graph_write_dot(outer, count_edge, &edges));
  EXPECT_EQUAL(1, edges);
  const weir_graph pairs[][2] = {{inner, outer}, {outer, other}};
  for (size_t i = 0; i < COUNT_OF(pairs); i++) {
    weir_event hold = hold_stream(first);
    OK(weir_graph_launch(first, pairs[i][0]));
    OK(weir_graph_launch(second, pairs[i][1]));
    EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(second, 20 * MILLISECOND));
    OK(weir_event_signal(hold, WEIR_OK));
    OK(weir_stream_sync(second, PATIENCE));
  }
}

TEST(G5_launches_that_wait_for_each_other_take_memory_in_proportion) {
  enum { STREAMS = 3000, MOST_BYTES_EACH = 8192 };
  begin(0);
  weir_graph graph = graph_with_temporary(8, true);
  weir_event hold = hold_stream(first);
  OK(weir_graph_launch(first, graph));
  size_t before = mallinfo2().uordblks;
  for (int i = 0; i < STREAMS; i++) OK(weir_graph_launch(new_stream(device), graph));
  size_t each = (mallinfo2().uordblks - before) / STREAMS;
  EXPECT(each < MOST_BYTES_EACH, "each launch takes %zu bytes", each);
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_device_sync(device, PATIENCE));
}

/* The graph writes its second half. Its first is filled by a stream that is not capturing, or by another graph. */
TEST_ROWS(G5_buffer_that_is_filled_from_outside_the_capture_is_no_temporary, 2) {
  char read[4] = "";
  weir_buffer shared;
  begin(0);
  OK(weir_capture_begin(first, NULL));
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 8, &shared));
  if (row) OK(weir_capture_begin(second, NULL));
  OK(weir_fill(second, shared, 0, 4, "out", 4));
  weir_graph filling = row ? end_capture(second) : (weir_graph){0};
  OK(weir_copy(first, shared, 4, shared, 0, 4));
  OK(weir_download(first, read, shared, 4, 4));
  OK(weir_buffer_release(shared));
  weir_graph reading = end_capture(first);
  if (row) OK(weir_graph_launch(second, filling));
  OK(weir_graph_launch(second, reading));
  OK(weir_stream_sync(second, PATIENCE));
  weir_graph_info info = {.size = sizeof info};
  OK(weir_graph_get_info(reading, &info));
  EXPECT_EQUAL(0, info.temporary_bytes);
  EXPECT(!memcmp(read, "out", 4), "the graph read other memory than was filled");
}

static weir_status dawdle(void *unused) {
  (void)unused;
  nap(20 * MILLISECOND);
  return WEIR_OK;
}

/* The second branch does not wait for the allocation, and has the time to overwrite what the first has yet to read.
 * In the later rows it does that by launching another graph. */
TEST_ROWS(G5_buffer_in_the_place_of_a_temporary_follows_its_uses_on_any_branch, 4) {
  char read[4] = "";
  weir_buffer earlier, later;
  begin(row);
  OK(weir_capture_begin(first, NULL));
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 4, &earlier));
  void *place = address_of(earlier);
  OK(weir_fill(first, earlier, 0, 4, "one", 4));
  OK(weir_stream_wait_stream(second, first));
  OK(weir_stream_call(first, dawdle, NULL));
  OK(weir_download(first, read, earlier, 0, 4));
  OK(weir_buffer_release(earlier));
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 4, &later));
  EXPECT(address_of(later) == place, "the buffer did not take the temporary's place");
  weir_stream filling = row < 2 ? second : new_stream(device);
  if (row >= 2) OK(weir_capture_begin(filling, NULL));
  OK(weir_fill(filling, later, 0, 4, "two", 4));
  if (row >= 2) OK(weir_graph_launch(second, end_capture(filling)));
  OK(weir_buffer_release(later));
  OK(weir_graph_launch(first, end_capture(first)));
  OK(weir_stream_sync(first, PATIENCE));
  EXPECT(!memcmp(read, "one", 4), "the temporary was overwritten while it was in use");
}

TEST(G6_buffer_in_the_place_of_a_temporary_is_not_replaced) {
  weir_buffer result;
  begin(0);
  OK(weir_capture_begin(first, NULL));
  fill_temporary(first, 8, true);
  OK(weir_buffer_alloc_on(first, WEIR_MEMORY_DEVICE, 8, &result));
  OK(weir_fill(first, result, 0, 8, "y", 1));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_graph_set_buffer(end_capture(first), result, new_buffer(device, 8)));
}

TEST(K5_launch_is_refused_while_a_replaced_buffer_overlaps_a_restricted_one) {
  const char *image = build_kernels("cpu",
                                    "WEIR_KERNEL(pass, WEIR_RESTRICT_BUFFER(int, out), WEIR_BUFFER(const int, in)) {\n"
                                    "  WEIR_FOR_X (i, 1) out[i] = in[i];\n}\n");
  begin(0);
  weir_buffer out = new_buffer(device, 4), in = new_buffer(device, 4);
  weir_arg args[] = {weir_arg_buffer(out, WEIR_WRITE), weir_arg_buffer(in, WEIR_READ)};
  weir_grid grid = weir_grid_1d(1, 1);
  OK(weir_capture_begin(first, NULL));
  OK(weir_launch(first, load_kernel(device, image, "pass"), &grid, args, 2));
  weir_graph graph = end_capture(first);
  OK(weir_graph_set_buffer(graph, out, in));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_graph_launch(first, graph));
  EXPECT_MESSAGE("operation 1 (launch) of the graph: kernel pass: argument 0, out, is a WEIR_RESTRICT_BUFFER");
  OK(weir_graph_set_buffer(graph, in, out));
  OK(weir_graph_launch(first, graph));
  OK(weir_stream_sync(first, PATIENCE));
}

TEST(G1_process_has_its_most_graphs_and_refuses_one_more) {
  weir_graph graph, refused;
  begin(0);
  for (int i = 0; i < WEIR_MAX_GRAPHS; i++) {
    OK(weir_capture_begin(first, NULL));
    graph = end_capture(first);
  }
  OK(weir_capture_begin(first, NULL));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_capture_end(first, &refused));
  OK(weir_graph_release(graph));
  OK(weir_capture_begin(first, NULL));
  (void)end_capture(first);
}

TEST(M4_use_that_is_declared_in_a_capture_covers_the_work_before_it) {
  begin(0);
  weir_buffer used = new_buffer(device, MIB);
  const char *address = address_of(used);
  stick_stream(first, &in_graph);
  OK(weir_capture_begin(first, NULL));
  OK(weir_buffer_use(used, first, WEIR_WRITE));
  OK(weir_buffer_release(used));
  OK(weir_graph_release(end_capture(first)));
  EXPECT(address_of(new_buffer(device, MIB)) != address, "the memory was reused under the host function");
  gate_let_one_pass(&in_graph);
}

TEST_ROWS(D2_substreams_are_branches_and_their_buffers_temporaries, 2) {
  weir_state state;
  weir_stream compute, substream, lent;
  weir_buffer buffer;
  weir_graph_info info = {.size = sizeof info};
  weir_stream_info lent_info = {.size = sizeof lent_info};
  weir_state_desc desc = {.size = sizeof desc, .allocation_model = row ? WEIR_ALLOCATION_ASYNCHRONOUS : 0};
  begin(0);
  OK(weir_state_create(device, &desc, &state));
  OK(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute));
  OK(weir_capture_begin(compute, NULL));
  for (int i = 0; i < 2 * WEIR_MAX_GRAPH_BRANCHES; i++) {
    OK(weir_state_begin_substream(state, compute, &substream));
    OK(weir_state_alloc_buffer(state, substream, WEIR_MEMORY_DEVICE, 4096, &buffer));
    OK(weir_fill(substream, buffer, 0, 8, "x", 1));
    OK(weir_state_release_buffer(state, buffer));
    OK(weir_state_join_substream(state, substream));
  }
  OK(weir_state_borrow_stream(state, &lent));
  OK(weir_stream_get_info(lent, &lent_info));
  EXPECT_EQUAL(0, lent_info.capturing);
  OK(weir_graph_get_info(end_capture(compute), &info));
  EXPECT_EQUAL(4096, info.temporary_bytes);
  EXPECT_EQUAL(2, info.branches);
}
