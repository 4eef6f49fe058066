#include <fmt/ranges.h>
#include <weft/graph_tools.h>

#include <algorithm>
#include <cfloat>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ops/op.h"
#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_graph.h"
#include "runtime/support/encoding.h"

namespace weft {
namespace {

using report::Json;
using Counts = std::map<std::string, int>;

constexpr std::size_t max_boxes = 300;
constexpr std::size_t max_label = 24;

const char* may_change(const PassStep& step) { return step.may_round ? "rounding" : "nothing"; }

/// For each name that is counted anywhere: that name, then its count in the original and after each pass.
std::vector<std::vector<std::string>> series_of(const PassReport& report, Counts PassStep::* counts) {
  std::vector<const Counts*> all = {&(report.original.*counts)};
  for (const PassStep& step : report.steps) all.push_back(&(step.*counts));
  std::map<std::string, std::vector<std::string>> by_name;
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const auto& [name, count] : *all[i]) {
      by_name.try_emplace(name, all.size(), "0").first->second[i] = std::to_string(count);
    }
  }
  std::vector<std::vector<std::string>> series;
  for (auto& [name, cells] : by_name) {
    cells.insert(cells.begin(), name);
    series.push_back(std::move(cells));
  }
  return series;
}

Table pass_table(const PassReport& report) {
  Table table{"Passes", "lrr", {{"pass", "changes", "nodes"}}};
  table.rows.push_back({report.original.pass, "", std::to_string(report.original.nodes)});
  for (const PassStep& step : report.steps) {
    table.rows.push_back({step.pass, std::to_string(step.changes), std::to_string(step.nodes)});
  }
  for (const std::vector<std::string>& column : series_of(report, &PassStep::kinds)) {
    table.alignment += 'r';
    for (std::size_t i = 0; i < column.size(); ++i) table.rows[i].push_back(column[i]);
  }
  table.alignment += "rl";
  table.rows[0].insert(table.rows[0].end(), {"max error", "may change"});
  for (std::size_t i = 0; i < report.steps.size(); ++i) {
    const PassStep& step = report.steps[i];
    table.rows[i + 2].push_back(fmt::format("{:.2g}", step.max_abs_diff));
    table.rows[i + 2].push_back(fmt::format("{}{}", may_change(step), step.mismatch.empty() ? "" : ", WRONG"));
  }
  return table;
}

/// It has a column for each pass, so it leaves out those for the target that changed nothing.
Table op_table(PassReport report) {
  std::erase_if(report.steps, [](const PassStep& step) { return step.is_for_target && step.changes == 0; });
  Table table{"Nodes of each op", "l" + std::string(report.steps.size() + 1, 'r'), {{"op", report.original.pass}}};
  for (const PassStep& step : report.steps) table.rows[0].push_back(step.pass);
  for (std::vector<std::string>& row : series_of(report, &PassStep::ops)) table.rows.push_back(std::move(row));
  return table;
}

const char* colour_of(graph::OpKind kind) {
  switch (kind) {
    case graph::OpKind::pointwise: return "#2f74c0";
    case graph::OpKind::scan:
    case graph::OpKind::reduction: return "#2e9464";
    case graph::OpKind::matmul: return "#d9730d";
    case graph::OpKind::composite: return "#9a5bc7";
    case graph::OpKind::staged:
    case graph::OpKind::scatter:
    case graph::OpKind::indexed: return "#1799a8";
    case graph::OpKind::custom: return "#c94f6d";
    case graph::OpKind::view: return "#a08a12";
    default: return report::neutral_colour;
  }
}

std::string shortened(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  std::size_t end = 0;
  while (end + character_length(text.substr(end)) <= bytes) end += character_length(text.substr(end));
  return std::string(text.substr(0, end)) + "…";
}

bool has_node(const Graph& graph, const Node& node) {
  const std::vector<Node>& nodes = graph.parts().nodes;
  return std::ranges::any_of(
      nodes, [&](const Node& n) { return n.outputs == node.outputs && n.definition == node.definition; });
}

