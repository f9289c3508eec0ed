/* Shared virtual memory, and the commands that still use it. */
#include <search.h>
#include <stdlib.h>

#include "layer.h"

/* The latest command of one queue that touches an allocation. */
typedef struct use {
  struct use *next;
  cl_command_queue queue;
  cl_event done;
} use;

typedef struct allocation {
  uintptr_t start, end;
  object *context;
  use *uses;
} allocation;

static void *tree;

static int compare(const void *left, const void *right) {
  const allocation *a = left, *b = right;
  return a->end <= b->start ? -1 : b->end <= a->start;
}

static allocation *find(const void *pointer) {
  allocation **found = tfind(&(allocation){.start = (uintptr_t)pointer, .end = (uintptr_t)pointer + 1}, &tree, compare);
  return found ? *found : NULL;
}

bool svm_is_allocated(const void *pointer) { return find(pointer); }

void svm_check_range(const object *context, const void *pointer, size_t size) {
  const allocation *memory = find(pointer);
  if (!memory) return;
  if (memory->context != context) fatal("%p is SVM of another context", pointer);
  if (size > memory->end - (uintptr_t)pointer) fatal("%zu bytes at %p overrun their allocation", size, pointer);
}

static void forget_finished_uses(allocation *memory) {
  for (use **link = &memory->uses, *each; (each = *link);) {
    cl_int status = CL_QUEUED;
    real.clGetEventInfo(each->done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status > CL_COMPLETE) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    real.clReleaseEvent(each->done);
    free(each);
  }
}

void svm_note_use(const command *next, const void *pointer) {
  allocation *memory = next->done ? find(pointer) : NULL;
  if (!memory) return;
  use *latest = memory->uses;
  while (latest && latest->queue != next->queue->handle) latest = latest->next;
  if (latest) {
    real.clReleaseEvent(latest->done);
  } else {
    forget_finished_uses(memory);
    latest = resize(NULL, sizeof *latest);
    *latest = (use){.next = memory->uses, .queue = next->queue->handle};
    memory->uses = latest;
  }
  real.clRetainEvent(latest->done = next->done);
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  if (enter(CALL_clSVMAlloc)) return NULL;
  if (mode.coarse && flags & (CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)) return NULL;
  void *pointer = real.clSVMAlloc(native_of(CONTEXT, context), flags, size, alignment);
  if (!pointer) return NULL;
  allocation *memory = resize(NULL, sizeof *memory);
  lock();
  *memory = (allocation){(uintptr_t)pointer, (uintptr_t)pointer + size, object_find(CONTEXT, context), NULL};
  if (!tsearch(memory, &tree, compare)) fatal("the layer itself is out of memory");
  count_member(memory->context, SVM, 1);
  unlock();
  return pointer;
}

void clSVMFree(cl_context context, void *svm_pointer) {
  enter(CALL_clSVMFree);
  cl_context native = native_of(CONTEXT, context);
  if (!svm_pointer) return;
  lock();
  allocation *memory = find(svm_pointer);
  if (!memory || memory->start != (uintptr_t)svm_pointer || memory->context->handle != context)
    fatal("%p is not a live SVM allocation of this context", svm_pointer);
  forget_finished_uses(memory);
  if (memory->uses) fatal("an unfinished command still uses %p", svm_pointer);
  tdelete(memory, &tree, compare);
  count_member(memory->context, SVM, -1);
  unlock();
  free(memory);
  real.clSVMFree(native, svm_pointer);
}
