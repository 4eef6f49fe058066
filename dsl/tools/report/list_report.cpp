#include <fmt/ranges.h>
#include <weft/list.h>

#include "dsl/tools/measure/sizes.h"
#include "dsl/tools/report/forms.h"

namespace weft {
namespace {

using report::Json;

using Rows = std::vector<std::vector<std::string>>;

std::string joined(const std::vector<std::string>& names) { return fmt::to_string(fmt::join(names, ", ")); }

Json argument_json(const Argument& argument) {
  Json json = {{"name", argument.name}, {"type", to_string(argument.type)}, {"rank", argument.dimensions.size()}};
  if (argument.kind == Argument::Kind::scalar) json["scalar"] = true;
  if (argument.dimensions.size() == 3) json["ranks"] = {2, 3};
  if (needs_size(argument)) json["needs_size"] = true;
  if (argument.is_image) json["image"] = true;
  if (argument.default_value) json["default"] = *argument.default_value;
  return json;
}

Json pipeline_json(const PipelineDescription& pipeline) {
  Json json = {{"name", pipeline.name},     {"inputs", Json::array()}, {"outputs", Json::array()},
               {"params", pipeline.params}, {"funcs", Json::array()},  {"schedules", Json::array()}};
  for (const Argument& argument : pipeline.arguments) {
    json[argument.kind == Argument::Kind::output ? "outputs" : "inputs"].push_back(argument_json(argument));
  }
  for (const FuncDescription& func : pipeline.funcs) {
    json["funcs"].push_back(
        {{"name", func.name}, {"vars", func.vars}, {"updates", func.updates}, {"reads", func.calls}});
    if (func.given_name) json["funcs"].back()["given_name"] = *func.given_name;
  }
  for (const ScheduleDescription& schedule : pipeline.schedules) {
    json["schedules"].push_back({{"name", schedule.name},
                                 {"default", schedule.is_default},
                                 {"requires", schedule.requirements},
                                 {"params", schedule.params},
                                 {"summary", schedule.summary}});
  }
  return json;
}

std::string section_text(const std::string& title, const Rows& rows) {
  return rows.empty() ? "" : title + "\n" + to_string(Table{title, "llll", rows});
}

std::string shape_text(const Argument& argument) {
  if (argument.default_value) return fmt::format("a scalar, {:g} unless said", *argument.default_value);
  if (argument.kind == Argument::Kind::scalar) return "a scalar, which -D must give";
  const std::size_t rank = argument.dimensions.size();
  const std::string shape = argument.is_image ? "an image, H×W or H×W×C"
                            : rank == 3       ? "rank 2 or 3"
                                              : fmt::format("rank {}", rank);
  return needs_size(argument) ? shape + ", whose size must be given" : shape;
}

/// Why a Func is not called what the generator calls it.
std::string naming_text(const FuncDescription& func) {
  if (!func.given_name) return "";
  return func.given_name->empty() ? "(unnamed in the generator)"
                                  : fmt::format("(one of several called {})", *func.given_name);
}

}  // namespace

std::string to_string(const PipelineDescription& pipeline) {
  Rows inputs, outputs, params, funcs, schedules;
  for (const Argument& argument : pipeline.arguments) {
    (argument.kind == Argument::Kind::output ? outputs : inputs)
        .push_back({"", argument.name, to_string(argument.type), shape_text(argument)});
  }
  for (const auto& [name, value] : pipeline.params) params.push_back({"", name, value});
  for (const FuncDescription& func : pipeline.funcs) {
    funcs.push_back({"", fmt::format("{}({})", func.name, joined(func.vars)),
                     func.calls.empty() ? "" : "reads " + joined(func.calls), naming_text(func)});
    for (std::size_t i = 0; i < func.updates.size(); ++i) {
      funcs.push_back({"", fmt::format("{}.update({})", func.name, i), "loops over " + joined(func.updates[i])});
    }
  }
  for (const ScheduleDescription& schedule : pipeline.schedules) {
    schedules.push_back({"", schedule.name + (schedule.is_default ? " (default)" : ""), joined(schedule.requirements),
                         schedule.summary});
  }
  return section_text("inputs", inputs) + section_text("outputs", outputs) +
         section_text("generator parameters", params) + section_text("Funcs, with their Vars innermost first", funcs) +
         section_text("schedules", schedules);
}

std::string to_json(const PipelineDescription& pipeline) { return report::json_text(pipeline_json(pipeline)); }

std::string to_string(const std::vector<PipelineDescription>& pipelines) {
  Table table{"Pipelines", "llll", {{"pipeline", "inputs", "outputs", "schedules"}}};
  for (const PipelineDescription& pipeline : pipelines) {
    std::vector<std::string> inputs, outputs, schedules;
    for (const Argument& argument : pipeline.arguments)
      (argument.kind == Argument::Kind::output ? outputs : inputs).push_back(argument.name);
    for (const ScheduleDescription& schedule : pipeline.schedules) schedules.push_back(schedule.name);
    table.rows.push_back({pipeline.name, joined(inputs), joined(outputs), joined(schedules)});
  }
  return to_string(table);
}

std::string to_json(const std::vector<PipelineDescription>& pipelines) {
  Json list = Json::array();
  for (const PipelineDescription& pipeline : pipelines) list.push_back(pipeline_json(pipeline));
  return report::json_text({{"pipelines", list}});
}

}  // namespace weft
