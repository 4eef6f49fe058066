#include "dsl/kernel/tensor_core/emit/score.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::tensor_core {
namespace {

/// A variable that stands for a member of the kernel's `attention::Box`, such as "least[0]".
Expr box_variable(const std::string& member) { return ir::Variable::make(Halide::Int(32), "box." + member); }

/// For one end of an axis in a box of scores. `end` is "low" or "high".
Expr end_variable(const char* end, int axis) { return box_variable(fmt::format("{}.{}", end, axis)); }

/// Halide's bounds never show that an equality holds all over a box, but they do show that of two inequalities.
Expr as_inequalities(const Expr& expr) {
  const auto* equal = expr.as<ir::EQ>();
  const auto* unequal = expr.as<ir::NE>();
  if (equal && equal->a.type().is_int_or_uint() && !equal->a.type().is_bool())
    return equal->a <= equal->b && equal->b <= equal->a;
  if (unequal && unequal->a.type().is_int_or_uint() && !unequal->a.type().is_bool())
    return unequal->a < unequal->b || unequal->b < unequal->a;
  return {};
}

/// Bounds a mask over a box by interval arithmetic.
struct MaskBounds {
  explicit MaskBounds(const Softmax& softmax) {
    std::vector<int> ranged = {axis::row, axis::depth};
    if (!ir::is_const_one(softmax.group)) ranged.push_back(axis::first_batch);
    ir::Scope<ir::Interval> box;
    for (const int axis : ranged) {
      box.push(axis_variable(axis).as<ir::Variable>()->name, {end_variable("low", axis), end_variable("high", axis)});
    }
    const auto moves_only_along = [&](const Expr& load, int own) {
      return std::ranges::all_of(ranged, [&](int axis) { return moves_along(load, axis) == (axis == own); });
    };
    // Halide knows the range only of a variable, so each load whose range is known becomes one.
    std::map<std::string, Expr> constants;
    Expr mask = Replacer([&](const Expr& expr) -> Expr {
                  if (!as_load(expr)) return {};
                  if (!moves_only_along(expr, -1)) return expr;
                  const std::string name = fmt::format("tensor_core.read.{}", constants.size());
                  constants[name] = expr;
                  return ir::Variable::make(expr.type(), name);
                }).mutate(softmax.visible);
    const auto restore = [&](const Expr& bound) { return ir::substitute(constants, ir::simplify(bound)); };
    for (const int axis : {axis::row, axis::depth}) {
      row_reads = reads.size();
      may_be_visible = any_visible;
      mask = Replacer([&](const Expr& expr) -> Expr {
               if (!as_load(expr)) return {};
               if (!moves_only_along(expr, axis) || !Halide::Int(32).can_represent(expr.type())) return expr;
               const auto index =
                   std::ranges::find_if(reads, [&](const Expr& known) { return ir::graph_equal(known, expr); }) -
                   reads.begin();
               const std::string name = fmt::format("tensor_core.span.{}", index);
               if (index == std::ssize(reads)) {
                 reads.push_back(expr);
                 box.push(name, {Halide::cast(expr.type(), box_variable(fmt::format("least[{}]", index))),
                                 Halide::cast(expr.type(), box_variable(fmt::format("most[{}]", index)))});
               }
               return ir::Variable::make(expr.type(), name);
             }).mutate(mask);
      const ir::Interval bounds = ir::bounds_of_expr_in_scope(Rewriter(as_inequalities).mutate(mask), box);
      all_visible = bounds.has_lower_bound() ? restore(bounds.min) : ir::const_false();
      any_visible = bounds.has_upper_bound() ? restore(bounds.max) : ir::const_true();
    }
  }

  Expr all_visible;     ///< It holds only if the whole box is visible.
  Expr any_visible;     ///< It holds if any of the box is.
  Expr may_be_visible;  ///< Likewise, without the loads by key.
  /// The loads of which the kernel finds the least and the greatest: first those by row, and then those by key.
  std::vector<Expr> reads;
  std::size_t row_reads = 0;
};

/// Writes a CUDA function that returns `value`, with each axis read from the Cell named `cell`.
std::string write_function(const std::string& head, const Expr& value, const char* cell, const FusedProduct& fusion,
                           Scalars& scalars) {
  const auto coordinate = [&](const std::string& of, int axis) {
    constexpr const char* fields[] = {"row", "", "batch[0]", "batch[1]", "key"};
    return scalars.coordinate(fusion.region, axis, of + "." + fields[axis]);
  };
  Translator* self = nullptr;
  Translator translator(
      [&](const Expr& leaf) -> std::string {
        if (as_accumulator(leaf)) return "dot";
        if (const auto axis = as_axis(leaf)) return coordinate(cell, *axis);
        if (as_load(leaf)) return scalars.gather(BufferAccess(leaf), *self);
        for (int axis = 0; axis < axis::count; ++axis) {
          for (const char* end : {"low", "high"}) {
            if (ir::equal(leaf, end_variable(end, axis))) return coordinate(std::string("box.") + end, axis);
          }
        }
        const std::string& name = leaf.as<ir::Variable>()->name;
        return name.starts_with("box.least[") || name.starts_with("box.most[") ? name : scalars.read(leaf);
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
  const MaskBounds bounds(softmax);
  const std::string of_box = "(const Arguments& args, const attention::Box<Score>& box)";
  std::string source =
      fmt::format(R"(struct Score {{
  using Cell = attention::Cell;
  static constexpr bool scaled = {}, masked = {}, reads_by_key = {};
  static constexpr int row_reads = {}, key_reads = {};
)",
                  softmax.factor.defined() && as_accumulator(softmax.score), !ir::is_const_one(softmax.visible),
                  reads_by_key, bounds.row_reads, bounds.reads.size() - bounds.row_reads);
  const auto add = [&](const std::string& head, const Expr& value, const char* cell) {
    source += write_function(head, value, cell, fusion, scalars);
  };
  add("float factor(const Arguments& args)", softmax.factor.defined() ? softmax.factor : 1.0F, "");
  add("float value(const Arguments& args, const Cell& at, float dot)", softmax.score, "at");
  add("bool visible(const Arguments& args, const Cell& at)", softmax.visible, "at");
  for (std::size_t i = 0; i < bounds.reads.size(); ++i)
    add(fmt::format("int read(const Arguments& args, const Cell& at, Constant<{}>)", i),
        Halide::cast<int>(bounds.reads[i]), "at");
  add("bool may_be_visible" + of_box, bounds.may_be_visible, "box.low");
  add("bool any_visible" + of_box, bounds.any_visible, "box.low");
  add("bool all_visible" + of_box, bounds.all_visible, "box.low");
  return source + "};\n\n";
}

}  // namespace weft::tensor_core
