/* Environment variables that turn something on or off. A set-uid program ignores them. */
#ifndef BASE_SETTING_H
#define BASE_SETTING_H

#include <stdbool.h>
#include <weir/types.h>

/* Leaves `*value` as it is if the variable is unset or blank. A value that makes no sense is INVALID_ARGUMENT. */
weir_status setting_flag(const char *variable, bool *value);

#endif
