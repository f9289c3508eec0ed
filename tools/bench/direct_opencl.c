/* It flushes where the specification asks for it, and no more. */
#include "bench/direct.h"
#include "opencl.h"

const char direct_backend[] = "opencl";

static const size_t one[3] = {1, 1, 1};
static direct_setup given;
static cl_kernel nothing, churn;
static cl_mem rows[2]; /* its own, since the rectangular copy takes no addresses */
static void (*called)(void);

void direct_open(const direct_setup *setup) {
  cl_context context = NULL;
  cl_program program = NULL;
  given = *setup;
  require_success(driver_open(&opencl_library), "open");
  DIRECT(queue_info, given.queues[0], CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
  require_success(CREATE(program, program_create, context, 1, &given.image, NULL), "program_create");
  DIRECT(program_build, program, 0, NULL, "", NULL, NULL);
  require_success(CREATE(nothing, kernel_create, program, "nothing_weir_"), "kernel_create");
  DIRECT(set_argument, nothing, 0, 1, NULL);
  require_success(CREATE(churn, kernel_create, program, "churn_weir_"), "kernel_create");
  DIRECT(set_argument, churn, 2, 1, NULL);
  for (int i = 0; i < 2; i++) {
    require_success(CREATE(rows[i], buffer_create, context, CL_MEM_READ_WRITE, ROWS_BYTES, NULL), "buffer_create");
    DIRECT(buffer_fill, given.queues[0], rows[i], "\1", 1, 0, ROWS_BYTES, 0, NULL, NULL);
  }
}

void direct_copy(size_t size) {
  DIRECT(svm_copy, given.queues[0], CL_FALSE, given.dst, given.src, size, 0, NULL, NULL);
}

void direct_copy_rows(size_t width) {
  static const size_t origin[3] = {0};
  DIRECT(rect_copy, given.queues[0], rows[0], rows[1], origin, origin, (size_t[]){width, ROW_COUNT, 1}, 2 * width, 0,
         width, 0, 0, NULL, NULL);
}

void direct_launch(void) { DIRECT(launch, given.queues[0], nothing, 3, NULL, one, one, 0, NULL, NULL); }

void direct_hop(void) {
  cl_event event = NULL;
  DIRECT(marker, given.queues[0], 0, NULL, &event);
  DIRECT(flush, given.queues[0]);
  DIRECT(barrier, given.queues[1], 1, &event, NULL);
  DIRECT(event_release, event);
}

void direct_sync(int queue) { DIRECT(finish, given.queues[queue]); }

void direct_churn(uint32_t rounds) {
  DIRECT(set_pointer, churn, 0, given.dst);
  DIRECT(set_argument, churn, 1, sizeof rounds, &rounds);
  DIRECT(launch, given.queues[0], churn, 3, NULL, one, one, 0, NULL, NULL);
}

static void CL_CALLBACK call(cl_event event, cl_int state, void *unused) {
  (void)event, (void)state, (void)unused, called();
}

void direct_call(void (*function)(void)) {
  cl_event event = NULL;
  called = function;
  DIRECT(marker, given.queues[0], 0, NULL, &event);
  DIRECT(event_callback, event, CL_COMPLETE, call, NULL);
  DIRECT(flush, given.queues[0]);
  DIRECT(event_release, event);
}
