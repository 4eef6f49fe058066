#include <algorithm>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/codegen/body.h"
#include "dsl/graph/codegen/centering.h"
#include "dsl/graph/codegen/patterns.h"
#include "dsl/graph/codegen/points.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/kernel/algorithm/byte_floats.h"
#include "dsl/kernel/lower/gpu/store_offsets.h"
#include "generators/ops/indexing.h"
#include "generators/ops/matmul.h"
#include "generators/ops/reductions.h"
#include "generators/ops/scans.h"
#include "runtime/support/fail.h"

namespace weft::fusion {
namespace {

using graph::IndexMap;
using graph::OpKind;
using graph::TypedNode;
using Halide::Func;
using Halide::Parameter;
using Halide::Var;
using Value = Body::Value;

Operand operand_of(const Dims& shape, const ValueLayout& layout, bool spare) {
  Operand operand{layout.base, layout.offset};
  for (const int axis : non_unit_axes(shape)) {
    operand.shape.insert(operand.shape.begin(), shape[axis]);
    operand.strides.insert(operand.strides.begin(), layout.strides[axis]);
  }
  if (spare || operand.shape.empty()) {
    operand.shape.insert(operand.shape.begin(), 1);
    operand.strides.insert(operand.strides.begin(), 1);
  }
  return operand;
}

/// Whether an Expr is one operation of this kind, on constants and on these operands.
template <class Operation>
bool is_single(const Expr& expr, const std::vector<Expr>& operands) {
  const auto is_leaf = [&](const Expr& part) {
    return ir::is_const(part) ||
           std::ranges::any_of(operands, [&](const Expr& operand) { return part.same_as(operand); });
  };
  const auto* operation = expr.as<Operation>();
  return operation != nullptr && is_leaf(operation->a) && is_leaf(operation->b);
}

class BodyLowering {
 public:
  BodyLowering(const Body& body, const Target& target, bool fast_math)
      : body_(body),
        api_(target.api()),
        has_f64_(api_ != Target::Api::opencl || halide_target(target).has_feature(Halide::Target::CLDoubles)),
        fast_math_(fast_math) {}

