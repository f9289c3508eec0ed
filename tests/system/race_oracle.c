/* The race checker against brute force, on seeded random programs. */
#include <sys/stat.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/work.h"
#include "support/random.h"

enum { PROGRAMS = 1000, ROWS = 4, STREAMS = 4, BUFFERS = 3, HOST = BUFFERS, BYTES = 64, OPERATIONS = 14, MOST = 200 };

typedef enum kind { NOTHING, WORK, RECORD, SIGNAL, WAIT_EVENT, WAIT_STREAM, WAIT_HOLD, SYNC, SYNC_EVENT, NOTIFY } kind;

typedef struct range {
  int memory;
  size_t offset, size;
} range;

/* `other` is a stream for WAIT_STREAM, and else the index of the RECORD or WAIT_HOLD that it is about. */
typedef struct instruction {
  kind kind;
  int stream, other;
  range written, read; /* a fill reads nothing, and a task may write nothing */
} instruction;

static instruction program[MOST];
static int length;
static uint64_t seed;

static size_t below(size_t bound) { return random_next(&seed) % bound; }

/* ---- The oracle. Instruction i is node 2i on the host, and node 2i + 1 on its stream. ---- */

static bool edges[2 * MOST + 1][2 * MOST + 1], reached[2 * MOST + 1];

static void build_graph(void) {
  int last[STREAMS], captured[MOST];
  for (int s = 0; s < STREAMS; s++) last[s] = 2 * MOST; /* a node that nothing leads to */
  for (int node = 0; node <= 2 * length; node++) memset(edges[node], 0, 2 * (size_t)length + 1);
  for (int i = 0; i < length; i++) {
    instruction at = program[i];
    edges[2 * i][2 * i + 2] = true;
    if (at.kind == RECORD) captured[i] = last[at.stream];
    if (at.kind == SIGNAL && program[at.other].kind == WAIT_HOLD) edges[2 * i][2 * at.other + 1] = true;
    if (at.kind == SYNC || at.kind == NOTIFY) edges[last[at.stream]][2 * i + 2] = true;
    if (at.kind == SYNC_EVENT) edges[captured[at.other]][2 * i + 2] = true;
    if (at.kind == WAIT_EVENT) edges[captured[at.other]][2 * i + 1] = true;
    if (at.kind == WAIT_STREAM) edges[last[at.other]][2 * i + 1] = true;
    if (at.kind != WORK && (at.kind < WAIT_EVENT || at.kind > WAIT_HOLD)) continue;
    edges[2 * i][2 * i + 1] = edges[last[at.stream]][2 * i + 1] = true;
    last[at.stream] = 2 * i + 1;
  }
}

static void visit(int node) {
  reached[node] = true;
  for (int next = 0; next <= 2 * length; next++) {
    if (edges[node][next] && !reached[next]) visit(next);
  }
}

static bool is_before(int first, int second) {
  memset(reached, 0, sizeof reached);
  visit(2 * first + 1);
  return reached[2 * second + 1];
}

