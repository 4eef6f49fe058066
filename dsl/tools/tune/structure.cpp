#include "dsl/tools/tune/structure.h"

#include <numeric>

#include "dsl/kernel/autoschedule/pins.h"
#include "dsl/kernel/autoschedule/rules.h"
#include "dsl/tools/catalog/arguments.h"
#include "dsl/tools/export/export.h"

namespace weft::tune {

std::string origin_of(const Trial& trial) { return trial.origin == structure_name ? auto_name : trial.origin; }

Space adopted_space(const std::string& name, const Schedule& schedule, const Task& task, const Outline& outline) {
  return space_of_factors(name, schedule, requirement_of(task.target), rules::allow_fast_math(outline));
}

Space structure_space(const Task& task, const std::vector<Outline>& outlines, const std::optional<Space>& pins) {
  std::vector<int> sizes(outlines.size());
  std::iota(sizes.begin(), sizes.end(), 0);
  const auto pinned = std::make_shared<std::map<std::pair<int, std::string>, Outline>>();
  const auto write = [=, &task](Chooser& chooser) {
    const int size = chooser.option(size_gene, sizes, 0, 0.5);
    const std::string given = pins ? pins->write(chooser) : "";
    Outline outline = outlines[size];
    if (pins && pinned->contains({size, given})) {
      outline = pinned->at({size, given});
    } else if (pins) {
      rules::add_pins(outline, task.algorithm, task.target, given, task.evaluate(given));
      pinned->emplace(std::pair(size, given), outline);
    }
    // A size that is smaller than the tiles would otherwise run the guarded variant.
    if (outlines.size() > 1) outline.guards_tails = chooser.flag("guards", false);
    const std::string rest = rules::write_schedule(outline, chooser);
    if (!pins) return requirement_of(task.target) + task.premises.opening + rest;
    return rest.empty() ? given : given + "\n// The search has filled in the rest.\n" + rest;
  };
  std::vector<Genes> seeds = rules::seeds_for(outlines[0]);
  for (int size = 1; size < std::ssize(sizes); ++size) seeds.insert(seeds.begin() + size, {{size_gene, size}});
  if (sizes.size() > 1) seeds.insert(seeds.begin() + std::ssize(sizes), {{"guards", 1}});
  return {structure_name, write, seeds, rules::moves_for(outlines[0])};
}

std::vector<Outline> outlines_of(const Task& task) {
  std::vector<Outline> outlines;
  for (const Tensors& call : task.calls())
    outlines.push_back(
        rules::outline_of(task.algorithm, task.target, task.context(), task.problem(call), task.premises));
  return outlines;
}

}  // namespace weft::tune
