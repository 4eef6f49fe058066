#include "dsl/tools/tune/rules/structure.h"

#include <algorithm>

#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/rules/rules.h"

namespace weft::tune {
namespace {

/// A Func that decides an index stays exact, since one rounding there can move the answer by a whole step.
std::string allow_fast_math(const Outline& outline) {
  const auto is_fragile = [](const FuncNode& node) { return node.decides_index && node.is_float; };
  std::vector<std::string> names;
  for (const FuncNode& node : outline.nodes) {
    if (!node.decides_index && node.operations > 0) names.push_back(node.name);
  }
  ScheduleWriter out;
  if (std::ranges::none_of(outline.nodes, is_fragile)) {
    out.on("").add("fast_math");
  } else if (!names.empty()) {
    out.on_each(outline.new_name("func"), names).add("fast_math");
  }
  return out.text();
}

}  // namespace

Space adopted_space(const std::string& name, const Schedule& schedule, const Task& task, const Outline& outline) {
  return space_of_factors(name, schedule, requirement_of(task.target), allow_fast_math(outline));
}

Space structure_space(const Task& task, const Outline& outline) {
  const ScheduleContext context = task.context();
  const bool on_cpu = task.target.api() == Target::Api::cpu;
  const std::string opening = requirement_of(task.target);
  return {structure_name,
          [=](Chooser& chooser) {
            const std::string floats = chooser.fast_math() ? allow_fast_math(outline) : "";
            return opening + floats + (on_cpu ? write_cpu : write_gpu)(outline, context, chooser);
          },
          on_cpu ? cpu_seeds(outline) : gpu_seeds(outline, context)};
}

}  // namespace weft::tune
