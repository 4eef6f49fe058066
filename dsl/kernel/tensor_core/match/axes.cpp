#include "dsl/kernel/tensor_core/match/axes.h"

#include <string>

namespace weft::tensor_core {
namespace {

// A name from a generator or a schedule cannot contain a dot, so these prefixes cannot collide with one.
constexpr std::string_view axis_prefix = "tensor_core.axis.";
constexpr std::string_view accumulator_prefix = "tensor_core.sum.";
constexpr std::string_view word_prefix = "tensor_core.word.";
constexpr std::string_view call_prefix = "tensor_core.call.";
constexpr std::string_view min_prefix = "tensor_core.min.";
constexpr std::string_view extent_prefix = "tensor_core.extent.";

Expr numbered(std::string_view prefix, int number, Halide::Type type = Halide::Int(32)) {
  return ir::Variable::make(type, std::string(prefix) + std::to_string(number));
}

std::optional<int> number_after(std::string_view prefix, const Expr& expr) {
  const auto* variable = expr.as<ir::Variable>();
  if (!variable || !variable->name.starts_with(prefix)) return std::nullopt;
  return std::stoi(variable->name.substr(prefix.size()));
}

}  // namespace

Expr axis_variable(int variable) { return numbered(axis_prefix, variable); }

Expr accumulator_variable(int product) { return numbered(accumulator_prefix, product, Halide::Float(32)); }

Expr fetched_word(int index) { return numbered(word_prefix, index, Halide::UInt(32)); }

std::optional<int> as_variable(const Expr& expr) { return number_after(axis_prefix, expr); }

std::optional<int> as_axis(const Expr& expr) {
  if (as_fetched_word(expr)) return axis::depth;
  const std::optional<int> variable = as_variable(expr);
  return variable ? std::optional(axis::of(*variable)) : std::nullopt;
}

std::optional<int> as_accumulator(const Expr& expr) { return number_after(accumulator_prefix, expr); }

std::optional<int> as_fetched_word(const Expr& expr) { return number_after(word_prefix, expr); }

Expr at_point(const Expr& expr, const Point& point) {
  return Rewriter([&](const Expr& part) {
           const auto variable = as_variable(part);
           return variable ? point[*variable] : Expr();
         })
      .mutate(expr);
}

Expr replaced(const Expr& part, const Expr& replacement, const Expr& expr) {
  return Rewriter([&](const Expr& each) { return ir::graph_equal(each, part) ? replacement : Expr(); }).mutate(expr);
}

bool is_launch_constant(const Expr& expr) {
  bool fixed = true;
  Rewriter([&](const Expr& part) {
    fixed &= !as_axis(part) && !as_accumulator(part) && !as_load(part) && !as_kernel_call(part);
    return Expr();
  }).mutate(expr);
  return fixed;
}

bool uses_variable(const Expr& expr, int variable) {
  bool uses = false;
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* each) { uses |= as_variable(each) == variable; });
  return uses;
}

bool moves_along(const Expr& expr, int axis) {
  bool moves = false;
  for_each_node<ir::Variable>(expr, [&](const ir::Variable* variable) { moves |= as_axis(variable) == axis; });
  return moves;
}

bool is_zero(const Expr& value) { return is_launch_constant(value) && ir::is_const_zero(ir::simplify(value)); }

Expr without_tags(const Expr& expr) {
  return Rewriter([](const Expr& part) -> Expr {
           const auto* call = part.as<ir::Call>();
           if (call && call->is_strict_float_intrinsic()) return ir::unstrictify_float(call);
           return call && call->is_intrinsic({ir::Call::likely, ir::Call::likely_if_innermost}) ? call->args[0]
                                                                                                : Expr();
         })
      .mutate(expr);
}

Expr kernel_call(const Halide::Type& type, const std::string& function, const std::vector<Expr>& operands) {
  return ir::Call::make(type, std::string(call_prefix) + function, operands, ir::Call::PureExtern);
}

std::optional<std::string> as_kernel_call(const Expr& expr) {
  const auto* call = expr.as<ir::Call>();
  return call && call->name.starts_with(call_prefix) ? std::optional(call->name.substr(call_prefix.size()))
                                                     : std::nullopt;
}

const ir::Call* as_load(const Expr& expr) {
  const auto* call = expr.as<ir::Call>();
  return call && (call->call_type == ir::Call::Image || call->call_type == ir::Call::Halide) ? call : nullptr;
}

Region::Region() {
  min.fill(0);
  extent.fill(1);
}

void Region::leave_open(int variable) {
  min[variable] = numbered(min_prefix, variable);
  extent[variable] = numbered(extent_prefix, variable);
}

bool Region::is_open(int variable) const { return number_after(min_prefix, min[variable]).has_value(); }

int Region::levels(int axis) const {
  int count = axis::levels;
  while (count > 1 && ir::is_const_one(extent[axis::variable(axis, count - 1)])) --count;
  return count;
}

Expr Region::size(int axis) const {
  Expr points = ir::make_one(Halide::Int(64));
  for (int level = 0; level < levels(axis); ++level)
    points *= Halide::cast<std::int64_t>(Halide::max(extent[axis::variable(axis, level)], 0));
  return points;
}

Expr at_launch(const Expr& expr, const Region& launch) {
  return Rewriter([&](const Expr& part) {
           if (const auto variable = number_after(min_prefix, part)) return launch.min[*variable];
           const auto variable = number_after(extent_prefix, part);
           return variable ? launch.extent[*variable] : Expr();
         })
      .mutate(expr);
}

}  // namespace weft::tensor_core
