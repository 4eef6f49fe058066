#include <fmt/format.h>
#include <weft/tune_graph.h>

#include <array>

#include "dsl/tools/report/forms.h"
#include "dsl/tools/report/html_page.h"

namespace weft {
namespace {

using report::Json;

const char* name_of(TunedKernel::Status status) {
  return std::array{"tuned", "planned", "kept", "unfinished"}.at(static_cast<std::size_t>(status));
}

double total(const GraphTuning& tuning, double TunedKernel::* time) {
  double sum = 0;
  for (const TunedKernel& kernel : tuning.kernels) sum += kernel.launches * kernel.*time;
  return sum;
}

Table kernels_table(const GraphTuning& tuning) {
  Table table{"Kernels", "lrrrrl", {{"kernel", "launches", "planned", "now", "candidates", ""}}};
  const auto shown = [](double seconds) { return seconds > 0 ? format_seconds(seconds) : ""; };
  for (const TunedKernel& kernel : tuning.kernels) {
    table.rows.push_back({kernel.name, std::to_string(kernel.launches), shown(kernel.before), shown(kernel.after),
                          kernel.candidates > 0 ? std::to_string(kernel.candidates) : "", name_of(kernel.status)});
  }
  return table;
}

std::string summary(const GraphTuning& tuning) {
  if (tuning.hardware.empty()) return "nothing was left to search\n";
  std::string text;
  for (const std::string& fusion : tuning.fusions) text += fusion + "\n";
  for (const auto& [hardware, folder] : tuning.other_folders)
    text += fmt::format("the results from {} are in {}\n", hardware, folder.string());
  return text + fmt::format("the timed kernels took {} and now take {}, on {}, after {:.0f} s\n",
                            format_seconds(total(tuning, &TunedKernel::before)),
                            format_seconds(total(tuning, &TunedKernel::after)), tuning.hardware, tuning.seconds);
}

}  // namespace

std::string to_string(const GraphTuning& tuning) { return to_string(kernels_table(tuning)) + summary(tuning); }

std::string to_json(const GraphTuning& tuning) {
  Json kernels = Json::array();
  for (const TunedKernel& kernel : tuning.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"status", name_of(kernel.status)},
                       {"launches", kernel.launches},
                       {"before", kernel.before},
                       {"after", kernel.after},
                       {"candidates", kernel.candidates}});
  }
  return report::json_text({{"kernels", kernels},
                            {"fusions", tuning.fusions},
                            {"hardware", tuning.hardware},
                            {"other_folders", tuning.other_folders},
                            {"seconds", tuning.seconds}});
}

std::string to_html(const GraphTuning& tuning) {
  return report::page("Tuning a graph",
                      report::table_section(kernels_table(tuning)) +
                          report::section("The result", "<pre>" + report::escape(summary(tuning)) + "</pre>\n"));
}

}  // namespace weft
