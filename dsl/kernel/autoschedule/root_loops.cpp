#include "dsl/kernel/autoschedule/root_loops.h"

#include <span>

namespace weft::rules {

Stage wrapper_stage(const Node& node) {
  return {.dimensions = node.stages[0].dimensions, .writes = node.stages[0].writes, .work = 2};
}

RootLoops write_root(Draft& draft, const Group& group, const Stage& copy,
                     const std::function<void(Chain&, const Stage&)>& write) {
  const Node& root = draft[group.root];
  const std::string name = group.is_wrapped ? draft.wrap(root) : root.name;
  Chain& calls = draft.loops.on(name);
  if (!root.is_output) calls.add("compute_root").add(storage_order(root));
  const std::span<const Stage> stages = group.is_wrapped ? std::span(&copy, 1) : std::span(root.stages);
  write(calls, stages[0]);
  for (int number = 1; number < std::ssize(stages); ++number)
    write(draft.loops.on(update_of(name, number - 1)), stages[number]);
  return {name, calls};
}

}  // namespace weft::rules