static bool overlap(range a, range b) {
  return a.size && b.size && a.memory == b.memory && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

/* An earlier operation that races with that one, or -1. */
static int rival_of(int i) {
  const instruction *b = &program[i];
  for (int j = i - 1; j >= 0 && b->kind == WORK; j--) {
    const instruction *a = &program[j];
    bool conflict = overlap(a->written, b->written) || overlap(a->written, b->read) || overlap(a->read, b->written);
    if (a->kind == WORK && conflict && !is_before(j, i) && !is_before(i, j)) return j;
  }
  return -1;
}

static bool has_race(void) {
  build_graph();
  for (int i = 0; i < length; i++) {
    if (rival_of(i) >= 0) return true;
  }
  return false;
}

/* ---- Making programs ---- */

static int add(kind what, int stream, int other) {
  program[length] = (instruction){.kind = what, .stream = stream, .other = other};
  return length++;
}

static range random_range(int memory) {
  size_t offset = below(BYTES);
  return (range){memory, offset, 1 + below(BYTES - offset)};
}

static instruction random_work(void) {
  int to = (int)below(BUFFERS + 1), from = (to + 1 + (int)below(BUFFERS)) % (BUFFERS + 1);
  instruction work = {WORK, (int)below(STREAMS), 0, random_range(to), random_range(from)};
  work.written.size = work.read.size = work.written.size < work.read.size ? work.written.size : work.read.size;
  if (to != HOST && below(4) == 0) work.read.size = 0;
  if (from != HOST && work.read.size && below(4) == 0) work.written.size = 0;
  return work;
}

/* Adds the work, after one kind of wait or another for each rival. A hold is signalled only after it is queued. */
static void add_ordered(instruction work) {
  for (;;) {
    program[length++] = work;
    build_graph();
    int rival = rival_of(length - 1);
    if (rival < 0) return;
    length--;
    int source = program[rival].stream;
    size_t way = below(8);
    if (way < 2) add(WAIT_EVENT, work.stream, add(RECORD, source, 0));
    if (way == 2 || way == 3) add(WAIT_STREAM, work.stream, source);
    if (way == 4) add(below(2) ? SYNC : NOTIFY, source, 0);
    if (way == 5) add(SYNC_EVENT, 0, add(RECORD, source, 0));
    if (way == 6) {
      int relay = (int)below(STREAMS);
      add(WAIT_STREAM, relay, source);
      add(WAIT_STREAM, work.stream, relay);
    }
    if (way < 7) continue;
    int hold = add(WAIT_HOLD, work.stream, 0);
    program[length++] = work;
    for (int s = 0; s < STREAMS; s++) add(s == work.stream ? NOTHING : SYNC, s, 0);
    add(SIGNAL, 0, hold);
    return;
  }
}

/* ---- Running them ---- */

static weir_status touch_nothing(void *unused) { return (void)unused, WEIR_OK; }
static void ignore(weir_status status, void *unused) { (void)status, (void)unused; }

static void queue_work(weir_stream on, const weir_buffer *buffers, range to, range from) {
  static char host[BYTES];
  if (!to.size) {
    weir_arg arg = weir_arg_range(buffers[from.memory], from.offset, from.size, WEIR_READ);
    OK(weir_stream_submit(
        on, &(weir_task){.size = sizeof(weir_task), .host_fn = touch_nothing, .buffers = &arg, .buffer_count = 1}));
  } else if (!from.size) {
    OK(weir_fill(on, buffers[to.memory], to.offset, to.size, "x", 1));
  } else if (to.memory == HOST) {
    OK(weir_download(on, host + to.offset, buffers[from.memory], from.offset, to.size));
  } else if (from.memory == HOST) {
    OK(weir_upload(on, buffers[to.memory], to.offset, host + from.offset, to.size));
  } else {
    OK(weir_copy(on, buffers[to.memory], to.offset, buffers[from.memory], from.offset, to.size));
  }
}

static void run_program_here(void) {
  weir_device device = select_device(getenv("WEIR_DEVICE"));
  weir_stream streams[STREAMS];
  weir_buffer buffers[BUFFERS];
  weir_event events[MOST] = {0};
  for (int s = 0; s < STREAMS; s++) streams[s] = new_stream(device);
  for (int b = 0; b < BUFFERS; b++) buffers[b] = new_buffer(device, BYTES);
  for (int i = 0; i < length; i++) {
    instruction at = program[i];
    weir_stream on = streams[at.stream];
    if (at.kind == WORK) queue_work(on, buffers, at.written, at.read);
    if (at.kind == RECORD) OK(weir_event_record(events[i] = new_event(), on));
    if (at.kind == WAIT_EVENT) OK(weir_stream_wait_event(on, events[at.other]));
    if (at.kind == WAIT_STREAM) OK(weir_stream_wait_stream(on, streams[at.other]));
    if (at.kind == WAIT_HOLD) events[i] = hold_stream(on);
    if (at.kind == SIGNAL && events[at.other].id) OK(weir_event_signal(events[at.other], WEIR_OK));
    if (at.kind == SYNC) OK(weir_stream_sync(on, PATIENCE));
    if (at.kind == SYNC_EVENT) OK(weir_event_sync(events[at.other], PATIENCE));
    if (at.kind == NOTIFY) OK(weir_stream_notify(on, ignore, NULL));
    if (at.kind == NOTIFY) OK(weir_stream_sync_callbacks(on, PATIENCE));
  }
  OK(weir_shutdown(PATIENCE));
}

static bool checker_finds_something(const char *findings) {
  struct stat file;
  unlink(findings);
  expect_child_exits(run_program_here, 0);
  EXPECT_EQUAL(0, stat(findings, &file));
  return file.st_size > 0;
}

static void remove_one_wait(void) {
  int waits[MOST], count = 0;
  for (int i = 0; i < length; i++) {
    if (program[i].kind >= WAIT_EVENT) waits[count++] = i;
  }
  if (count) program[waits[below((size_t)count)]].kind = NOTHING;
}

/* Half of them run on a plugin with native queues. The races are real, so ThreadSanitizer sees only the sound ones. */
TEST_ROWS(checker_agrees_with_the_oracle_on_1000_programs_and_on_each_with_a_wait_removed, ROWS) {
  const char *findings = in_scratch("findings");
  int races = 0, programs = UNDER_TSAN || UNDER_ASAN ? 25 : PROGRAMS / ROWS;
  setenv("WEIR_CHECK", "1", 1);
  setenv("WEIR_CHECK_FILE", findings, 1);
  copy_file(in_scratch("plugins/weir-example.so"), in_build("tests/abi-1.0/queued.so"));
  setenv("WEIR_DEVICE", row % 2 ? "example" : "cpu", 1);
  for (int number = row * programs; number < (row + 1) * programs; number++) {
    seed = (uint64_t)number;
    length = 0;
    for (int i = 0; i < OPERATIONS; i++) add_ordered(random_work());
    EXPECT(!has_race(), "program %d is not ordered", number);
    EXPECT(!checker_finds_something(findings), "program %d is ordered, yet: %s", number, read_file(findings).bytes);
    remove_one_wait();
    bool expected = has_race();
    races += expected;
    EXPECT(UNDER_TSAN || checker_finds_something(findings) == expected, "without a wait, program %d has %s race",
           number, expected ? "a" : "no");
  }
  EXPECT(races > programs / 5 && races < programs, "%d of %d programs had a race, which tests too little", races,
         programs);
}
