/* The time from launching a kernel until the program knows that it has ended, through Weir and through the driver's
 * own sync or callback, in alternate rounds. The difference is the median over the pairs of rounds. */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bench/overhead.h"
#include "weir/cli.h"

enum { WARM_UP = 3, MOST_PAIRS = 301 };

#define LONG_TIMEOUT UINT64_C(60000000000)

typedef enum wait_kind { SYNC, TIMED_SYNC, CALLBACK, HOST_FUNCTION, WAIT_KINDS } wait_kind;

static weir_stream stream;
static weir_kernel churn;
static weir_buffer out;
static sem_t called;
static double called_at;

static void note_call(void) {
  called_at = cli_seconds();
  sem_post(&called);
}

static void callback(weir_status status, void *unused) {
  (void)unused;
  OK(status);
  note_call();
}

static weir_status host_function(void *unused) {
  (void)unused;
  note_call();
  return WEIR_OK;
}

static void queue_through_weir(wait_kind kind, uint32_t rounds) {
  weir_grid one = weir_grid_1d(1, 1);
  OK(weir_launch(stream, churn, &one,
                 (weir_arg[]){weir_arg_buffer(out, WEIR_WRITE), weir_arg_value(&rounds, sizeof rounds)}, 2));
  if (kind == CALLBACK) OK(weir_stream_notify(stream, callback, NULL));
  if (kind == HOST_FUNCTION) OK(weir_stream_call(stream, host_function, NULL));
}

/* Microseconds. */
static double time_one(wait_kind kind, bool direct, uint32_t rounds) {
  bool calls = kind >= CALLBACK;
  double start = cli_seconds();
  if (direct) {
    direct_churn(rounds);
    if (calls) direct_call(note_call);
  } else {
    queue_through_weir(kind, rounds);
  }
  while (calls && sem_wait(&called) != 0) continue;
  if (direct) {
    direct_sync(0);
  } else {
    OK(weir_stream_sync(stream, kind == TIMED_SYNC ? LONG_TIMEOUT : WEIR_FOREVER));
  }
  return ((calls ? called_at : cli_seconds()) - start) * 1e6;
}

static double typical_time(uint32_t rounds) {
  double times[9];
  for (size_t i = 0; i < sizeof times / sizeof times[0]; i++) times[i] = time_one(SYNC, true, rounds);
  return median(times, sizeof times / sizeof times[0]);
}

static double rounds_per_microsecond(void) {
  double empty = typical_time(0);
  for (uint32_t rounds = 1 << 12; rounds < 1 << 28; rounds *= 2) {
    double time = typical_time(rounds) - empty;
    if (time > 4000) return rounds / time;
  }
  exit(cli_error(EXIT_FAILED, "the kernel takes no time, however many rounds it has"));
}

static double cpu_microseconds(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3;
}

static void measure(wait_kind kind, int length, uint32_t rounds, int pairs) {
  static const char *const names[] = {"sync", "sync with timeout", "callback", "host function"};
  double times[2][MOST_PAIRS];
  double later[MOST_PAIRS];
  double cpu[2] = {0};
  double wall[2] = {0};
  for (int i = 0; i < 2 * WARM_UP; i++) time_one(kind, i & 1, rounds);
  for (int pair = 0; pair < pairs; pair++) {
    for (int turn = 0; turn < 2; turn++) {
      bool direct = (pair + turn) & 1;
      double cpu_before = cpu_microseconds();
      double before = cli_seconds();
      times[direct][pair] = time_one(kind, direct, rounds);
      wall[direct] += (cli_seconds() - before) * 1e6;
      cpu[direct] += cpu_microseconds() - cpu_before;
    }
    later[pair] = times[0][pair] - times[1][pair];
  }
  printf("%-20s %7d %10.1f %10.1f %10.1f %11.2f %13.2f\n", names[kind], length, median(times[0], pairs),
         median(times[1], pairs), median(later, pairs), cpu[0] / wall[0], cpu[1] / wall[1]);
}

double measure_waits(weir_stream on, weir_kernel kernel, weir_buffer buffer) {
  static const int lengths[] = {20, 200, 10000};
  stream = on;
  churn = kernel;
  out = buffer;
  sem_init(&called, 0, 0);
  double rate = rounds_per_microsecond();
  printf("\n%-20s %7s %10s %10s %10s %11s %13s\n", "us", "kernel", "Weir", "direct", "later", "Weir cores",
         "direct cores");
  for (wait_kind kind = SYNC; kind < WAIT_KINDS; kind++) {
    for (size_t i = 0; i < sizeof lengths / sizeof lengths[0]; i++) {
      measure(kind, lengths[i], (uint32_t)(rate * lengths[i]), lengths[i] < 1000 ? MOST_PAIRS : 51);
    }
  }
  return rate;
}
