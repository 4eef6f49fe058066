#include <algorithm>
#include <array>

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

}  // namespace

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
