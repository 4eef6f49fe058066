#include <algorithm>

#include "dsl/graph/ops/op.h"
#include "dsl/graph/partition/partition.h"

namespace weft::fusion {
namespace {

constexpr std::int64_t max_points = 1 << 14;
constexpr std::size_t max_nodes = 32;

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
    joined.back().members.merge(part.members);
    joined.back().outputs.insert(joined.back().outputs.end(), part.outputs.begin(), part.outputs.end());
  }
  return joined;
}

}  // namespace weft::fusion
