#include "dsl/graph/codegen/lower_body.h"

#include <algorithm>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/codegen/centres.h"
#include "dsl/graph/codegen/points.h"
#include "dsl/graph/ops/op_table.h"
#include "dsl/graph/partition/extents.h"
#include "dsl/kernel/lower/gpu/displaced_stores.h"
#include "generators/ops/indexing.h"
#include "generators/ops/matmul.h"
#include "generators/ops/reductions.h"
#include "runtime/support/fail.h"

namespace weft::fusion {
namespace {

using graph::attr;
using graph::OpKind;
using Halide::Func;
using Halide::Parameter;
using Halide::Var;
using Value = Body::Value;

Operand operand_of(const Dims& shape, const Layout& layout, bool spare) {
  Operand operand{layout.base, layout.offset};
  for (const int axis : long_axes(shape)) {
    operand.shape.insert(operand.shape.begin(), shape[axis]);
    operand.strides.insert(operand.strides.begin(), layout.strides[axis]);
  }
  if (spare || operand.shape.empty()) {
    operand.shape.insert(operand.shape.begin(), 1);
    operand.strides.insert(operand.strides.begin(), 1);
  }
  return operand;
}

/// The greater float, where -0 is below +0, so that the order of the terms does not matter. Equal floats differ at most
/// in their sign bit.
Expr max_with_ordered_zeros(const Expr& a, const Expr& b) {
  const Halide::Type bits = Halide::UInt(a.type().bits());
  const Expr common = Halide::reinterpret(a.type(), Halide::reinterpret(bits, a) & Halide::reinterpret(bits, b));
  return Halide::select(ops::eq(a, b), common, ops::max(a, b));
}

class Lowering {
 public:
  Lowering(const Body& body, const Target& target, bool fast_math)
      : body_(body),
        api_(target.api()),
        has_f64_(api_ != Target::Api::opencl || halide_target(target).has_feature(Halide::Target::CLDoubles)),
        fast_math_(fast_math) {}

  Lowered lower() && {
    const Operands operands = operands_of(body_);
    for (const Value& value : body_.values) {
      if (value.argument) add_argument(value, operands.inputs[buffers_.size()]);
      if (value.node != nullptr) define(value);
    }
    for (std::size_t i = 0; i < body_.outputs.size(); ++i) {
      const Body::Output& output = body_.outputs[i];
      const TensorType& type = body_.values[output.value].type;
      const std::optional<int> cut = body_.streams > 1 ? std::optional(long_axes(type.shape)[0]) : std::nullopt;
      Expr stored = convert(type.type, read(output.value, point_of(type.shape, cut)));
      if (output.position) {
        const Expr row = read(output.position->value, Point(shape_of(output.position->value).size(), 0));
        const Expr last = expr_of(output.position->last);
        // The kernel runs even if the check of its position has failed, and must then leave the state as it is.
        const Expr is_inside = ops::convert(Halide::UInt(64), row) <= Halide::cast(Halide::UInt(64), last);
        stored = displaced(stored, Halide::clamp(ops::opaque(row), 0, last) * expr_of(output.position->stride),
                           output.position->is_guarded ? is_inside : Expr());
      }
      Func func(output.name);
      func(cut ? vars_of(type.shape, cut) : vars_for(operands.outputs[i].shape.size())) = stored;
      arguments_.add_output(output.name, func, operands.outputs[i]);
    }
    return std::move(arguments_).finish();
  }

 private:
  const Dims& shape_of(int value) const { return body_.values[value].type.shape; }
  Expr expr_of(const Dim& dim) { return arguments_.expr_of(dim); }

  /// A schedule can prefetch only a buffer that is read through such a Func as a generator's inputs have.
  void add_argument(const Value& value, const Operand& operand) {
    buffers_.push_back(arguments_.add_input(value.type.type, operand));
    if (body_.streams == 1) return;
    const std::vector<Var> vars = vars_for(operand.shape.size());
    Func wrapper(value.name + "_im");
    wrapper(vars) = ir::Call::make(buffers_.back(), {vars.begin(), vars.end()});
    funcs_.emplace(value.name, wrapper);
  }

