/* Asks the compiler which of the default AMD GPUs it can build for. */
#include "amd_gpus.h"

#include <stdio.h>

#include "command_line.h"

/* Instinct MI50 to MI350, then Radeon RX 6000 to 9000 and Ryzen AI. */
static const char *const gpus[] = {"gfx906",  "gfx908",  "gfx90a",  "gfx942",  "gfx950",  "gfx1030", "gfx1100",
                                   "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201"};

enum { GPUS = sizeof gpus / sizeof gpus[0] };

/* Preprocessing an empty file is enough: hipcc first checks that it knows the GPU and has its device library. */
static started_command ask_about(const char *hipcc, const char *gpu) {
  command_line line = {0};
  line_add_list(&line, "", hipcc, " \t\r\n");
  line_add_list(&line, "--offload-arch=", gpu, "");
  LINE_ADD(&line, "--genco", "-nogpuinc", "-E", "-x", "hip", "/dev/null");
  return line_start(&line, true);
}

const char *amd_gpus_for(const char *hipcc) {
  static char list[GPUS * sizeof ",gfx0000"];
  started_command questions[GPUS];
  bool known[GPUS];
  bool any = false;
  for (size_t i = 0; i < GPUS; i++) questions[i] = ask_about(hipcc, gpus[i]);
  for (size_t i = 0; i < GPUS; i++) any |= known[i] = line_finish(questions[i]) == RUN_OK;
  size_t length = 0;
  for (size_t i = 0; i < GPUS; i++) {
    if (known[i] || !any) length += (size_t)snprintf(list + length, sizeof list - length, ",%s", gpus[i]);
  }
  return list + 1;
}
