#include <fmt/ranges.h>
#include <weft/graph_tools.h>

#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_page.h"

namespace weft {
namespace {

using report::Json;

Json bytes_json(const Dim& bytes) { return bytes.constant() ? Json(*bytes.constant()) : Json(to_string(bytes)); }

std::string bytes_text(const Dim& bytes) {
  if (!bytes.constant()) return to_string(bytes) + " bytes";
  return (*bytes.constant() < 0 ? "-" : "") + format_bytes(std::abs(static_cast<double>(*bytes.constant())));
}

std::string traffic_text(const Dim& moved, const Dim& saved) {
  return fmt::format("moves {}, saves {}", bytes_text(moved), bytes_text(saved));
}

std::string heading(const KernelGroup& group, int number) {
  return fmt::format("{}. {} ({}): {}", number, group.name, group.kind,
                     traffic_text(group.bytes_moved, group.bytes_saved));
}

std::string node_text(const Node& node) {
  return fmt::format("{} = {}({})", fmt::join(node.outputs, ", "), node.op, fmt::join(node.inputs, ", "));
}

std::string totals(const GraphPlan& plan) {
  return fmt::format("{}{}: {}", report::counted(plan.kernels, "kernel"),
                     plan.distinct_kernels < plan.kernels ? fmt::format(", {} distinct", plan.distinct_kernels) : "",
                     traffic_text(plan.bytes_moved, plan.bytes_saved));
}

}  // namespace

std::string to_string(const GraphPlan& plan) {
  std::string text;
  for (int number = 0; const KernelGroup& group : plan.groups) {
    text += heading(group, ++number) + "\n";
    for (const Node& node : group.nodes) text += "     " + node_text(node) + "\n";
    for (const auto& [value, reason] : group.boundaries) text += fmt::format("   stores {}: {}\n", value, reason);
    text += "\n";
  }
  return text + totals(plan) + "\n";
}

std::string to_html(const GraphPlan& plan) {
  std::string body = report::section(totals(plan), "");
  for (int number = 0; const KernelGroup& group : plan.groups) {
    Table table{heading(group, ++number), "l", {}, /*has_header=*/false};
    for (const Node& node : group.nodes) table.rows.push_back({node_text(node)});
    for (const auto& [value, reason] : group.boundaries) table.rows.push_back({"stores " + value + ": " + reason});
    body += report::table_section(table);
  }
  return report::page("Kernels of " + std::filesystem::path(plan.name).filename().string(), body);
}

std::string to_json(const GraphPlan& plan) {
  Json json = {{"kernels", plan.kernels},
               {"distinct_kernels", plan.distinct_kernels},
               {"bytes_moved", bytes_json(plan.bytes_moved)},
               {"bytes_saved", bytes_json(plan.bytes_saved)},
               {"groups", Json::array()}};
  for (const KernelGroup& group : plan.groups) {
    Json nodes = Json::array();
    for (const Node& node : group.nodes) {
      nodes.push_back({{"op", node.op}, {"inputs", node.inputs}, {"outputs", node.outputs}});
    }
    Json boundaries = Json::array();
    for (const auto& [value, reason] : group.boundaries) boundaries.push_back({{"value", value}, {"reason", reason}});
    json["groups"].push_back({{"name", group.name},
                              {"kind", group.kind},
                              {"nodes", nodes},
                              {"bytes_moved", bytes_json(group.bytes_moved)},
                              {"bytes_saved", bytes_json(group.bytes_saved)},
                              {"boundaries", boundaries}});
  }
  return report::json_text(json);
}

}  // namespace weft
