/* Reads the local rank from the variables that launchers set. */
#include "loader/local_rank.h"

#include <stdlib.h>

#include "base/error.h"
#include "loader/selector.h"

/* Innermost first: torchrun may run under mpiexec, and either of them in a Slurm job, whose variable they pass on. */
static const char *const variables[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"};

weir_status local_rank_read(uint32_t *out_rank, const char **out_variable) {
  LOCAL_TEXT(words, 128);
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    const char *value = getenv(variables[i]);
    if (selector_is_blank(value)) continue;
    *out_variable = variables[i];
    const char *rest = selector_read_index(value, out_rank);
    if (rest && !*rest) return WEIR_OK;
    return error_set(WEIR_INVALID_ARGUMENT, "%s is %s, which is not a rank", variables[i], quoted(value, 128).data);
  }
  for (size_t i = 0; i < COUNT_OF(variables); i++) text_add(&words, "%s%s", i ? ", " : "", variables[i]);
  return error_set(WEIR_NOT_FOUND,
                   "there is no local rank, since none of %s is set; start the program with mpiexec, srun or torchrun",
                   words.data);
}
