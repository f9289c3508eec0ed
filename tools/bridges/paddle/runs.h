// The bytes that a strided tensor covers.
#ifndef PADDLE_RUNS_H
#define PADDLE_RUNS_H

#include <cstdint>
#include <functional>
#include <vector>

struct range {
  int64_t start, end;
};

// In bytes.
struct axis {
  int64_t count, stride;
};

// Stretches of `length` bytes, one at each step of the axes from `start`.
struct runs {
  int64_t start, length;
  std::vector<axis> axes;
};

// The same bytes in as few runs as the axes allow. The transpose of a whole matrix is one.
runs simplified(runs given);

// These take simplified runs.
range span_of(const runs &all);
int64_t count_of(const runs &all);
void for_each_run(const runs &all, const std::function<void(range)> &visit);

// In order, with those that touch made one.
std::vector<range> merged(std::vector<range> ranges);

#endif
