#include <weft/list.h>

#include <algorithm>

#include "dsl/tools/catalog/arguments.h"

namespace weft {
namespace {

PipelineDescription description_of(const Workload& workload) {
  const Algorithm& algorithm = workload.algorithm();
  PipelineDescription pipeline{algorithm.name(), signature(algorithm), generator_params(algorithm),
                               describe_funcs(algorithm)};
  const bool is_automatic = workload.has_own_schedule() && !workload.schedules_itself();
  if (workload.has_own_schedule()) {
    pipeline.schedules.push_back({.name = own_name,
                                  .is_default = !is_automatic,
                                  .summary = "The one in the generator, which weft export writes out."});
  }
  bool has_default = false;
  for (const auto& [name, file] : workload.shipped()) {
    const bool applies = file.applies(workload.context());
    pipeline.schedules.push_back(
        {name, applies && !has_default, file.requirements(), file.param_names(), file.summary()});
    has_default |= applies;
  }
  pipeline.schedules.push_back(
      {.name = auto_name, .is_default = is_automatic, .summary = "What rules choose for the target and the size."});
  return pipeline;
}

}  // namespace

PipelineDescription describe_pipeline(const Workload& workload) {
  check_defines(workload.options(), workload.parameter_names(workload.shipped()));
  return description_of(workload);
}

std::vector<PipelineDescription> list_pipelines(const WorkloadOptions& options) {
  std::vector<PipelineDescription> pipelines;
  std::vector<std::string> parameters;
  for (const std::string& name : generator_names()) {
    const Workload workload(name, options);
    for (const std::string& parameter : workload.parameter_names(workload.shipped())) {
      if (std::ranges::count(parameters, parameter) == 0) parameters.push_back(parameter);
    }
    pipelines.push_back(description_of(workload));
  }
  check_defines(options, parameters);
  return pipelines;
}

}  // namespace weft
