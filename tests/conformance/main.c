/* Usage: conformance SELECTOR [MODULE]. Runs every case that the device has the capabilities for. */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

void case_skip(const char *lacking, ...) {
  va_list arguments;
  va_start(arguments, lacking);
  (void)fputs("skipped: it needs ", stderr);
  (void)vfprintf(stderr, lacking, arguments);
  (void)fputs("\n", stderr);
  va_end(arguments);
  _exit(0);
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

/* Before the library loads the plugin, which then gives it the real host. */
static void read_table(const char *program) {
  static const weir_host no_services = {.size = sizeof no_services};
  char path[4096];
  int length = (int)strcspn(selector, ":");
  const char *folder = getenv("WEIR_PLUGIN_PATH");
  (void)snprintf(path, sizeof path, "%s/weir-%.*s.so", folder ? folder : "", length, selector);
  if (access(path, R_OK) != 0) {
    (void)snprintf(path, sizeof path, "%.*s/../lib/weir/weir-%.*s.so", (int)(strrchr(program, '/') - program), program,
                   length, selector);
  }
  void *library = dlopen(path, RTLD_NOW);
  const weir_plugin *(*entry)(const weir_host *) = NULL;
  if (library) *(void **)&entry = dlsym(library, "weir_plugin_entry");
  if (entry) target.plugin = *entry(&no_services);
}

int main(int argc, char **argv) {
  weir_device device;
  selector = argc > 1 ? argv[1] : NULL;
  target.module = argc > 2 ? argv[2] : NULL;
  target.seed = 1;
  if (selector) read_table(argv[0]);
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
