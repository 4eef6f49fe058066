#include <fmt/ranges.h>
#include <weft/compare.h>

#include <algorithm>
#include <cfloat>

#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_charts.h"
#include "dsl/tools/report/html_diagrams.h"
#include "dsl/tools/report/html_page.h"

namespace weft {
namespace {

using report::Json;

Table table_of(const Comparison& comparison) {
  const bool product = comparison.flops > 0;
  const auto spread = [](const Timing& timing) { return fmt::format("±{:.1f}%", 50 * timing.spread); };
  std::vector<std::vector<std::string>> rows = {
      {"schedule", "time", "spread", product ? "GFLOP/s" : "× copy", "max diff"}};
  for (const ComparedSchedule& result : comparison.results) {
    std::vector<std::string> notes;
    if (!result.mismatch.empty()) notes.emplace_back("WRONG");
    if (&result == &comparison.fastest() && comparison.results.size() > 1) notes.emplace_back("fastest");
    if (result.guarded) notes.emplace_back("guarded at this size");
    rows.push_back({result.schedule, format_seconds(result.timing.seconds), spread(result.timing),
                    product ? fmt::format("{:.1f}", comparison.flops / result.timing.seconds / 1e9)
                            : fmt::format("{:.2f}", result.timing.seconds / comparison.copy.seconds),
                    fmt::format("{:.2g}", result.max_abs_diff), fmt::format("{}", fmt::join(notes, ", "))});
  }
  if (!product)
    rows.push_back({"(a plain copy)", format_seconds(comparison.copy.seconds), spread(comparison.copy), "1.00"});
  return {"Results", "lrrrrl", rows};
}

/// Each schedule's own sections, folded away unless it is the fastest.
std::string details_of(const std::vector<report::ChartedSchedule>& schedules) {
  std::string details;
  for (const report::ChartedSchedule& schedule : schedules) {
    const std::size_t warnings = schedule.explanation.warnings.size();
    details +=
        fmt::format("<details{}>\n<summary><b>{}</b> <span class=\"faint\">{}{}</span></summary>\n{}</details>\n",
                    schedule.marked ? " open" : "", report::escape(schedule.name), format_seconds(schedule.seconds),
                    warnings == 0 ? "" : ", " + report::counted(warnings, "warning"),
                    report::schedule_sections(schedule.explanation));
  }
  return details;
}

}  // namespace

std::string to_string(const Comparison& comparison) { return to_string(table_of(comparison)); }

std::string to_json(const Comparison& comparison) {
  Json results = Json::array();
  for (const ComparedSchedule& result : comparison.results) {
    Json& entry = results.emplace_back(Json{{"schedule", result.schedule},
                                            {"seconds", result.timing.seconds},
                                            {"max_abs_diff", std::min(result.max_abs_diff, DBL_MAX)},
                                            {"spread", result.timing.spread},
                                            {"samples", result.timing.samples},
                                            {"copy_ratio", result.timing.seconds / comparison.copy.seconds},
                                            {"exact", result.exact},
                                            {"agrees", result.mismatch.empty()},
                                            {"guarded", result.guarded}});
    if (comparison.flops > 0) entry["gflops"] = comparison.flops / result.timing.seconds / 1e9;
  }
  return report::json_text({{"results", results}, {"copy_seconds", comparison.copy.seconds}});
}

std::string to_html(const Comparison& comparison) {
  std::vector<report::ChartedSchedule> charted;
  for (const ComparedSchedule& result : comparison.results) {
    charted.push_back({result.schedule, result.explanation.value_or(Explanation()), result.timing.seconds,
                       &result == &comparison.fastest(), !result.mismatch.empty()});
  }
  const std::string title = "Schedules of " + comparison.pipeline;
  const std::string times = report::time_section(charted, comparison.copy.seconds);
  const std::string results = report::table_section(table_of(comparison));
  if (!comparison.results.at(0).explanation) return report::page(title, times + results);
  return report::page(
      title + ", for an output of " + report::format_extents(charted[0].explanation.main_output().region),
      report::side_by_side(times, report::trade_off_section(charted)) +
          report::section("Schedules", details_of(charted)) + results);
}

}  // namespace weft
