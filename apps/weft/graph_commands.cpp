#include "apps/weft/graph_commands.h"

#include <fmt/format.h>
#include <weft/files.h>
#include <weft/number.h>
#include <weft/suggest.h>

#include <algorithm>
#include <sstream>

#include "apps/weft/workload.h"

namespace weft::cli {
namespace {

std::vector<std::string> chosen_passes(const Options& options) {
  if (!options.passes) return default_passes();
  std::vector<std::string> names;
  if (*options.passes == "none" || options.passes->empty()) return names;
  const std::vector<std::string> known = passes_for({});
  std::istringstream list(*options.passes + ",");
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    name.erase(name.find_last_not_of(' ') + 1);
    if (std::ranges::count(known, name) == 0)
      throw Error(Error::bad_argument, fmt::format("there is no pass '{}'", name), suggest(name, known, "passes"));
    names.push_back(name);
  }
  return names;
}

}  // namespace

GraphWorkload load_graph_workload(const std::string& file, const Options& options) {
  GraphWorkloadOptions settings{.type = requested_type(options), .input_files = options.inputs, .on_note = print_note};
  for (const auto& [name, text] : parse_defines(options.defines)) {
    const std::optional<std::int64_t> value = parse_number<std::int64_t>(text);
    if (!value)
      throw Error(Error::bad_argument, fmt::format("-D {}={}: a dimension must be a whole number", name, text));
    settings.dims[name] = *value;
  }
  return GraphWorkload(std::filesystem::path(file), settings);
}

GraphOptions graph_options(const Options& options) {
  return {.target = Target(options.target, options.arch),
          .enable_fusion = !options.no_fusion,
          .fast_math = options.fast_math,
          .passes = chosen_passes(options),
          .always_fold_norm_weight = options.always_fold_norm_weight,
          .schedules = options.schedule_folder,
          .disabled_passes = options.disabled_passes};
}

int graph_passes(const Options& options) {
  if (options.outputs.size() > 1) {
    throw Error(Error::bad_argument,
                fmt::format("the passes give one graph, but -o is given {} times", options.outputs.size()));
  }
  for (const std::string& path : options.outputs) claim_output(path, "the graph");
  if (!options.html.empty()) claim_output(options.html, "the page");
  const CheckPassesOptions settings{graph_options(options), /*target_passes=*/!options.passes};
  const PassReport report = check_passes(load_graph_workload(options.graph, options), settings);
  if (!options.outputs.empty() && report.agrees()) write_graph(options.outputs[0], report.after);
  if (!options.html.empty()) write_file(options.html, to_html(report));
  print(report, options);
  for (const PassStep& step : report.steps) {
    if (step.mismatch.empty()) continue;
    fmt::print(stderr, "{} changed a result by more than rounding allows: {}\n", step.pass, step.mismatch);
  }
  if (!options.outputs.empty() && !report.agrees()) fmt::print(stderr, "{} was not written\n", options.outputs[0]);
  return report.agrees() ? 0 : found_difference;
}

int graph_plan(const Options& options) {
  const GraphOptions settings = graph_options(options);
  print(plan_kernels(load_graph_workload(options.graph, options), settings), options);
  return 0;
}

int graph_run(const Options& options) {
  GraphRunOptions settings{{graph_options(options)}, options.interpret, options.outputs};
  settings.debug = options.debug;
  print(weft::run(load_graph_workload(options.graph, options), settings), options);
  return 0;
}

}  // namespace weft::cli
