#include "runtime/cuda/matrix_choice.h"

#include "runtime/cuda/matrix_cost.h"

namespace weft::matrix {
namespace {

long long ceil_div(long long value, long long divisor) { return (value + divisor - 1) / divisor; }

bool fits(const LaunchArguments& call, const View& view, const ViewUse& use) {
  if (use.alignment == 0 || view.address == 0) return true;
  const auto [extents, strides] = axes_of(call, view, use);
  const auto aligned = [&](long long elements) { return elements * use.element_bytes % use.alignment == 0; };
  bool fit = view.address % use.alignment == 0 && strides[0] == 1 && extents[0] > 0 && aligned(extents[0]);
  for (int axis = 1; axis < 4; ++axis) {
    // TMA takes only positive strides. The kernel emulates a stride of zero, but only for an operand's batches.
    const bool mappable = use.box[0] == 0 || strides[axis] > 0 || (strides[axis] == 0 && axis > 1);
    fit &= extents[axis] == 1 || (extents[axis] > 0 && aligned(strides[axis]) && mappable);
  }
  return fit;
}

/// Whether an operand's rows are not aligned to 128-byte cache lines, so that a tile's row takes two lines to load.
bool straddles_lines(const LaunchArguments& call, const View& view, const ViewUse& use) {
  return (view.address | axes_of(call, view, use).strides[1] * use.element_bytes) % 128 != 0;
}

}  // namespace

LaunchArguments::LaunchArguments(const long long* words, std::span<const ViewUse> uses)
    : problem(*reinterpret_cast<const Problem*>(words)),
      views(reinterpret_cast<const View*>(reinterpret_cast<const Problem*>(words) + 1)) {
  if (uses[0].shape != ViewUse::Shape::queries) return;
  heads = *reinterpret_cast<const Heads*>(reinterpret_cast<const long long*>(views + uses.size()) + 4);
}

long long LaunchArguments::shared_heads() const {
  return heads ? ceil_div(problem.batch[0] + heads->phase, heads->group) : problem.batch[0];
}

Axes axes_of(const LaunchArguments& call, const View& view, const ViewUse& use) {
  using enum ViewUse::Shape;
  const Problem& problem = call.problem;
  const ViewUse::Shape shape = use.shape;
  const long long size = call.heads.value_or(Heads{}).size;
  Axes axes{{shape == m_by_n    ? problem.n
             : shape == queries ? size
                                : problem.k,
             shape == n_by_k || shape == values ? problem.n
             : shape == keys                    ? size
                                                : problem.m,
             shape == keys || shape == values ? call.shared_heads() : problem.batch[0], problem.batch[1]},
            {view.column, view.row, view.batch[0], view.batch[1]}};
  if (use.transposed != 0) {
    std::swap(axes.extents[0], axes.extents[1]);
    std::swap(axes.strides[0], axes.strides[1]);
  }
  return axes;
}

long long count_tiles(const LaunchArguments& call, const Variant& variant) {
  const Problem& problem = call.problem;
  // The mma.sync attention kernel, which is the one that is not persistent, packs a group's heads into one tile.
  const bool packed = call.heads && variant.persistent == 0;
  const long long rows = packed ? ceil_div(problem.m * call.heads->group, variant.m) * call.shared_heads()
                                : ceil_div(problem.m, variant.m) * problem.batch[0];
  return rows * ceil_div(problem.n, variant.n) * problem.batch[1];
}

std::optional<std::size_t> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                          const long long* words, int multiprocessors,
                                          std::uint32_t block_shared_bytes) {
  const std::size_t view_count = uses.size() / variants.size();
  const LaunchArguments call(words, uses.first(view_count));
  const View* views = call.views;
  const int straddling = static_cast<int>(straddles_lines(call, views[0], uses[0])) +
                         static_cast<int>(straddles_lines(call, views[1], uses[1]));
  const auto cycles = [&](std::size_t i) {
    const LaunchShape shape{count_tiles(call, variants[i]), call.problem.m, call.problem.k, call.heads.has_value(),
                            straddling};
    return estimate_cycles(variants[i], shape, multiprocessors);
  };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    bool fit = variants[i].shared_bytes <= block_shared_bytes && (!call.heads || call.heads->size <= variants[i].n);
    for (std::size_t view = 0; view < view_count; ++view) fit &= fits(call, views[view], uses[i * view_count + view]);
    if (fit && (!best || cycles(i) < cycles(*best))) best = i;
  }
  return best;
}

}  // namespace weft::matrix
