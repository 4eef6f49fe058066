#include <fmt/format.h>

#include <algorithm>

#include "apps/weft/workload.h"
#include "dsl/kernel/algorithm/describe.h"
#include "dsl/tools/report/report.h"

namespace weft::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string joined(const Json& names) {
  return fmt::format("{}", fmt::join(names.get<std::vector<std::string>>(), ", "));
}

Json describe_argument(const Argument& argument) {
  Json json = {{"name", argument.name}, {"type", to_string(argument.type)}, {"rank", argument.dimensions.size()}};
  if (argument.kind == Argument::Kind::scalar) json["scalar"] = true;
  if (argument.dimensions.size() == 3) json["ranks"] = {2, 3};
  if (needs_size(argument)) json["needs_size"] = true;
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
    if (func.given_name) json["funcs"].back()["given_name"] = *func.given_name;
  }
  if (workload.has_own_schedule()) {
    json["schedules"].push_back({{"name", own_name},
                                 {"default", true},
                                 {"requires", Json::array()},
                                 {"params", Json::array()},
                                 {"summary", "The one in the generator, which weft export writes out."}});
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

std::string shape_text(const Json& argument) {
  if (argument.contains("default")) return fmt::format("a scalar, {:g} unless said", argument["default"].get<double>());
  if (argument.contains("scalar")) return "a scalar, which -D must give";
  const std::string shape = argument.contains("image")   ? "an image, H×W or H×W×C"
                            : argument.contains("ranks") ? "rank 2 or 3"
                                                         : "rank " + argument["rank"].dump();
  return argument.contains("needs_size") ? shape + ", whose size must be given" : shape;
}

/// Why a Func is not called what the generator calls it.
std::string naming_text(const Json& func) {
  if (!func.contains("given_name")) return "";
  const std::string given = func["given_name"];
  return given.empty() ? "(unnamed in the generator)" : fmt::format("(one of several called {})", given);
}

void print_pipeline(const Json& pipeline) {
  for (const char* kind : {"inputs", "outputs"}) {
    Rows rows;
    for (const Json& argument : pipeline[kind]) {
      rows.push_back({"", argument["name"], argument["type"], shape_text(argument)});
    }
    print_section(kind, rows);
  }
  Rows rows;
  for (const auto& [name, value] : pipeline["params"].items()) rows.push_back({"", name, value});
  print_section("generator parameters", std::exchange(rows, {}));
  for (const Json& func : pipeline["funcs"]) {
    const std::string name = func["name"];
    rows.push_back({"", fmt::format("{}({})", name, joined(func["vars"])),
                    func["reads"].empty() ? "" : "reads " + joined(func["reads"]), naming_text(func)});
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
  std::vector<std::string> parameters;
  for (const std::string& name : generator_names()) {
    options.pipeline = name;
    const Workload workload(options, /*will_run=*/false);
    for (const std::string& parameter : workload.parameter_names(workload.shipped())) {
      if (std::ranges::count(parameters, parameter) == 0) parameters.push_back(parameter);
    }
    const Json& pipeline = pipelines.emplace_back(describe_pipeline(workload));
    std::vector<std::string>& row = rows.emplace_back(1, name);
    for (const char* kind : {"inputs", "outputs", "schedules"}) {
      Json names = Json::array();
      for (const Json& entry : pipeline[kind]) names.push_back(entry["name"]);
      row.push_back(joined(names));
    }
  }
  check_defines(options.defines, parameters);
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
  const Workload workload(options, /*will_run=*/false);
  check_defines(options.defines, workload.parameter_names(workload.shipped()));
  const Json pipeline = describe_pipeline(workload);
  if (options.json) {
    print_json(pipeline);
  } else {
    print_pipeline(pipeline);
  }
  return 0;
}

}  // namespace weft::cli
