#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <map>

#include "apps/weft/graph_workload.h"
#include "apps/weft/pass_check.h"
#include "dsl/graph/ops/op.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/tools/report/html_graph.h"
#include "dsl/tools/report/report.h"
#include "runtime/io/outputs.h"
#include "runtime/support/fail.h"

namespace weft::cli {
namespace {

using graph::Effect;
using Counts = std::map<std::string, int>;

/// The graph after a pass.
struct Step {
  std::string pass;
  Effect effect = Effect::none;
  int changes = 0;
  std::size_t nodes = 0;
  Counts kinds;
  Counts ops;
  double max_abs_diff = 0;  ///< From the original's outputs.
  std::string excess;       ///< Empty if the pass kept to its effect.
};

struct History {
  Step original;
  std::vector<Step> steps;
  Graph result;
};

const char* name_of(graph::OpKind kind) {
  switch (kind) {
    case graph::OpKind::constant: return "constant";
    case graph::OpKind::pointwise: return "pointwise";
    case graph::OpKind::view: return "view";
    case graph::OpKind::scan: return "scan";
    case graph::OpKind::scatter:
    case graph::OpKind::indexed: return "indexed";
    case graph::OpKind::reduction: return "reduction";
    case graph::OpKind::matmul: return "matmul";
    case graph::OpKind::composite: return "composite";
    default: return "custom";
  }
}

const char* name_of(Effect effect) { return effect == Effect::rounding ? "rounding" : "nothing"; }

Step census(const std::string& pass, const Graph& graph) {
  Step step{.pass = pass, .nodes = graph.parts().nodes.size()};
  for (const Node& node : graph.parts().nodes) {
    ++step.ops[node.op];
    ++step.kinds[name_of(graph::kind_of(node))];
  }
  return step;
}

History run_checked(const GraphWorkload& workload, const std::vector<std::string>& names, const PassOptions& options) {
  History history{census("(original)", workload.graph), {}, workload.graph};
  const Tensors original = interpret(workload.graph, workload.inputs);
  Tensors previous = original;
  for (const std::string& name : names) {
    const graph::Pass& pass = graph::pass_named(name);
    const PassResult result = run_pass(name, history.result, options);
    const Tensors outputs = result.changes == 0 ? previous : interpret(result.graph, workload.inputs);
    Step& step = history.steps.emplace_back(census(name, result.graph));
    step.effect = options.fast_math ? pass.fast_math_effect : pass.effect;
    step.changes = result.changes;
    step.max_abs_diff = max_abs_diff(outputs, original);
    step.excess = find_excess(step.effect, history.result, workload.inputs, previous, outputs);
    history.result = result.graph;
    previous = outputs;
  }
  return history;
}

Json to_json(const History& history) {
  const auto counts = [](const Step& step) {
    return Json{{"nodes", step.nodes}, {"kinds", step.kinds}, {"ops", step.ops}};
  };
  Json passes = Json::array();
  for (const Step& step : history.steps) {
    passes
        .emplace_back(Json{{"pass", step.pass},
                           {"changes", step.changes},
                           {"max_abs_diff", std::min(step.max_abs_diff, DBL_MAX)},
                           {"may_change", name_of(step.effect)},
                           {"agrees", step.excess.empty()}})
        .update(counts(step));
  }
  return {{"original", counts(history.original)}, {"passes", passes}};
}

/// For each name that is counted anywhere: that name, then its count in the original and after each pass.
std::vector<std::vector<std::string>> series_of(const History& history, Counts Step::* counts) {
  std::vector<const Counts*> all = {&(history.original.*counts)};
  for (const Step& step : history.steps) all.push_back(&(step.*counts));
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

Table pass_table(const History& history) {
  Table table{"Passes", "lrr", {{"pass", "changes", "nodes"}}};
  table.rows.push_back({history.original.pass, "", std::to_string(history.original.nodes)});
  for (const Step& step : history.steps) {
    table.rows.push_back({step.pass, std::to_string(step.changes), std::to_string(step.nodes)});
  }
  for (const std::vector<std::string>& column : series_of(history, &Step::kinds)) {
    table.alignment += 'r';
    for (std::size_t i = 0; i < column.size(); ++i) table.rows[i].push_back(column[i]);
  }
  table.alignment += "rl";
  table.rows[0].insert(table.rows[0].end(), {"max error", "may change"});
  for (std::size_t i = 0; i < history.steps.size(); ++i) {
    const Step& step = history.steps[i];
    table.rows[i + 2].push_back(fmt::format("{:.2g}", step.max_abs_diff));
    table.rows[i + 2].push_back(fmt::format("{}{}", name_of(step.effect), step.excess.empty() ? "" : ", WRONG"));
  }
  return table;
}

Table op_table(const History& history) {
  Table table{"Nodes of each op", "l" + std::string(history.steps.size() + 1, 'r'), {{"op", history.original.pass}}};
  for (const Step& step : history.steps) table.rows[0].push_back(step.pass);
  for (std::vector<std::string>& row : series_of(history, &Step::ops)) table.rows.push_back(std::move(row));
  return table;
}

}  // namespace

int graph_passes(const Options& options) {
  if (options.outputs.size() > 1) fail("the passes give one graph, but -o is given {} times", options.outputs.size());
  for (const std::string& path : options.outputs) claim_output(path, "the graph");
  if (!options.html.empty()) claim_output(options.html, "the page");
  const std::vector<std::string> names = chosen_passes(options);
  const GraphWorkload workload = load_graph_workload(options);
  const History history = run_checked(workload, names, {options.fast_math, options.always_fold_norm_weight});
  const bool agrees = std::ranges::all_of(history.steps, [](const Step& step) { return step.excess.empty(); });

  const Table passes = pass_table(history);
  const Table ops = op_table(history);
  if (!options.outputs.empty() && agrees) write_graph(options.outputs[0], history.result);
  if (!options.html.empty()) {
    const std::string title = "Passes on " + std::filesystem::path(options.graph).filename().string();
    write_file(options.html, report::passes_page(title, passes, workload.graph, history.result, ops));
  }
  if (options.json) {
    print_json(to_json(history));
  } else {
    print_table(passes.rows, passes.alignment);
    fmt::print("\n");
    print_table(ops.rows, ops.alignment);
  }
  for (const Step& step : history.steps) {
    if (step.excess.empty()) continue;
    fmt::print(stderr, "{} changed a result by more than rounding allows: {}\n", step.pass, step.excess);
  }
  if (!options.outputs.empty() && !agrees) fmt::print(stderr, "{} was not written\n", options.outputs[0]);
  return agrees ? 0 : found_difference;
}

}  // namespace weft::cli
