#include "dsl/compile/reference.h"

#include <fmt/format.h>

#include "dsl/algorithm/algorithm_state.h"

namespace weft {
namespace {

/// Small tiles of the first two pure Vars, with any reduction around a tile so that its data stays in the cache.
std::string loop_directives(const ir::Function& func, const ir::Definition& stage) {
  std::vector<std::string> pure;
  std::vector<std::string> reduction;
  for (const ir::Dim& loop : stage.schedule().dims()) {
    if (loop.for_type == ir::ForType::Extern) return "";
    if (loop.var != Halide::Var::outermost().name())
      (loop.is_rvar() ? reduction : pure).push_back(spelling(loop.var, func));
  }
  if (pure.size() < 2) return "";
  if (reduction.empty())
    return fmt::format(".vectorize({}, 8, GuardWithIf).parallel({}, 8, GuardWithIf)", pure[0], pure[1]);
  return fmt::format(
      ".tile({0}, {1}, _column, _row, 128, 16, GuardWithIf).reorder(_column, _row, {2}, {0}, {1})"
      ".vectorize(_column, 16, GuardWithIf).parallel({1})",
      pure[0], pure[1], fmt::join(reduction, ", "));
}

}  // namespace

Kernel compile_reference(const Algorithm& algorithm) {
  std::string text;
  for (const ir::Function& func : algorithm.state().graph.funcs) {
    if (input_read_by(func)) continue;
    text += fmt::format("{}.compute_root(){};\n", func.name(), loop_directives(func, func.definition()));
    for (std::size_t i = 0; i < func.updates().size(); ++i) {
      const std::string directives = loop_directives(func, func.updates()[i]);
      if (!directives.empty()) text += fmt::format("{}.update({}){};\n", func.name(), i, directives);
    }
  }
  return compile(algorithm, ScheduleFile::parse(text, "<reference>").evaluate());
}

}  // namespace weft
