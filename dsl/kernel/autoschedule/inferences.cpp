#include "dsl/kernel/autoschedule/inferences.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "dsl/kernel/autoschedule/storage.h"

namespace weft::rules {
namespace {

void narrow(Loop& extent, const Index& index, const Node& reader, const Stage& stage) {
  bool is_constant = index.is_bounded;
  std::int64_t divisor = 1;
  for (int number = 0; number < static_cast<int>(stage.loops()); ++number) {
    const Loop& loop = reader.loop(stage, number);
    is_constant &= !index.uses(number) || loop.is_constant;
    if (index.follows(number) && index.is_regular && index.low == 0 && index.high == 0) divisor = loop.divisor;
  }
  extent.is_constant &= is_constant;
  extent.is_bounded = extent.is_constant;
  extent.divisor = std::gcd(extent.divisor, divisor);
}

bool keeps_lanes(const Outline& outline, const Node& node) {
  if (node.is_output || node.rank() == 0 || !node.dimensions[0].is_constant || node.dimensions[0].extent < 8)
    return false;
  const Stage& stage = node.stages[node.stages.size() > 1 ? 1 : 0];
  return std::ranges::any_of(stage.calls, [&](const Read& call) {
    const Node& operand = outline.nodes[call.node];
    if (node.stages.size() == 1) return operand.lane == 0 && call.indices[0].follows(0) && call.sites > 1;
    return !stage.reductions.empty() && std::ranges::any_of(call.indices, [&](const Index& index) {
      return index.uses(0) && index.slopes[node.rank()] == node.dimensions[0].extent;
    });
  });
}

}  // namespace

void infer_extents(Outline& outline) {
  const auto is_inner = [](const Node& node) { return node.kind == Node::Kind::func && !node.is_output; };
  for (Node& node : outline.nodes | std::views::filter(is_inner)) {
    for (Loop& extent : node.dimensions) std::tie(extent.is_constant, extent.divisor) = std::pair(!node.needs_root, 0);
  }
  for (Node& reader : std::views::reverse(outline.nodes)) {
    for (const Stage& stage : reader.stages) {
      for (int d = 0; d < std::ssize(stage.writes) && is_inner(reader); ++d)
        narrow(reader.dimensions[d], stage.writes[d], reader, stage);
    }
    for (Loop& extent : reader.dimensions) extent.divisor = std::max<std::int64_t>(extent.divisor, 1);
    for (const Stage& stage : reader.stages) {
      for (const Read& call : stage.calls) {
        Node& operand = outline.nodes[call.node];
        for (int d = 0; d < operand.rank() && is_inner(operand); ++d)
          narrow(operand.dimensions[d], call.indices[d], reader, stage);
      }
    }
  }
}

void find_lanes(Outline& outline) {
  for (Node& node : outline.nodes) {
    if (node.kind != Node::Kind::func || !keeps_lanes(outline, node)) continue;
    node.kind = Node::Kind::lanes;
    node.lane = 0;
    node.own_lanes = node.dimensions[0].extent >= 128 ? 4 : 1;
  }
}

void join_outputs(Outline& outline) {
  std::vector<Node*> outputs;
  for (Node& node : outline.nodes) {
    if (node.is_output && (node.stages.size() > 1 || node.kind != Node::Kind::func)) return;
    if (node.is_output) outputs.push_back(&node);
    for (const Stage& stage : node.stages) {
      if (std::ranges::any_of(stage.calls, [&](const Read& call) { return outline.nodes[call.node].is_output; }))
        return;
    }
  }
  // The first takes the last one's place, which follows all that any of them reads.
  Node& joined = *outputs.back();
  outputs.pop_back();
  for (Node* output : outputs) {
    if (output->name < joined.name) std::swap(*output, joined);
  }
  for (Node* output : outputs) {
    output->is_output = false;
    joined.twins.push_back(output->name);
    joined.stages[0].operations += output->stages[0].operations;
    for (const Read& call : std::exchange(output->stages[0].calls, {})) add_read(joined.stages[0].calls, call);
  }
  std::ranges::sort(joined.twins);
}

}  // namespace weft::rules
