/* Each probe has a process of its own, which ends with no output and no core file. Whatever is the plugin's defect is
 * left for the cases to meet and explain. */
#include "conformance/runner/fault_probe.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conformance/kit/culprit.h"
#include "conformance/kit/workshop.h"
#include "conformance/runner/catalog.h"
#include "conformance/runner/isolate.h"
#include "weir/cli.h"

enum { SIZE = 4096 };

static candidate *probed;

/* No work follows, so neither fault comes about. */
static void ask_the_hook(rig *on) {
  if (rig_fail_next(on, WEIR_FAULT_OPERATION) != WEIR_UNSUPPORTED)
    probed->fault_effects[HOOK_FAILS_WORK] = FAULT_FAILS_WORK;
  if (rig_fail_next(on, WEIR_FAULT_DEVICE) != WEIR_UNSUPPORTED)
    probed->fault_effects[HOOK_LOSES_DEVICE] = FAULT_LOSES_DEVICE;
  rig peer;
  bool alike = probed->has_peer && rig_open(&peer, peer_index()) == WEIR_OK;
  for (fault_source each = HOOK_FAILS_WORK; alike && each <= HOOK_LOSES_DEVICE; each++)
    alike = !probed->fault_effects[each] || rig_fail_next(&peer, fault_of(each)) != WEIR_UNSUPPORTED;
  probed->peer_has_the_hook = alike;
  _exit(EXIT_OK);
}

static _Noreturn void conclude(fault_effect effect) {
  probed->fault_effects[KERNEL_FAULTS] = effect;
  _exit(EXIT_OK);
}

static void on_ending(void) { conclude(plugin_is_the_caller() ? FAULT_LOSES_DEVICE : FAULT_IMPOSSIBLE); }

/* Any other signal is the kernel's own, which may well run inside the plugin's file. */
static void on_signal(int number) {
  if (number == SIGABRT) on_ending();  // NOLINT(bugprone-signal-handler,cert-sig30-c): the process is ending
  conclude(FAULT_IMPOSSIBLE);
}

static void launch_a_fault(rig *on) {
  workshop shop;
  OK(workshop_open(&shop, on, NULL, SIZE, true));
  OK(workshop_do(&shop, on->side, CHORE_LAUNCH, SIZE));
  OK(lane_finish(on->side));
  (void)atexit(on_ending);
  hush_begin();

  weir_status seen[4] = {workshop_spoil(&shop, on->side, KERNEL_FAULTS, CHORE_LAUNCH, SIZE)};
  /* A driver may refuse the empty buffer that stands in for a missing `fault`. */
  if (!shop.fault && (seen[0] == WEIR_INVALID_ARGUMENT || seen[0] == WEIR_UNSUPPORTED)) conclude(FAULT_IMPOSSIBLE);
  fault_effect effect = FAULT_UNNOTICED;
  for (size_t i = 0; i < COUNT(seen); i++) {
    if (i) seen[i] = i % 2 ? lane_finish(on->side) : workshop_do(&shop, on->side, CHORE_COPY, SIZE);
    if (seen[i] == WEIR_DEVICE_LOST) conclude(FAULT_LOSES_DEVICE);
    if (seen[i] != WEIR_OK) effect = FAULT_FAILS_WORK;
  }
  conclude(effect);
}

static void probe_hook(void) {
  candidate_enter(probed, false);
  if (target.plugin.device_extensions) on_target_device(ask_the_hook);
}

/* The handlers come first, so that a driver which turns a signal into a failure can put its own in their place. */
static void probe_kernel(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
  prctl(PR_SET_DUMPABLE, 0);
  for (size_t i = 0; i < COUNT(signals); i++) sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
  candidate_enter(probed, false);
  on_target_device(launch_a_fault);
}

static bool is_needed(void) {
  for (const conformance_case *each = catalog_first(); each; each = each->next) {
    if (case_cites(each, "P16")) return true;
  }
  return false;
}

void fault_probe(candidate *self, double timeout) {
  probed = self;
  if (self->problem[0] || !is_needed()) return;
  isolate("probe", probe_hook, timeout);
  if (!(self->info.capabilities & WEIR_CAP_KERNELS) || !self->module[0]) return;
  double start = cli_seconds();
  isolate("probe", probe_kernel, timeout);
  bool hung = self->fault_effects[KERNEL_FAULTS] == FAULT_IMPOSSIBLE && cli_seconds() - start >= timeout;
  if (hung) self->fault_effects[KERNEL_FAULTS] = FAULT_LOSES_DEVICE;
}
