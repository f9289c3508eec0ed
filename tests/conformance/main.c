/* Usage: conformance SELECTOR [MODULE]. Runs every case that the device has the capabilities for. */
#include <stdio.h>
#include <stdlib.h>

#include "conformance/case.h"

enum { DEADLINE_SECONDS = 30 };

case_target target;

static conformance_case *cases;
static const char *selector;
static weir_device_info probed;
static bool has_peer;

void case_register(conformance_case *added) {
  conformance_case **at = &cases;
  while (*at && strverscmp((*at)->name, added->name) < 0) at = &(*at)->next;
  added->next = *at;
  *at = added;
}

static weir_status select_peer(weir_device *out_peer) {
  char peer[48];
  (void)snprintf(peer, sizeof peer, "%s:%d", probed.backend, probed.index == 0);
  return weir_device_select(peer, out_peer);
}

static void run_case(int index) {
  const conformance_case *running = cases;
  while (index--) running = running->next;
  OK(weir_device_select(selector, &target.device));
  target.info = probed;
  if (running->needs_peer) OK(select_peer(&target.peer));
  running->body();
  weir_object_counts left = {.size = sizeof left};
  OK(weir_registry_get_counts(&left));
  EXPECT_EQUAL(0, left.streams + left.events + left.buffers + left.modules);
  OK(weir_shutdown(WEIR_FOREVER));
}

START_TEST(conforms) { run_case(_i); }
END_TEST

int main(int argc, char **argv) {
  weir_device device;
  selector = argc > 1 ? argv[1] : NULL;
  target.module = argc > 2 ? argv[2] : NULL;
  target.seed = 1;
  probed.size = sizeof probed;
  if (weir_device_select(selector, &device) != WEIR_OK || weir_device_get_info(device, &probed) != WEIR_OK) {
    (void)fprintf(stderr, "%s\n", weir_last_error());
    return 1;
  }
  (void)snprintf(target.selector, sizeof target.selector, "%s:%u", probed.backend, probed.index);
  has_peer = select_peer(&device) == WEIR_OK;
  weir_shutdown(WEIR_FOREVER);

  Suite *suite = suite_create(target.selector);
  int index = 0;
  for (const conformance_case *each = cases; each; each = each->next, index++) {
    if ((each->needs & ~probed.capabilities) || (each->lacks & probed.capabilities) || (each->needs_peer && !has_peer))
      continue;
    TCase *added = tcase_create(each->name);
    tcase_set_timeout(added, DEADLINE_SECONDS);
    tcase_add_loop_test(added, conforms, index, index + 1);
    suite_add_tcase(suite, added);
  }
  SRunner *runner = srunner_create(suite);
  srunner_run_all(runner, CK_ENV);
  int failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
  srunner_free(runner);
  return failed;
}
