#include "dsl/graph/codegen/body.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "dsl/graph/codegen/centering.h"
#include "dsl/graph/codegen/patterns.h"
#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/passes/target_traits.h"
#include "generators/ops/reductions.h"

namespace weft::fusion {
namespace {

using graph::OpKind;

/// Whether an op has another combiner for results in which the sign of a zero shows.
bool can_order_zeros(const graph::Reduce& reduce) {
  return reduce.combiner(Halide::Float(32), true).combine != reduce.combiner(Halide::Float(32), false).combine;
}

class BodyCollector {
 public:
  BodyCollector(const Graph& graph, const Layouts& layouts, const Part& part, const Target& target)
      : graph_(graph), layouts_(layouts), part_(part), target_(target) {}

  Body collect() && {
    for (const Boundary& output : part_.outputs) add_output(output.value);
    body_.shape = part_.shape;
    body_.row_axes = part_.row_axes;
    body_.has_matmul = !part_.matmuls.empty();
    body_.has_scan = part_.has_scan;
    return std::move(body_);
  }

 private:
  void add_output(const std::string& name) {
    const Node& node = *graph::producer_of(graph_, name);
    const std::string& stored = graph::is_update(node) ? node.inputs[1] : name;
    const Dims& shape = graph_.type_of(stored).shape;
    Body::Output output{fmt::format("out{}", body_.outputs.size()), add(stored), layouts_.at(name)};
    if (graph::is_update(node) && target_.api() == Target::Api::cuda) {
      output.position = {add(node.inputs[2]), graph_.type_of(name).shape.end()[-2] - shape.end()[-2],
                         output.layout.strides.end()[-2]};
    }
    body_.outputs.push_back(std::move(output));
    body_.has_mixed_shapes |= !have_same_extents(shape, part_.shape);
  }

  const ValueAccess* access_of(const Node* node) const {
    if (node == nullptr) return nullptr;
    const auto found = part_.members.find(static_cast<int>(node - graph_.parts().nodes.data()));
    return found == part_.members.end() ? nullptr : &found->second;
  }

  /// Adds a value after its inputs, and returns its index. The limits on a part's size bound the recursion.
  int add(const std::string& name) {
    if (const auto known = indices_.find(name); known != indices_.end()) return known->second;
    Body::Value value{.type = graph_.type_of(name)};
    const ValueLayout& layout = layouts_.at(name);
    if (is_immediate(graph_, name)) {
      const Tensor& tensor = *graph::known_value(graph_, name);
      value.immediate = tensor.get(Shape(tensor.rank(), 0));
      value.stored = layout;
    } else if (access_of(graph::producer_of(graph_, layout.base)) == nullptr) {
      value.argument = layout;
      value.name = fmt::format("in{}", counts_["in"]++);
    } else {
      add_node(value, name);
    }
    body_.values.push_back(std::move(value));
    return indices_[name] = static_cast<int>(body_.values.size()) - 1;
  }

  void add_node(Body::Value& value, const std::string& name) {
    const Node& node = *graph::producer_of(graph_, name);
    value.node = &node;
    value.output = std::ranges::find(node.outputs, name) - node.outputs.begin();
    for (const std::string& input : node.inputs) value.inputs.push_back(add(input));
    value.name = fmt::format("{}_{}", node.op, counts_[node.op]++);
    if (const ValueAccess* access = access_of(&node)) value.access = *access;
    value.attrs = node.attrs;
    value.is_costly = is_costly(graph_, node);
    const TensorType& first = graph_.type_of(node.inputs[0]);
    const std::vector<graph::IndexMap> maps = graph::index_maps(graph_, node);
    const auto* reduce = graph::op_of(node).as<graph::Reduce>();
    if (reduce != nullptr) {
      value.orders_zeros = is_float(first.type) && can_order_zeros(*reduce) && !ignores_sign_of_zero(graph_, name);
    }
    if (reduce != nullptr && !reduced_axes(maps[0], first.shape).empty()) {
      value.usual_lanes = graph::lanes_of(first.shape, maps[0].axes_with<graph::coordinate::All>(), target_);
      const double side_by_side = typical(value.type.shape) * value.usual_lanes;
      const bool is_idle = target_.api() != Target::Api::cpu && side_by_side <= 1 << 17 &&
                           typical(first.shape) >= (side_by_side <= 1 << 15 ? 32 : 128) * side_by_side;
      value.lanes = is_idle || !part_.matmuls.empty() ? 1 : value.usual_lanes;
      value.is_centering = is_centering(graph_, node);
    }
    if (value.is(OpKind::matmul)) {
      body_.on_tensor_cores = graph::suits_tensor_cores(graph::typed_node(graph_, node), target_);
    }
  }

