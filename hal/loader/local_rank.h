/* This process's place among those that a launcher started on this machine (B6). */
#ifndef LOADER_LOCAL_RANK_H
#define LOADER_LOCAL_RANK_H

#include <weir/types.h>

/* NOT_FOUND without a launcher, and INVALID_ARGUMENT if its variable holds no number. */
weir_status local_rank_read(uint32_t *out_rank, const char **out_variable);

#endif