  Lowered lower() && {
    const Operands operands = operands_of(body_);
    for (const Value& value : body_.values) {
      if (value.argument) add_argument(value, operands.inputs[buffers_.size()]);
    }
    for (const Value& value : body_.values) {
      if (value.is_passed)
        constants_.emplace(&value,
                           arguments_.add_input(value.type.type, operands.inputs[buffers_.size() + constants_.size()]));
    }
    for (const Value& value : body_.values) {
      if (value.node != nullptr) define(value);
    }
    for (std::size_t i = 0; i < body_.outputs.size(); ++i) {
      const Body::Output& output = body_.outputs[i];
      if (const Value& value = body_.values[output.value]; body_.is_in_output(value)) {
        arguments_.add_output(output.name, funcs_.at(value.name), operands.outputs[i]);
        continue;
      }
      const TensorType& type = body_.values[output.value].type;
      const std::optional<int> cut =
          body_.interleaved_rows > 1 ? std::optional(non_unit_axes(type.shape)[0]) : std::nullopt;
      Expr stored = convert(type.type, read(output.value, point_of(type.shape, cut)));
      if (output.position) {
        const Expr row = read(output.position->value, Point(shape_of(output.position->value).size(), 0));
        const Expr last = expr_of(output.position->last);
        // The kernel runs even if the check of its position has failed, and must then leave the state as it is.
        const Expr is_inside = ops::convert(Halide::UInt(64), row) <= Halide::cast(Halide::UInt(64), last);
        stored = with_store_offset(stored, Halide::clamp(ops::opaque(row), 0, last) * expr_of(output.position->stride),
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

  /// An argument is read through a wrapper Func, as a generator's input is, so that a schedule can stage or prefetch
  /// it.
  void add_argument(const Value& value, const Operand& operand) {
    buffers_.push_back(arguments_.add_input(value.type.type, operand));
    if (!body_.wraps_inputs) return;
    const std::vector<Var> vars = vars_for(operand.shape.size());
    Func wrapper(value.name + "_im");
    wrapper(vars) = ir::Call::make(buffers_.back(), {vars.begin(), vars.end()});
    funcs_.emplace(value.name, wrapper);
  }

  Expr stream_start() const {
    return stream_ * static_cast<int>(*body_.shape[*body_.row_axes->begin()].constant() / body_.interleaved_rows);
  }

  /// `cut` is the axis, if any, that is cut into runs of interleaved rows.
  Point point_of(const Dims& shape, std::optional<int> cut) const {
    Point point = own_point(shape);
    if (cut) point[*cut] += stream_start();
    return point;
  }

  std::vector<Var> vars_of(const Dims& shape, std::optional<int> cut) const {
    std::vector<Var> vars = vars_for(non_unit_axes(shape).size());
    if (cut) vars.push_back(stream_);
    return vars;
  }

  /// The axis of a value that is cut into those runs. A view has no `access`, so its axis follows from its input's.
  std::optional<int> cut_axis(const Value& value) {
    if (body_.interleaved_rows == 1) return std::nullopt;
    const Point point = own_point(value.type.shape);
    const auto& inherited = cuts_[body_.values[value.inputs[0]].name];
    for (const int axis : non_unit_axes(value.type.shape)) {
      const bool follows = value.access.axes.empty()
                               ? inherited && ir::equal(ir::simplify(viewed(value, point)[*inherited]), point[axis])
                               : value.access.axes[axis] >= 0;
      if (follows) return axis;
    }
    return std::nullopt;
  }

  /// Reads a value at a point. If the point has more axes than the value, the value is broadcast.
  Expr read(int index, const Point& point) const {
    const Value& value = body_.values[index];
    if (value.is_passed)
      return convert(graph::compute_type(value.type.type), ir::Call::make(constants_.at(&value), {0}));
    if (value.immediate) return ops::constant(halide_type(graph::compute_type(value.type.type)), *value.immediate);
    std::vector<Expr> args;
    for (const int axis : non_unit_axes(value.type.shape))
      args.push_back(point[point.size() - value.type.shape.size() + axis]);
    if (!value.argument) {
      if (const std::optional<int> cut = cuts_.at(value.name)) {
        const std::vector<int> axes = non_unit_axes(value.type.shape);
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

  /// The point of its input that a view shows at one of its own.
  Point viewed(const Value& value, const Point& point) {
    const TypedNode node = body_.typed_node(value);
    return source_of(node, graph::index_maps(node)[value.output], point, arguments_).point;
  }

  void define(const Value& value) {
    const std::optional<int> cut = cuts_[value.name] = cut_axis(value);
    const Expr result = compute(value, point_of(value.type.shape, cut));
    const bool rounds = !body_.keeps_wide || graph::has_typing(*value.node, graph::Typing::cast);
    const DType type = rounds ? value.type.type : graph::compute_type(value.type.type);
    if (body_.is_in_output(value)) {
      funcs_.emplace(value.name, ir::Function(result.as<ir::Call>()->func));
      return;
    }
    Func func(value.name);
    func(vars_of(value.type.shape, cut)) = convert(type, result);
    funcs_.emplace(value.name, func);
  }

  Expr compute(const Value& value, const Point& point) {
    const TypedNode node = body_.typed_node(value);
    switch (node.op.kind()) {
      case OpKind::pointwise: return pointwise(value, node, point);
      case OpKind::view: return read(value.inputs[0], viewed(value, point));
      case OpKind::indexed: return indexed(value, node, point);
      case OpKind::reduction: return reduction(value, node, point);
      case OpKind::matmul: return matmul(value, node, point);
      case OpKind::scan: return scan(value, node, point);
      case OpKind::staged: return staged(value, node, point);
      case OpKind::constant:
      case OpKind::scatter:
      case OpKind::composite:
      case OpKind::custom: break;
    }
    fail_internal("{} cannot be a Func of a kernel", value.node->op);
  }

  Expr pointwise(const Value& value, const TypedNode& node, const Point& point) const {
    const graph::Pointwise& op = *node.op.as<graph::Pointwise>();
    const std::vector<DType> types = graph::operand_types(op.typing, node.inputs);
    std::vector<Expr> operands;
    for (std::size_t i = 0; i < types.size(); ++i) operands.push_back(read_as(types[i], value.inputs[i], point));
    const Expr result = op.body(operands);
    // Under fast_math Halide would cancel x/x or x + y - x across nodes, and lose a NaN. A division on CUDA is safe,
    // since it is opaque to Halide.
    const bool may_cancel = is_single<ir::Add>(result, operands) || is_single<ir::Sub>(result, operands) ||
                            is_single<ir::Mul>(result, operands) ||
                            (is_single<ir::Div>(result, operands) && api_ != Target::Api::cuda);
    const bool is_strict = fast_math_ && may_cancel && !(body_.fuses_terms && is_term_of_sums(body_, value));
    return is_strict ? Halide::strict_float(result) : result;
  }

  Expr indexed(const Value& value, const TypedNode& node, const Point& point) {
    const std::vector<IndexMap> maps = graph::index_maps(node);
    const auto element = [&](const IndexMap& map, const Expr& index) {
      const Point chosen(node.inputs[map.input].shape.size(), index);
      return read_wide(value.inputs[map.input], source_of(node, map, point, arguments_, chosen).point);
    };
    const std::optional<std::size_t> indices = node.op.inputs.indices;
    const Expr index = indices ? element(*std::ranges::find(maps, *indices, &IndexMap::input), Expr()) : Expr();
    std::vector<Expr> elements;
    for (const IndexMap& map : maps) elements.push_back(element(map, index));
    return node.op.as<graph::Indexed>()->body(elements, {node, point, [&](const Dim& dim) { return expr_of(dim); }});
  }

  /// Whether a reduction is a sum that is taken in f64, though its result is narrower.
  bool widens(const Value& value, const graph::Reduce& op, const Dim& count) const {
    if (value.lanes == 0 || body_.has_matmul || graph::compute_type(value.type.type) != DType::f32 || !has_f64_)
      return false;
    const bool is_long = !count.constant() || *count.constant() / value.lanes > longest_f32_sum;
    // Most GPUs are slow in f64, so there a centering mean shifts its terms instead.
    return (is_long || (value.is_centering && api_ == Target::Api::cpu)) &&
           op.combiner(Halide::Float(32), false).rounds;
  }

  Expr reduction(const Value& value, const TypedNode& node, const Point& point) {
    const graph::Reduce& op = *node.op.as<graph::Reduce>();
    const IndexMap map = op.reads(node);
    const TensorType& input = node.inputs[map.input];
    const std::vector<ReducedAxis> reduced = reduced_axes(map, input.shape);
    std::vector<Expr> extents;
    Dim count = 1;
    for (const auto& [axis, extent] : reduced) {
      extents.push_back(expr_of(extent));
      count = count * extent;
    }
    if (!op.can_split && !fits_index(count))
      fail(Error::bad_graph, "node {}: {} takes fewer than 2^31 terms for each result", value.node->outputs[0],
           value.node->op);
    const bool is_wide = widens(value, op, count);
    const DType own_type = value.type.type == DType::boolean ? DType::i32 : graph::compute_type(value.type.type);
    const Halide::Type type = halide_type(is_wide ? DType::f64 : own_type);
    const Halide::Type term_type = op.term(zero_of(halide_type(input.type)), 0, type).type();
    ops::Reducer reducer = op.combiner(term_type, value.orders_zeros && !body_.has_matmul);
    reducer.rounds &= !is_wide;
    const auto term = [&](const std::vector<Expr>& position) {
      Point chosen(input.shape.size(), 0);
      Expr number = 0;
      for (std::size_t i = reduced.size(); i-- > 0;) {
        chosen[reduced[i].axis] = position[i];
        number = number * extents[i] + position[i];
      }
      const Source source = source_of(node, map, point, arguments_, chosen);
      const Expr made = op.term(read(value.inputs[map.input], source.point), number, type);
      return source.is_inside.defined() ? Halide::select(source.is_inside, made, reducer.identity) : made;
    };

    const Expr shift = value.is_centering && !is_wide ? shift_among(extents, term) : Expr();
    const auto shifted_term = [&](const std::vector<Expr>& position) {
      return shift.defined() ? Halide::strict_float(term(position) - shift) : term(position);
    };
    Expr total;
    if (reduced.empty()) {
      total = term({});
    } else {
      const int piece = api_ == Target::Api::cpu ? 0 : is_multiple(reduced[0].extent, 4) ? 4 : 1;
      total = ops::reduce(value.name, reducer, vars_of(value.type.shape, cuts_.at(value.name)), extents,
                          {value.lanes, piece}, shifted_term);
    }
    if (node.attrs.contains("initial")) {
      total = reducer.combine(total, ops::constant(total.type(), graph::attr<double>(node.attrs, "initial")));
    }
    const Expr result = op.finish(total, count_terms(node, map, point, arguments_));
    return shift.defined() ? shift + result : result;
  }

  Expr scan(const Value& value, const TypedNode& node, const Point& point) {
    const graph::Scan& op = *node.op.as<graph::Scan>();
    const IndexMap map = op.reads(node);
    const Dims& shape = value.type.shape;
    const int axis = map.at<graph::coordinate::Prefix>(map.axes_with<graph::coordinate::Prefix>().at(0)).axis;
    const Point source = source_of(node, map, point, arguments_, Point(shape.size(), point[axis])).point;
    Expr term = read_as(graph::compute_type(value.type.type), value.inputs[map.input], source);
    if (is_unit(shape[axis])) return term;
    const ops::Reducer reducer = op.combiner(term.type(), /*orders_zeros=*/term.type().is_float());
    // A GPU's schedule splits a long scan into short runs instead.
    if (reducer.rounds && api_ == Target::Api::cpu) term = ops::convert(Halide::Float(64), term);
    const std::vector<int> axes = non_unit_axes(shape);
    const std::vector<Var> vars = vars_for(axes.size());
    return ops::scan(value.name + "_running", vars, std::ranges::find(axes, axis) - axes.begin(), expr_of(shape[axis]),
                     term, reducer.combine)(vars);
  }

  Expr staged(const Value& value, const TypedNode& node, const Point& point) {
    const graph::Staged& op = *node.op.as<graph::Staged>();
    const int axis = graph::axis_attr(node.attrs);
    const Expr place = Var("place");
    const auto at = [&](const Expr& position) {
      std::vector<Expr> args;
      for (int other = static_cast<int>(point.size()) - 1; other >= 0; --other) {
        if (other == axis || !is_unit(value.type.shape[other])) args.push_back(other == axis ? position : point[other]);
      }
      return args;
    };
    graph::Line line{node, value.name, {}, point[axis], place, at, [&](const Dim& dim) { return expr_of(dim); }};
    for (const IndexMap& map : op.reads(node)) {
      line.inputs.emplace_back([&, map](const Expr& position) {
        const Point chosen(node.inputs[map.input].shape.size(), position);
        return read_wide(value.inputs[map.input], source_of(node, map, point, arguments_, chosen).point);
      });
    }
    return op.define(line);
  }

  /// Gives a matmul's operand a Func of its own, for a schedule to pack or stage. The Func is over the last two axes,
  /// even if their extent is 1, and the non-unit batch axes. With `repeats_last_row`, a tile may pass the last row.
  Expr matrix(const std::string& name, int index, const Point& at, bool repeats_last_row) {
    const Dims& shape = shape_of(index);
    Dims kept = shape;
    kept[kept.size() - 1] = kept[kept.size() - 2] = 2;
    Func func(name);
    Point source = own_point(kept);
    if (repeats_last_row) source.end()[-2] = Halide::min(source.end()[-2], expr_of(shape.end()[-2]) - 1);
    func(vars_for(non_unit_axes(kept).size())) = read_wide(index, source);
    std::vector<Expr> args;
    for (const int axis : non_unit_axes(kept)) args.push_back(at[at.size() - shape.size() + axis]);
    return func(args);
  }

  /// Gives a convolution's operand a Func of its own, which has the border of zeros that its windows may reach.
  Expr bordered(const std::string& name, int index, const TypedNode& node, IndexMap map, const Point& point,
                const Point& chosen) {
    const Dims& shape = shape_of(index);
    Dims kept = shape;
    std::vector<int> overhung;
    for (const int axis : map.axes_with<graph::coordinate::Window>()) {
      auto& window = std::get<graph::coordinate::Window>(std::get<graph::Coordinates>(map.rule)[axis]);
      if (!std::exchange(window.may_overhang, false)) continue;
      overhung.push_back(axis);
      kept[axis] = 2;
    }
    Point source = own_point(kept);
    Expr is_inside = ir::const_true();
    for (const int axis : overhung) {
      is_inside = is_inside && source[axis] >= 0 && source[axis] < expr_of(shape[axis]);
      source[axis] = Halide::clamp(source[axis], 0, expr_of(shape[axis]) - 1);
    }
    const Expr element = read_wide(index, source);
    Func func(name);
    func(vars_for(non_unit_axes(kept).size())) =
        overhung.empty() ? element : Halide::select(is_inside, element, ir::make_zero(element.type()));
    const Point at = source_of(node, map, point, arguments_, chosen).point;
    std::vector<Expr> args;
    for (const int axis : non_unit_axes(kept)) args.push_back(at[axis]);
    return func(args);
  }

  /// Both operands have each of the sum's variables on the same axis.
  Expr convolution(const Value& value, const TypedNode& node, const std::vector<IndexMap>& maps, const Point& point) {
    const std::vector<int> summed = maps[1].axes_with<graph::coordinate::All>();
    Halide::Region ranges;
    for (const int axis : summed) ranges.emplace_back(0, expr_of(node.inputs[1].shape[axis]));
    const Halide::RDom k(ranges, "k");
    Point chosen(graph::max_rank, 0);
    for (int i = 0; i < k.dimensions(); ++i) chosen[summed[i]] = k[i];
    const Expr a = bordered(value.name + "_a", value.inputs[0], node, maps[0], point, chosen);
    const Expr b = bordered(value.name + "_b", value.inputs[1], node, maps[1], point, chosen);
    const std::vector<Var> vars = vars_for(non_unit_axes(value.type.shape).size());
    return ops::contract_short(value.name + "_sum", vars, a, b)(vars);
  }

  Expr matmul(const Value& value, const TypedNode& node, const Point& point) {
    const std::vector<IndexMap> maps = graph::index_maps(node);
    if (has_windows(maps[0])) return convolution(value, node, maps, point);
    const Halide::RDom k(0, expr_of(node.inputs[0].shape[maps[0].axes_with<graph::coordinate::All>().at(0)]), "k");
    const Point chosen(graph::max_rank, k);
    const Point left = source_of(node, maps[0], point, arguments_, chosen).point;
    const Point right = source_of(node, maps[1], point, arguments_, chosen).point;
    const Expr a = matrix(value.name + "_a", value.inputs[0], left, body_.pads_rows);
    const Expr b = matrix(value.name + "_b", value.inputs[1], right, false);
    const std::vector<Var> vars = vars_for(non_unit_axes(value.type.shape).size());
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
  std::map<const Value*, Parameter> constants_;
};

}  // namespace

Operands operands_of(const Body& body) {
  Operands operands;
  for (const Value& value : body.values) {
    if (value.argument) operands.inputs.push_back(operand_of(value.type.shape, *value.argument, false));
  }
  for (const Value& value : body.values) {
    if (value.is_passed) operands.inputs.push_back(operand_of(value.type.shape, value.stored, false));
  }
  for (const Body::Output& output : body.outputs) {
    Operand& operand = operands.outputs.emplace_back(
        operand_of(body.values[output.value].type.shape, output.layout, body.has_spare_dimension()));
    if (body.interleaved_rows == 1) continue;
    const Dim run = *operand.shape[0].divided_by(body.interleaved_rows);
    operand.shape = {body.interleaved_rows, run};
    operand.strides = {run * operand.strides[0], operand.strides[0]};
  }
  return operands;
}

Lowered lower_body(const Body& body, const Target& target, bool fast_math) {
  return BodyLowering(body, target, fast_math).lower();
}

}  // namespace weft::fusion
