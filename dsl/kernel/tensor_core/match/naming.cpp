#include "dsl/kernel/tensor_core/match/naming.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

class AxisNamer {
 public:
  AxisNamer(FusedProduct& fusion, const ir::Function& product)
      : fusion_(fusion),
        operands_(fusion.operands),
        stored_(stored_order(fusion, product)),
        has_windows_(product.updates()[0].schedule().rvars().size() > 1) {}

  void name(const Halide::Region& ranges, const FixedRanges& fixed) {
    // Statistics are taken along n.
    if (!fusion_.statistics.empty()) std::ranges::stable_partition(stored_, [&](int d) { return fixed.contains(d); });
    order_depth(ranges);
    if (!has_own_dimension(0) || !has_own_dimension(1)) split_dimension();
    // The innermost stored dimension that indexes only one operand is n, and that operand is b, unless the other is
    // decoded.
    const auto inner = std::ranges::find_if(stored_, [&](int d) { return axis_of(d) != axis::first_batch; });
    if (operands_.size() == 2 && !fusion_.decodes() && inner != stored_.end() && axis_of(*inner) == axis::row)
      std::swap(operands_[0], operands_[1]);

    // A plain product's further dimensions are batches if they can be, since those may have any strides.
    const bool is_plain = !has_windows_ && std::ranges::all_of(operands_, &BufferAccess::is_affine);
    std::optional<std::vector<int>> variables = is_plain ? assign(false, false) : std::nullopt;
    if (!variables) variables = assign(true, false);
    if (!variables) variables = assign(true, true);
    if (!variables) {
      refuse(fusion_.settings.span(),
             fmt::format("{} has more than two groups of batch dimensions", fusion_.products[0]),
             "store the dimensions that index only one operand next to each other, and likewise the batches");
    }
    const Point renamed = name_dimensions(fusion_, *variables);
    rewrite_operands([&](const Expr& expr) { return at_point(expr, renamed); });
    for (const auto& [dimension, range] : fixed) {
      if (fusion_.split && fusion_.split->inner == dimension) {
        fusion_.split->range = range;
        continue;
      }
      fusion_.region.min[(*variables)[dimension]] = range.min;
      fusion_.region.extent[(*variables)[dimension]] = range.extent;
    }
    if (auto& split = fusion_.split)
      split = {(*variables)[split->inner], (*variables)[split->outer], split->size, split->range};
  }

 private:
  void rewrite_operands(const std::function<Expr(const Expr&)>& rewrite) {
    for (BufferAccess& operand : operands_) operand = operand.rewritten(rewrite);
    for (std::vector<Expr>& scales : fusion_.block_scales) std::ranges::transform(scales, scales.begin(), rewrite);
  }

  /// The axis that a dimension would join: the side of the one operand that it indexes, or else a batch.
  int axis_of(int dimension) const {
    const bool in_a = operands_[0].uses(provisional_variable(dimension));
    const bool in_b = operands_[1].uses(provisional_variable(dimension));
    return in_a == in_b ? axis::first_batch : in_a ? axis::row : axis::column;
  }

  bool has_own_dimension(int operand) const {
    return std::ranges::any_of(stored_, [&](int d) { return axis_of(d) == FusedProduct::side_of(operand); });
  }

  /// The sum's variables take the order in which one operand stores them. That is an operand that must be gathered
  /// if there is one, since it is gathered fastest along memory.
  void order_depth(const Halide::Region& ranges) {
    const auto is_direct = [](const BufferAccess& operand) {
      return operand.is_affine() && std::ranges::all_of(operand.call().args, [](const Expr& index) {
               return !moves_along(index, axis::depth) || as_variable(index);
             });
    };
    const BufferAccess& leader = operands_[is_direct(operands_[0]) ? 1 : 0];
    const std::vector<int> dimensions = leader.storage_order();
    std::vector<int> levels(ranges.size());
    std::iota(levels.begin(), levels.end(), 0);
    std::ranges::stable_sort(levels, {}, [&](int level) {
      return std::ranges::find_if(
          dimensions, [&](int d) { return uses_variable(leader.call().args[d], axis::variable(axis::depth, level)); });
    });
    Point renamed;
    for (int level = 0; level < std::ssize(levels); ++level) {
      const int variable = axis::variable(axis::depth, level);
      renamed[axis::variable(axis::depth, levels[level])] = axis_variable(variable);
      fusion_.region.min[variable] = ranges[levels[level]].min;
      fusion_.region.extent[variable] = ranges[levels[level]].extent;
    }
    rewrite_operands([&](const Expr& expr) { return at_point(expr, renamed); });
  }

