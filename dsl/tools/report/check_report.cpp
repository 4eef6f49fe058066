#include <fmt/format.h>
#include <weft/check.h>

#include <algorithm>
#include <cfloat>

#include "dsl/tools/report/html_page.h"
#include "dsl/tools/report/tensor_core_report.h"

namespace weft {
namespace {

using report::Json;
using Verdict = SizeResult::Verdict;

const char* name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::agrees: return "agrees";
    case Verdict::skipped: return "skipped";
    case Verdict::differs: return "differs";
    default: return "fails";
  }
}

Table sizes_table(const CheckResult& result) {
  std::vector<std::vector<std::string>> rows = {{"size", "result", "variant", "max diff"}};
  for (const SizeResult& size : result.sizes) {
    const bool compared = size.verdict == Verdict::agrees || size.verdict == Verdict::differs;
    const std::string note =
        size.instead.empty() ? size.detail : fmt::format("tried {}; {}", size.instead, size.detail);
    rows.push_back({size.size, name_of(size.verdict),
                    !compared      ? ""
                    : size.guarded ? "guarded"
                                   : "fast",
                    compared ? fmt::format("{:.2g}", size.max_abs_diff) : "", note.substr(0, note.find('\n'))});
  }
  return {"Sizes", "lllrl", rows};
}

std::vector<Table> tables_of(const CheckResult& result) {
  if (!result.static_only) return {sizes_table(result)};
  if (result.tensor_cores.empty()) return {};
  return {report::tensor_core_table(result.tensor_cores)};
}

std::string host_notes(const CheckResult& result) {
  std::string text;
  for (const auto& [stage, remedy] : result.host_stages) {
    text += fmt::format("note: {} is left on the host, so its data crosses to or from the GPU in every run\n", stage);
    if (!remedy.empty()) text += fmt::format("hint: to run it on the GPU, add `{}`\n", remedy);
  }
  return text;
}

/// The line that ends the report of a check that has passed.
std::string conclusion(const CheckResult& result) {
  if (result.static_only) return result.schedule + ": both variants compile; nothing was run\n";
  if (!result.passed()) return "";
  return fmt::format("{} {} at {} sizes\n", result.schedule,
                     result.epsilon == 0 ? "gives the reference's bits" : "is within the rounding bound",
                     result.count(Verdict::agrees));
}

}  // namespace

std::string to_string(const CheckResult& result) {
  std::string text;
  for (const Table& table : tables_of(result)) text += to_string(table);
  return text + host_notes(result) + conclusion(result);
}

std::string to_json(const CheckResult& result) {
  Json sizes = Json::array();
  for (const SizeResult& size : result.sizes) {
    Json& entry = sizes.emplace_back(Json{{"size", size.size}, {"verdict", name_of(size.verdict)}});
    if (size.verdict == Verdict::agrees || size.verdict == Verdict::differs) {
      entry["guarded"] = size.guarded;
      entry["max_abs_diff"] = std::min(size.max_abs_diff, DBL_MAX);
    }
    if (!size.detail.empty()) entry["detail"] = size.detail;
    if (!size.instead.empty()) entry["instead"] = size.instead;
  }
  Json json = {{"schedule", result.schedule},
               {"passed", result.passed()},
               {"static_only", result.static_only},
               {"epsilon", result.epsilon},
               {"sizes", sizes},
               {"tensor_cores", report::tensor_core_json(result.tensor_cores)},
               {"host_stages", Json::array()}};
  for (const auto& [stage, remedy] : result.host_stages)
    json["host_stages"].push_back({{"stage", stage}, {"remedy", remedy}});
  if (const std::optional<Difference>& first = result.difference) {
    json["difference"] = {{"func", first->func},
                          {"vars", first->vars},
                          {"coordinate", first->coordinate},
                          {"actual", first->actual},
                          {"expected", first->expected},
                          {"traced", result.traced},
                          {"exact_floats", to_string(result.exact_floats)}};
  }
  return report::json_text(json);
}

std::string to_html(const CheckResult& result) {
  std::string body = report::section(
      "Result",
      "<pre>" + report::escape(host_notes(result) + conclusion(result) + describe_faults(result)) + "</pre>\n");
  for (const Table& table : tables_of(result)) body += report::table_section(table);
  return report::page("A check of " + result.schedule, body);
}

std::string describe_faults(const CheckResult& result) {
  std::string text;
  const auto first = [&](Verdict verdict) { return *std::ranges::find(result.sizes, verdict, &SizeResult::verdict); };
  if (result.difference) {
    text += fmt::format(
        "{} {} at size {}\nthe first {} that differs: {}\n", result.schedule,
        result.epsilon == 0 ? "must give the reference's bits, and does not" : "is outside the rounding bound",
        first(Verdict::differs).size, result.traced ? "Func" : "output", to_string(*result.difference));
    text += describe(result.exact_floats);
  }
  if (result.count(Verdict::fails) > 0) {
    text += fmt::format("{} fails at size {}: {}\n", result.schedule, first(Verdict::fails).size,
                        first(Verdict::fails).detail);
  }
  return text;
}

}  // namespace weft
