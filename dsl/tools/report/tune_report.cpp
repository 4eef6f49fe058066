#include <fmt/format.h>
#include <weft/tune.h>

#include <algorithm>
#include <cmath>

#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_page.h"
#include "dsl/tools/tune/breeder.h"

namespace weft {
namespace {

using report::escape;
using report::Json;
using report::svg_text;
using tune::Trial;
using tune::Verdict;

std::string search_chart(const TuneResult& result) {
  constexpr double width = 1040, left = 70, right = width - 16, top = 34, bottom = 300, failures = 12;
  double least = HUGE_VAL, most = 0, end = 1;
  for (const Trial& trial : result.trials) {
    end = std::max(end, trial.at);
    if (trial.verdict != Verdict::timed) continue;
    least = std::min(least, trial.seconds);
    most = std::max(most, trial.seconds);
  }
  if (most == 0) return "<p>No candidate was timed.</p>\n";
  // One very slow candidate would flatten the rest, so it is drawn at the edge.
  most = std::clamp(most, 1.5 * least, 16 * least);
  const auto x = [&](double at) { return left + (right - left) * at / end; };
  const auto y = [&](double seconds) {
    return bottom - 8 - (bottom - 8 - top) * std::log(std::min(seconds, most) / least) / std::log(most / least);
  };
  std::string content = svg_text(left - 6, failures + 4, "end faint", "not timed");
  for (int tick = 0; tick <= 4; ++tick) {
    const double seconds = least * std::pow(most / least, tick / 4.0);
    content += fmt::format("<path class=\"grid\" d=\"M{} {:.1f}H{}\"/>\n", left, y(seconds), right);
    content += svg_text(left - 6, y(seconds) + 4, "end faint", format_seconds(seconds));
    content += svg_text(x(end * tick / 4), bottom + 14, "middle faint", fmt::format("{:.3g} s", end * tick / 4));
  }
  std::string steps, dots;
  double best = HUGE_VAL;
  for (const Trial& trial : result.trials) {
    const bool is_timed = trial.verdict == Verdict::timed;
    if (is_timed && trial.score < best) {
      steps += fmt::format("{}{:.1f}{}{:.1f}", steps.empty() ? "M" : "H", x(trial.at), steps.empty() ? " " : "V",
                           y(trial.seconds));
      best = trial.score;
    }
    const char* style = trial.verdict == Verdict::wrong  ? "wrong"
                        : !is_timed                      ? "faint"
                        : tune::Breeder::is_start(trial) ? "marked"
                                                         : "plain";
    dots +=
        fmt::format("<circle class=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"3.5\"><title>{}: {}\n{}</title></circle>\n",
                    style, x(trial.at), is_timed ? y(trial.seconds) : failures, escape(origin_of(trial)),
                    is_timed ? format_seconds(trial.seconds) : name_of(trial.verdict),
                    escape(is_timed ? trial.schedule : trial.detail));
  }
  content += fmt::format("<path class=\"edge\" d=\"{}H{}\"/>\n", steps, right) + dots;
  return "<div class=\"wide\">" +
         report::svg(width, bottom + 22, "Each candidate's time against the time of the search", content) +
         "</div>\n<p class=\"faint\">The starts are orange, and the line follows the best so far. Point at a candidate "
         "for its schedule.</p>\n";
}

Table verdicts_table(const TuneResult& result) {
  Table table{"Candidates", "lr", {{"verdict", "count"}}};
  for (std::size_t i = 0; i < tune::verdict_names.size(); ++i) {
    const auto count = std::ranges::count(result.trials, static_cast<Verdict>(i), &Trial::verdict);
    if (count > 0) table.rows.push_back({std::string(tune::verdict_names.at(i)), std::to_string(count)});
  }
  return table;
}

/// The best schedules, with the times that they took when they were timed again at the end.
Table finalists_table(const TuneResult& result) {
  Table table{"Finalists", "lrl", {{"finalist", "time", ""}}};
  for (const Trial& trial : result.finalists) {
    table.rows.push_back({origin_of(trial) + (tune::Breeder::is_start(trial) ? "" : ", tuned"),
                          format_seconds(trial.seconds), trial.schedule == result.best->schedule ? "chosen" : ""});
  }
  return table;
}

}  // namespace

std::string to_string(const TuneResult& result) {
  return result.finalists.empty() ? "" : to_string(finalists_table(result));
}

std::string to_json(const TuneResult& result) {
  Json finalists = Json::array();
  for (const Trial& trial : result.finalists)
    finalists.push_back({{"origin", trial.origin}, {"seconds", trial.seconds}});
  const Trial best = result.best.value_or(Trial());
  return report::json_text({{"schedule", result.file},
                            {"origin", best.origin},
                            {"seconds", best.verdict == Verdict::timed ? Json(best.seconds) : Json()},
                            {"times", best.times},
                            {"checked", result.is_checked},
                            {"hardware", result.hardware},
                            {"search_seconds", result.search_seconds},
                            {"candidates", result.trials.size()},
                            {"resumed", result.resumed},
                            {"verdicts", result.count_verdicts()},
                            {"finalists", finalists}});
}

std::string to_html(const TuneResult& result) {
  return report::page("Tuning " + result.pipeline,
                      report::section("The search", search_chart(result)) +
                          report::side_by_side(report::table_section(finalists_table(result)),
                                               report::table_section(verdicts_table(result))) +
                          report::section("The schedule", "<pre>" + escape(result.file) + "</pre>\n"));
}

}  // namespace weft
