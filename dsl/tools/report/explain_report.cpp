#include <fmt/ranges.h>
#include <weft/explain.h>

#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_charts.h"
#include "dsl/tools/report/html_diagrams.h"
#include "dsl/tools/report/html_page.h"
#include "dsl/tools/report/tensor_core_report.h"

namespace weft {
namespace {

using report::Json;

/// A whole number, written as an integer where one can hold it.
Json count(double value) { return value < 0x1p63 ? Json(static_cast<std::int64_t>(value)) : Json(value); }

Json region_json(const Region& region) {
  Json ranges = Json::array();
  for (const Range& range : region) ranges.push_back(Json::array({range.min, range.extent}));
  return ranges;
}

Json func_json(const FuncCounts& func) {
  return {{"region", region_json(func.region)},
          {"computed_at", func.computed_at},
          {"stored_at", func.stored_at},
          {"points_computed", count(func.points_computed)},
          {"recompute", func.recompute},
          {"redundancy", func.redundancy},
          {"ops", count(func.ops)},
          {"storage_bytes", count(func.storage.bytes)},
          {"storage_extents", func.storage.extents},
          {"storage_per", func.storage.per},
          {"storage_copies", count(func.storage.copies)},
          {"fits", func.storage.fits},
          {"parallel_tasks", count(func.parallel_tasks)}};
}

std::string title_of(const ExplainResult& result) {
  return fmt::format("{} under {}, for an output of {}", result.pipeline, result.schedule,
                     report::format_extents(result.explanation.main_output().region));
}

}  // namespace

std::string to_string(const ExplainResult& result) {
  std::string text = title_of(result) + "\n";
  for (const Table& table : report::tables_of(result.explanation)) text += "\n" + to_string(table);
  for (const Warning& warning : result.explanation.warnings) text += "\n" + warning.text + "\n";
  return text;
}

std::string to_json(const ExplainResult& result) {
  const Explanation& explanation = result.explanation;
  Json json = {{"schedule", result.schedule},
               {"output_points", count(explanation.output_points)},
               {"ops_per_output", explanation.ops_per_output},
               {"ops_after_cse", explanation.ops_after_cse},
               {"bytes_moved", count(explanation.bytes_moved)},
               {"bytes_accessed", count(explanation.bytes_accessed)},
               {"peak_bytes", count(explanation.peak_bytes)},
               {"argument_bytes", count(explanation.argument_bytes)},
               {"guarded", explanation.guarded},
               {"approximate", explanation.approximate},
               {"inputs", Json::object()},
               {"funcs", Json::object()},
               {"kernels", Json::array()},
               {"tensor_cores", report::tensor_core_json(explanation.tensor_cores)},
               {"warnings", Json::array()}};
  for (const InputCounts& input : explanation.inputs)
    json["inputs"][input.name] = {{"region", region_json(input.region)}};
  for (const FuncCounts& func : explanation.funcs) json["funcs"][func.name] = func_json(func);
  for (const GpuLaunch& launch : explanation.launches) {
    json["kernels"].push_back({{"func", launch.func},
                               {"stage", launch.stage},
                               {"grid", launch.grid},
                               {"block", launch.block},
                               {"shared_bytes", count(launch.shared_bytes)},
                               {"launches", count(launch.count)}});
  }
  for (const Warning& warning : explanation.warnings) {
    json["warnings"].push_back({{"kind", warning.kind},
                                {"func", warning.func},
                                {"location", warning.location},
                                {"message", warning.message},
                                {"hint", warning.hint},
                                {"remedy", warning.remedy}});
  }
  if (!result.code.empty()) json["code"] = result.code;
  return report::json_text(json);
}

std::string to_html(const ExplainResult& result) {
  std::vector<report::ChartedSchedule> charted = {
      {.name = result.schedule, .explanation = result.explanation, .marked = true}};
  for (const auto& [name, explanation] : result.peers) charted.push_back({name, explanation});
  return report::page(title_of(result), report::schedule_sections(result.explanation) +
                                            report::side_by_side(report::trade_off_section(charted), ""));
}

}  // namespace weft
