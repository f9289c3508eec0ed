/* Refusing the requests for memory that a driver would not refuse cleanly. A driver accepts more unified memory than
 * its device has, which can hang the card, and it tries to lock pinned memory until the host has none left. */
#include <unistd.h>

#include "common/host_memory.h"
#include "gpu/gpu.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of every device's budget, and of this: */
static size_t pinned;

static size_t less(size_t amount, size_t taken) { return amount > taken ? amount - taken : 0; }

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static size_t *count_of(gpu_budget *budget, weir_memory memory) {
  return memory == WEIR_MEMORY_PINNED ? &pinned : memory == WEIR_MEMORY_UNIFIED ? &budget->unified : &budget->device;
}

/* The driver counts unified memory as free until a kernel touches it, so this takes all of Weir's as used. What others
 * use can be told from it only while Weir has none; after that, it can be seen only to shrink. */
static size_t device_room(gpu_budget *budget, size_t available, size_t total) {
  size_t unexplained = less(total - available, budget->device);
  budget->others = budget->unified ? least(budget->others, unexplained) : unexplained;
  return least(available, less(total, budget->others + budget->device + budget->unified));
}

static size_t pinned_room(void) { return less((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize(), pinned); }

static weir_status check_room(gpu_budget *budget, weir_memory memory, size_t size) {
  size_t available = 0;
  size_t total = 0;
  bool on_device = memory != WEIR_MEMORY_PINNED;
  if (on_device) TRY(CALL(memory_info, &available, &total));
  size_t room = on_device ? device_room(budget, available, total) : pinned_room();
  if (size <= room) return WEIR_OK;
  return host->fail(WEIR_OUT_OF_MEMORY,
                    on_device ? "the device has only %zu bytes free, counting all unified memory as used"
                              : "the host has only %zu bytes that Weir has not pinned",
                    room);
}

weir_status gpu_budget_check_device(gpu_budget *budget, size_t size) {
  pthread_mutex_lock(&lock);
  weir_status status = budget->unified ? check_room(budget, WEIR_MEMORY_DEVICE, size) : WEIR_OK;
  pthread_mutex_unlock(&lock);
  return status;
}

weir_status gpu_budget_take(gpu_budget *budget, weir_memory memory, size_t size) {
  pthread_mutex_lock(&lock);
  weir_status status = memory == WEIR_MEMORY_DEVICE ? WEIR_OK : check_room(budget, memory, size);
  if (status == WEIR_OK && memory == WEIR_MEMORY_PINNED) status = host_memory_take(size);
  if (status == WEIR_OK) *count_of(budget, memory) += size;
  pthread_mutex_unlock(&lock);
  return status;
}

void gpu_budget_give_back(gpu_budget *budget, weir_memory memory, size_t size) {
  pthread_mutex_lock(&lock);
  *count_of(budget, memory) -= size;
  if (memory == WEIR_MEMORY_PINNED) host_memory_give_back(size);
  pthread_mutex_unlock(&lock);
}
