#include <algorithm>
#include <array>
#include <cmath>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/index_map.h"
#include "dsl/graph/partition/partition.h"
#include "dsl/kernel/algorithm/ir.h"

namespace weft::fusion {
namespace {

/// In arithmetic instructions. A function of the math library is a range reduction and a polynomial.
constexpr int library_call = 32;
/// A body is costly from this many instructions for each element that it reads.
constexpr int costly = 16;

/// Halide spells these as calls to the math library, but processors have an instruction for each.
constexpr std::array<std::string_view, 7> single_instructions = {
    "sqrt_f64", "floor_f64", "ceil_f64", "trunc_f64", "is_nan_f64", "is_inf_f64", "is_finite_f64"};

int instructions_in(const Expr& body) {
  int count = 0;
  Rewriter counter([&](const Expr& part) {
    const auto* call = part.as<ir::Call>();
    if (call != nullptr && call->is_extern() && std::ranges::count(single_instructions, call->name) == 0) {
      count += library_call;
    } else if (!ir::is_const(part) && part.as<ir::Variable>() == nullptr) {
      ++count;
    }
    return Expr();
  });
  counter.mutate(body);
  return count;
}

/// Every float is taken as an f64, for which Halide leaves each function of the math library as one call.
Expr unknown(DType type) { return ir::Variable::make(is_float(type) ? Halide::Float(64) : halide_type(type), "x"); }

/// The bytes that computing a value reads, if it is a few cheap maps of what the graph is given, or else infinity.
double bytes_to_compute(const Graph& graph, const Layouts& layouts, const std::string& value, int steps) {
  if (!is_computed(graph, layouts, value)) return is_immediate(graph, value) ? 0 : typical_bytes(graph.type_of(value));
  const Node& node = *graph::producer_of(graph, value);
  const graph::OpKind kind = graph::kind_of(node);
  const bool is_map = kind == graph::OpKind::pointwise || (kind == graph::OpKind::indexed && node.inputs.size() == 1);
  if (steps == 0 || !is_map || is_costly(graph, node)) return HUGE_VAL;
  double bytes = 0;
  for (const std::string& input : std::set(node.inputs.begin(), node.inputs.end()))
    bytes += bytes_to_compute(graph, layouts, input, steps - 1);
  return bytes;
}

}  // namespace

bool is_computed(const Graph& graph, const Layouts& layouts, const std::string& value) {
  const Node* source = graph::producer_of(graph, layouts.at(value).base);
  return source != nullptr && graph::kind_of(*source) != graph::OpKind::constant;
}

bool is_cheaper_to_repeat(const Graph& graph, const Layouts& layouts, const Node& node) {
  const std::string& value = node.outputs[0];
  return graph::is_widening(graph, &node) ||
         bytes_to_compute(graph, layouts, value, 3) <= typical_bytes(graph.type_of(value));
}

bool is_costly(const Graph& graph, const Node& node) {
  const graph::TypedNode typed = graph::typed_node(graph, node);
  std::vector<Expr> elements;
  Expr body;
  if (const auto* pointwise = typed.op.as<graph::Pointwise>()) {
    for (const DType type : graph::operand_types(pointwise->typing, typed.inputs)) elements.push_back(unknown(type));
    body = pointwise->body(elements);
  } else if (const auto* indexed = typed.op.as<graph::Indexed>()) {
    for (const graph::IndexMap& map : indexed->reads(typed)) elements.push_back(unknown(typed.inputs[map.input].type));
    const std::vector<Expr> point(typed.output.shape.size(), unknown(DType::i32));
    body = indexed->body(elements, {typed, point, [](const Dim&) { return unknown(DType::i32); }});
  }
  return body.defined() && instructions_in(body) >= costly * std::ssize(elements);
}

}  // namespace weft::fusion
