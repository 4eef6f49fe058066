#include <algorithm>

#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/ops/updates.h"
#include "dsl/graph/partition/partition.h"

namespace weft::fusion {
namespace {

constexpr std::int64_t max_points = 1 << 14;
constexpr std::size_t max_nodes = 32, max_preparing_nodes = 96;

bool is_small(const Graph& graph, const Part& part) {
  const graph::OpKind kind = graph::kind_of(graph.parts().nodes[part.members.begin()->first]);
  const std::int64_t points = product(part.shape).constant().value_or(0);
  return kind != graph::OpKind::custom && kind != graph::OpKind::composite && part.is_pointwise() && points > 1 &&
         points <= max_points;
}

/// The buffers and inner values that a part reads.
std::set<std::string> bases_read(const Graph& graph, const Layouts& layouts, const Part& part) {
  std::set<std::string> bases;
  for (const auto& [position, access] : part.members) {
    for (const std::string& input : graph.parts().nodes[position].inputs) {
      if (!is_immediate(graph, input)) bases.insert(layouts.at(input).base);
    }
  }
  return bases;
}

bool can_join(const Graph& graph, const Layouts& layouts, const Part& first, const Part& second) {
  if (!is_small(graph, first) || !is_small(graph, second) || first.members.size() + second.members.size() > max_nodes) {
    return false;
  }
  const std::set<std::string> read = bases_read(graph, layouts, second);
  return std::ranges::none_of(first.outputs, [&](const Boundary& output) { return read.contains(output.value); }) &&
         std::ranges::any_of(bases_read(graph, layouts, first), [&](const auto& base) { return read.contains(base); });
}

/// Whether a small part reads only what the graph is given, as one that prepares a batch norm's scale does. It can then
/// run at any earlier time.
bool only_prepares(const Graph& graph, const Layouts& layouts, const Part& part) {
  if (!is_small(graph, part) || part.updates_state) return false;
  std::set<std::string> read = bases_read(graph, layouts, part);
  for (const auto& [position, access] : part.members) {
    for (const std::string& output : graph.parts().nodes[position].outputs) read.erase(output);
  }
  return std::ranges::none_of(
      read, [&](const std::string& base) { return is_computed(graph, layouts, base) || graph::is_state(graph, base); });
}

void join(Part& first, Part& second) {
  first.members.merge(second.members);
  first.outputs.insert(first.outputs.end(), second.outputs.begin(), second.outputs.end());
}

/// Moves such parts up into the last one before them that has room.
std::vector<Part> join_preparations(const Graph& graph, const Layouts& layouts, std::vector<Part> parts) {
  std::vector<Part> joined;
  std::map<int, std::size_t> open;  // By the line of a plan file, if there is one.
  for (Part& part : parts) {
    if (only_prepares(graph, layouts, part)) {
      const auto found = open.find(part.line);
      if (found != open.end() && joined[found->second].members.size() + part.members.size() <= max_preparing_nodes &&
          std::ranges::none_of(
              part.members, [&](const auto& member) { return joined[found->second].members.contains(member.first); }) &&
          non_unit_axes(joined[found->second].shape).size() == non_unit_axes(part.shape).size()) {
        join(joined[found->second], part);
        continue;
      }
      open[part.line] = joined.size();
    }
    joined.push_back(std::move(part));
  }
  return joined;
}

}  // namespace

std::vector<Part> fuse_horizontally(const Graph& graph, const Layouts& layouts, std::vector<Part> parts, bool on_gpu) {
  std::vector<Part> joined;
  for (Part& part : parts) {
    const bool is_wanted = on_gpu || part.updates_state || part.line >= 0;
    if (joined.empty() || joined.back().line != part.line || !is_wanted ||
        !can_join(graph, layouts, joined.back(), part)) {
      joined.push_back(std::move(part));
      continue;
    }
    join(joined.back(), part);
  }
  return on_gpu ? join_preparations(graph, layouts, std::move(joined)) : joined;
}

}  // namespace weft::fusion
