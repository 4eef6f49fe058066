#include <fmt/ranges.h>

#include <algorithm>

#include "apps/weft/graph_workload.h"
#include "apps/weft/workload.h"
#include "dsl/tools/bundle/bundle.h"
#include "dsl/tools/report/report.h"
#include "runtime/support/fail.h"

namespace weft::cli {
namespace {

/// The options for one of the targets.
Options on_target(Options options, const Target& target) {
  options.target = target.halide();
  options.arch = target.arch();
  return options;
}

std::string name_for(const Options& options, std::string usual) {
  if (!options.name.empty()) return options.name;
  std::ranges::replace_if(usual, [](char c) { return !is_c_identifier({'_', c}); }, '_');
  return usual;
}

void refuse_flags(const Options& options, const char* kind, const std::vector<std::pair<bool, const char*>>& flags) {
  for (const auto& [given, flag] : flags) {
    if (given)
      throw Error(Error::bad_argument, fmt::format("{} is not for {}, such as {}", flag, kind, options.pipeline),
                  "see weft compile --help");
  }
}

BundleManifest compile_pipeline(const Options& options, const std::vector<Target>& targets) {
  refuse_flags(options, "a pipeline",
               {{options.passes.has_value(), "--passes"},
                {options.fast_math, "--fast-math"},
                {options.no_fusion, "--no-fusion"},
                {options.always_fold_norm_weight, "--always-fold-norm-weight"},
                {!options.schedule_folder.empty(), "--schedules"}});
  std::vector<BundleJob> jobs;
  for (const Target& target : targets) {
    const Workload workload = load_workload(on_target(options, target));
    if (const Tensors scalars = workload.scalars(); !scalars.empty()) {
      throw Error(Error::bad_argument,
                  fmt::format("{} is a scalar input, which each call of the bundle gives", scalars.begin()->first),
                  fmt::format("leave -D {} out", scalars.begin()->first));
    }
    jobs.push_back({workload.algorithm(), workload.evaluate(workload.schedule(chosen_schedule(options))), target});
  }
  return write_bundle(jobs, name_for(options, jobs.front().algorithm.name()), options.outputs.front());
}

BundleManifest compile_graph(Options options, const std::vector<Target>& targets) {
  refuse_flags(options, "a graph, whose symbols each call gives", {{!options.defines.empty(), "-D"}});
  refuse_flags(options, "a graph", {{!options.schedules.empty(), "-s"}, {!options.includes.empty(), "-I"}});
  options.graph = options.pipeline;
  std::vector<GraphOptions> each;
  each.reserve(targets.size());
  for (const Target& target : targets) each.push_back(graph_options(on_target(options, target)));
  return write_bundle(load_graph_shapes(options).graph, each,
                      name_for(options, std::filesystem::path(options.graph).stem()), options.outputs.front());
}

}  // namespace

int compile_bundle(const Options& options) {
  if (options.outputs.size() != 1 || options.outputs[0].empty())
    throw Error(Error::bad_argument, "weft compile writes one folder", "name it with -o DIR");
  const std::vector<Target> targets = bundle_targets(options.target, options.arch);
  const bool is_graph = std::filesystem::path(options.pipeline).extension() == ".json";
  const BundleManifest manifest = is_graph ? compile_graph(options, targets) : compile_pipeline(options, targets);
  const std::string& name = manifest.name;
  const std::vector<std::string> files = bundle_files(name);
  std::vector<std::string> compiled;
  compiled.reserve(manifest.targets.size());
  for (const Manifest& target : manifest.targets) compiled.push_back(target.target);
  if (targets.front().api() == Target::Api::cuda && manifest.targets.front().device == Device::cpu) {
    fmt::print(stderr,
               "warning: the schedule leaves a stage on the CPU, so {} takes its tensors there\nhint: weft explain "
               "shows which; give it gpu_tile(...)\n",
               name);
  }
  if (options.json) {
    print_json({{"name", name}, {"folder", options.outputs[0]}, {"files", files}, {"targets", compiled}});
  } else {
    fmt::print("wrote {} to {}, for\n  {}\n", fmt::join(files, ", "), options.outputs[0], fmt::join(compiled, "\n  "));
  }
  return 0;
}

}  // namespace weft::cli