  Expr stream_start() const {
    return stream_ * static_cast<int>(*body_.shape[*body_.row_axes->begin()].constant() / body_.streams);
  }

  /// `cut` is the axis, if any, that is cut into streams.
  Point point_of(const Dims& shape, std::optional<int> cut) const {
    Point point = own_point(shape);
    if (cut) point[*cut] += stream_start();
    return point;
  }

  std::vector<Var> vars_of(const Dims& shape, std::optional<int> cut) const {
    std::vector<Var> vars = vars_for(long_axes(shape).size());
    if (cut) vars.push_back(stream_);
    return vars;
  }

  /// The axis that follows the rows. A view has no Access, so it takes its input's.
  std::optional<int> cut_axis(const Value& value) {
    if (body_.streams == 1) return std::nullopt;
    const Point point = own_point(value.type.shape);
    const auto& inherited = cuts_[body_.values[value.inputs[0]].name];
    for (const int axis : long_axes(value.type.shape)) {
      const bool follows =
          value.access.axes.empty()
              ? inherited && ir::equal(ir::simplify(viewed(body_, value, point, arguments_)[*inherited]), point[axis])
              : value.access.axes[axis] >= 0;
      if (follows) return axis;
    }
    return std::nullopt;
  }

  /// A point with more axes than the value has is broadcast.
  Expr read(int index, const Point& point) const {
    const Value& value = body_.values[index];
    if (value.immediate) return ops::constant(halide_type(graph::compute_type(value.type.type)), *value.immediate);
    std::vector<Expr> args;
    for (const int axis : long_axes(value.type.shape))
      args.push_back(point[point.size() - value.type.shape.size() + axis]);
    if (!value.argument) {
      if (const std::optional<int> cut = cuts_.at(value.name)) {
        const std::vector<int> axes = long_axes(value.type.shape);
        Expr& row = args[std::ranges::find(axes, *cut) - axes.begin()];
        row = ir::simplify(row - stream_start());
        args.push_back(stream_);
      }
      return funcs_.at(value.name)(args);
    }
    if (args.empty()) args.emplace_back(0);
    if (const auto wrapper = funcs_.find(value.name); wrapper != funcs_.end()) return wrapper->second(args);
    return ir::Call::make(*std::ranges::find(buffers_, value.name, &Parameter::name), args);
  }

  Expr convert(DType type, const Expr& value) const {
    const bool stops = !body_.rounds_once && graph::compute_type(type) != type && value.type() != halide_type(type);
    return ops::convert(halide_type(type), stops ? ops::convert(Halide::Float(32), value) : value);
  }

  Expr read_as(DType type, int index, const Point& point) const { return convert(type, read(index, point)); }

  Expr read_wide(int index, const Point& point) const {
    return read_as(graph::compute_type(body_.values[index].type.type), index, point);
  }

  ops::Line line(int index, const Point& point, int axis) const {
    return [this, index, moved = point, axis](const Expr& position) mutable {
      moved[axis] = position;
      return read_wide(index, moved);
    };
  }

  void define(const Value& value) {
    const std::optional<int> cut = cuts_[value.name] = cut_axis(value);
    const Point point = point_of(value.type.shape, cut);
    const OpKind kind = graph::op_named(value.node->op).kind;
    Expr result;
    switch (kind) {
      case OpKind::pointwise: result = pointwise(value, point); break;
      case OpKind::view: result = read(value.inputs[0], viewed(body_, value, point, arguments_)); break;
      case OpKind::indexed: result = indexed(value, point); break;
      case OpKind::reduction: result = with_initial(value, reduction(value, point)); break;
      case OpKind::matmul: result = matmul(value, point); break;
      default: fail_internal("{} cannot be part of a kernel", value.node->op);
    }
    const bool rounds = !fast_math_ || value.node->op == "cast";
    const DType type = rounds ? value.type.type : graph::compute_type(value.type.type);
    Func func(value.name);
    func(vars_of(value.type.shape, cut)) = convert(type, result);
    funcs_.emplace(value.name, func);
  }

