/* What happens when the library is loaded, and when its process forks (R5) or exits. */
#include <inttypes.h>
#include <weir/registry.h>

#include "base/cancel.h"
#include "capture/capture.h"
#include "comm/communicator.h"
#include "graph/graph.h"
#include "loader/copies.h"
#include "loader/library.h"
#include "loader/search_path.h"
#include "native/native.h"
#include "ops/event.h"
#include "resource/buffer.h"
#include "resource/module.h"
#include "sched/parallel.h"
#include "sched/wait.h"
#include "submit/guard.h"
#include "submit/standstill.h"
#include "timeline/hold.h"

/* A plugin may return its failure as it is. */
static weir_status open_for_plugin(const char *path, void **out_library) {
  weir_status status = library_open(path, out_library);
  return status == WEIR_OK ? WEIR_OK : error_from_plugin(status, "%s", weir_last_error());
}

static const weir_host host_services = {
    .size = sizeof host_services,
    .abi_major = WEIR_ABI_MAJOR,
    .abi_minor = WEIR_ABI_MINOR,
    .fail = error_from_plugin,
    .last_error = weir_last_error,
    .library_open = open_for_plugin,
    .library_close = library_close,
    .parallel_for = parallel_for,
    .cpu_count = pool_cpu_count,
    .tracing = observe_is_tracing,
    .trace_span = observe_span,
};

/* The child abandons all that it inherited, in whatever state it is, so the parent need hold none of those locks. */
static void start_afresh(void) {
  atomic_fetch_add(&life.epoch, 1);
  slot_table_after_fork(&device_table);
  slot_table_after_fork(&stream_table);
  slot_table_after_fork(&native_table);
  slot_table_after_fork(&event_table);
  slot_table_after_fork(&module_table);
  slot_table_after_fork(&kernel_table);
  slot_table_after_fork(&capture_table);
  slot_table_after_fork(&graph_table);
  slot_table_after_fork(&comm_table);
  observe_after_fork();
  guards_after_fork();
  successions_after_fork();
  allocations_after_fork();
  buffers_after_fork();
  uses_after_fork();
  stream_list_after_fork();
  standstill_after_fork();
  holds_after_fork();
  deferred_init();
  waits_after_fork();
  blocks_after_fork();
  pool_after_fork();
  watchers_after_fork();
  backends_after_fork();
  libraries_after_fork();
}

/* Early, so that in a static program it comes before constructors that call Weir. */
__attribute__((constructor(101))) static void on_load(void) {
  slots_set_copy(copies_join());
  search_path_init();
  backends_init(&host_services);
  turn_around_sleep(wait_for_turn);
  driver_on_loss(stream_list_cancel_all_of);
  deferred_init();
  pthread_atfork(libraries_before_fork, libraries_after_fork_in_parent, start_afresh);
}

/* What the checker reports at exit. */
static slot_table *const owned_by_program[] = {&stream_table, &event_table, &buffer_table,
                                               &module_table, &graph_table, &comm_table};

static weir_status mark_lifelong(uint64_t id) {
  for (size_t i = 0; i < COUNT_OF(owned_by_program); i++) {
    if (slot_is_of_kind(id, owned_by_program[i]->kind)) return slot_mark_lifelong(owned_by_program[i], id);
  }
  return error_set(WEIR_INVALID_ARGUMENT,
                   "0x%" PRIx64 " is not the id of a stream, event, buffer, module, graph or communicator", id);
}

weir_status weir_registry_mark_lifelong(uint64_t id) { return API(mark_lifelong(id)); }

/* Late, so that the program's own destructors have released what they will. */
__attribute__((destructor(101))) static void on_unload(void) {
  if (!observing()) return;
  PUT_OFF_CANCELLATION();
  LOCAL_TEXT(objects, MESSAGE_SIZE);
  for (size_t i = 0; i < COUNT_OF(owned_by_program); i++) {
    uint64_t count = slot_count_unexpected(owned_by_program[i]);
    if (count)
      text_add(&objects, "%s%" PRIu64 " %s%s", objects.data[0] ? ", " : "", count, owned_by_program[i]->noun,
               count > 1 ? "s" : "");
  }
  observe_exit(objects.data);
}
