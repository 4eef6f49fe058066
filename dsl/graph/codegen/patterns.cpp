#include "dsl/graph/codegen/patterns.h"

#include <algorithm>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/builtins.h"

namespace weft::fusion {
namespace {

namespace builtin = graph::builtin;
using graph::is_op;

bool ignores_sign_within(const Graph& graph, const std::string& value, int steps) {
  const auto is_only_for = [&](const std::string& name, const auto& accepts) {
    return !graph::is_output(graph, name) && std::ranges::all_of(graph::users_of(graph, name), accepts);
  };
  return is_only_for(value, [&](const Node* user) {
    const std::string& result = user->outputs[0];
    if (is_op(user, builtin::sub))
      return is_only_for(result, [](const Node* next) { return is_op(next, builtin::exp); });
    if (is_op(user, builtin::reduce_max) || is_op(user, builtin::cast) || is_op(user, builtin::reshape)) {
      return steps > 0 && ignores_sign_within(graph, result, steps - 1);
    }
    return graph::has_typing(*user, graph::Typing::comparison);
  });
}

}  // namespace

// A long maximum is taken in two steps, and is then cast and reshaped.
bool ignores_sign_of_zero(const Graph& graph, const std::string& value) { return ignores_sign_within(graph, value, 3); }

bool is_term_of_sums(const Body& body, const Body::Value& value) {
  const auto index = static_cast<int>(&value - body.values.data());
  const auto is_immediate = [&](int input) { return body.values[input].immediate.has_value(); };
  const auto reads_it_otherwise = [&](const Body::Value& user) {
    return std::ranges::count(user.inputs, index) > 0 && !is_op(user.node, builtin::sum);
  };
  return is_op(value.node, builtin::mul) && std::ranges::none_of(value.inputs, is_immediate) &&
         std::ranges::none_of(body.values, reads_it_otherwise) &&
         std::ranges::count(body.outputs, index, &Body::Output::value) == 0;
}

bool is_step_of_matvec(const Body::Value& value) {
  return is_op(value.node, builtin::mul) || is_op(value.node, builtin::cast) || is_op(value.node, builtin::transpose);
}

}  // namespace weft::fusion
