/* Starts exits/leave.c a thousand times to exit, and a thousand times to unload the library (R4). */
#include "stress/backends.h"
#include "stress/exits/scene.h"
#include "system/harness/files.h"
#include "system/harness/process.h"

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
