#pragma once

#include <array>
#include <optional>

#include "dsl/kernel/algorithm/ir.h"
#include "dsl/kernel/tensor_core/support.h"

namespace weft::tensor_core {

/// The axes of a batched product: row is m, column is n and depth is k. A matched product's expressions are written in
/// variables for these axes and for its accumulators.
///
/// An axis may run over several variables, which are its levels, the fastest first. A convolution's rows are (x, y,
/// image), and its depth is (channel, tap in x, tap in y). The variable of level 0 has the axis's own number.
namespace axis {
inline constexpr int row = 0, column = 1, first_batch = 2, depth = first_batch + max_batch_dimensions,
                     count = depth + 1;
inline constexpr int levels = 5, variables = count * levels;

constexpr int variable(int axis, int level) { return axis + count * level; }
constexpr int of(int variable) { return variable % count; }
constexpr bool is_batch(int axis) { return axis >= first_batch && axis < depth; }
}  // namespace axis

Expr axis_variable(int variable);
Expr accumulator_variable(int product);
/// A u32 that a run of a decoded operand has loaded. It moves along the depth.
Expr fetched_word(int index);
/// The number of the variable, of its axis or of the accumulator, if the expression is such a variable.
std::optional<int> as_variable(const Expr& expr);
std::optional<int> as_axis(const Expr& expr);
std::optional<int> as_accumulator(const Expr& expr);
std::optional<int> as_fetched_word(const Expr& expr);

/// An expression for each variable.
using Point = std::array<Expr, axis::variables>;

/// `expr` with the point's values in place of the variables. A variable with no value stays.
Expr at_point(const Expr& expr, const Point& point);

/// `expr` with `replacement` in place of whatever equals `part`.
Expr replaced(const Expr& part, const Expr& replacement, const Expr& expr);

/// Rewrites from the top down. The rule returns an undefined Expr to look inside a node, and anything else is final.
class Replacer : public ir::IRGraphMutator {
 public:
  explicit Replacer(std::function<Expr(const Expr&)> rule) : rule_(std::move(rule)) {}

  using ir::IRGraphMutator::mutate;
  Expr mutate(const Expr& expr) override {
    const Expr replacement = rule_(expr);
    return replacement.defined() ? replacement : ir::IRGraphMutator::mutate(expr);
  }

 private:
  std::function<Expr(const Expr&)> rule_;
};

/// Whether an expression uses no axis, accumulator or load, so that the host can evaluate it before the launch.
bool is_launch_constant(const Expr& expr);
bool uses_variable(const Expr& expr, int variable);
bool moves_along(const Expr& expr, int axis);

bool is_zero(const Expr& value);

/// `expr` without the calls that only advise Halide's lowering, and with plain operations for strict ones.
Expr without_tags(const Expr& expr);

/// A call of one of the kernels' own functions. It is no launch constant.
Expr kernel_call(const Halide::Type& type, const std::string& function, const std::vector<Expr>& operands);
std::optional<std::string> as_kernel_call(const Expr& expr);

/// Null unless the expression reads an input or a Func.
const ir::Call* as_load(const Expr& expr);

/// The range of each variable. Those that a product lacks have the one value 0.
struct Region {
  Region();

  Point min, extent;

  /// Gives a variable the range that each launch has for it, as launch constants that `at_launch` fills in.
  void leave_open(int variable);
  bool is_open(int variable) const;
  int levels(int axis) const;
  /// The number of points along an axis, as an i64.
  Expr size(int axis) const;
};

/// `expr` with the ranges of one launch in place of those that a region left open.
Expr at_launch(const Expr& expr, const Region& launch);

}  // namespace weft::tensor_core
