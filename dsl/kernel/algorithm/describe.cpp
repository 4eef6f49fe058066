#include <weft/describe.h>

#include "dsl/kernel/algorithm/algorithm_state.h"

namespace weft {

const Signature& signature(const Algorithm& algorithm) { return algorithm.state().signature; }

const std::map<std::string, std::string>& generator_params(const Algorithm& algorithm) {
  return algorithm.state().params;
}

std::vector<FuncDescription> describe_funcs(const Algorithm& algorithm) {
  const FuncGraph& graph = algorithm.state().graph;
  std::vector<FuncDescription> descriptions;
  for (const ir::Function& func : graph.funcs) {
    if (input_read_by(func)) continue;
    FuncDescription description{.name = func.name(), .vars = func.args(), .is_output = graph.is_output(func)};
    if (algorithm.state().stems.contains(func.name())) description.given_name = algorithm.state().stems.at(func.name());
    for (const ir::Definition& update : func.updates()) {
      std::vector<std::string>& loops = description.updates.emplace_back();
      for (const ir::Dim& loop : update.schedule().dims()) loops.push_back(spelling(loop.var, func));
      loops.pop_back();  // Var::outermost()
    }
    for (const ir::Function& callee : callees(func)) {
      const Halide::Parameter* input = input_read_by(callee);
      description.calls.push_back(input ? input->name() : callee.name());
    }
    descriptions.push_back(description);
  }
  return descriptions;
}

}  // namespace weft
