#include <fmt/format.h>

#include "apps/weft/report.h"
#include "apps/weft/workload.h"
#include "dsl/algorithm/describe.h"

namespace weft::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string joined(const Json& names) {
  return fmt::format("{}", fmt::join(names.get<std::vector<std::string>>(), ", "));
}

Json describe_argument(const Argument& argument) {
  Json json = {{"name", argument.name}, {"type", to_string(argument.type)}, {"rank", argument.dimensions.size()}};
  if (argument.is_image) json["image"] = true;
  if (argument.default_value) json["default"] = *argument.default_value;
  return json;
}

Json describe_pipeline(const Workload& workload) {
  const Algorithm& algorithm = workload.algorithm();
  Json json = {{"name", algorithm.name()}, {"inputs", Json::array()},
               {"outputs", Json::array()}, {"params", generator_params(algorithm)},
               {"funcs", Json::array()},   {"schedules", Json::array()}};
  for (const Argument& argument : signature(algorithm)) {
    json[argument.kind == Argument::Kind::output ? "outputs" : "inputs"].push_back(describe_argument(argument));
  }
  for (const FuncDescription& func : describe_funcs(algorithm)) {
    json["funcs"].push_back(
        {{"name", func.name}, {"vars", func.vars}, {"updates", func.updates}, {"reads", func.calls}});
  }
  bool has_default = false;
  for (const NamedSchedule& schedule : workload.shipped()) {
    const bool applies = schedule.file.applies(workload.context());
    json["schedules"].push_back({{"name", schedule.name},
                                 {"default", applies && !has_default},
                                 {"requires", schedule.file.requirements()},
                                 {"params", schedule.file.param_names()},
                                 {"summary", schedule.file.summary()}});
    has_default |= applies;
  }
  return json;
}

void print_section(const char* title, const Rows& rows) {
  if (rows.empty()) return;
  fmt::print("{}\n", title);
  print_table(rows, "llll");
}

void print_pipeline(const Json& pipeline) {
  for (const char* kind : {"inputs", "outputs"}) {
    Rows rows;
    for (const Json& argument : pipeline[kind]) {
      std::string shape =
          argument.contains("image") ? "an image, H×W or H×W×C" : fmt::format("rank {}", argument["rank"].dump());
      if (argument.contains("default"))
        shape = fmt::format("a scalar, {:g} unless said", argument["default"].get<double>());
      rows.push_back({"", argument["name"], argument["type"], shape});
    }
    print_section(kind, rows);
  }
  Rows rows;
  for (const auto& [name, value] : pipeline["params"].items()) rows.push_back({"", name, value});
  print_section("generator parameters", std::exchange(rows, {}));
  for (const Json& func : pipeline["funcs"]) {
    const std::string name = func["name"];
    rows.push_back({"", fmt::format("{}({})", name, joined(func["vars"])),
                    func["reads"].empty() ? "" : "reads " + joined(func["reads"])});
    for (std::size_t i = 0; i < func["updates"].size(); ++i) {
      rows.push_back({"", fmt::format("{}.update({})", name, i), "loops over " + joined(func["updates"][i])});
    }
  }
  print_section("Funcs, with their Vars innermost first", std::exchange(rows, {}));
  for (const Json& schedule : pipeline["schedules"]) {
    rows.push_back({"", schedule["name"].get<std::string>() + (schedule["default"] ? " (default)" : ""),
                    joined(schedule["requires"]), schedule["summary"]});
  }
  print_section("schedules", rows);
}

int list_pipelines(Options options) {
  Json pipelines = Json::array();
  Rows rows = {{"pipeline", "inputs", "outputs", "schedules"}};
  for (const std::string& name : generator_names()) {
    options.pipeline = name;
    const Json& pipeline = pipelines.emplace_back(describe_pipeline(Workload(options, /*will_run=*/false)));
    std::vector<std::string>& row = rows.emplace_back(1, name);
    for (const char* kind : {"inputs", "outputs", "schedules"}) {
      Json names = Json::array();
      for (const Json& entry : pipeline[kind]) names.push_back(entry["name"]);
      row.push_back(joined(names));
    }
  }
  if (options.json) {
    print_json({{"pipelines", pipelines}});
  } else {
    print_table(rows, "llll");
  }
  return 0;
}

}  // namespace

int list(const Options& options) {
  if (options.pipeline.empty()) return list_pipelines(options);
  const Json pipeline = describe_pipeline(Workload(options, /*will_run=*/false));
  if (options.json) {
    print_json(pipeline);
  } else {
    print_pipeline(pipeline);
  }
  return 0;
}

}  // namespace weft::cli
