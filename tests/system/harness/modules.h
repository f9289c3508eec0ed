/* What the tests of the cpu plugin's modules share. */
#ifndef SYSTEM_HARNESS_MODULES_H
#define SYSTEM_HARNESS_MODULES_H

#include <dirent.h>

#include "test.h"
#include "work.h"

/* What the module's kernel "answer" writes. */
static inline uint32_t answer_of(weir_module module) {
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  uint32_t answer = 0;
  weir_arg arg = weir_arg_buffer(new_buffer(device, sizeof answer), WEIR_WRITE);
  weir_grid grid = weir_grid_1d(1, 1);
  OK(weir_launch(stream, kernel_of(module, "answer"), &grid, &arg, 1));
  OK(weir_download(stream, &answer, arg.buffer, 0, sizeof answer));
  OK(weir_stream_sync(stream, PATIENCE));
  return answer;
}

static inline int open_descriptors(void) {
  DIR *folder = opendir("/proc/self/fd");
  EXPECT(folder, "cannot list descriptors");
  int count = 0;
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

#endif
