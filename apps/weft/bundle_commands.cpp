#include <weft/bundle_tools.h>

#include <algorithm>

#include "apps/weft/workload.h"

namespace weft::cli {
namespace {

/// Each flag, and whether it was given.
using GivenFlags = std::vector<std::pair<bool, const char*>>;

constexpr const char* cxx_flags = "--source, -l, -L or --cxxflag";

void refuse_flags(const Options& options, const char* kind, const GivenFlags& flags) {
  for (const auto& [given, flag] : flags) {
    if (given)
      throw Error(Error::bad_argument, fmt::format("{} is not for {}, such as {}", flag, kind, options.pipeline),
                  "see weft compile --help");
  }
}

/// The options for one of the targets.
Options on_target(Options options, const Target& target) {
  options.target = target.halide();
  options.arch = target.arch();
  return options;
}

std::string name_for(const Options& options, const std::string& usual) {
  return options.name.empty() ? bundle_name(usual) : options.name;
}

WrittenBundle compile_pipeline(const Options& options, const std::vector<Target>& targets) {
  refuse_flags(options, "a pipeline",
               {{options.passes.has_value(), "--passes"},
                {!options.disabled_passes.empty(), "--disable-pass"},
                {options.no_fusion, "--no-fusion"},
                {options.relaxed_math, "--relaxed-math"},
                {options.always_fold_norm_weight, "--always-fold-norm-weight"},
                {!options.schedule_folder.empty(), "--schedules"}});
  std::vector<BundleJob> jobs;
  for (const Target& target : targets) {
    jobs.push_back(bundle_job(load_workload(on_target(options, target)), chosen_schedule(options)));
  }
  return write_bundle(jobs, name_for(options, jobs.front().algorithm.name()), options.outputs.front());
}

WrittenBundle compile_graph(const Options& options, const std::vector<Target>& targets) {
  refuse_flags(options, "a graph, whose symbols each call gives", {{!options.defines.empty(), "-D"}});
  refuse_flags(options, "a graph",
               {{!options.schedules.empty(), "-s"},
                {!options.includes.empty(), "-I"},
                {options.interleaved.has_value(), "--interleaved"},
                {options.cxx != CxxOptions(), cxx_flags}});
  std::vector<GraphOptions> each;
  for (const Target& target : targets) each.push_back(graph_options(on_target(options, target)));
  return write_bundle(load_graph_workload(options).graph(), each,
                      name_for(options, std::filesystem::path(options.pipeline).stem()), options.outputs.front());
}

}  // namespace

int compile_bundle(const Options& options) {
  if (options.outputs.size() != 1 || options.outputs[0].empty())
    throw Error(Error::bad_argument, "weft compile writes one folder", "name it with -o DIR");
  const std::vector<Target> targets = bundle_targets(options.target, options.arch);
  const bool is_graph = std::filesystem::path(options.pipeline).extension() == ".json";
  const WrittenBundle bundle = is_graph ? compile_graph(options, targets) : compile_pipeline(options, targets);
  if (targets.front().api() == Target::Api::cuda && bundle.device == Device::cpu) {
    fmt::print(stderr,
               "warning: the schedule leaves a stage on the CPU, so {} takes its tensors there\nhint: weft explain "
               "shows which; give it gpu_tile(...)\n",
               bundle.name);
  }
  print(bundle, options);
  return 0;
}

bool is_bundle(const std::string& pipeline) {
  std::error_code ignored;
  return std::filesystem::is_directory(pipeline, ignored) && std::ranges::count(generator_names(), pipeline) == 0;
}

int run_bundle(const Options& options) {
  const GivenFlags settled = {
      {!options.schedules.empty(), "-s"},       {options.target != Options().target, "--target"},
      {!options.arch.empty(), "--arch"},        {!options.type.empty(), "--type"},
      {!options.includes.empty(), "-I"},        {options.profile, "--profile"},
      {options.cxx != CxxOptions(), cxx_flags}, {options.interleaved.has_value(), "--interleaved"}};
  for (const auto& [given, flag] : settled) {
    if (given)
      throw Error(Error::bad_argument,
                  fmt::format("{} is a bundle, which is compiled already, so {} cannot apply", options.pipeline, flag),
                  "leave it out");
  }
  WorkloadOptions settings = workload_options(options);
  settings.output_files = options.outputs;
  const Bundle bundle = load_bundle(options.pipeline);
  if (has_input_folder(settings)) return run_on_folder(options, [&] { return run_folder(bundle, settings); });
  print(weft::run(bundle, settings), options);
  return 0;
}

}  // namespace weft::cli
