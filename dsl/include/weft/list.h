#pragma once

#include <weft/describe.h>
#include <weft/workload.h>

#include <map>
#include <string>
#include <vector>

namespace weft {

struct ScheduleDescription {
  std::string name;
  bool is_default = false;                ///< For the workload's target and types.
  std::vector<std::string> requirements;  ///< The conditions of its `requires` statements.
  std::vector<std::string> params;
  std::string summary;
};

struct PipelineDescription {
  std::string name;
  Signature arguments;
  std::map<std::string, std::string> params;  ///< The generator's parameters, with their values.
  std::vector<FuncDescription> funcs;         ///< Producers first.
  std::vector<ScheduleDescription> schedules;
};

/// What a person needs to know to write a schedule for a pipeline, or to call it.
PipelineDescription describe_pipeline(const Workload& workload);

/// Describes each generator that is registered in this process. A name in `defines` applies to those that know it.
std::vector<PipelineDescription> list_pipelines(const WorkloadOptions& options = {});

std::string to_string(const PipelineDescription& pipeline);
std::string to_json(const PipelineDescription& pipeline);
std::string to_string(const std::vector<PipelineDescription>& pipelines);
std::string to_json(const std::vector<PipelineDescription>& pipelines);

}  // namespace weft
