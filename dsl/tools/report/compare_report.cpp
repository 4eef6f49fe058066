#include <fmt/ranges.h>
#include <weft/compare.h>

#include <algorithm>
#include <cfloat>
#include <set>

#include "dsl/tools/report/explain_tables.h"
#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_charts.h"
#include "dsl/tools/report/html_diagrams.h"
#include "dsl/tools/report/html_page.h"

namespace weft {
namespace {

using report::Json;

std::string spread_of(const Timing& timing) { return fmt::format("±{:.1f}%", 50 * timing.spread); }

std::vector<std::string> measurements(const ComparedSchedule& result, bool is_product) {
  if (result.refusal) return {"", "", "", "", "refused"};
  std::vector<std::string> notes;
  if (!result.mismatch.empty()) notes.emplace_back("WRONG");
  if (result.is_fastest) notes.emplace_back("fastest");
  if (result.guarded) notes.emplace_back("guarded at this size");
  return {format_seconds(result.timing.seconds), spread_of(result.timing),
          is_product ? fmt::format("{:.1f}", result.flops / result.timing.seconds / 1e9)
                     : fmt::format("{:.2f}", result.timing.seconds / result.copy.seconds),
          fmt::format("{:.2g}", result.max_abs_diff), fmt::format("{}", fmt::join(notes, ", "))};
}

Table table_of(const Comparison& comparison) {
  const bool is_product = comparison.fastest().flops > 0;
  Table table{"Results", "l" + std::string(comparison.sweep.size(), 'r') + "rrrrl", {}};
  const auto add = [&](const std::string& first, const auto& value_of, const std::vector<std::string>& rest) {
    std::vector<std::string>& row = table.rows.emplace_back(1, first);
    for (const auto& [name, values] : comparison.sweep) row.push_back(value_of(name));
    row.insert(row.end(), rest.begin(), rest.end());
  };
  add("schedule", std::identity(), {"time", "spread", is_product ? "GFLOP/s" : "× copy", "max diff"});
  for (const ComparedSchedule& result : comparison.results) {
    const auto value_of = [&](const std::string& name) {
      return result.defines.contains(name) ? result.defines.at(name) : "";
    };
    add(result.schedule, value_of, measurements(result, is_product));
  }
  // Where the values change the pipeline, each has a copy of its own.
  const Timing& copy = comparison.fastest().copy;
  const auto has_that_copy = [&](const ComparedSchedule& result) {
    return result.refusal || result.copy.seconds == copy.seconds;
  };
  if (!is_product && std::ranges::all_of(comparison.results, has_that_copy))
    add("(a plain copy)", [](const std::string&) { return ""; },
        {format_seconds(copy.seconds), spread_of(copy), "1.00"});
  return table;
}

/// Plots time against one swept name, with a curve for each schedule and each combination of the other names.
std::string plot_of(const Comparison& comparison, const std::string& name, const std::vector<std::string>& values) {
  std::vector<report::Curve> curves;
  for (ComparedSchedule result : comparison.results) {
    if (result.refusal || !result.mismatch.empty()) continue;
    const auto own = result.defines.extract(name);
    auto curve = std::ranges::find(curves, result.name(), &report::Curve::name);
    if (curve == curves.end()) curve = curves.insert(curve, {result.name(), {}, own.empty()});
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (own.empty() || own.mapped() == values[i]) curve->seconds[i] = result.timing.seconds;
    }
  }
  return curves.empty() ? "" : report::sweep_section(name, values, curves);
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
    Json& entry = results.emplace_back(Json{{"schedule", result.schedule}});
    if (!comparison.sweep.empty()) entry["defines"] = result.defines;
    if (result.refusal) {
      entry["refused"] = result.refusal->cause();
      continue;
    }
    entry.update({{"seconds", result.timing.seconds},
                  {"max_abs_diff", std::min(result.max_abs_diff, DBL_MAX)},
                  {"spread", result.timing.spread},
                  {"samples", result.timing.samples},
                  {"copy_ratio", result.timing.seconds / result.copy.seconds},
                  {"exact", result.exact},
                  {"agrees", result.mismatch.empty()},
                  {"guarded", result.guarded}});
    if (result.flops > 0) entry["gflops"] = result.flops / result.timing.seconds / 1e9;
    if (!result.mismatch.empty()) entry["exact_floats"] = to_string(result.exact_floats);
  }
  return report::json_text({{"results", results}, {"copy_seconds", comparison.fastest().copy.seconds}});
}

std::string to_html(const Comparison& comparison) {
  const ComparedSchedule& fastest = comparison.fastest();
  std::vector<report::ChartedSchedule> charted;
  for (const ComparedSchedule& result : comparison.results) {
    if (result.refusal) continue;
    charted.push_back({result.name(), result.explanation.value_or(Explanation()), result.timing.seconds,
                       &result == &fastest, !result.mismatch.empty()});
  }
  std::string title = "Schedules of " + comparison.pipeline;
  std::string charts = comparison.sweep.empty() ? report::time_section(charted, fastest.copy.seconds) : "";
  for (const auto& [name, values] : comparison.sweep) charts += plot_of(comparison, name, values);
  std::string sections = report::table_section(table_of(comparison));
  if (const std::string faults = describe_faults(comparison); !faults.empty())
    sections += report::section("Faults", "<pre class=\"warning\">" + report::escape(faults) + "</pre>\n");
  if (fastest.explanation) {
    title += ", for an output of " + report::format_extents(fastest.explanation->main_output().region);
    charts += report::trade_off_section(charted);
    sections += report::section("Schedules", details_of(charted));
  }
  return report::page(title, report::side_by_side(charts, "") + sections);
}

std::string describe_faults(const Comparison& comparison) {
  std::string text;
  std::set<std::string> reasons;  // One bad value is refused in each of its combinations.
  for (const ComparedSchedule& result : comparison.results) {
    if (result.refusal && reasons.insert(result.refusal->what()).second)
      text += fmt::format("{} is refused:\n{}\n", result.name(), result.refusal->what());
    if (result.mismatch.empty()) continue;
    text += fmt::format("{} {}: {}\n{}", result.name(),
                        result.exact ? "must give the reference's bits" : "is outside the rounding bound",
                        result.mismatch, describe(result.exact_floats));
  }
  return text;
}

}  // namespace weft
