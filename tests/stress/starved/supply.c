/* Stands in for libc's allocation and thread calls: counts them, and refuses them on request. */
#include "stress/starved/supply.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static atomic_long requests, first_refused, last_refused, outstanding;
static atomic_bool has_refused;

void supply_cut(long first, long last) {
  last_refused = 0;
  requests = 0;
  first_refused = first;
  last_refused = last;
}

bool supply_has_refused(void) { return has_refused; }
long supply_outstanding(void) { return outstanding; }

static bool grant(long count) {
  long number = ++requests;
  if (number >= first_refused && number <= last_refused) {
    has_refused = true;
    errno = ENOMEM;
    return false;
  }
  outstanding += count;
  return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
#define SUPPLY(type, name, parameters, result) \
  type supply_##name parameters;               \
  type supply_##name parameters { return result; }
/* NOLINTEND(bugprone-macro-parentheses) */

SUPPLY(void *, malloc, (size_t size), grant(1) ? malloc(size) : NULL)
SUPPLY(void *, calloc, (size_t count, size_t size), grant(1) ? calloc(count, size) : NULL)
SUPPLY(void *, realloc, (void *old, size_t size), grant(!old) ? realloc(old, size) : NULL)
SUPPLY(void *, aligned_alloc, (size_t unit, size_t size), grant(1) ? aligned_alloc(unit, size) : NULL)
SUPPLY(int, posix_memalign, (void **out, size_t unit, size_t size), grant(1) ? posix_memalign(out, unit, size) : ENOMEM)
SUPPLY(char *, strdup, (const char *text), grant(1) ? strdup(text) : NULL)
SUPPLY(char *, strndup, (const char *text, size_t most), grant(1) ? strndup(text, most) : NULL)
SUPPLY(int, pthread_create, (pthread_t * out, const pthread_attr_t *how, void *(*run)(void *), void *arg),
       grant(1) ? pthread_create(out, how, run, arg) : EAGAIN)

int supply_pthread_join(pthread_t thread, void **out);
int supply_pthread_join(pthread_t thread, void **out) {
  outstanding--;
  return pthread_join(thread, out);
}

int supply_pthread_tryjoin_np(pthread_t thread, void **out);
int supply_pthread_tryjoin_np(pthread_t thread, void **out) {
  int failure = pthread_tryjoin_np(thread, out);
  outstanding -= !failure;
  return failure;
}

void supply_free(void *block);
void supply_free(void *block) {
  outstanding -= block != NULL;
  free(block);
}
