/* Starts exits/leave.c a thousand times to exit, and a thousand times to unload the library (R4).
 * Then exits while the kernels of a C++ module run, or while it is being unloaded. */
#include "stress/backends.h"
#include "stress/exits/scene.h"
#include "system/harness/files.h"
#include "system/harness/process.h"
#include "system/harness/work.h"

static const char *const ways_to_exit[] = {"main", "thread"};

/* The backends with a driver share a fifth of the runs, and PoCL, which is slow to start, has few of those. */
static const int shares[BACKENDS] = {[CPU] = 500, [QUEUED] = 300, [CUDA] = 96, [HIP] = 96, [OPENCL] = 8};

static void leave_often(int backend, const char *program, const char *const *ways, size_t way_count) {
  const char *name = backend_prepare(backend);
  const char *scene = in_build("tests/exits/scene.so");
  program = in_build(program);
  for (size_t run = 0; run < (size_t)shares[backend]; run++) {
    const char *way = ways[run % way_count], *seed = text("%zu", run / way_count);
    outcome ran = RUN(program, scene, name, way, seed);
    EXPECT(ran.code == EXIT_MARK && !*ran.err, "`%s %s %s %s %s` ended with %d: %.1500s", program, scene, name, way,
           seed, ran.code, ran.err);
  }
}

TEST_ROWS(exits, BACKENDS) { leave_often(row, "tests/exits/linked", ways_to_exit, COUNT_OF(ways_to_exit)); }

TEST_ROWS(unloads, BACKENDS) { leave_often(row, "tests/exits/loading", (const char *const[]){"dlclose"}, 1); }

static unsigned turn;

static weir_module load_tables(weir_device device) {
  weir_module module;
  OK(weir_module_load_file(device, in_build("tests/exits/tables.so"), &module));
  return module;
}

static void exit_among_tables(void) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_module module = load_tables(device);
  weir_grid grid = weir_grid_1d(turn & 1 ? 4 : 1, 1);
  weir_kernel kernel = kernel_of(module, turn & 2 ? "late" : "early");
  for (int i = 0; i < (turn & 4 ? 1 : 500); i++) OK(weir_launch(stream, kernel, &grid, NULL, 0));
  if (turn & 4) OK(weir_stream_sync(stream, PATIENCE));
  OK(weir_module_release(module));
  if (turn >= 8) nap((uint64_t)turn / 8 * (turn & 4 ? 2000 : 50000));
  exit(EXIT_MARK);
}

static void exit_beside_an_endless_kernel(void) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_grid grid = weir_grid_1d(1, 1);
  weir_arg arg = weir_arg_buffer(new_buffer(device, sizeof(int)), WEIR_WRITE);
  volatile int *started = NULL;
  OK(weir_buffer_address(arg.buffer, (void **)&started));
  *started = 0;
  OK(weir_launch(stream, kernel_of(load_tables(device), "endless"), &grid, &arg, 1));
  EXPECT_EVENTUALLY(*started, "the kernel did not start");
  exit(EXIT_MARK);
}

TEST_ROWS(exits_with_statics, 2) {
  for (turn = 0; turn < (row ? 1 : 400); turn++)
    expect_child_exits(row ? exit_beside_an_endless_kernel : exit_among_tables, EXIT_MARK);
}
