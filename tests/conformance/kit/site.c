/* Opens a device with its test kernels and ballast, and compares a thread's signal mask, floating-point mode and
 * current device. */
#include "conformance/kit/site.h"

#include <fenv.h>
#include <float.h>

/* What push gives back is the only view of the current device. */
static uint64_t current_token(site *probe) {
  uint64_t previous = 0;
  OK(ENTRY(device_push, &probe->on.device, &previous));
  OK(ENTRY(device_pop, &probe->on.device, previous));
  return previous;
}

/* It might as well be a depth, or the address of a record. */
static void learn_tokens(site *self) {
  if (!target.plugin.device_push || target.plugin.flags & WEIR_PLUGIN_ONE_THREAD) return;
  uint64_t outer = 0, inner = 0;
  OK(ENTRY(device_push, &self->on.device, &outer));
  OK(ENTRY(device_push, &self->on.device, &inner));
  self->token = current_token(self);
  self->shows_current = self->token == inner;
  OK(ENTRY(device_pop, &self->on.device, inner));
  OK(ENTRY(device_pop, &self->on.device, outer));
}

static void load_kernels(site *self) {
  if (!device_has(WEIR_CAP_KERNELS) || !target.module[0]) return;
  if (strcmp(self->on.info.module_format, target.info.module_format) != 0) return;
  self->image = read_test_module(&self->image_size);
  OK(ENTRY(module_load, &self->on.device, self->image, self->image_size, &self->module));
  OK(rig_kernel(&self->on, self->module, "mix_in", &self->mix_in));
  if (arguments_fit(1, LARGE_VALUE)) OK(rig_kernel(&self->on, self->module, "echo_large", &self->echo_large));
}

native_answer ask_native(site *self, weir_native_kind kind) {
  void *objects[NATIVE_KINDS] = {[WEIR_NATIVE_MODULE] = self->module, [WEIR_NATIVE_KERNEL] = self->mix_in};
  native_answer answer = {WEIR_UNSUPPORTED, NULL};
  if (!target.plugin.native_handle || (kind >= WEIR_NATIVE_MODULE && !self->module)) return answer;
  answer.status = ENTRY(native_handle, &self->on.device, kind, objects[kind], &answer.handle);
  if (answer.status != WEIR_UNSUPPORTED) OK(answer.status);
  return answer;
}

void site_open(site *self, uint32_t index) {
  *self = (site){.peer = self->peer, .device_count = self->device_count, .is_open = true};
  OK(rig_open(&self->on, index));
  learn_tokens(self);
  self->weight = new_ballast(&self->on);
  load_kernels(self);
  for (weir_native_kind kind = 0; kind < NATIVE_KINDS; kind++) self->natives[kind] = ask_native(self, kind);
  if (target.plugin.device_extensions) OK(ENTRY(device_extensions, &self->on.device, &self->extensions));
}

void site_close(site *self) {
  if (self->module) OK(ENTRY(module_unload, &self->on.device, self->module));
  free(self->image);
  drop_ballast(&self->weight);
  OK(rig_close(&self->on));
  self->is_open = false;
}

void on_site(void (*body)(site *here)) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  uint32_t count = direct_begin();
  site here = {.device_count = count}, there = {.device_count = count, .peer = &here};
  site_open(&here, target.info.index);
  if (count > 1) site_open(here.peer = &there, peer_index());
  body(&here);
  if (here.is_open) site_close(&here);
  if (there.is_open) site_close(&there);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  direct_end();
}

bool sites_reach_each_other(const site *self) { return self->peer && rigs_are_peers(&self->on, &self->peer->on); }

static bool keeps_subnormals(void) {
  volatile float least = FLT_MIN;
  volatile float half = least / 2;
  return half * 2 == least;
}

thread_state thread_state_now(site *self) {
  thread_state now = {
      .rounding = fegetround(), .keeps_subnormals = keeps_subnormals(), .probe = self->peer ? self->peer : self};
  sigemptyset(&now.mask);
  sigaddset(&now.mask, SIGUSR2);
  pthread_sigmask(SIG_SETMASK, &now.mask, NULL);
  if (!now.probe->is_open || !now.probe->shows_current) now.probe = NULL;
  if (now.probe) now.current = current_token(now.probe);
  return now;
}

void expect_thread_state(const thread_state *before, const char *what) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    bool blocked = sigismember(&mask, number) == 1;
    EXPECT(blocked == (sigismember(&before->mask, number) == 1),
           "expected %s to leave the thread's signal mask alone, saw signal %d %s", what, number,
           blocked ? "blocked" : "unblocked");
  }
  /* A blocking plugin works on the library's threads, which start each kernel afresh (H6). */
  EXPECT(!target.plugin.queue_create ||
             (fegetround() == before->rounding && keeps_subnormals() == before->keeps_subnormals),
         "expected %s to leave the thread's floating-point mode alone, saw it changed", what);
  EXPECT(!before->probe || current_token(before->probe) == before->current,
         "expected %s to leave the thread's current device alone, saw device_push report another", what);
}
