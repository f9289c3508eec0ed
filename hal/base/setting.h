/* Environment variables that hold a switch or a number. A set-uid program ignores them. */
#ifndef BASE_SETTING_H
#define BASE_SETTING_H

#include <stdbool.h>
#include <weir/types.h>

/* Leaves `*value` as it is if the variable is unset or blank. A value that makes no sense is INVALID_ARGUMENT. */
weir_status setting_flag(const char *variable, bool *value);

/* Like setting_flag, for a whole number from 1 to `most`. */
weir_status setting_count(const char *variable, uint32_t most, uint32_t *value);

#endif
