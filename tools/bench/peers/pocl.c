/* PoCL: stream = in-order queue, op = native kernel. */
#include "pocl.h"

#include "kernel_workloads.h"

#define HAS_EVENT
#define HAS_ALLOC
#define HAS_FILL
typedef struct _cl_command_queue stream_t;
typedef cl_mem buf_t;
#include "streams.h"

cl_device_id device;
cl_context context;

struct call {
  op_fn fn;
  void *arg;
};
static void CL_CALLBACK trampoline(void *p) {
  struct call *c = p;
  c->fn(c->arg);
}

static stream_t *stream_new(void) {
  stream_t *s = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  CHECK(s);
  return s;
}
static void stream_free(stream_t *s) { CL(clReleaseCommandQueue(s)); }
static void stream_sync(stream_t *s) { CL(clFinish(s)); }

static void submit(stream_t *s, op_fn fn, void *arg, cl_event after, cl_event *done) {
  struct call c = {fn, arg};
  CL(clEnqueueNativeKernel(s, trampoline, &c, sizeof c, 0, NULL, NULL, !!after, after ? &after : NULL, done));
}
static void stream_op(stream_t *s, op_fn fn, void *arg) { submit(s, fn, arg, NULL, NULL); }

static buf_t buf_new(size_t n) {
  cl_mem m = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, n, touched(n), NULL);
  CHECK(m);
  return m;
}
static void stream_copy(stream_t *s, buf_t dst, buf_t src, size_t n) {
  CL(clEnqueueCopyBuffer(s, src, dst, 0, 0, n, 0, NULL, NULL));
}
static void stream_fill(stream_t *s, buf_t dst, size_t n) {
  CL(clEnqueueFillBuffer(s, dst, "\2", 1, 0, n, 0, NULL, NULL));
}

/* One command per hop: the op's own event and wait list replace record and wait. */
static void chain(stream_t *a, stream_t *b, int n, op_fn fn) {
  cl_event last = NULL;
  cl_event next = NULL;
  for (intptr_t i = 0; i < n; i++) {
    submit(i & 1 ? b : a, fn, as_arg(i), last, &next);
    if (last) CL(clReleaseEvent(last));
    last = next;
  }
  CL(clFlush(b));
  stream_sync(a);
  stream_sync(b);
  CL(clReleaseEvent(last));
}

static void event_cycle(stream_t *s) {
  cl_event e;
  CL(clEnqueueMarkerWithWaitList(s, 0, NULL, &e));
  CL(clReleaseEvent(e));
}

/* The runtime defers the release until the command has finished. */
static void alloc_cycle(stream_t *s, size_t n) {
  char one = 1;
  cl_mem m = clCreateBuffer(context, CL_MEM_READ_WRITE, n, NULL, NULL);
  CL(clEnqueueFillBuffer(s, m, &one, 1, 0, 1, 0, NULL, NULL));
  CL(clReleaseMemObject(m));
}

/* By name, since the machine may have other platforms. */
static bool find_device(void) {
  enum { MOST = 16 };
  cl_platform_id platforms[MOST];
  cl_uint count = 0;
  if (clGetPlatformIDs(MOST, platforms, &count) != CL_SUCCESS) return false;
  for (cl_uint i = 0; i < count && i < MOST; i++) {
    char name[256];
    CL(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
    if (strcmp(name, "Portable Computing Language") != 0) continue;
    return clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS;
  }
  return false;
}

int main(int argc, char **argv) {
  harness_start(argc, argv, "pocl");
  if (!find_device()) return EXIT_LACKING;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  CHECK(context);
  return run_kernel_workload() ? 0 : run_stream_workload();
}
