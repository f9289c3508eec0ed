/* The one path of every operation, from a public call to the stream's sink. It is inline, so that with a constant type
 * it folds to what that operation needs. Until the record is written, a refusal only has to drop the lock (H4). */
#ifndef SUBMIT_SUBMIT_H
#define SUBMIT_SUBMIT_H

#include "native/native.h"
#include "submit/guard.h"
#include "submit/observation.h"

/* Called with the lock. Returns OK with it, or a failure without. */
weir_status submit_await_room(stream *self, weir_stream handle);

/* Locks a stream that has room for one more operation or callback (S8). */
HOT_INLINE weir_status submit_begin(weir_stream handle, stream **out_stream) {
  TRY(stream_lock(handle, out_stream));
  return LIKELY((*out_stream)->room > 0) ? WEIR_OK : submit_await_room(*out_stream, handle);
}

/* For a `prepare` that does what cannot be undone: after this, submit itself cannot refuse the call. */
HOT_INLINE weir_status submit_reserve(stream *on, size_t size) {
  return LIKELY(queue_reserve(&on->work, size)) ? WEIR_OK : error_no_memory("the queue");
}

/* The operation being submitted may wait for the program (M6). */
HOT_INLINE void submit_after_host(stream *on) { store_relaxed(&on->work.after_host, stream_next_count(on)); }

/* These two queue the record that was written, and drop the lock. */
weir_status submit_and_wait(stream *on, const command_type *type, size_t size, bool awaited);

HOT_INLINE void submit_to(sink chosen, stream *on, const command_type *type, size_t size, bool awaited) {
  if (chosen == SINK_NATIVE) {
    native_commit(on->native, type, size, awaited);
    return;
  }
  on->room--;
  job *woken = queue_commit(&on->work, type, size);
  lock_drop(&on->slot.lock);
  if (UNLIKELY(woken)) pool_submit(woken);
}

HOT_INLINE weir_status submit_resolve(stream *on, request *asked) {
  TRY(reference_resolve(on, &asked->dst, "dst"));
  TRY(reference_resolve(on, &asked->src, "src"));
  for (size_t i = 0; i < asked->argument_count; i++) {
    weir_status status = reference_resolve(on, &asked->arguments[i], NULL);
    if (UNLIKELY(status != WEIR_OK)) return error_prefix(status, "argument %zu", i);
  }
  return WEIR_OK;
}

HOT_INLINE weir_status submit(weir_stream handle, const operation_type *type, request asked, void *details) {
  stream *on = NULL;
  TRY(UNLIKELY(asked.empty) ? stream_lock(handle, &on) : submit_begin(handle, &on));
  if (type->command.size) asked.size = type->command.size;
  if (type->guarded && observing()) asked.size += guard_room(asked.argument_count);
  weir_status status = submit_resolve(on, &asked);
  if (LIKELY(status == WEIR_OK) && type->prepare) status = type->prepare(on, &asked, details);
  if (LIKELY(status == WEIR_OK && !asked.empty)) status = submit_reserve(on, asked.size);
  if (UNLIKELY(status != WEIR_OK || asked.empty)) return stream_unlock(on, status);

  void *record = on->work.write;
  if (!type->command.size) ((sized_command *)record)->size = asked.size;
  if (type->command.runs_host_code) submit_after_host(on);
  type->write(on, &asked, details, record);
  reference_mark(on, &asked.src);
  reference_mark(on, &asked.dst);
  for (size_t i = 0; i < asked.argument_count; i++) reference_mark(on, &asked.arguments[i]);

  const command_type *runs_as = &type->command;
  if (!type->notes_itself && observing()) runs_as = note_request(on, type, asked);
  if (UNLIKELY(on->sink == SINK_SYNCHRONOUS)) return submit_and_wait(on, runs_as, asked.size, asked.awaited);
  submit_to(on->sink, on, runs_as, asked.size, asked.awaited);
  return WEIR_OK;
}

#endif