  /// Whether a value is a product of two tensors that only sums read.
  bool is_term(const Value& value) const {
    const auto index = static_cast<int>(&value - body_.values.data());
    const auto is_immediate = [&](int input) { return body_.values[input].immediate.has_value(); };
    const auto reads_it_otherwise = [&](const Value& user) {
      return std::ranges::count(user.inputs, index) > 0 && user.node->op != "sum";
    };
    return value.node->op == "mul" && std::ranges::none_of(value.inputs, is_immediate) &&
           std::ranges::none_of(body_.values, reads_it_otherwise) &&
           std::ranges::count(body_.outputs, index, &Body::Output::value) == 0;
  }

  Expr pointwise(const Value& value, const Point& point) const {
    std::vector<TensorType> inputs;
    for (const int input : value.inputs) inputs.push_back(body_.values[input].type);
    const std::vector<DType> types = graph::operand_types(*value.node, inputs);
    std::vector<Expr> operands;
    for (std::size_t i = 0; i < types.size(); ++i) operands.push_back(read_as(types[i], value.inputs[i], point));
    const std::string& op = value.node->op;
    const Expr result = graph::op_named(op).pointwise(operands);
    // Under fast_math Halide would cancel x/x or x + y - x across nodes, and lose a NaN. It cannot see into CUDA's
    // division.
    const bool may_cancel =
        op == "add" || op == "sub" || op == "mul" || op == "neg" || (op == "div" && api_ != Target::Api::cuda);
    return fast_math_ && may_cancel && !(body_.fuses_terms && is_term(value)) ? Halide::strict_float(result) : result;
  }

  Expr indexed(const Value& value, const Point& point) {
    const Node& node = *value.node;
    const Dims& shape = value.type.shape;
    const int first = value.inputs[0], last = static_cast<int>(shape.size()) - 1;
    if (node.op == "rot_pairs") return ops::rot_pairs(line(first, point, last), point[last]);
    if (value.mask) {
      const auto masked = [&](const Expr& score) {
        return ops::causal_mask(score, point[last], expr_of(shape[last]), point[last - 1], expr_of(shape[last - 1]),
                                value.mask->fill);
      };
      // Adding -0 leaves every number as it is.
      const Expr score = read_wide(first, point);
      return value.mask->adds ? Halide::strict_float(score + masked(ops::constant(score.type(), -0.0))) : masked(score);
    }
    const auto axis = static_cast<int>(attr<std::int64_t>(node, "axis"));
    if (node.op == "gather") {
      const auto begin = point.begin() + axis, end = begin + std::ssize(shape_of(value.inputs[1]));
      Point source(point.begin(), begin);
      source.emplace_back();
      source.insert(source.end(), end, point.end());
      return ops::gather(line(first, source, axis), expr_of(shape_of(first)[axis]),
                         read(value.inputs[1], {begin, end}));
    }
    std::vector<ops::Line> parts;
    std::vector<Expr> extents;
    for (const int input : value.inputs) {
      parts.push_back(line(input, point, axis));
      extents.push_back(expr_of(shape_of(input)[axis]));
    }
    return ops::concat(parts, extents, point[axis]);
  }

  static ops::Reducer reducer_of(const Value& value, const Halide::Type& type) {
    if (value.node->op != "reduce_max") return ops::summing(type);
    return {ops::maximising(type).identity, value.orders_zeros ? max_with_ordered_zeros : ops::max};
  }

  static Expr with_initial(const Value& value, const Expr& total) {
    if (!value.initial) return total;
    return reducer_of(value, total.type()).combine(total, ops::constant(total.type(), *value.initial));
  }