/// A section with a picture of a graph, in which the nodes that `other` lacks have the style `changed`. Of a large
/// graph only the first nodes are drawn.
std::string diagram(const std::string& name, const Graph& graph, const Graph& other, const char* changed) {
  std::vector<report::GraphBox> boxes;
  std::map<std::string, int> box_of;
  const auto add = [&](report::GraphBox box, const std::vector<std::string>& values, bool is_changed) {
    box.notes = {shortened(to_string(graph.type_of(values[0])) + (values.size() > 1 ? ", …" : ""), max_label)};
    for (const std::string& value : values) {
      box_of[value] = static_cast<int>(boxes.size());
      box.tooltip += "\n" + value + ": " + to_string(graph.type_of(value));
      if (graph::is_output(graph, value)) box.title += " → " + value;
    }
    box.title = shortened(box.title, max_label);
    box.tooltip = shortened(box.tooltip, 400);
    if (is_changed) box.style = changed;
    boxes.push_back(std::move(box));
  };
  const auto add_source = [&](const std::string& value) {
    if (box_of.contains(value) || boxes.size() >= max_boxes) return;
    const bool is_param = graph.parts().params.contains(value);
    add({.title = value, .tooltip = is_param ? "parameter" : "input"}, {value},
        is_param && !other.parts().params.contains(value));
  };
  const std::vector<Node>& nodes = graph.parts().nodes;
  std::size_t drawn = 0;
  for (; drawn < nodes.size() && boxes.size() < max_boxes; ++drawn) {
    const Node& node = nodes[drawn];
    report::GraphBox box{.title = node.op,
                         .colour = colour_of(graph::kind_of(node)),
                         .tooltip = fmt::format("{}({})", node.op, fmt::join(node.inputs, ", "))};
    for (const std::string& input : node.inputs) {
      add_source(input);
      const auto found = box_of.find(input);
      if (found != box_of.end() && !std::ranges::count(box.inputs, found->second)) box.inputs.push_back(found->second);
    }
    add(box, node.outputs, !has_node(other, node));
  }
  std::ranges::for_each(graph.parts().outputs, add_source);
  std::string title = name + ": " + report::counted(nodes.size(), "node");
  if (drawn < nodes.size()) title += fmt::format(", of which the first {} are drawn", drawn);
  return report::section(title, graph_diagram(boxes, report::Flow::down, title));
}

}  // namespace

std::string to_string(const PassReport& report) {
  return to_string(pass_table(report)) + "\n" + to_string(op_table(report));
}

std::string to_json(const PassReport& report) {
  const auto counts = [](const PassStep& step) {
    return Json{{"nodes", step.nodes}, {"kinds", step.kinds}, {"ops", step.ops}};
  };
  Json json = {{"original", counts(report.original)}, {"passes", Json::array()}, {"target_passes", Json::array()}};
  for (const PassStep& step : report.steps) {
    json[step.is_for_target ? "target_passes" : "passes"]
        .emplace_back(Json{{"pass", step.pass},
                           {"changes", step.changes},
                           {"max_abs_diff", std::min(step.max_abs_diff, DBL_MAX)},
                           {"may_change", may_change(step)},
                           {"agrees", step.mismatch.empty()}})
        .update(counts(step));
  }
  return report::json_text(json);
}

std::string to_html(const PassReport& report) {
  std::string body = "<style>body { max-width: 1500px; }</style>\n" + report::table_section(pass_table(report));
  body +=
      "<p class=\"faint\">The passes removed the dashed boxes and added the darker ones. Point at a box for its "
      "values' names.</p>\n";
  body += report::side_by_side(diagram("Before", report.before, report.after, "box dashed"),
                               diagram("After", report.after, report.before, "halo"));
  return report::page("Passes on " + std::filesystem::path(report.name).filename().string(),
                      body + report::table_section(op_table(report)));
}

}  // namespace weft
