#include "runtime/cuda/matrix_choice.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <tuple>

#include "runtime/cuda/matrix_cost.h"

namespace weft::matrix {
namespace {

long long ceil_div(long long value, long long divisor) { return (value + divisor - 1) / divisor; }

bool fits(const LaunchArguments& call, const View& view, const ViewUse& use) {
  if (use.alignment == 0 || view.address == 0) return true;
  const auto [extents, strides] = axes_of(call, view, use);
  const auto aligned = [&](long long elements) { return elements * use.element_bytes % use.alignment == 0; };
  // Only a load by TMA can end inside a piece of 16 bytes.
  const bool may_end_anywhere = use.box[0] != 0 && use.shape != ViewUse::Shape::m_by_n;
  bool fit = view.address % use.alignment == 0 && strides[0] == 1 && extents[0] > 0 &&
             (may_end_anywhere || aligned(extents[0]));
  for (int axis = 1; axis < 4; ++axis) {
    // TMA takes only positive strides. The kernel emulates a stride of zero, but only for an operand's batches.
    const bool mappable = use.box[0] == 0 || strides[axis] > 0 || (strides[axis] == 0 && axis > 1);
    fit &= extents[axis] == 1 || (extents[axis] > 0 && aligned(strides[axis]) && mappable);
  }
  return fit;
}

/// A view whose elements overlap, as a filter's windows do, is not packed, since the copy could be far larger than it.
bool can_pack(const Axes& axes, const ViewUse& use) {
  double span = 1;
  for (int axis = 0; axis < 4; ++axis)
    span += static_cast<double>(axes.extents[axis] - 1) * static_cast<double>(std::abs(axes.strides[axis]));
  const auto rows = static_cast<double>(packed_rows(axes));
  return use.may_pack != 0 && std::ranges::min(axes.extents) > 0 &&
         rows * static_cast<double>(axes.extents[0]) <= span &&
         rows * static_cast<double>(packed_row_bytes(axes, use)) < 0x1p35;
}

/// Whether an operand's rows are not aligned to 128-byte cache lines, so that a tile's row takes two lines to load.
bool straddles_lines(const LaunchArguments& call, const View& view, const ViewUse& use) {
  return (view.address | axes_of(call, view, use).strides[1] * use.element_bytes) % 128 != 0;
}

/// The best number of parts of k for a variant, and the cycles that it then takes.
std::pair<int, double> weigh(const LaunchArguments& call, const Variant& variant, int straddling, int multiprocessors) {
  // An epilogue takes 16 rows at a time, so a lower tile must be the only one.
  if (variant.m < 16 && call.problem.m > variant.m) return {1, HUGE_VAL};
  const LaunchShape shape{count_tiles(call, variant), call.problem.m, call.problem.k,
                          call.heads.has_value(),     straddling,     part_bytes(call, variant)};
  const int parts = best_parts(variant, shape, multiprocessors);
  const double cycles = estimate_cycles(variant, shape, multiprocessors, parts);
  if (variant.row_columns == 0 || call.problem.n <= variant.row_columns) return {parts, cycles};
  return {parts, variant.passes * (cycles + launch_gap_cycles)};
}

/// Weighs the ways to run one variant. Returns nothing if it does not fit.
std::optional<std::pair<Choice, double>> best_use(const LaunchArguments& call, const Variant& variant,
                                                  std::span<const ViewUse> uses, int multiprocessors) {
  Choice choice;
  int straddling = 0;
  double packed_bytes = 0;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const View& view = call.views[i];
    if (uses[i].needs_regular != 0 && ((call.problem.irregular >> i & 1) != 0 || call.problem.k == 0))
      return std::nullopt;
    if (fits(call, view, uses[i])) {
      if (i < 2 && straddles_lines(call, view, uses[i])) ++straddling;
      continue;
    }
    const Axes axes = axes_of(call, view, uses[i]);
    if (!can_pack(axes, uses[i])) return std::nullopt;
    choice.packed |= 1U << i;
    packed_bytes += static_cast<double>(packed_rows(axes) * packed_row_bytes(axes, uses[i]));
  }
  const auto [parts, cycles] = weigh(call, variant, straddling, multiprocessors);
  if (std::isinf(cycles)) return std::nullopt;
  choice.parts = parts;
  return std::pair(choice, packing_cycles(packed_bytes, multiprocessors) + cycles);
}

}  // namespace

LaunchArguments::LaunchArguments(const long long* words, std::span<const ViewUse> uses)
    : problem(*reinterpret_cast<const Problem*>(words)),
      views(reinterpret_cast<const View*>(reinterpret_cast<const Problem*>(words) + 1)) {
  if (uses[0].shape != ViewUse::Shape::queries) return;
  heads = *reinterpret_cast<const Heads*>(views + uses.size());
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
  // Halide has checked that the coordinate lies inside the buffer.
  if (use.chosen_batch != 0) axes.extents.at(1 + use.chosen_batch) = std::numeric_limits<int>::max();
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

long long packed_row_bytes(const Axes& axes, const ViewUse& use) {
  const long long bytes = axes.extents[0] * use.element_bytes, step = bytes < 512 ? 16 : 128;
  return ceil_div(bytes, step) * step;
}

long long packed_rows(const Axes& axes) {
  return axes.extents[1] * (axes.strides[2] == 0 ? 1 : axes.extents[2]) * (axes.strides[3] == 0 ? 1 : axes.extents[3]);
}

long long part_bytes(const LaunchArguments& call, const Variant& variant) {
  const Problem& problem = call.problem;
  if (call.heads) return count_tiles(call, variant) * variant.m * (variant.n + 16) * variant.sum_bytes;
  return ceil_div(problem.m, 16) * ceil_div(problem.n, 8) * problem.batch[0] * problem.batch[1] * 128 *
         variant.sum_bytes;
}

std::optional<Choice> choose_variant(std::span<const Variant> variants, std::span<const ViewUse> uses,
                                     const long long* words, int multiprocessors, std::uint32_t block_shared_bytes) {
  const std::size_t view_count = uses.size() / variants.size();
  const LaunchArguments call(words, uses.first(view_count));
  std::optional<Choice> best;
  double least = 0;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    const Variant& variant = variants[i];
    // The fallbacks come last.
    if (best && variant.is_fallback > variants[best->variant].is_fallback) break;
    if (variant.shared_bytes > block_shared_bytes || (call.heads && call.heads->size > variant.n)) continue;
    const auto use = best_use(call, variant, uses.subspan(i * view_count, view_count), multiprocessors);
    if (!use || (best && use->second >= least)) continue;
    std::tie(best, least) = *use;
    best->variant = i;
  }
  return best;
}

Choice cheapest_variant(std::span<const Variant> variants, const Problem& problem, int straddling,
                        int multiprocessors) {
  const auto weighed = [&](const Variant& variant) {
    return weigh(LaunchArguments(problem), variant, straddling, multiprocessors);
  };
  const auto best =
      std::ranges::min_element(variants, {}, [&](const Variant& variant) { return weighed(variant).second; });
  return {.variant = static_cast<std::size_t>(best - variants.begin()), .parts = weighed(*best).first};
}

}  // namespace weft::matrix
