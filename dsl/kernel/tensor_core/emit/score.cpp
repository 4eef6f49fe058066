#include "dsl/kernel/tensor_core/emit/score.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::tensor_core {
namespace {

/// A variable for one end of an axis in a box of scores. `end` is "low" or "high", the name of a Cell in the kernel.
Expr end_variable(const char* end, int axis) {
  return ir::Variable::make(Halide::Int(32), fmt::format("tensor_core.end.{}.{}", end, axis));
}

/// Bounds the mask over a box by interval arithmetic. `min` holds only if the whole box is visible, and `max` holds if
/// any of it is.
ir::Interval mask_bounds(const Softmax& softmax) {
  std::vector<int> ranged = {axis::row, axis::depth};
  if (!ir::is_const_one(softmax.group)) ranged.push_back(axis::first_batch);
  ir::Scope<ir::Interval> box;
  for (const int axis : ranged) {
    box.push(axis_variable(axis).as<ir::Variable>()->name, {end_variable("low", axis), end_variable("high", axis)});
  }
  // A load whose address is the same over the box has one value. Halide knows that only of a variable, so use one.
  std::map<std::string, Expr> constants;
  const Expr mask =
      Rewriter([&](const Expr& expr) -> Expr {
        if (!as_load(expr) || std::ranges::any_of(ranged, [&](int axis) { return moves_along(expr, axis); })) return {};
        const std::string name = fmt::format("tensor_core.read.{}", constants.size());
        constants[name] = ir::substitute(constants, expr);
        return ir::Variable::make(expr.type(), name);
      }).mutate(softmax.visible);
  const ir::Interval bounds = ir::bounds_of_expr_in_scope(mask, box);
  const auto restore = [&](const Expr& bound) { return ir::substitute(constants, ir::simplify(bound)); };
  return {bounds.has_lower_bound() ? restore(bounds.min) : ir::const_false(),
          bounds.has_upper_bound() ? restore(bounds.max) : ir::const_true()};
}

/// Writes a CUDA function that returns `value`, with each axis read from the Cell named `cell`.
std::string write_function(const std::string& head, const Expr& value, const char* cell, const FusedProduct& fusion,
                           Scalars& scalars) {
  const auto coordinate = [](const std::string& of, int axis) {
    constexpr const char* fields[] = {"row", "", "batch[0]", "batch[1]", "key"};
    return fmt::format("static_cast<int>(args.scalars[{}]) + {}.{}", axis, of, fields[axis]);
  };
  Translator* self = nullptr;
  Translator translator(
      [&](const Expr& leaf) -> std::string {
        if (as_accumulator(leaf)) return "dot";
        if (const auto axis = as_axis(leaf)) return coordinate(cell, *axis);
        if (as_load(leaf)) return scalars.gather(BufferAccess(leaf), *self);
        for (int axis = 0; axis < axis::count; ++axis) {
          for (const char* end : {"low", "high"}) {
            if (ir::equal(leaf, end_variable(end, axis))) return coordinate(end, axis);
          }
        }
        return scalars.read(leaf);
      },
      fusion.fast_math, fusion.settings.span());
  self = &translator;
  const std::string result = translator.translate(value);
  std::string body;
  for (const std::string& line : translator.lines()) body += "    " + line + "\n";
  return fmt::format("\n  static __forceinline__ {} {{\n{}    return {};\n  }}\n", head, body, result);
}

}  // namespace

std::string translate_score(const FusedProduct& fusion, Scalars& scalars) {
  const Softmax& softmax = *fusion.softmax;
  bool reads_by_key = false;
  for (const Expr& expr : {softmax.score, softmax.visible}) {
    for_each_node<ir::Call>(
        expr, [&](const ir::Call* call) { reads_by_key |= as_load(call) && moves_along(call, axis::depth); });
  }
  const ir::Interval bounds = mask_bounds(softmax);
  const std::string of_box = "(const Arguments& args, const Cell& low, const Cell& high)";
  std::string source = fmt::format(
      "struct Score {{\n  using Cell = attention::Cell;\n  static constexpr bool scaled = {}, masked = {}, "
      "reads_by_key = {};\n",
      softmax.factor.defined() && as_accumulator(softmax.score), !ir::is_const_one(softmax.visible), reads_by_key);
  const auto add = [&](const std::string& head, const Expr& value, const char* cell) {
    source += write_function(head, value, cell, fusion, scalars);
  };
  add("float factor(const Arguments& args)", softmax.factor.defined() ? softmax.factor : 1.0F, "");
  add("float value(const Arguments& args, const Cell& at, float dot)", softmax.score, "at");
  add("bool visible(const Arguments& args, const Cell& at)", softmax.visible, "at");
  add("bool any_visible" + of_box, bounds.max, "low");
  add("bool all_visible" + of_box, bounds.min, "low");
  return source + "};\n\n";
}

}  // namespace weft::tensor_core
