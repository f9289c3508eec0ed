/* A device with what all errands on it share, and the state of a thread that its entries must leave alone. */
#ifndef CONFORMANCE_KIT_SITE_H
#define CONFORMANCE_KIT_SITE_H

#include <signal.h>

#include "conformance/kit/ballast.h"

enum { NATIVE_KINDS = WEIR_NATIVE_KERNEL + 1, LARGE_VALUE = 1000 };

typedef struct native_answer {
  weir_status status;
  void *handle;
} native_answer;

/* It must not move. */
typedef struct site {
  rig on;
  struct site *peer; /* another device, which is open, or NULL */
  uint32_t device_count;
  bool is_open;
  ballast weight;

  /* The test kernels, or NULL. */
  uint8_t *image;
  size_t image_size;
  void *module, *mix_in, *echo_large;

  /* What the device first answered. */
  native_answer natives[NATIVE_KINDS];
  const weir_extension *const *extensions;

  /* Whether what push gives names the current device, and then what names this one. */
  bool shows_current;
  uint64_t token;
} site;

void site_open(site *self, uint32_t index);
void site_close(site *self);

/* Runs `body` on the target, with its peer open if it has one. It may close the target and open it again. */
void on_site(void (*body)(site *here));

bool sites_reach_each_other(const site *self);
native_answer ask_native(site *self, weir_native_kind kind);

typedef struct thread_state {
  sigset_t mask;
  int rounding;
  bool keeps_subnormals;
  site *probe; /* NULL where the current device cannot be seen */
  uint64_t current;
} thread_state;

/* Both may push and pop a device. The first leaves just one signal blocked, so that a change shows either way. `what`
 * names the call in between. */
thread_state thread_state_now(site *self);
void expect_thread_state(const thread_state *before, const char *what);

#endif
