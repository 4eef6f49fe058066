#include "dsl/tools/tune/structure.h"

#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/tools/export/export.h"

namespace weft::tune {
Space adopted_space(const std::string& name, const Schedule& schedule, const Task& task, const Outline& outline) {
  return space_of_factors(name, schedule, requirement_of(task.target), rules::allow_fast_math(outline));
}

Space structure_space(const Task& task, const Outline& outline) {
  const std::string opening = requirement_of(task.target);
  return {structure_name, [=](Chooser& chooser) { return opening + rules::write_schedule(outline, chooser); },
          rules::seeds_for(outline)};
}

Outline outline_of(const Task& task) {
  return rules::outline_of(task.algorithm, task.target, task.context(), task.problem());
}

}  // namespace weft::tune
