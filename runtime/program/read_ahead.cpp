// A short kernel on a GPU spends much of its time waiting for its first loads of weights. Those do not depend on the
// kernel before it, so they can be on their way to the L2 cache while that one runs.

#include <algorithm>
#include <numeric>

#include "runtime/program/program_layout.h"
#include "runtime/tensor/shape.h"

namespace weft {
namespace {

using Ranges = std::vector<ProgramLayout::Range>;

/// A step that reads more than this keeps the memory busy by itself. It is also what can be fetched during a short one.
constexpr std::size_t most_bytes = 4 << 20;
constexpr std::size_t least_bytes = 16 << 10;

/// Of a view whose elements fill one run of memory, in whatever order, and otherwise 0.
std::size_t run_bytes(const ProgramLayout::View& view) {
  std::int64_t span = 1, count = 1;
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    span += (view.shape[axis] - 1) * view.strides[axis];
    count *= view.shape[axis];
  }
  return span <= count ? span * size_of(view.type) : 0;
}

std::size_t total_of(const Ranges& ranges) {
  return std::transform_reduce(ranges.begin(), ranges.end(), std::size_t{0}, std::plus(),
                               std::mem_fn(&ProgramLayout::Range::bytes));
}

}  // namespace

void plan_read_ahead(const ProgramPlan& plan, ProgramLayout& layout) {
  std::set<std::pair<int, std::size_t>> seen;
  std::size_t earlier_bytes = most_bytes + 1;
  for (ProgramLayout::Step& step : layout.steps) {
    if (step.is_skipped) continue;
    Ranges cold;
    std::size_t all_bytes = 0;
    for (const ProgramLayout::View& view : step.inputs) {
      const std::size_t bytes = run_bytes(view);
      all_bytes += bytes;
      if (bytes < least_bytes) continue;
      const ProgramPlan::Buffer& buffer = plan.buffers[view.buffer];
      const bool is_given = buffer.constant || (!buffer.input.empty() && !plan.states.contains(buffer.input));
      if (is_given && seen.emplace(view.buffer, view.offset).second) cold.push_back({view.buffer, view.offset, bytes});
    }
    const bool follows_short_step = std::exchange(earlier_bytes, all_bytes) <= most_bytes;
    const std::size_t total = total_of(cold);
    if (total == 0 || !follows_short_step) continue;
    for (ProgramLayout::Range& range : cold) range.bytes /= (total + most_bytes - 1) / most_bytes;
    step.read_ahead = std::move(cold);
  }
}

}  // namespace weft
