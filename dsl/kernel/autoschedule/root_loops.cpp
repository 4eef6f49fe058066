#include "dsl/kernel/autoschedule/root_loops.h"

#include <span>

namespace weft::rules {

Stage wrapper_stage(const Node& node) {
  return {.dimensions = node.stages[0].dimensions, .writes = node.stages[0].writes, .work = 2};
}

RootLoops write_root(Draft& draft, const Group& group, const Stage& copy, const StageWriter& write) {
  const Node& root = draft[group.root];
  const std::string name = group.is_wrapped ? draft.wrap(root) : root.name;
  std::vector<std::string> all = {name};
  all.insert(all.end(), root.twins.begin(), root.twins.end());
  Chain& calls = draft.loops.on_each(draft.outline.new_name("f"), all);
  if (!draft.outline.is_at_root(root)) calls.add("compute_root");
  calls.add(storage_order(root));
  const std::span<const Stage> stages = group.is_wrapped ? std::span(&copy, 1) : std::span(root.stages);
  const std::string innermost = write(calls, stages[0]);
  for (const std::string& twin : root.twins) {
    if (!innermost.empty()) draft.loops.on(twin).add("compute_with", name, innermost);
  }
  for (int number = 1; number < std::ssize(stages); ++number)
    write(draft.loops.on(update_of(name, number - 1)), stages[number]);
  return {name, calls};
}

}  // namespace weft::rules
