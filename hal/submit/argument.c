#include "submit/argument.h"

#include "submit/submit.h"

static weir_status check_one(const weir_arg *arg, bool values_allowed) {
  if (arg->reserved[0] | arg->reserved[1] | arg->reserved[2]) {
    return error_set(WEIR_UNSUPPORTED, "it sets a reserved field, which is newer than this library");
  }
  TRY(check_access(arg->access));
  if (arg->buffer.id)
    return arg->value ? error_set(WEIR_INVALID_ARGUMENT, "it has both a buffer and a value") : WEIR_OK;
  if (!values_allowed) return error_set(WEIR_INVALID_ARGUMENT, "its buffer handle is zero");
  if (!arg->value != !arg->length || arg->offset) {
    return error_set(WEIR_INVALID_ARGUMENT, "it has no buffer, so it needs a value and a length, and no offset");
  }
  return WEIR_OK;
}

weir_status arguments_check(const weir_arg *args, size_t count, size_t *out_value_room) {
  if (count > WEIR_MAX_ARGS)
    return error_set(WEIR_LIMIT_EXCEEDED, "%zu arguments are more than %d", count, WEIR_MAX_ARGS);
  if (count && !args) return error_null("the array of arguments");
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) {
    weir_status status = check_one(&args[i], out_value_room != NULL);
    if (status != WEIR_OK) return error_prefix(status, "argument %zu", i);
    if (args[i].buffer.id) continue;
    if (args[i].length > WEIR_MAX_VALUE_BYTES - bytes) {
      return error_set(WEIR_LIMIT_EXCEEDED, "the values come to more than %d bytes", WEIR_MAX_VALUE_BYTES);
    }
    bytes += args[i].length;
    *out_value_room += round_up(args[i].length, sizeof(uint64_t));
  }
  return WEIR_OK;
}

weir_status arguments_use(stream *on, const weir_arg *args, size_t count, use **out_uses) {
  for (size_t i = 0; i < count; i++) {
    out_uses[i] = NULL;
    if (!args[i].buffer.id) continue;
    weir_status status =
        buffer_use_range(stream_as_user(on), args[i].buffer, args[i].offset, args[i].length, &out_uses[i]);
    if (status != WEIR_OK) return error_prefix(status, "argument %zu", i);
  }
  return WEIR_OK;
}

void arguments_mark(stream *on, const weir_arg *args, size_t count, use *const *uses) {
  for (size_t i = 0; i < count; i++) {
    if (!uses[i]) continue;
    span bytes = {args[i].offset, args[i].offset + argument_length(&args[i], buffer_of_use(uses[i]))};
    stream_mark_declared(on, uses[i], enqueue_count(on), bytes, args[i].access);
  }
}
