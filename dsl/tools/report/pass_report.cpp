#include <fmt/format.h>
#include <weft/graph_tools.h>

#include <algorithm>
#include <cfloat>

#include "dsl/tools/report/html_graph.h"
#include "dsl/tools/report/json.h"

namespace weft {
namespace {

using report::Json;
using Counts = std::map<std::string, int>;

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
  const std::string title = "Passes on " + std::filesystem::path(report.name).filename().string();
  return report::passes_page(title, pass_table(report), report.before, report.after, op_table(report));
}

}  // namespace weft
