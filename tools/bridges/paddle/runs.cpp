// Turns a strided tensor's shape into runs of contiguous bytes, and merges runs.
#include "runs.h"

#include <algorithm>

runs simplified(runs given) {
  runs made = {given.start, given.length, {}};
  for (axis &each : given.axes) {
    if (each.count == 0) return {given.start, 0, {}};
    if (each.stride < 0) made.start += (each.count - 1) * each.stride;
    each.stride = std::abs(each.stride);
  }
  std::sort(given.axes.begin(), given.axes.end(), [](axis left, axis right) { return left.stride < right.stride; });
  for (axis each : given.axes) {
    if (each.stride <= made.length) {
      made.length += (each.count - 1) * each.stride;
    } else if (each.count > 1) {
      made.axes.push_back(each);
    }
  }
  return made;
}

range span_of(const runs &all) {
  range span = {all.start, all.start + all.length};
  for (axis each : all.axes) span.end += (each.count - 1) * each.stride;
  return span;
}

int64_t count_of(const runs &all) {
  int64_t count = 1;
  for (axis each : all.axes) count *= each.count;
  return count;
}

static void visit_from(const runs &all, size_t axes_left, int64_t start, const std::function<void(range)> &visit) {
  if (!axes_left) return visit({start, start + all.length});
  axis outer = all.axes[axes_left - 1];
  for (int64_t step = 0; step < outer.count; step++) visit_from(all, axes_left - 1, start + step * outer.stride, visit);
}

void for_each_run(const runs &all, const std::function<void(range)> &visit) {
  visit_from(all, all.axes.size(), all.start, visit);
}

std::vector<range> merged(std::vector<range> ranges) {
  std::vector<range> made;
  std::sort(ranges.begin(), ranges.end(), [](range left, range right) { return left.start < right.start; });
  for (range each : ranges) {
    if (each.start >= each.end) continue;
    if (made.empty() || each.start > made.back().end) made.push_back(each);
    made.back().end = std::max(made.back().end, each.end);
  }
  return made;
}
