#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "apps/weft/graph_workload.h"
#include "dsl/graph/dispatch/compile.h"
#include "dsl/graph/dispatch/schedule_folder.h"
#include "dsl/graph/ir/specialize.h"
#include "dsl/tools/explain/explanation.h"
#include "dsl/tools/report/report.h"

namespace weft::cli {
namespace {

struct Totals {
  int kernels = 0;
  std::set<std::string> distinct;
  Dim bytes_moved;
  Dim bytes_saved;
};

Totals totals_of(const fusion::Plan& plan) {
  Totals totals;
  for (const fusion::Group& group : plan.groups) {
    totals.bytes_moved = totals.bytes_moved + group.bytes_moved;
    totals.bytes_saved = totals.bytes_saved + group.bytes_saved;
    if (!group.algorithm) continue;
    ++totals.kernels;
    totals.distinct.insert(group.kernel());
  }
  return totals;
}

Json to_json(const Dim& bytes) { return bytes.constant() ? Json(*bytes.constant()) : Json(to_string(bytes)); }

Json to_json(const fusion::Plan& plan) {
  const Totals totals = totals_of(plan);
  Json json = {{"kernels", totals.kernels},
               {"distinct_kernels", totals.distinct.size()},
               {"bytes_moved", to_json(totals.bytes_moved)},
               {"bytes_saved", to_json(totals.bytes_saved)},
               {"groups", Json::array()}};
  for (const fusion::Group& group : plan.groups) {
    Json nodes = Json::array();
    for (const Node& node : group.nodes) {
      nodes.push_back({{"op", node.op}, {"inputs", node.inputs}, {"outputs", node.outputs}});
    }
    Json boundaries = Json::array();
    for (const auto& [value, reason] : group.boundaries) boundaries.push_back({{"value", value}, {"reason", reason}});
    json["groups"].push_back({{"name", group.name},
                              {"kind", group.kind},
                              {"nodes", nodes},
                              {"bytes_moved", to_json(group.bytes_moved)},
                              {"bytes_saved", to_json(group.bytes_saved)},
                              {"boundaries", boundaries}});
  }
  return json;
}

std::string describe_traffic(const Dim& moved, const Dim& saved) {
  const auto spell = [](const Dim& bytes) {
    if (!bytes.constant()) return to_string(bytes) + " bytes";
    return (*bytes.constant() < 0 ? "-" : "") + format_bytes(std::abs(static_cast<double>(*bytes.constant())));
  };
  return fmt::format("moves {}, saves {}", spell(moved), spell(saved));
}

void print(const fusion::Plan& plan) {
  int number = 0;
  for (const fusion::Group& group : plan.groups) {
    fmt::print("{}. {} ({}): {}\n", ++number, group.name, group.kind,
               describe_traffic(group.bytes_moved, group.bytes_saved));
    for (const Node& node : group.nodes) {
      fmt::print("     {} = {}({})\n", fmt::join(node.outputs, ", "), node.op, fmt::join(node.inputs, ", "));
    }
    for (const auto& [value, reason] : group.boundaries) fmt::print("   stores {}: {}\n", value, reason);
    fmt::print("\n");
  }
  const Totals totals = totals_of(plan);
  fmt::print("{} kernel{}{}: {}\n", totals.kernels, totals.kernels == 1 ? "" : "s",
             std::ssize(totals.distinct) < totals.kernels ? fmt::format(", {} distinct", totals.distinct.size()) : "",
             describe_traffic(totals.bytes_moved, totals.bytes_saved));
}

}  // namespace

int graph_plan(const Options& options) {
  const GraphOptions chosen = graph_options(options);
  const GraphWorkload workload = load_graph_shapes(options);
  fusion::Plan plan = plan_rewritten(rewrite_graph(workload.graph, chosen), chosen);
  if (!chosen.schedules.empty()) settle_schedules(plan.groups, chosen);
  for (fusion::Group& group : plan.groups) {
    group.bytes_moved = graph::substitute(group.bytes_moved, workload.dims);
    group.bytes_saved = graph::substitute(group.bytes_saved, workload.dims);
  }
  if (options.json) {
    print_json(to_json(plan));
  } else {
    print(plan);
  }
  return 0;
}

}  // namespace weft::cli
