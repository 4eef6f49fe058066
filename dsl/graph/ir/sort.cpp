#include <algorithm>
#include <limits>

#include "dsl/graph/ir/node.h"
#include "dsl/graph/ir/state.h"
#include "runtime/support/fail.h"

namespace weft::graph {
namespace {

constexpr std::size_t no_node = std::numeric_limits<std::size_t>::max();
constexpr std::size_t max_shown_in_cycle = 8;

using Sources = std::unordered_map<std::string_view, std::size_t>;

/// The index of the node that gives each value, or `no_node` for an input or a parameter.
Sources find_sources(const GraphParts& parts) {
  Sources sources(parts.inputs.size() + parts.params.size() + parts.nodes.size());
  for (const GraphInput& input : parts.inputs) {
    if (!sources.emplace(input.name, no_node).second)
      fail(Error::bad_graph, "the input {} is listed twice", shown(input.name));
  }
  for (const auto& [name, tensor] : parts.params) {
    if (!sources.emplace(name, no_node).second)
      fail(Error::bad_graph, "{} is both an input and a parameter", shown(name));
  }
  for (std::size_t i = 0; i < parts.nodes.size(); ++i) {
    for (const std::string& output : parts.nodes[i].outputs) {
      const auto [source, is_new] = sources.emplace(output, i);
      if (is_new) continue;
      fail(Error::bad_graph, "{}: the name {} is taken by {}", describe_node(parts.nodes[i]), shown(output),
           source->second != no_node       ? describe_node(parts.nodes[source->second])
           : parts.params.contains(output) ? "a parameter"
                                           : "an input");
    }
  }
  return sources;
}

/// A node on the path of the search, and how many of its inputs have been followed.
struct Visit {
  std::size_t node, followed;
};

[[noreturn]] void refuse_cycle(const std::vector<Node>& nodes, const std::vector<Visit>& path, std::size_t start) {
  const auto first = std::ranges::find(path, start, &Visit::node);
  std::string text;
  for (auto visit = first; visit != path.end(); ++visit) {
    const std::size_t position = visit - first;
    if (position < max_shown_in_cycle || visit + 1 == path.end()) {
      text += (position == 0 ? " reads " : ", which reads ") + shown(nodes[visit->node].inputs[visit->followed - 1]);
    } else if (position == max_shown_in_cycle) {
      text += ", ...";
    }
  }
  fail(Error::bad_graph, "{}: it is in a cycle: {}{}", describe_node(nodes[start]), shown(nodes[start].outputs[0]),
       text);
}

}  // namespace

void sort_nodes(GraphParts& parts) {
  const Sources sources = find_sources(parts);
  enum class Mark { unseen, on_path, done };
  std::vector<Mark> marks(parts.nodes.size(), Mark::unseen);
  std::vector<std::size_t> order;
  std::vector<Visit> path;
  const auto enter = [&](std::size_t node) {
    if (marks[node] == Mark::on_path) refuse_cycle(parts.nodes, path, node);
    if (marks[node] == Mark::done) return;
    marks[node] = Mark::on_path;
    path.push_back({node, 0});
  };

  for (std::size_t root = 0; root < parts.nodes.size(); ++root) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const Node& node = parts.nodes[visit.node];
      if (visit.followed == node.inputs.size()) {
        marks[visit.node] = Mark::done;
        order.push_back(visit.node);
        path.pop_back();
        continue;
      }
      const std::string& input = node.inputs[visit.followed++];
      const auto source = sources.find(input);
      if (source == sources.end()) {
        throw Error(Error::bad_graph, fmt::format("{}: nothing gives its input {}", describe_node(node), shown(input)),
                    suggest_value(input, parts));
      }
      if (source->second != no_node) enter(source->second);
    }
  }

  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const std::size_t index : order) sorted.push_back(std::move(parts.nodes[index]));
  parts.nodes = std::move(sorted);
}

}  // namespace weft::graph
