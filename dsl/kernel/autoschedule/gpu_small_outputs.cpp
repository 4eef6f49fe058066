#include <algorithm>

#include "dsl/kernel/autoschedule/rules.h"

namespace weft::rules {

bool write_small_outputs(Draft& draft) {
  constexpr double most_points = 1 << 14;
  std::vector<const Node*> outputs;
  for (const Node& node : draft.outline.nodes) {
    if (!node.is_stored || node.kind == Node::Kind::input) continue;
    const auto is_input = [&](const Read& read) { return draft[read.node].kind == Node::Kind::input; };
    if (!node.is_output || draft.outline.has_pinned_loops(node) || node.stages.size() > 1 || node.rank() == 0 ||
        node.points() > most_points || !std::ranges::all_of(node.dimensions, &Loop::is_constant) ||
        !std::ranges::all_of(node.stages[0].reads, is_input)) {
      return false;
    }
    outputs.push_back(&node);
  }
  if (draft.outline.api == Target::Api::cpu || outputs.size() < 2) return false;
  std::ranges::sort(outputs, {}, &Node::name);
  const auto named = [&](const char* name) { return draft.outline.new_name(name); };
  const std::string point = named("point"), thread = named("thread");
  const std::string threads = draft.param("threads", 128, {32, 64, 128, 256});
  draft.say("The outputs are small, so they share a launch, in which a thread has one point of each.");
  for (const Node* output : outputs) {
    // From the outside, Halide's name for the fused loop is the same at any rank, which compute_with needs.
    const std::vector<Loop>& loops = output->dimensions;
    Chain& calls = draft.loops.on(output->name);
    if (loops.size() == 1) calls.add("rename", loops[0].name, point);
    for (std::size_t d = loops.size() - 1; d-- > 0;)
      calls.add("fuse", loops[d].name, d + 2 == loops.size() ? loops.back().name : point, point);
    calls.add("gpu_tile", point, named("block"), thread, threads, "GuardWithIf");
    if (output != outputs[0]) calls.add("compute_with", outputs[0]->name, thread);
  }
  return true;
}

}  // namespace weft::rules
