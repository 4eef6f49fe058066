#include "dsl/algorithm/undefined_values.h"

#include <algorithm>

#include "dsl/algorithm/algorithm_state.h"
#include "runtime/fail.h"

namespace weft {

bool has_undefined_output(const Algorithm& algorithm) {
  bool found = false;
  for (const ir::Function& output : algorithm.state().graph.outputs) {
    for (const Expr& value : output.values()) {
      for_each_node<ir::Call>(*value.get(),
                              [&](const ir::Call* call) { found |= call->is_intrinsic(ir::Call::undef); });
    }
  }
  return found;
}

void check_undefined_reads(const FuncGraph& graph) {
  for (const ir::Function& func : graph.funcs) {
    if (graph.is_output(func) || !func.has_update_definition()) continue;
    const ir::Definition& update = func.update(0);
    for_each_read(update, [&](const ir::Call* call) {
      if (call->name != func.name() || !ir::is_undef(func.values()[call->value_index])) return;
      if (!std::ranges::equal(call->args, update.args(), [](const Expr& a, const Expr& b) { return ir::equal(a, b); }))
        return;
      fail(
          "{} starts from undef, and its first update reads that undefined value\nhint: start it from a value, such as "
          "0",
          func.name());
    });
  }
}

}  // namespace weft