  const Graph& graph_;
  const Layouts& layouts_;
  const Part& part_;
  const Target& target_;
  Body body_;
  std::map<std::string, int> indices_;
  std::map<std::string, int> counts_;
};

/// A shape, with its strides if it is in memory.
struct Box {
  Dims* shape;
  Dims* strides;
};

bool can_join(const Box& box, std::size_t outer, std::size_t inner) {
  const Dims& shape = *box.shape;
  if (is_unit(shape[outer]) || is_unit(shape[inner])) return shape[outer] == shape[inner];
  if (!fits_index(shape[outer] * shape[inner])) return false;
  return box.strides == nullptr || (*box.strides)[outer] == (*box.strides)[inner] * shape[inner];
}

/// If every node is pointwise, collapses adjacent axes that are contiguous in all the buffers. That makes the innermost
/// loop long enough to fill vectors, whatever the shape.
void collapse_axes(Body& body) {
  std::vector<Box> boxes = {{&body.shape, nullptr}};
  std::vector<Dims> output_shapes(body.outputs.size());
  for (Body::Value& value : body.values) {
    if (value.node != nullptr && !value.is(OpKind::pointwise)) return;
    boxes.push_back({&value.type.shape, value.argument ? &value.argument->strides : nullptr});
  }
  for (std::size_t i = 0; i < body.outputs.size(); ++i) {
    output_shapes[i] = body.values[body.outputs[i].value].type.shape;
    boxes.push_back({&output_shapes[i], &body.outputs[i].layout.strides});
  }
  std::size_t rank = 0;
  for (const Box& box : boxes) rank = std::max(rank, box.shape->size());
  for (const Box& box : boxes) {
    if (box.strides != nullptr) box.strides->insert(box.strides->begin(), rank - box.shape->size(), 1);
    box.shape->insert(box.shape->begin(), rank - box.shape->size(), 1);
  }
  const std::vector<int> axes = non_unit_axes(body.shape);
  // Outputs that were fused horizontally may have their extents on different axes, and must still get the same loops.
  std::vector<std::vector<int>> output_axes;
  for (const Dims& shape : output_shapes) output_axes.push_back(non_unit_axes(shape));
  for (std::size_t next = 1, inner = axes.empty() ? 0 : axes[0]; next < axes.size(); ++next) {
    const std::size_t outer = axes[next];
    const auto agrees = [&](const auto& own) { return own[next - 1] == axes[next - 1] && own[next] == axes[next]; };
    if (!std::ranges::all_of(output_axes, agrees) ||
        !std::ranges::all_of(boxes, [&](const Box& box) { return can_join(box, outer, inner); })) {
      inner = outer;
      continue;
    }
    for (const Box& box : boxes) (*box.shape)[inner] = (*box.shape)[inner] * std::exchange((*box.shape)[outer], 1);
  }
}

/// Chooses `Body::interleaved_rows`. A core reads fastest from about four sequential streams of memory, so a kernel
/// takes four rows at a time from one large matrix, or two from each of several.
int rows_to_interleave(const Body& body) {
  const auto large = std::ranges::count_if(body.values, [&](const Body::Value& value) {
    return value.lanes > 8 && typical(body.values[value.inputs[0]].type.shape) >= 1 << 16;
  });
  const int rows = large == 1 ? 4 : 2;
  const std::vector<int> axes = non_unit_axes(body.shape);
  const bool suits = large > 0 && axes.size() == 1 && body.row_axes == std::set{axes[0]} &&
                     body.shape[axes[0]].constant() && is_multiple(body.shape[axes[0]], rows);
  return suits ? rows : 1;
}

/// Interleaved rows already give several independent sums, and all their accumulators must fit in registers.
void use_fewer_lanes(Body& body) {
  for (Body::Value& value : body.values) {
    if (value.lanes <= 8) continue;
    const double terms = typical(body.values[value.inputs[0]].type.shape) / typical(value.type.shape);
    if (terms <= 16 * longest_f32_sum) value.lanes = terms <= 2 * longest_f32_sum ? 8 : 16;
  }
}

}  // namespace

bool Body::Value::is_aligned() const { return argument && is_multiple(argument->offset * size_of(type.type), 16); }

bool Body::has_spare_dimension() const { return non_unit_axes(shape).empty() || (row_axes && row_axes->empty()); }

bool Body::is_in_output(const Value& value) const {
  if (outputs.size() != 1 || &values[outputs[0].value] != &value || !value.is(OpKind::staged)) return false;
  return graph::op_of(*value.node).as<graph::Staged>()->ends_in_update && size_of(value.type.type) >= 4 &&
         !is_unit(value.type.shape[graph::axis_attr(value.attrs)]);
}

bool Body::extends_matmul() const {
  const auto is_computed = [&](int input) {
    const Value& operand = values[input];
    if (operand.node == nullptr) return false;
    if (!graph::has_typing(*operand.node, graph::Typing::cast)) return true;
    const Value& source = values[operand.inputs[0]];
    return !source.argument || size_of(source.type.type) != 2 || !is_float(source.type.type);
  };
  return std::ranges::any_of(values, [&](const Value& value) {
    return value.is_matmul() && (row_axes || std::ranges::any_of(value.inputs, is_computed));
  });
}

graph::TypedNode Body::typed_node(const Value& value) const {
  graph::TypedNode typed{graph::op_of(*value.node), value.attrs, {}, value.type};
  for (const int input : value.inputs) typed.inputs.push_back(values[input].type);
  return typed;
}

Body body_of(const Graph& graph, const Layouts& layouts, const Part& part, const PlanOptions& options) {
  const Target& target = options.target;
  Body body = BodyCollector(graph, layouts, part, target).collect();
  if (!body.has_mixed_shapes) collapse_axes(body);
  body.fuses_terms = options.fast_math;
  body.keeps_wide = options.fast_math || options.relaxed_math;
  if (target.api() != Target::Api::cpu) return body;
  body.pads_rows = body.has_matmul && !has_windows(graph::index_maps(graph, *part.matmuls[0])[0]) &&
                   !graph.type_of(part.matmuls[0]->inputs[0]).shape.end()[-2].constant();
  body.interleaved_rows = rows_to_interleave(body);
  if (body.interleaved_rows > 1 && options.fast_math) use_fewer_lanes(body);
  return body;
}

std::string var_name(std::size_t dimension) { return std::string("xyzwuvstq").substr(dimension, 1); }

}  // namespace weft::fusion