  Expr reduction(const Value& value, const Point& point) {
    const Node& node = *value.node;
    const Dims& from = shape_of(value.inputs[0]);
    const std::vector<int> axes = graph::axes_attr(node, "axes");
    Point source = point;
    if (source.size() < from.size()) {
      for (const int axis : axes) source.insert(source.begin() + axis, 0);
    }
    const std::vector<int> reduced = reduced_axes(from, node);
    std::vector<Expr> extents;
    Dim count = 1;
    for (const int axis : reduced) {
      extents.push_back(expr_of(from[axis]));
      count = count * from[axis];
    }
    DType type = value.type.type == DType::boolean ? DType::i32 : graph::compute_type(value.type.type);
    if (reduced.empty()) return read_as(type, value.inputs[0], source);
    const bool is_long = !count.constant() || *count.constant() / value.lanes > longest_f32_sum;
    // Most GPUs are slow in f64, so there a centre does without.
    const bool wants_f64 = is_long || (value.is_centre && api_ == Target::Api::cpu);
    const bool widens = type == DType::f32 && node.op != "reduce_max" && wants_f64 && has_f64_;
    if (widens) type = DType::f64;
    ops::Reducer reducer = reducer_of(value, halide_type(type));
    reducer.rounds &= !widens;
    const auto term = [&](const std::vector<Expr>& position) {
      for (std::size_t i = 0; i < reduced.size(); ++i) source[reduced[i]] = position[i];
      return read_as(type, value.inputs[0], source);
    };
    const Expr origin = value.is_centre && !widens ? origin_among(extents, term) : Expr();
    const int piece = api_ == Target::Api::cpu ? 0 : is_multiple(from[reduced[0]], 4) ? 4 : 1;
    Expr total = ops::reduce(value.name, reducer, vars_of(value.type.shape, cuts_.at(value.name)), extents,
                             {value.lanes, piece}, [&](const std::vector<Expr>& position) {
                               return origin.defined() ? Halide::strict_float(term(position) - origin) : term(position);
                             });
    if (node.op != "mean") return total;
    const Expr mean = total / Halide::cast(total.type(), expr_of(count));
    return origin.defined() ? origin + mean : mean;
  }

  /// A matrix has a Func of its own, for a schedule to pack or stage. That is over its last two axes, long or not,
  /// and the long ones of its batch. With `repeats_last_row`, a tile may pass the end of its rows.
  Expr matrix(const std::string& name, int index, const Point& at, bool repeats_last_row) {
    const Dims& shape = shape_of(index);
    Dims kept = shape;
    kept[kept.size() - 1] = kept[kept.size() - 2] = 2;
    Func func(name);
    Point source = own_point(kept);
    if (repeats_last_row) source.end()[-2] = Halide::min(source.end()[-2], expr_of(shape.end()[-2]) - 1);
    func(vars_for(long_axes(kept).size())) = read_wide(index, source);
    std::vector<Expr> args;
    for (const int axis : long_axes(kept)) args.push_back(at[at.size() - shape.size() + axis]);
    return func(args);
  }

  Expr matmul(const Value& value, const Point& point) {
    const Halide::RDom k(0, expr_of(shape_of(value.inputs[0]).back()), "k");
    Point left = point, right = point;
    left.back() = right[point.size() - 2] = k;
    const Expr a = matrix(value.name + "_a", value.inputs[0], left, body_.pads_rows);
    const Expr b = matrix(value.name + "_b", value.inputs[1], right, false);
    const std::vector<Var> vars = vars_for(long_axes(value.type.shape).size());
    return ops::contract(value.name + "_sum", vars, a, b)(vars);
  }

  const Body& body_;
  const Target::Api api_;
  const bool has_f64_;
  const bool fast_math_;
  std::map<std::string, Func> funcs_;
  std::map<std::string, std::optional<int>> cuts_;
  const Var stream_{"stream"};
  Arguments arguments_;
  std::vector<Parameter> buffers_;
};

}  // namespace

Operands operands_of(const Body& body) {
  Operands operands;
  for (const Value& value : body.values) {
    if (value.argument) operands.inputs.push_back(operand_of(value.type.shape, *value.argument, false));
  }
  for (const Body::Output& output : body.outputs) {
    Operand& operand = operands.outputs.emplace_back(
        operand_of(body.values[output.value].type.shape, output.layout, body.has_spare_dimension()));
    if (body.streams == 1) continue;
    const Dim run = *operand.shape[0].divided_by(body.streams);
    operand.shape = {body.streams, run};
    operand.strides = {run * operand.strides[0], operand.strides[0]};
  }
  return operands;
}

Lowered lower_body(const Body& body, const Target& target, bool fast_math) {
  return Lowering(body, target, fast_math).lower();
}

}  // namespace weft::fusion
