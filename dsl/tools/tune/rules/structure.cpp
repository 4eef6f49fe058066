#include "dsl/tools/tune/rules/structure.h"

#include <algorithm>

#include "dsl/tools/export/export.h"
#include "dsl/tools/tune/rules/cpu_rules.h"
#include "dsl/tools/tune/rules/gpu_rules.h"

namespace weft::tune {
namespace {

/// A Func that decides an index stays exact, since one rounding there can move the answer by a whole step.
std::string allow_fast_math(const Outline& outline) {
  if (std::ranges::none_of(outline.nodes, [](const Node& node) { return node.decides_index && node.is_float; })) {
    return "fast_math();\n";
  }
  constexpr std::size_t width = 108;
  std::string names;
  for (const Node& node : outline.nodes) {
    if (node.decides_index || node.operations == 0) continue;
    if (!names.empty())
      names += names.size() - (names.rfind('\n') + 1) + node.name.size() > width - 14 ? ",\n    " : ", ";
    names += node.name;
  }
  return names.empty() ? ""
                       : fmt::format("for (auto {0} : {{{1}}}) {0}.fast_math();\n", outline.new_name("func"), names);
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
