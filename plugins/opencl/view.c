/* Buffer objects over shared virtual memory, for which OpenCL has no rectangular calls of its own.
 *
 * A buffer that is made with CL_MEM_USE_HOST_PTR from what clSVMAlloc returned has that memory as its storage. There
 * may be only one for each allocation, and it must be released first. So memory that the program wrapped gets none. */
#include <search.h>
#include <stdlib.h>

#include "opencl.h"

typedef struct view {
  char *start;
  size_t size;
  cl_mem buffer; /* made when it is first needed */
} view;

static int compare(const void *first, const void *second) {
  uintptr_t a = (uintptr_t)((const view *)first)->start;
  uintptr_t b = (uintptr_t)((const view *)second)->start;
  return (a > b) - (a < b);
}

static view *find(const opencl_device *self, void *start) {
  view **found = tfind(&(view){.start = start}, &self->views, compare);
  return found ? *found : NULL;
}

void opencl_view_allow(opencl_device *self, void *start, size_t size) {
  view *added = malloc(sizeof *added);
  if (!added) return;
  *added = (view){.start = start, .size = size};
  pthread_mutex_lock(&self->views_lock);
  if (!tsearch(added, &self->views, compare)) free(added);
  pthread_mutex_unlock(&self->views_lock);
}

void opencl_view_end(opencl_device *self, void *start) {
  pthread_mutex_lock(&self->views_lock);
  view *ended = find(self, start);
  if (ended) tdelete(ended, &self->views, compare);
  pthread_mutex_unlock(&self->views_lock);
  if (ended && ended->buffer) (void)driver.buffer_release(ended->buffer);
  free(ended);
}

cl_mem opencl_view_of(opencl_device *self, const weir_place *place, size_t *out_offset) {
  *out_offset = self->has_svm ? (uintptr_t)place->address - (uintptr_t)place->handle : place->offset;
  if (!self->has_svm) return place->handle;
  pthread_mutex_lock(&self->views_lock);
  view *found = find(self, place->handle);
  if (found && !found->buffer) {
    found->buffer =
        driver.buffer_create(self->context, CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, found->size, found->start, NULL);
  }
  cl_mem buffer = found ? found->buffer : NULL;
  pthread_mutex_unlock(&self->views_lock);
  return buffer;
}
