/* The memory of cuda and hip: what they refuse to ask for, and what they leave to its owner. */
#include <cuda.h>
#include <hip/hip_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/backend.h"

#define PAGE ((size_t)4096)

static driver stand_in;
static bool is_cuda;

static weir_device open_on(int row) {
  stand_in = use_driver(row);
  is_cuda = row < HIP_5;
  weir_device device = select_device(stand_in.backend);
  OK(weir_device_push(device));
  return device;
}

static uint64_t calls_of(const char *in_cuda, const char *in_hip) {
  return stand_in.calls_of(is_cuda ? in_cuda : in_hip);
}

static uint64_t registrations(void) { return calls_of("cuMemHostRegister_v2", "hipHostRegister"); }

static char *programs_pinned_memory(size_t size) {
  void *made = NULL;
  EXPECT_EQUAL(0, is_cuda ? (int)VENDOR(&stand_in, cuMemHostAlloc)(&made, size, 0)
                          : (int)VENDOR(&stand_in, hipHostMalloc)(&made, size, 0));
  return made;
}

static void program_registers(void *address, size_t size) {
  EXPECT_EQUAL(0, is_cuda ? (int)VENDOR(&stand_in, cuMemHostRegister)(address, size, CU_MEMHOSTREGISTER_PORTABLE)
                          : (int)VENDOR(&stand_in, hipHostRegister)(address, size, 0));
}

static bool is_pinned(void *address) {
  CUdeviceptr number = 0;
  void *pointer = NULL;
  return is_cuda ? VENDOR(&stand_in, cuMemHostGetDevicePointer)(&number, address, 0) == CUDA_SUCCESS
                 : VENDOR(&stand_in, hipHostGetDevicePointer)(&pointer, address, 0) == hipSuccess;
}

static char *map_pages(size_t size) {
  char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(pages != MAP_FAILED, "cannot map %zu bytes", size);
  return pages;
}

TEST_ROWS(P8_unified_memory_past_what_is_free_never_reaches_the_driver, GPU_DRIVERS) {
  setenv("STANDIN_MEMORY_GIB", "1", 1);
  setenv("WEIR_POOL", "0", 1);
  weir_device device = open_on(row);
  weir_buffer first, second;
  new_buffer(device, 300 * MIB);
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_UNIFIED, 700 * MIB, &first));
  EXPECT_MESSAGE("bytes free");
  EXPECT_EQUAL(0, calls_of("cuMemAllocManaged", "hipMallocManaged"));

  /* The driver still calls this memory free, as nothing has touched it. */
  OK(weir_buffer_alloc(device, WEIR_MEMORY_UNIFIED, 400 * MIB, &first));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_UNIFIED, 300 * MIB, &second));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 300 * MIB, &second));
  OK(weir_buffer_release(first));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_UNIFIED, 600 * MIB, &second));
  EXPECT_EQUAL(2, calls_of("cuMemAllocManaged", "hipMallocManaged"));
}

TEST_ROWS(P8_pinned_memory_past_the_hosts_never_reaches_the_driver, GPU_DRIVERS) {
  if (UNDER_TSAN) skip_test("ThreadSanitizer cannot shadow all of the host's memory");
  setenv("WEIR_POOL", "0", 1);
  size_t all = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
  weir_device device = open_on(row);
  weir_buffer most, rest;
  OK(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, all / 4 * 3, &most));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_PINNED, all / 2, &rest));
  EXPECT_EQUAL(1, calls_of("cuMemHostAlloc", "hipHostMalloc"));
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, map_pages(all / 2), all / 2, NULL, NULL, &rest));
  EXPECT_EQUAL(0, registrations());
  OK(weir_buffer_release(most));
  OK(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, all / 2, &rest));
}

static void fill_through_a_wrapper(weir_device device, char *start, size_t size) {
  weir_buffer wrapper;
  weir_stream stream = new_stream(device);
  weir_buffer source = new_buffer(device, size);
  memset(start, 0, size);
  OK(weir_fill(stream, source, 0, size, "w", 1));
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, start, size, NULL, NULL, &wrapper));
  OK(weir_copy(stream, wrapper, 0, source, 0, size));
  OK(weir_buffer_release(wrapper));
  OK(weir_stream_sync(stream, PATIENCE));
  OK(weir_device_trim(device));
  for (size_t i = 0; i < size; i++) EXPECT_EQUAL('w', start[i]);
}

TEST_ROWS(P13_wrap_leaves_the_programs_pinned_allocation_alone, GPU_DRIVERS) {
  weir_device device = open_on(row);
  char *own = programs_pinned_memory(8 * PAGE);
  fill_through_a_wrapper(device, own, 8 * PAGE);
  fill_through_a_wrapper(device, own + PAGE + 8, 100);
  EXPECT_EQUAL(0, registrations());
  EXPECT(is_pinned(own) && is_pinned(own + 8 * PAGE - 1), "the allocation is gone");
}

TEST_ROWS(P13_wrap_leaves_the_programs_registrations_alone_however_they_overlap, GPU_DRIVERS) {
  /* In pages, of which the program has registered 4 to 7 and 10 to 13. */
  static const size_t wraps[][2] = {{4, 8}, {5, 6}, {4, 9}, {2, 6}, {6, 9}, {2, 9}, {4, 14}, {0, 16}};
  weir_device device = open_on(row);
  char *pages = map_pages(16 * PAGE);
  program_registers(pages + 4 * PAGE, 4 * PAGE);
  program_registers(pages + 10 * PAGE, 4 * PAGE);
  for (size_t i = 0; i < COUNT_OF(wraps); i++) {
    fill_through_a_wrapper(device, pages + wraps[i][0] * PAGE, (wraps[i][1] - wraps[i][0]) * PAGE);
    for (size_t page = 0; page < 16; page++) {
      EXPECT_EQUAL((page >= 4 && page < 8) || (page >= 10 && page < 14), is_pinned(pages + page * PAGE));
    }
  }
  if (!is_cuda) EXPECT_EQUAL(2, registrations()); /* CUDA can be left to refuse an overlap */
}
