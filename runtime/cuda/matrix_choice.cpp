#include "runtime/cuda/matrix_choice.h"

#include <algorithm>

namespace weft::matrix {
namespace {

long long ceil_div(long long value, long long divisor) { return (value + divisor - 1) / divisor; }

bool fits(const Problem& problem, const View& view, const ViewUse& use) {
  if (use.alignment == 0 || view.address == 0) return true;
  const auto [extents, strides] = axes_of(problem, view, use);
  const auto aligned = [&](long long elements) { return elements * use.element_bytes % use.alignment == 0; };
  bool fit = view.address % use.alignment == 0 && strides[0] == 1 && extents[0] > 0 && aligned(extents[0]);
  for (int axis = 1; axis < 4; ++axis) {
    // TMA cannot go backwards, and a kernel undoes a stride of zero only for the batches of an operand.
    const bool mappable = use.box[0] == 0 || strides[axis] > 0 || (strides[axis] == 0 && axis > 1);
    fit &= extents[axis] == 1 || (extents[axis] > 0 && aligned(strides[axis]) && mappable);
  }
  return fit;
}

/// Whether an operand's rows start anywhere in a cache line, so that a tile's row takes two lines to load.
bool straddles_lines(const Problem& problem, const View& view, const ViewUse& use) {
  return (view.address | axes_of(problem, view, use).strides[1] * use.element_bytes) % 128 != 0;
}

double estimate_cycles(const Problem& problem, const Variant& variant, int straddling_operands, int multiprocessors) {
  const Cost& cost = variant.cost;
  const long long at_once = std::max<long long>(multiprocessors / variant.cluster, 1);
  const auto waves = static_cast<double>(ceil_div(count_tiles(problem, variant), at_once));
  const auto steps = static_cast<double>(ceil_div(problem.k, variant.k));
  const double load = cost.load_cycles * (1 + 0.3 * straddling_operands);
  return cost.launch_cycles +
         waves * (cost.tile_cycles + steps * (std::max<double>(cost.multiply_cycles, load) + 0.1 * load));
}

}  // namespace

Axes axes_of(const Problem& problem, const View& view, const ViewUse& use) {
  Axes axes{{use.shape == ViewUse::Shape::m_by_n ? problem.n : problem.k,
             use.shape == ViewUse::Shape::n_by_k ? problem.n : problem.m, problem.batch[0], problem.batch[1]},
            {view.column, view.row, view.batch[0], view.batch[1]}};
  if (use.transposed != 0) {
    std::swap(axes.extents[0], axes.extents[1]);
    std::swap(axes.strides[0], axes.strides[1]);
  }
  return axes;
}

long long count_tiles(const Problem& problem, const Variant& variant) {
  return ceil_div(problem.m, variant.m) * ceil_div(problem.n, variant.n) * problem.batch[0] * problem.batch[1];
}

std::optional<std::size_t> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                          const long long* words, int multiprocessors) {
  const auto& problem = *reinterpret_cast<const Problem*>(words);
  const auto* views = reinterpret_cast<const View*>(&problem + 1);
  const std::size_t view_count = uses.size() / variants.size();
  const int straddling = static_cast<int>(straddles_lines(problem, views[0], uses[0])) +
                         static_cast<int>(straddles_lines(problem, views[1], uses[1]));
  const auto cycles = [&](std::size_t i) { return estimate_cycles(problem, variants[i], straddling, multiprocessors); };
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    bool fit = true;
    for (std::size_t view = 0; view < view_count; ++view)
      fit &= fits(problem, views[view], uses[i * view_count + view]);
    if (fit && (!best || cycles(i) < cycles(*best))) best = i;
  }
  return best;
}

}  // namespace weft::matrix
