#include "dsl/kernel/algorithm/undefined_values.h"

#include <algorithm>

#include "dsl/kernel/algorithm/algorithm_state.h"
#include "runtime/support/fail.h"

namespace weft {

bool starts_undefined(const ir::Function& func) {
  if (func.has_extern_definition()) return false;
  bool found = false;
  for (const Expr& value : func.values()) {
    for_each_node<ir::Call>(*value.get(), [&](const ir::Call* call) { found |= call->is_intrinsic(ir::Call::undef); });
  }
  return found;
}

bool has_undefined_output(const Algorithm& algorithm) {
  return std::ranges::any_of(algorithm.state().graph.outputs, starts_undefined);
}

void check_undefined_values(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    if (graph.is_output(func) || func.has_update_definition() || !starts_undefined(func)) continue;
    throw Error(
        Error::bad_generator,
        fmt::format(
            "{} may be undef and has no update, so what its consumers compute would depend on whether it is inlined",
            func.name()),
        "put a value in the place of undef, or write the undef in the consumer whose store it is to skip");
  }
}

}  // namespace weft