  /// The launch constant by which an operand divides a dimension, if it uses the dimension in no other way.
  static Expr sole_divisor(const BufferAccess& operand, int dimension) {
    const int variable = provisional_variable(dimension);
    Expr quotient;
    for_each_node<ir::Div>(operand.call(), [&](const ir::Div* div) {
      if (as_variable(div->a) == variable && is_launch_constant(div->b)) quotient = div;
    });
    if (!quotient.defined()) return {};
    const BufferAccess rest = operand.rewritten([&](const Expr& expr) { return replaced(quotient, 0, expr); });
    return rest.uses(variable) ? Expr() : quotient.as<ir::Div>()->b;
  }

  /// Gives an operand a side of its own, from a dimension that the other operand divides.
  void split_dimension() {
    const int added = static_cast<int>(stored_.size());
    for (auto place = stored_.begin(); place != stored_.end(); ++place) {
      const int dimension = *place;
      for (const int operand : {0, 1}) {
        const Expr size = has_own_dimension(1 - operand) ? Expr() : sole_divisor(operands_[operand], dimension);
        if (!size.defined() || axis_of(dimension) != axis::first_batch) continue;
        const int inner = provisional_variable(dimension), outer = provisional_variable(added);
        Point point;
        point[inner] = FusedProduct::Split{inner, outer, size}.whole();
        const auto rewrite = [&](const Expr& expr) {
          return replaced(ir::Mod::make(point[inner], size), axis_variable(inner),
                          replaced(ir::Div::make(point[inner], size), axis_variable(outer), at_point(expr, point)));
        };
        rewrite_operands(rewrite);
        fusion_.rewrite_epilogue(rewrite);
        fusion_.split = {dimension, added, size};
        stored_.insert(place + 1, added);
        return;
      }
    }
  }

  /// The variable of each dimension, or nothing if there are too few axes. Dimensions that are stored next to each
  /// other may become the levels of one axis.
  std::optional<std::vector<int>> assign(bool joins_sides, bool joins_batches) const {
    std::vector<int> variables(stored_.size());
    std::set<int> free = {axis::row, axis::column, axis::first_batch, axis::first_batch + 1};
    for (std::size_t i = 0; i < stored_.size(); ++i) {
      const int dimension = stored_[i], wanted = axis_of(dimension);
      const int next = i == 0 ? axis::variables : variables[stored_[i - 1]] + axis::count;
      const bool is_reduced = axis::of(next) == axis::column && !fusion_.statistics.empty();
      if (next < axis::variables && !is_reduced && axis_of(stored_[i - 1]) == wanted &&
          (axis::is_batch(axis::of(next)) ? joins_batches : joins_sides)) {
        variables[dimension] = next;
        continue;
      }
      const auto taken = free.contains(wanted) ? free.find(wanted) : free.lower_bound(axis::first_batch);
      if (taken == free.end()) return std::nullopt;
      variables[dimension] = *taken;
      free.erase(taken);
    }
    return variables;
  }

  FusedProduct& fusion_;
  std::vector<BufferAccess>& operands_;
  DimensionOrder stored_;
  const bool has_windows_;  ///< Whether its sum has several variables, though all but one may have a single value.
};

}  // namespace

void name_axes(FusedProduct& fusion, const ir::Function& product, const Halide::Region& ranges,
               const FixedRanges& fixed) {
  AxisNamer(fusion, product).name(ranges, fixed);
}

}  // namespace weft::tensor_core
