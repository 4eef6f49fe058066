#include "dsl/graph/codegen/centering.h"

#include <algorithm>
#include <limits>
#include <set>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"

namespace weft::fusion {
namespace {

namespace builtin = graph::builtin;
using graph::is_op;

/// The most nodes between a mean and its terms, or between it and the subtraction.
constexpr int max_steps = 4;

bool passes_mean_on(const Node* node) {
  return is_op(node, builtin::mean) || is_op(node, builtin::reshape) || is_op(node, builtin::cast);
}

bool is_subtracted(const Graph& graph, const std::string& value, const std::set<std::string>& from, int steps) {
  return std::ranges::any_of(graph::users_of(graph, value), [&](const Node* user) {
    if (is_op(user, builtin::sub)) return from.contains(user->inputs[user->inputs[0] == value ? 1 : 0]);
    return steps > 0 && passes_mean_on(user) && is_subtracted(graph, user->outputs[0], from, steps - 1);
  });
}

}  // namespace

bool is_centering(const Graph& graph, const Node& node) {
  if (!is_op(node, builtin::mean)) return false;
  std::set<std::string> terms;
  for (const Node* reader = &node; passes_mean_on(reader) && std::ssize(terms) <= max_steps;) {
    terms.insert(reader->inputs[0]);
    reader = graph::producer_of(graph, reader->inputs[0]);
  }
  return is_subtracted(graph, node.outputs[0], terms, max_steps);
}

Expr shift_among(const std::vector<Expr>& extents, const std::function<Expr(const std::vector<Expr>&)>& term) {
  std::vector<Expr> middle, last;
  for (const Expr& extent : extents) {
    middle.push_back(extent / 2);
    last.push_back(extent - 1);
  }
  const Expr a = term(std::vector<Expr>(extents.size(), 0)), b = term(middle), c = term(last);
  const Expr zero = ir::make_zero(a.type());
  const Expr nearest = Halide::min(Halide::max(zero, Halide::min(a, b, c)), Halide::max(a, b, c));
  const Expr infinity = ir::make_const(a.type(), std::numeric_limits<double>::infinity());
  return Halide::select(Halide::abs(nearest) < infinity, nearest, zero);
}

}  // namespace weft::fusion
