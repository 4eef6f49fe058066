#include <weft/files.h>
#include <weft/graph_tools.h>

#include "apps/weft/workload.h"

namespace weft::cli {

int graph_passes(const Options& options) {
  if (options.outputs.size() > 1) {
    throw Error(Error::bad_argument,
                fmt::format("the passes give one graph, but -o is given {} times", options.outputs.size()));
  }
  for (const std::string& path : options.outputs) claim_output(path, "the graph");
  if (!options.html.empty()) claim_output(options.html, "the page");
  const CheckPassesOptions settings{graph_options(options), /*target_passes=*/!options.passes};
  const PassReport report = check_passes(load_graph_workload(options), settings);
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
  print(plan_kernels(load_graph_workload(options), settings), options);
  return 0;
}

int graph_run(const Options& options) {
  GraphRunOptions settings{{graph_options(options)}, options.interpret, options.outputs};
  settings.debug = options.debug;
  print(weft::run(load_graph_workload(options), settings), options);
  return 0;
}

}  // namespace weft::cli
