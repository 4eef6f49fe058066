#include "dsl/graph/dispatch/fusion_moves.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "dsl/graph/ops/op.h"

namespace weft::fusion {
namespace {

PlanLine line_of(std::span<const Node> nodes) {
  PlanLine line;
  for (const Node& node : nodes) line.push_back(node.outputs[0]);
  return line;
}

bool is_anchor(const Node& node) {
  using enum graph::OpKind;
  return std::set{matmul, reduction, scan}.contains(graph::kind_of(node));
}

/// The one step that reads what this one writes, if there is just one.
std::optional<std::size_t> only_reader(const ProgramPlan& program, std::size_t step) {
  const auto is_written = [&](const ProgramPlan::View& view) {
    return std::ranges::count(program.steps[step].outputs, view.buffer, &ProgramPlan::View::buffer) > 0;
  };
  std::vector<std::size_t> readers;
  for (std::size_t later = step + 1; later < program.steps.size(); ++later) {
    if (std::ranges::any_of(program.steps[later].inputs, is_written)) readers.push_back(later);
  }
  return readers.size() == 1 ? std::optional(readers[0]) : std::nullopt;
}

}  // namespace

std::vector<FusionMove> moves_for(const Plan& plan, const std::string& kernel) {
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    if (plan.groups[i].name == kernel) places.push_back(i);
  }
  if (places.empty()) return {};
  std::vector<FusionMove> moves;
  const std::vector<Node>& nodes = plan.groups[places[0]].nodes;
  for (std::size_t at = 1; at < nodes.size(); ++at) {
    if (!is_anchor(nodes[at - 1]) && !is_anchor(nodes[at])) continue;
    FusionMove& cut = moves.emplace_back(FusionMove{fmt::format("cut {} after {}", kernel, nodes[at - 1].op)});
    for (const std::size_t place : places) {
      const std::span<const Node> own = plan.groups[place].nodes;
      if (own.size() != nodes.size()) continue;
      cut.groups.insert(place);
      cut.lines.insert(cut.lines.end(), {line_of(own.first(at)), line_of(own.subspan(at))});
    }
  }
  FusionMove join{fmt::format("joined {} to its reader", kernel)};
  for (const std::size_t place : places) {
    const std::optional<std::size_t> reader = only_reader(plan.program, place);
    if (!reader || join.groups.contains(place) || !join.groups.insert(*reader).second) continue;
    join.groups.insert(place);
    PlanLine& line = join.lines.emplace_back(line_of(plan.groups[place].nodes));
    std::ranges::copy(line_of(plan.groups[*reader].nodes), std::back_inserter(line));
  }
  if (!join.lines.empty()) moves.push_back(join);
  return moves;
}

std::string plan_after(const Plan& plan, const std::vector<FusionMove>& moves) {
  std::vector<PlanLine> lines;
  for (std::size_t i = 0; i < plan.groups.size(); ++i) {
    const auto move = std::ranges::find_if(moves, [&](const FusionMove& each) { return each.groups.contains(i); });
    if (move == moves.end()) {
      lines.push_back(line_of(plan.groups[i].nodes));
    } else if (*move->groups.begin() == i) {
      lines.insert(lines.end(), move->lines.begin(), move->lines.end());
    }
  }
  return plan_file_text(lines);
}

}  // namespace weft::fusion
